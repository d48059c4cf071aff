"""What one candidate is certified for: its ruling, and the threshold of its cascade."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from prober.guard.findings import Finding
from prober.scorer.grading.answers import GradedAnswers
from prober.scorer.loading import GradedRun
from prober.scorer.metrics.anchor import check_anchor
from prober.scorer.metrics.results import AnchorCheck
from prober.scorer.stats import ALPHA, at_most, count
from prober.scorer.verdict.decision import Ruling, decide
from prober.scorer.verdict.gates import confidence_gates_pass
from prober.scorer.verdict.obstacles import Obstacle, doubts, incomplete
from prober.scorer.verdict.pairing import GRID, OUTRIGHT, Pairing, asked_in, pairings_of
from prober.scorer.verdict.results import NoThreshold
from prober.scorer.verdict.rule import VerdictRule
from prober.scorer.verdict.statements import statement
from prober.scorer.verdict.threshold import accepted, risk_step
from prober.store.chosen import ChosenLabel
from prober.study.gates import Gates


@dataclass(frozen=True)
class Judgement:
    """Each part is worked out when it is first asked for."""

    pairing: Pairing
    objections: list[tuple[str, Finding]]
    anchor: list[AnchorCheck]
    set_aside: list[int]  # samples whose answer the guard found in a context by chance
    model_written: bool = False  # some of the test samples are, by their data card
    intervals: bool = True
    walked_before: int | None = None  # under fewer labels, so the walk need not start again from the top

    @classmethod
    def of(cls, pairing: Pairing, run: GradedRun) -> Self:
        sides = pairing.candidate, pairing.incumbent
        checks = (
            check_anchor(side, pairing.population, question, pairing.limits.anchor_gap)
            for question in pairing.deciding
            for side in sides
            if pairing.population.anchor.any()
        )
        objections = run.guard.objections(pairing.candidate.name, run.sources("test", "anchor"))
        aside = [row for row in run.guard.set_aside(*(side.name for side in sides)) if pairing.judged[row]]
        cards = (run.manifest.sources[name].card for name in run.sources("test"))
        written = any(card and card.writer for card in cards)
        return cls(pairing, objections, [check for check in checks if check], aside, written)

    def with_chosen(self, chosen: list[ChosenLabel], regraded: dict[str, GradedAnswers]) -> Self:
        """Under these chosen labels, and quickly: its gates have no intervals. Rivals can share `regraded`."""
        old = self.pairing
        for side in (old.candidate, old.incumbent):
            if side.name not in regraded:
                regraded[side.name] = side.with_chosen(chosen)
        candidate, incumbent = regraded[old.candidate.name], regraded[old.incumbent.name]
        pairing = replace(old, candidate=candidate, incumbent=incumbent, asked=asked_in(chosen))
        walked = vars(self).get("walked", self.walked_before)
        return replace(self, pairing=pairing, intervals=False, walked_before=walked)

    @cached_property
    def rules(self) -> list[VerdictRule]:
        """On all samples, and then without those that are set aside. What is certified must pass both."""
        if not self.set_aside:
            return [VerdictRule(self.pairing)]
        texts = self.pairing.population.copy_of
        return [
            VerdictRule(self.pairing),
            VerdictRule(replace(self.pairing, left_out=np.isin(texts, texts[self.set_aside]))),
        ]

    @cached_property
    def doubts(self) -> list[Obstacle]:
        return doubts(self.pairing, self.objections, self.anchor)

    @cached_property
    def obstructed(self) -> bool:
        """Nothing can be certified, whatever the labels."""
        pairing = self.pairing
        stopped = pairing.candidate.stopped_early
        return bool(self.doubts or incomplete(pairing) or stopped or not confidence_gates_pass(pairing))

    @cached_property
    def ruling(self) -> Ruling:
        ruling = decide(self.rules[0], self.doubts, intervals=self.intervals)
        if ruling.decision == "insufficient_data" or not self.set_aside:
            return ruling
        if decide(self.rules[1], self.doubts, intervals=False).decision == ruling.decision:
            return ruling
        reason = statement("rests_on_chance_matches", count=len(self.set_aside))
        return replace(ruling, decision="insufficient_data", reasons=[reason], steps=[statement("outweigh_matches")])

    @cached_property
    def walked(self) -> int:
        """The lowest step that the rule passes from the top down, or one past the top."""
        if self.obstructed or not self.pairing.candidate.has_confidence:
            return len(GRID)
        before = self.walked_before
        if before is not None and before < len(GRID) and all(rule.passes(before) for rule in self.rules):
            return max(rule.walk(before) for rule in self.rules)
        return max(rule.walk() for rule in self.rules)

    @cached_property
    def risk_step(self) -> int | None:
        """The lowest step that keeps accepted errors within `confident_errors`: 0 if that is not set."""
        limit, pairing = self.pairing.limits.confident_errors, self.pairing
        if not limit:
            return 0
        among = pairing.first_copies(pairing.untouched(pairing.population.test) & pairing.candidate.labelled)
        return risk_step(accepted(pairing.reach[among], pairing.candidate.wrong[among]).tolist(), count(among), limit)

    @cached_property
    def cascade_step(self) -> int | None:
        """Of the certified cascade that keeps the most, if it keeps anything."""
        step = len(GRID) if self.risk_step is None else max(self.walked, self.risk_step)
        return step if (self.pairing.reach[self.pairing.judged] > step).any() else None

    @cached_property
    def step(self) -> int | None:
        """The most that it is certified for."""
        return OUTRIGHT if self.ruling.decision == "adopt" else self.cascade_step

    @cached_property
    def threshold_step(self) -> int | None:
        """A study that sets `confident_errors` is told the threshold for that alone, even with no cascade."""
        if self.cascade_step is not None:
            return self.cascade_step
        return self.risk_step if self.pairing.limits.confident_errors and not self._unroutable else None

    @property
    def threshold(self) -> float | None:
        return None if self.threshold_step is None else float(GRID[self.threshold_step])

    @property
    def no_threshold(self) -> NoThreshold | None:
        if self.threshold_step is not None:
            return None
        if self._unroutable:
            return self._unroutable
        if limit := self.pairing.limits.confident_errors:
            labelled = count(self.pairing.population.test & self.pairing.candidate.labelled)
            return "too_few_samples" if at_most(0, labelled, limit) > ALPHA else "too_risky"
        if self.doubts or incomplete(self.pairing):
            return "voided" if self.doubts else "unfinished"
        # Past the top step a cascade keeps nothing, so only the number of samples can fail it.
        return "too_risky" if self.rules[0].passes(len(GRID)) else "too_few_samples"

    @property
    def _unroutable(self) -> NoThreshold | None:
        candidate = self.pairing.candidate
        # A pending trial would count as no error, and make the risk look smaller than it is.
        pending = (candidate.pending & self.pairing.population.test).any()
        if not candidate.record.passes or candidate.stopped_early or pending:
            return "unfinished"
        if not candidate.has_confidence:
            return "no_confidence"
        return "voided" if any(target == candidate.name for target, _ in self.objections) else None


def judgements_of(
    run: GradedRun, targets: dict[str, GradedAnswers], gates: Gates, *, intervals: bool = True
) -> dict[str, Judgement]:
    """By candidate. `targets` are the run's, under any labels. Gates that are not shown need no `intervals`."""
    pairings = pairings_of(run, targets, gates).items()
    return {name: replace(Judgement.of(pairing, run), intervals=intervals) for name, pairing in pairings}
