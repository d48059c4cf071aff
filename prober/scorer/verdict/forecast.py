"""What more labels would buy, found by judging again under imagined ones. The plan and `prober label` both ask here."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from prober.scorer.loading import GradedRun
from prober.scorer.stats import Flags, Floats, count
from prober.scorer.verdict.judgement import Judgement
from prober.scorer.verdict.pairing import OUTRIGHT
from prober.scorer.verdict.priorities import rows_to_label, share_of
from prober.store.chosen import ChosenLabel

SIZES = (10, 20, 30, 40, 60, 80, 100, 150, 200, 300, 500)  # labels
FIRST_LABELS = 20  # with fewer to go by, no number is forecast
NEAREST = 40  # labelled disagreements, by confidence, that say how an unlabelled one will fall
CAUTION = 1.0  # standard errors by which a forecast takes the candidate to do worse than it has
# Of today's cost. A gain between the two is worth labels only if a month's saving pays LABEL_COST for each.
SMALL_GAIN, LARGE_GAIN = 0.03, 0.10
LABEL_COST = 0.1  # in the study's currency
_GOLDEN = 0.6180339887  # its multiples fill 0 to 1 evenly, with no luck in it


class Hope(NamedTuple):
    labels: int
    step: int  # that they would certify
    likely: bool  # it holds even if they fall somewhat worse than those so far


@dataclass(frozen=True)
class Forecaster:
    judgements: Mapping[str, Judgement]
    chosen: list[ChosenLabel]
    costs: Mapping[str, float | None]  # of a call, by target
    monthly_volume: int | None

    @classmethod
    def of(cls, run: GradedRun, judgements: Mapping[str, Judgement]) -> Self:
        costs = {name: usage.figures()["cost_per_call"] for name, usage in run.usages.items()}
        return cls(judgements, run.chosen, costs, run.manifest.study.monthly_volume)

    def outdone(self, judgement: Judgement) -> bool:
        """Whether another candidate's plan already saves more than this one could."""
        if not self._priced(judgement):
            return False
        return any(
            self._priced(other) and self._saving(other, other.step) > self._saving(judgement, OUTRIGHT) + 1e-12
            for other in self._rivals(judgement)
            if other.step is not None
        )

    def hopes(self, judgement: Judgement) -> Iterator[Hope]:
        """Each gain that is worth its labels, the nearest first: those that are likely, or else those that may come."""
        if judgement.rules[0].record is None or not len(rows_to_label(judgement)):
            return
        found = False
        if count(_known(judgement)) >= FIRST_LABELS:
            for hope in self._hopes(judgement, CAUTION):
                found = True
                yield hope
        if not found:
            yield from self._hopes(judgement, 0)

    def _hopes(self, judgement: Judgement, caution: float) -> Iterator[Hope]:
        rivals, priced = self._rivals(judgement), self._priced(judgement)
        plans = [each for each in (judgement, *rivals) if each.step is not None and self._priced(each) >= priced]
        best = max([0, *(self._saving(each, each.step) for each in plans)])
        falls_back = all(each.step != OUTRIGHT for each in plans)
        # The candidates' rows are asked in turns.
        others = [rows for each in rivals if not self.outdone(each) and len(rows := rows_to_label(each))]
        winning, losing = _chances(judgement, rivals, caution)
        chosen, asked = [*self.chosen], list[int]()
        for size in SIZES:
            if not len(rows := rows_to_label(judgement)[: size - len(asked)]):
                return
            for row in rows.tolist():
                luck = (0.25 + len(asked) * _GOLDEN) % 1
                chosen += _imagined(judgement, row, (luck < winning[row], luck >= 1 - losing[row]))
                asked.append(row)
            judgement = judgement.with_chosen(chosen, {})
            if (step := judgement.step) is None:
                continue
            labels = len(np.unique(np.concatenate([asked, *(rows[: len(asked)] for rows in others)])))
            gain = self._saving(judgement, step) - best
            # To be rid of the fallback is a gain in itself.
            if (step == OUTRIGHT and falls_back and gain >= 0) or self._repays(judgement, gain, labels):
                best += gain
                yield Hope(labels, step, likely=caution > 0)

    def _repays(self, judgement: Judgement, gain: float, labels: int) -> bool:
        today = self.costs.get(judgement.pairing.incumbent.name)
        if today and self.monthly_volume and SMALL_GAIN <= gain < LARGE_GAIN:
            return gain * today * self.monthly_volume >= LABEL_COST * labels
        return gain >= SMALL_GAIN

    def _saving(self, judgement: Judgement, step: int | None) -> float:
        """As a share of today's cost. Where a cost is unknown, the share of the requests."""
        own, today = (self.costs.get(side.name) for side in (judgement.pairing.candidate, judgement.pairing.incumbent))
        return share_of(judgement, step) - (own / today if own and today else 0)

    def _priced(self, judgement: Judgement) -> bool:
        pairing = judgement.pairing
        return self.costs.get(pairing.candidate.name) is not None and bool(self.costs.get(pairing.incumbent.name))

    def _rivals(self, judgement: Judgement) -> list[Judgement]:
        own = judgement.pairing
        return [
            each
            for name, each in self.judgements.items()
            if name != own.candidate.name and each.pairing.incumbent.name == own.incumbent.name
        ]


