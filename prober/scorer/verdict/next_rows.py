"""The rows most worth a label, for a run that is loaded once and labelled row by row."""

from dataclasses import dataclass

import numpy as np

from prober.records import Decision, Label
from prober.scorer.grading.answers import GradedAnswers
from prober.scorer.grading.columns import graded
from prober.scorer.loading import GradedRun
from prober.scorer.verdict.judgement import Judgement, judgements_of
from prober.scorer.verdict.pairing import OUTRIGHT
from prober.scorer.verdict.priorities import in_order, labels_expected, rows_to_label
from prober.scorer.verdict.results import Action
from prober.store.chosen import ChosenLabel
from prober.study.values import answer_key
from prober.wording import Message, Words, figures, say

MAX_CANDIDATES_TOLD = 3


@dataclass(frozen=True, slots=True)
class NextRow:
    position: int  # the sample's row in labels.jsonl
    # Each question to ask, in the study's order, with the different values that the models gave, as trials.jsonl has
    # them. Their order does not tell who gave which.
    disputed: dict[str, list[Label]]


@dataclass(frozen=True, slots=True)
class Standing:
    """Where one candidate stands."""

    decision: Decision
    action: Action  # the most that it is certified for
    share: float


@dataclass(frozen=True, slots=True)
class Progress:
    labelled: int  # rows that have a chosen label
    open: int  # rows that a label could still help on
    expected: int  # of those, about how many more it will take
    settled: bool  # no further label can improve a plan
    candidates: dict[str, Standing]
    summary: str  # a Message that names no winner of any row


class LabelQueue:
    """It judges by the scorer's own rule, under the gates stored before the run."""

    def __init__(self, run: GradedRun) -> None:
        self._run = run
        self._judgements = judgements_of(run, run.graded_targets, run.manifest.study.gates)
        self._costs = {name: usage.figures()["cost_per_call"] for name, usage in run.usages.items()}
        self.update(run.chosen)

    def update(self, chosen: list[ChosenLabel]) -> None:
        """Takes every chosen label of the run, so a shorter list undoes some."""
        self._chosen = list(chosen)
        regraded: dict[str, GradedAnswers] = {}
        self._judgements = {name: each.with_chosen(self._chosen, regraded) for name, each in self._judgements.items()}
        contenders = [each for each in self._judgements.values() if not self._outdone(each)]
        lists = [rows for each in contenders if len(rows := rows_to_label(each))]
        # One label serves every candidate, so their lists are taken in turns.
        ranks = np.concatenate([np.empty(0, int), *(np.arange(len(rows)) for rows in lists)])
        self._rows = in_order(np.concatenate([np.empty(0, int), *lists])[np.argsort(ranks, kind="stable")])
        self._contenders = contenders

    def rows(self, count: int) -> list[NextRow]:
        """The most useful first; none once the matter is settled."""
        return [NextRow(row, self._disputed(row)) for row in self._rows[:count].tolist()]

    @property
    def progress(self) -> Progress:
        standings = {name: _standing(each) for name, each in self._judgements.items()}
        expected = min(len(self._rows), max(map(labels_expected, self._contenders), default=0))
        labelled = len({label.position for label in self._chosen})
        settled = not len(self._rows)
        return Progress(labelled, len(self._rows), expected, settled, standings, self._summary(standings, expected))

    def _outdone(self, judgement: Judgement) -> bool:
        """Whether a candidate that costs less may already replace the same incumbent."""
        pairing, costs = judgement.pairing, self._costs
        if (own := costs.get(pairing.candidate.name)) is None:
            return False
        return any(
            other.pairing.incumbent.name == pairing.incumbent.name
            and costs[name] is not None
            and costs[name] < own
            and other.step == OUTRIGHT
            for name, other in self._judgements.items()
        )

    def _disputed(self, row: int) -> dict[str, list[Label]]:
        values: dict[str, dict[str, Label]] = {}
        for name, question in graded(self._run.manifest.study.questions).items():
            for judgement in self._judgements.values():
                if judgement.rules[0].bounds[name].open[row]:
                    sides = judgement.pairing.candidate, judgement.pairing.incumbent
                    given = (side.marks[name].value_at(row) for side in sides)
                    values.setdefault(name, {}).update((answer_key(question, v), v) for v in given if v is not None)
        return {name: [by_key[key] for key in sorted(by_key)] for name, by_key in values.items()}

    def _summary(self, standings: dict[str, Standing], expected: int) -> Message:
        if len(self._rows):
            return say("verdict.progress.open", expected=expected, open=len(self._rows))
        if not standings:
            return say("verdict.progress.no_candidate")
        told = [
            say(f"verdict.progress.{each.action}", candidate=name, share=figures.percent(each.share))
            if each.action != "keep"
            else say("verdict.of_candidate", candidate=name, text=self._judgements[name].ruling.reasons[0].text)
            for name, each in sorted(standings.items(), key=lambda item: -item[1].share)[:MAX_CANDIDATES_TOLD]
        ]
        return Message(lambda language: Words(language, "verdict").sentences(say("verdict.progress.settled"), *told))


def _standing(judgement: Judgement) -> Standing:
    step, pairing = judgement.step, judgement.pairing
    if step is None:
        return Standing(judgement.ruling.decision, "keep", 0)
    share = float(np.mean(pairing.reach[pairing.judged] > step))
    return Standing(judgement.ruling.decision, "replace" if step == OUTRIGHT else "cascade", share)
