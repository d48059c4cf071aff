"""The rows most worth a label, for a run that is loaded once and labelled row by row."""

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from prober.records import Decision, Label
from prober.scorer.grading.answers import GradedAnswers
from prober.scorer.grading.columns import graded
from prober.scorer.loading import GradedRun
from prober.scorer.verdict.forecast import FIRST_LABELS, Forecaster
from prober.scorer.verdict.judgement import Judgement, judgements_of
from prober.scorer.verdict.pairing import OUTRIGHT
from prober.scorer.verdict.priorities import in_order, rows_to_label, share_of
from prober.scorer.verdict.results import Action
from prober.store.chosen import ChosenLabel
from prober.study.values import answer_key
from prober.wording import Message, Words, figures, say

MAX_CANDIDATES_TOLD = 3
LOOK_AGAIN = FIRST_LABELS  # labels, while no gain is likely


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
    expected: int  # of those, about how many until the next goal; all of them when there is none
    settled: bool  # no further label can improve a plan
    candidates: dict[str, Standing]
    summary: str  # a Message that names no winner of any row


@dataclass(frozen=True, slots=True)
class _Goal:
    """The first gain that the plan's outlook names. It is kept while labels come, so that the count falls."""

    since: int  # labelled rows when it was set
    labels: int
    candidate: str | None = None  # None: no gain is in sight
    step: int = OUTRIGHT
    likely: bool = False


class LabelQueue:
    """It judges by the scorer's own rule, under the gates stored before the run."""

    def __init__(self, run: GradedRun) -> None:
        self._run = run
        self._judgements = judgements_of(run, run.graded_targets, run.manifest.study.gates)
        self._forecaster = Forecaster.of(run, self._judgements)
        self._goal: _Goal | None = None
        self._chosen: list[ChosenLabel]
        self._judge(run.chosen)

    def update(self, chosen: list[ChosenLabel]) -> None:
        """Takes every chosen label of the run, so a shorter list undoes some."""
        if chosen != self._chosen:
            self._judge(chosen)

    def _judge(self, chosen: list[ChosenLabel]) -> None:
        self._chosen = list(chosen)
        regraded: dict[str, GradedAnswers] = {}
        self._judgements = {name: each.with_chosen(self._chosen, regraded) for name, each in self._judgements.items()}
        self._forecaster = replace(self._forecaster, judgements=self._judgements, chosen=self._chosen)
        contenders = [each for each in self._judgements.values() if not self._forecaster.outdone(each)]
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
        labelled = len({label.position for label in self._chosen})
        if not (open_rows := len(self._rows)):
            return Progress(labelled, 0, 0, True, standings, self._outcome(standings))
        goal = self._goal = (
            self._goal if self._goal and self._ahead(self._goal, labelled) else self._next_goal(labelled)
        )
        if goal.candidate is None:
            summary = say("verdict.progress.no_goal", open=open_rows)
            return Progress(labelled, open_rows, open_rows, False, standings, summary)
        expected = min(open_rows, goal.since + goal.labels - labelled)
        share = figures.percent(share_of(self._judgements[goal.candidate], goal.step))
        key = "verdict.progress.to_replace" if goal.step == OUTRIGHT else "verdict.progress.to_cascade"
        summary = say(
            key if goal.likely else f"{key}_perhaps", expected=expected, candidate=goal.candidate, share=share
        )
        return Progress(labelled, open_rows, expected, False, standings, summary)

    def _ahead(self, goal: _Goal, labelled: int) -> bool:
        if goal.candidate is not None:
            judgement = self._judgements[goal.candidate]
            reached = judgement.step is not None and judgement.step <= goal.step
            if reached or (goal.step == OUTRIGHT and judgement.ruling.decision == "reject"):
                return False
        span = goal.labels if goal.likely else min(goal.labels, LOOK_AGAIN)
        return goal.since - LOOK_AGAIN <= labelled < goal.since + span

    def _next_goal(self, labelled: int) -> _Goal:
        goals = (
            _Goal(labelled, hope.labels, each.pairing.candidate.name, hope.step, hope.likely)
            for each in self._contenders
            for hope in islice(self._forecaster.hopes(each), 1)
        )
        return min(goals, key=lambda goal: (not goal.likely, goal.labels), default=_Goal(labelled, LOOK_AGAIN))

    def _disputed(self, row: int) -> dict[str, list[Label]]:
        values: dict[str, dict[str, Label]] = {}
        for name, question in graded(self._run.manifest.study.questions).items():
            for judgement in self._judgements.values():
                if judgement.rules[0].bounds[name].open[row]:
                    sides = judgement.pairing.candidate, judgement.pairing.incumbent
                    given = (side.marks[name].value_at(row) for side in sides)
                    values.setdefault(name, {}).update((answer_key(question, v), v) for v in given if v is not None)
        return {name: [by_key[key] for key in sorted(by_key)] for name, by_key in values.items()}

    def _outcome(self, standings: dict[str, Standing]) -> Message:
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
    action: Action = "keep" if judgement.step is None else "replace" if judgement.step == OUTRIGHT else "cascade"
    return Standing(judgement.ruling.decision, action, share_of(judgement))
