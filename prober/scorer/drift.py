"""Whether a model has changed for the worse since an earlier run. An unchanged one passes, on few samples too."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import scipy

from prober.scorer.drift_labels import EarlierAnswers, LabelTest, Recall
from prober.scorer.grading.answers import GradedAnswers
from prober.scorer.stats import Flags, Floats, count
from prober.scorer.verdict.results import Statement
from prober.scorer.verdict.statements import statement
from prober.wording import say

FALSE_ALARMS = 0.01  # of nights, for each model, over all three tests
MIN_SAMPLES = 100
MAX_MISSING = 0.1
MAX_LABELS_NAMED = 5


@dataclass(frozen=True, slots=True)
class Drift:
    status: Literal["none", "found", "unchecked"]
    reasons: list[Statement]
    caveats: list[Statement] = field(default_factory=list)  # the labels that it could not vouch for


def find_drift(
    before: GradedAnswers,
    after: GradedAnswers,
    distinct: Flags,
    reference: GradedAnswers | None,
    threshold: float | None,
    rest: EarlierAnswers | None = None,
) -> Drift:
    """The first four are aligned. `rest` has the earlier run's samples that were not asked again.

    If nothing has changed, a sample is as likely to move one way as the other, so the exact sign test holds. A sample
    with no label in the source is judged by the earlier answer of `reference`. Chosen labels would break the test:
    they lie where the earlier answer was disputed, so noise in either direction would count as a break.

    An exact test seldom reaches its level, and each passes on to the others what it cannot use.
    """
    if (missing := count(distinct & ~after.answered)) > MAX_MISSING * count(distinct):
        return Drift("unchecked", [statement("drift.missing", missing=missing, total=count(distinct))])
    both = distinct & before.answered & after.answered
    among = both & (after.labelled | (reference.answered if reference else False))
    if (samples := count(among)) < MIN_SAMPLES:
        return Drift("unchecked", [statement("drift.too_few", samples=samples, needed=MIN_SAMPLES)])
    labels, found = LabelTest(EarlierAnswers(before, reference, among), after, rest), []
    reserved = _spent(labels.reachable, FALSE_ALARMS / 2)
    level = FALSE_ALARMS - reserved
    if threshold is not None:
        fell, rose = _moves(before.confidence >= threshold, after.confidence >= threshold, both)
        tails = 2 * _sign_test(fell + rose)
        if tails[min(fell, rose)] <= level / 2:
            found.append(statement("drift.confidence", fell=fell, rose=rose, threshold=threshold))
        level -= _spent(tails, level / 2)
    good, basis = (_good(before, reference), _good(after, reference)), reference.name if reference else None
    breaks, fixes = _moves(*good, among)
    tails = _sign_test(breaks + fixes)
    if tails[fixes] <= level:
        found = [*_worse(*good, among, after.labelled, basis), *found]
    lost, suspect, unwatched = labels.findings(reserved + level - _spent(tails, level))
    basis = None if after.labelled[among].all() else basis
    found = [*_of_labels("drift.label", lost, basis), *found]
    caveats = _of_labels("drift.label_suspect", suspect, basis)
    if names := [f"{each.label} ({each.question})" for each in unwatched]:
        shown = names[:MAX_LABELS_NAMED] + ["…"] * (len(names) > MAX_LABELS_NAMED)
        caveats.append(statement("drift.unwatched", count=len(names), names=shown))
    return Drift("found" if found else "none", found or [statement("drift.none", samples=samples)], caveats)


def _sign_test(moves: int) -> Floats:
    """The chance that at most 0, 1, … of the moves go one way."""
    return np.asarray(scipy.special.bdtr(np.arange(moves + 1), moves, 0.5))


def _spent(reachable: Floats, level: float) -> float:
    """A test's real chance of a false alarm, from the p-values that it can give."""
    return float(reachable[reachable <= level].max(initial=0))


def _worse(before: Flags, after: Flags, among: Flags, labelled: Flags, reference: str | None) -> Iterator[Statement]:
    """Moves by the labels and moves by agreement are tested together, and told apart."""
    further = "drift.also_further" if any(_moves(before, after, among & labelled)) else "drift.further"
    for code, part in (("drift.worse", among & labelled), (further, among & ~labelled)):
        breaks, fixes = _moves(before, after, part)
        if breaks or fixes:
            yield statement(code, breaks=breaks, fixes=fixes, samples=count(part), incumbent=reference)


def _of_labels(code: str, recalls: list[Recall], reference: str | None) -> list[Statement]:
    basis = say("verdict.drift.going_by", reference=reference) if reference else ""
    own = say("verdict.drift.going_by_own")
    facts = ("question", "label", "total", "before", "after")
    return [
        statement(code, basis=own if each.own else basis, **{name: getattr(each, name) for name in facts})
        for each in sorted(recalls, key=lambda each: each.after - each.before)[:MAX_LABELS_NAMED]
    ]


def _good(side: GradedAnswers, reference: GradedAnswers | None) -> Flags:
    if reference is None:
        return side.right
    agrees = np.logical_and.reduce([marks.same_as(reference.marks[name]) for name, marks in side.marks.items()])
    return np.where(side.labelled, side.right, agrees)


def _moves(before: Flags, after: Flags, among: Flags) -> tuple[int, int]:
    return count(among & before & ~after), count(among & ~before & after)