def _known(judgement: Judgement) -> Flags:
    """The disagreements that a label has settled."""
    pairing, record = judgement.pairing, judgement.rules[0].record
    assert record
    return pairing.judged & pairing.answered & record.differs & ~record.unknown


def _chances(judgement: Judgement, rivals: list[Judgement], caution: float) -> tuple[Floats, Floats]:
    """For each sample, that only the candidate is right and that only the incumbent is, by labelled ones like it.

    A candidate wins more often where it is sure, and where a rival agrees with it. Both kinds are labelled first, so
    the mean of all labels so far would flatter it.
    """
    pairing, record, known = judgement.pairing, judgement.rules[0].record, _known(judgement)
    assert record
    ours, backed = pairing.candidate.marks, np.zeros(len(known), bool)
    for rival in (each.pairing.candidate for each in rivals):
        backed |= np.logical_and.reduce([rival.answered, *(ours[q].same_as(rival.marks[q]) for q in ours)])
    winning, losing = np.zeros((2, len(known)))
    for kind in (backed, ~backed):
        reaches, outcomes = pairing.reach[known & kind], record.low[known & kind]
        unknown = np.flatnonzero(kind & record.unknown)
        for reach in np.unique(pairing.reach[unknown]).tolist():
            distance = np.abs(reaches - reach)
            among = distance <= np.sort(distance)[:NEAREST].max(initial=0)
            near = outcomes[among]
            # One win and one loss are added, so that with no label the two are equally good.
            win, loss = ((count(side) + 1) / (len(near) + 2) for side in (near > 0, near < 0))
            # Where it is less sure than on the labelled samples, it may well do worse.
            less_sure = max(0, float(np.median(reaches[among])) - reach) / 100 if len(near) else 0
            doubt = caution * (np.sqrt(win * (1 - win) / (len(near) + 2)) + less_sure)
            rows = unknown[pairing.reach[unknown] == reach]
            winning[rows], losing[rows] = win - doubt, loss + doubt
    return winning, losing


def _imagined(judgement: Judgement, row: int, right: tuple[bool, bool]) -> Iterator[ChosenLabel]:
    sides = judgement.pairing.candidate, judgement.pairing.incumbent
    for question, bounds in judgement.rules[0].bounds.items():
        if bounds.open[row]:
            values = (side.marks[question].value_at(row) for side in sides)
            true = [value for value, is_right in zip(values, right, strict=True) if is_right and value is not None]
            yield ChosenLabel(row, question, right=[*true], complete=True)
