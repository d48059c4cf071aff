"""Labels that a model has stopped finding. A rare one moves too few samples to show in its accuracy."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import scipy

from prober.scorer.grading.answers import GradedAnswers
from prober.scorer.stats import ALPHA, Flags, Floats, Ints
from prober.scorer.verdict.lost_labels import mentions
from prober.study.gates import labels_of

LOST_AT = 5  # a label is lost when at most one in this many of its samples is found


@dataclass(frozen=True)
class EarlierAnswers:
    """The earlier run's answers on some samples. Where the source has no label, `reference` stands in for it."""

    answers: GradedAnswers
    reference: GradedAnswers | None
    among: Flags

    def keys(self, question: str, labels: list[str]) -> tuple[Ints, Ints]:
        """The labels that the samples have, and those that the model gave, as `mentions`."""
        marks, reference = self.answers.marks[question], self.reference
        true = [mentions(marks.labels, labels, np.flatnonzero(self.among & marks.labelled))]
        if reference:
            unlabelled = np.flatnonzero(self.among & ~marks.labelled)
            true.append(mentions(reference.marks[question].values, labels, unlabelled))
        return np.concatenate(true), mentions(marks.values, labels, np.flatnonzero(self.among))


@dataclass(frozen=True, slots=True)
class Recall:
    question: str
    label: str
    own: bool  # its samples are the unlabelled ones that the model gave it to, in either run
    total: int  # the samples that have it, of those asked again
    before: int  # of those, how many each run found
    after: int
    both: int
    rest_total: int  # the same in the earlier run's other samples
    rest_found: int
    gave: int  # samples that were given it before, rightly or not

    @property
    def fell(self) -> bool:
        return self.after <= self.total // LOST_AT < self.before

    def chances(self) -> Floats:
        """That an unchanged model finds 0, 1, … of its samples, up to the most that would lose it.

        The samples that are asked again are a random draw, so Fisher's exact test can set them against the rest, and
        three of them can be enough. Where few others are left, McNemar's sets them against their earlier answers.
        """
        found = np.arange(self.total // LOST_AT + 1)
        if 2 * self.rest_total >= self.total:
            size, hits = self.total + self.rest_total, self.after + self.rest_found
            ways = _log_ways(hits, found) + _log_ways(size - hits, self.total - found)
            return np.asarray(np.exp(ways - _log_ways(size, self.total)))
        moved = self.before + self.after - 2 * self.both
        return np.asarray(np.exp(_log_ways(moved, found - self.both) - moved * np.log(2)))


class LabelTest:
    """The labels share one level by the chances that they can reach, so one that is safely found costs nothing."""

    def __init__(self, asked: EarlierAnswers, after: GradedAnswers, rest: EarlierAnswers | None) -> None:
        self._recalls = [each for name in after.marks for each in _recalls(name, asked, after, rest)]
        chances = [np.zeros(1), *(each.chances() for each in self._recalls)]
        tails = np.concatenate([np.cumsum(each) for each in chances])
        order = np.argsort(tails)
        self._tails, self._sums = tails[order], np.cumsum(np.concatenate(chances)[order])

    @property
    def reachable(self) -> Floats:
        """The p-values that the test can give."""
        return self._of_any_label(self._tails)

    def findings(self, level: float) -> tuple[list[Recall], list[Recall], list[Recall]]:
        """The lost labels, those that may be, and those whose total loss would go unnoticed."""
        lost, suspect, unwatched = [], [], []
        for _, group in groupby(self._recalls, lambda each: (each.question, each.label)):
            views = list(group)
            if found := [each for each in views if self._p(each) <= level]:
                lost.append(found[0])
            elif found := [each for each in views if self._p(each) <= ALPHA]:
                suspect.append(found[0])
            elif (views[0].gave or views[0].rest_found) and not any(self._watched(each, level) for each in views):
                unwatched.append(views[0])
        return lost, suspect, unwatched

    def _p(self, recall: Recall) -> float:
        return float(self._of_any_label(np.cumsum(recall.chances())[recall.after])) if recall.fell else 1.0

    def _watched(self, recall: Recall, level: float) -> bool:
        gone = replace(recall, after=0, both=0)
        return not recall.fell and gone.fell and gone.chances()[0] + self._of_any_label(gone.chances()[0]) <= level

    def _of_any_label(self, p: float | Floats) -> Floats:
        """At most the chance that some label has a p-value this low."""
        return np.asarray(self._sums[np.searchsorted(self._tails, p, "right") - 1])


def _recalls(
    question: str, asked: EarlierAnswers, after: GradedAnswers, rest: EarlierAnswers | None
) -> Iterator[Recall]:
    now = after.marks[question]
    # The two runs may list different options.
    labels = list(dict.fromkeys([*labels_of(now.question), *labels_of(asked.answers.marks[question].question)]))
    if not labels:
        return
    true, gave = asked.keys(question, labels)
    gives = mentions(now.values, labels, np.flatnonzero(asked.among))
    rest_true, rest_gave = rest.keys(question, labels) if rest else (true[:0], gave[:0])
    before, found = np.intersect1d(true, gave), np.intersect1d(true, gives)
    keys = true, before, found, np.intersect1d(before, found), rest_true, np.intersect1d(rest_true, rest_gave)
    # The other model may be poor at a label, so without labels the model is also set against its own answers.
    unlabelled = np.flatnonzero(asked.among & ~now.labelled)
    said, says = (mentions(marks.values, labels, unlabelled) for marks in (asked.answers.marks[question], now))
    own = np.union1d(said, says), said, says, np.intersect1d(said, says), said[:0], said[:0], said

    def counts(each: tuple[Ints, ...]) -> list[list[int]]:
        return list(np.array([np.bincount(part % len(labels), minlength=len(labels)) for part in each]).T.tolist())

    for label, by_labels, by_own in zip(labels, counts((*keys, gave)), counts(own), strict=True):
        yield Recall(question, label, False, *by_labels)
        if by_own[-1]:
            yield Recall(question, label, True, *by_own)


def _log_ways(size: int, picked: int | Ints) -> Floats:
    """Of the binomial coefficient. It is -inf where there is no way."""
    log_factorial = scipy.special.gammaln
    return np.asarray(log_factorial(size + 1) - log_factorial(picked + 1) - log_factorial(size - picked + 1))
