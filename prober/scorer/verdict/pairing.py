"""A candidate and its incumbent: the samples that they are judged on, and their share of the error rate."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from prober.scorer.grading.answers import GradedAnswers
from prober.scorer.loading import GradedRun
from prober.scorer.population import Population
from prober.scorer.stats import ALPHA, Flags, Ints
from prober.scorer.verdict.error_rate import ErrorRate, error_rate_of
from prober.store.chosen import ChosenLabel
from prober.study.gates import Gates

GRID = np.arange(101) / 100
# A step is an index into GRID: the candidate keeps the samples whose confidence is at least that threshold.
OUTRIGHT = -1  # it keeps every sample, answered or not


def reach_of(confidence: np.ndarray) -> Ints:
    """How many thresholds of GRID each confidence reaches, so a sample is kept at a step below its reach."""
    nearest = np.rint(100 * np.fmax(confidence, 0))
    return np.asarray(nearest + (confidence >= nearest / 100), np.int8)


@dataclass(frozen=True)
class Pairing:
    candidate: GradedAnswers
    incumbent: GradedAnswers
    population: Population
    limits: Gates
    deciding: list[str]
    error_rate: ErrorRate = ErrorRate(ALPHA)  # noqa: RUF009
    tuned: Flags | None = None  # an earlier wording of the candidate answered these
    left_out: Flags | None = None  # to see whether a verdict holds without them
    asked: Mapping[str, list[int]] = field(default_factory=dict)  # by question, the samples with a chosen label

    @cached_property
    def texts(self) -> Ints | None:
        """For each sample, the first one with its text; None when there are no copies."""
        copy_of = self.population.copy_of
        return copy_of if (copy_of != np.arange(len(copy_of))).any() else None

    @cached_property
    def shared(self) -> Flags:
        """The test samples that both were to be asked."""
        return self.population.test & self.candidate.planned & self.incumbent.planned

    @cached_property
    def judged(self) -> Flags:
        return self.untouched(self.shared)

    @cached_property
    def distinct(self) -> Flags:
        return self.first_copies(self.judged)

    @cached_property
    def answered(self) -> Flags:
        return self.candidate.answered & self.incumbent.answered

    @cached_property
    def reach(self) -> Ints:
        return reach_of(self.candidate.confidence)

    def untouched(self, among: Flags) -> Flags:
        for unfit in (self.tuned, self.left_out):
            among = among if unfit is None else among & ~unfit
        return among

    def first_copies(self, among: Flags) -> Flags:
        """Copies of a text are one piece of evidence."""
        return among if self.texts is None else first_of_each(self.texts, among)


def first_of_each(groups: Ints, among: Flags) -> Flags:
    """The stored order is shuffled, so the first of a group is a random one."""
    rows, first = np.flatnonzero(among), np.zeros(len(among), bool)
    first[rows[np.unique(groups[rows], return_index=True)[1]]] = True
    return first


def pairings_of(run: GradedRun, targets: Mapping[str, GradedAnswers], gates: Gates) -> dict[str, Pairing]:
    """By candidate. `targets` are the run's, under any labels."""
    incumbents = {name: each.record.replaces for name, each in targets.items() if each.record.replaces in targets}
    rivals = sum(bool(targets[name].record.passes) for name in incumbents)
    return {
        name: Pairing(
            candidate=targets[name],
            incumbent=targets[incumbent or ""],
            population=run.population,
            limits=gates,
            deciding=gates.deciding(run.manifest.study.questions),
            error_rate=error_rate_of(name, run.history, rivals) if gates.share_error_rate else ErrorRate(ALPHA),
            tuned=tuned_rows(run, name),
            asked=asked_in(run.chosen),
        )
        for name, incumbent in incumbents.items()
    }


def tuned_rows(run: GradedRun, name: str) -> Flags | None:
    """The samples, and their copies, whose errors may have shaped this wording."""
    rows, texts = run.history.tuned_on.get(name), run.population.copy_of
    if not rows or run.manifest.targets[name].declared_change:
        return None
    return np.isin(texts, texts[[row for row in rows if 0 <= row < len(texts)]])


def asked_in(chosen: list[ChosenLabel]) -> dict[str, list[int]]:
    asked: dict[str, list[int]] = {}
    for label in chosen:
        asked.setdefault(label.question, []).append(label.position)
    return asked
