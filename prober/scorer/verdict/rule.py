"""The rule that every way of using a candidate must pass: replacing the incumbent outright, or any cascade."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from prober.scorer import stats
from prober.scorer.stats import ALPHA, Flags, Ints, exact
from prober.scorer.verdict.bounds import Bounds, question_bounds, record_bounds
from prober.scorer.verdict.evidence import Bet, PairEvidence, evidence_of
from prober.scorer.verdict.lost_labels import LabelCheck, LabelFindings, mentions
from prober.scorer.verdict.pairing import GRID, OUTRIGHT, Pairing
from prober.scorer.verdict.results import GateKind, GateTest
from prober.study.gates import labels_of

# A part that missing labels could hide a loss in needs this many of its differences labelled; more if they look bad.
FEW_LABELS, MANY_LABELS = 10, 30
COMMON_TEXT = 0.005  # a text with this share of the samples weighs too much to go unlabelled


@dataclass(frozen=True)
class Part:
    """A set of samples on which the difference is tested."""

    kind: GateKind
    test: GateTest
    margin: float
    bounds: Bounds
    rows: Ints  # copies too
    evidence: PairEvidence  # on distinct texts, unless the test is of the figure
    question: str | None
    stratum: str | None = None
    label: str | None = None

    def figure_within(self, net: int, total: int) -> bool:
        return net * self._limit.denominator >= -self._limit.numerator * total

    @cached_property
    def _limit(self) -> Fraction:
        return exact(self.margin)


class VerdictRule:
    def __init__(self, pairing: Pairing) -> None:
        self.pairing, limits = pairing, pairing.limits
        self.bounds = {question: question_bounds(pairing, question) for question in pairing.candidate.marks}
        several = len(self.bounds) > 1
        self.record = (
            record_bounds(pairing, [*self.bounds.values()]) if several else next(iter(self.bounds.values()), None)
        )
        self.parts = list(self._parts())
        checks = (
            LabelCheck.of(pairing, question, bounds, limits.lost_label)
            for question, bounds in self.bounds.items()
            if limits.lost_label
        )
        self.label_checks = [check for check in checks if check and check.watched.any()]
        self.label_family = sum(stats.count(check.watched) for check in self.label_checks)
        self._failing: dict[int, list[Part]] = {}
        self._findings: dict[int, list[LabelFindings]] = {}
        self._family = sum(part.test == "not_worse" and part.evidence.total > 0 for part in self.parts)

    def error_rate(self, part: Part) -> float:
        if part.test != "bound":
            return ALPHA
        return self.pairing.error_rate.bet if isinstance(part.evidence, Bet) else self.pairing.error_rate.tango

    def passes(self, step: int) -> bool:
        if not self.parts or self.failing(step):
            return False
        return not any((each.lost | each.doubted).any() for each in self.label_findings(step))

    def walk(self, start: int = len(GRID)) -> int:
        """The lowest step down to which every one below `start` passes. A fixed order needs no correction."""
        differs = np.zeros(len(self.pairing.reach), bool) if self.record is None else self.record.differs
        changes = set(np.flatnonzero(np.bincount(self.pairing.reach[differs])).tolist())
        for step in range(start - 1, -1, -1):
            if (step == start - 1 or step + 1 in changes) and not self.passes(step):
                return step + 1
        return 0

    def label_findings(self, step: int) -> list[LabelFindings]:
        """For each of `label_checks`."""
        if step not in self._findings:
            outright = [None] * len(self.label_checks) if step == OUTRIGHT else self.label_findings(OUTRIGHT)
            pairs = zip(self.label_checks, outright, strict=True)
            self._findings[step] = [check.at(step, self.label_family, found) for check, found in pairs]
        return self._findings[step]

    def seldom_finds(self, question: str | None, label: str) -> bool:
        checks = zip(self.label_checks, self.label_findings(OUTRIGHT), strict=True)
        return any(found.seldom[check.labels.index(label)] for check, found in checks if check.question == question)

    def failing(self, step: int) -> list[Part]:
        if step not in self._failing:
            self._failing[step] = list(self._find_failing(step))
        return self._failing[step]

    def _find_failing(self, step: int) -> Iterator[Part]:
        suspects = []
        for part in self.parts:
            evidence = part.evidence
            if part.test == "bound":
                if not (evidence.total and evidence.within(step, part.margin, self.error_rate(part))):
                    yield part
            elif not part.figure_within(evidence.least(step), evidence.total):
                if part.test == "figure":
                    yield part
                else:
                    suspects.append(part)
        if suspects:
            p_values = stats.holm([_p_worse(part, step) for part in suspects], self._family)
            yield from (
                part for part, p in zip(suspects, p_values, strict=True) if p <= ALPHA or self.unseen(part, step)
            )

    def unseen(self, part: Part, step: int) -> bool:
        """Whether too few of a part's differences are labelled, when at their worst they would block."""
        evidence = part.evidence
        if not len(evidence.to_label(step)):
            return False
        if evidence.tally(evidence.low, evidence.kept(step)).p_below(0) * self._family > ALPHA:
            return False
        total, start = evidence.labelled_start(step)
        within = part.figure_within(int(evidence.high[start].sum()), total)
        return stats.count(start) < (FEW_LABELS if within else MANY_LABELS)

    def to_label(self, step: int) -> Ints:
        """The samples whose labels could get this step passed: those of doubted labels, then in the stored order."""
        first, rest = np.zeros((2, len(self.pairing.reach)), bool)
        for check, found in zip(self.label_checks, self.label_findings(step), strict=True):
            first[check.to_label(found.doubted, step)] = True
        for part in self.failing(step):
            rest[part.evidence.to_label(step)] = True
        return np.concatenate([np.flatnonzero(first), np.flatnonzero(rest & ~first)])

    def _parts(self) -> Iterator[Part]:
        pairing, limits = self.pairing, self.pairing.limits
        margin, everything = limits.accuracy_margin, np.flatnonzero(pairing.judged)
        strata = pairing.population.by_stratum(pairing.judged)
        for question in pairing.deciding:
            yield self._part("pooled", "bound", margin, everything, question)
        for question in self.bounds:
            if limits.every_figure and not strata:
                yield self._part("accuracy", "figure", margin, everything, question)
            elif not limits.every_figure and question not in pairing.deciding:
                yield self._part("part", "not_worse", margin, everything, question)
            for stratum, rows in strata.items():
                if limits.every_figure and limits.strata.get(stratum) is not False:
                    yield self._part("accuracy", "figure", margin, rows, question, stratum)
                elif stratum not in limits.strata:
                    yield self._part("part", "not_worse", margin, rows, question, stratum)
            yield from self._demanded(question, strata)
        if limits.whole_record and len(self.bounds) > 1:
            yield self._part("record", "not_worse", margin, everything, None)
        if pairing.texts is not None and stats.count(pairing.distinct) < len(everything):
            yield from (self._every_row(question, pairing.texts, everything) for question in pairing.deciding)

    def _demanded(self, question: str, strata: dict[str, Ints]) -> Iterator[Part]:
        """What the study wants established, with margins of its own. One that has no samples fails."""
        pairing = self.pairing
        for stratum, margin in pairing.limits.strata.items():
            if margin:
                part = self._part("part", "bound", margin, strata.get(stratum, np.empty(0, int)), question, stratum)
                if part.evidence.total or stratum not in strata:  # a conditional question need not apply in it
                    yield part
        for label, margin in pairing.limits.labels.get(question, {}).items():
            if margin:
                rows = np.flatnonzero(self._having(question, label))
                yield replace(self._part("label", "bound", margin, rows, question), label=label)

    def _having(self, question: str, label: str) -> Flags:
        """The samples that have this label. Of the unlabelled, those where either side may be right to give it."""
        pairing, bounds = self.pairing, self.bounds[question]
        ours, theirs = pairing.candidate.marks[question], pairing.incumbent.marks[question]
        labels = list(dict.fromkeys([label, *labels_of(ours.question), *labels_of(theirs.question)]))
        having = np.zeros(len(bounds.counted), bool)
        guesses = ((side.values, ~bounds.labelled & ~side.known_wrong) for side in (ours, theirs))
        for column, among in ((ours.labels, bounds.labelled), *guesses):
            rows, codes = np.divmod(mentions(column, labels, np.flatnonzero(among & pairing.judged)), len(labels))
            having[rows[codes == 0]] = True
        return having

    def _part(
        self,
        kind: GateKind,
        test: GateTest,
        margin: float,
        rows: Ints,
        question: str | None,
        stratum: str | None = None,
    ) -> Part:
        bounds = self.record if question is None else self.bounds[question]
        assert bounds
        rows = rows[bounds.counted[rows]]
        tested = rows if test == "figure" else rows[self.pairing.distinct[rows]]
        evidence = evidence_of(self.pairing, bounds, tested, tango=test == "figure")
        return Part(kind, test, margin, bounds, rows, evidence, question, stratum)

    def _every_row(self, question: str, texts: Ints, rows: Ints) -> Part:
        """An unlabelled copy stands as its first does. Rare unlabelled texts are left to the bound on distinct ones."""
        bounds, distinct = self.bounds[question], np.flatnonzero(self.pairing.distinct)
        first = np.arange(len(texts))
        first[texts[distinct]] = distinct
        source = np.where(bounds.unknown & bounds.differs[first[texts]], first[texts], np.arange(len(texts)))
        common = np.bincount(texts[rows], minlength=len(texts))[texts] >= max(2, COMMON_TEXT * len(rows))
        weighed = common | ~bounds.unknown[source]
        low, high = bounds.low[source] * weighed, bounds.high[source] * weighed
        bounds = replace(bounds, low=low, high=high, open=bounds.open & common & (source == np.arange(len(texts))))
        rows = rows[bounds.counted[rows]]
        evidence = evidence_of(self.pairing, bounds, rows, tango=True)
        return Part("every_row", "figure", self.pairing.limits.accuracy_margin, bounds, rows, evidence, question)


def _p_worse(part: Part, step: int) -> float:
    """The p-value for a difference below 0, where the figure is past the margin. The labelled start counts as well."""
    evidence = part.evidence
    spans = [(evidence.total, evidence.kept(step)), evidence.labelled_start(step)]
    tallies = [evidence.tally(evidence.high, among, total) for total, among in spans]
    return min((t.p_below(0) for t in tallies if not part.figure_within(t.wins - t.losses, t.total)), default=1.0)
