"""Whether a model has changed for the worse since an earlier run. An unchanged one passes, on few samples too."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from prober.scorer.grading.answers import GradedAnswers
from prober.scorer.stats import Flags, at_most, count
from prober.scorer.verdict.results import Statement
from prober.scorer.verdict.statements import statement

FALSE_ALARMS = 0.01  # of nights; half for the answers, and half for the confidence
MIN_SAMPLES = 100
MAX_MISSING = 0.1


@dataclass(frozen=True, slots=True)
class Drift:
    status: Literal["none", "found", "unchecked"]
    reasons: list[Statement]


def find_drift(
    before: GradedAnswers,
    after: GradedAnswers,
    distinct: Flags,
    incumbent: GradedAnswers | None,
    threshold: float | None,
) -> Drift:
    """All three are aligned. A sample with no label is judged by the incumbent's earlier answer.

    If nothing has changed, a sample is as likely to move one way as the other, so the exact sign test holds.
    """
    if (missing := count(distinct & ~after.answered)) > MAX_MISSING * count(distinct):
        return Drift("unchecked", [statement("drift.missing", missing=missing, total=count(distinct))])
    both = distinct & before.answered & after.answered
    among = both & (after.labelled | (incumbent.answered if incumbent else False))
    if (samples := count(among)) < MIN_SAMPLES:
        return Drift("unchecked", [statement("drift.too_few", samples=samples, needed=MIN_SAMPLES)])
    found = []
    breaks, fixes = _moves(_good(before, incumbent), _good(after, incumbent), among)
    if at_most(fixes, fixes + breaks, 0.5) <= FALSE_ALARMS / 2:
        code = "drift.worse" if after.labelled[among].all() else "drift.further"
        found.append(statement(code, breaks=breaks, fixes=fixes, incumbent=incumbent and incumbent.name))
    if threshold is not None:
        fell, rose = _moves(before.confidence >= threshold, after.confidence >= threshold, both)
        if 2 * at_most(min(fell, rose), fell + rose, 0.5) <= FALSE_ALARMS / 2:
            found.append(statement("drift.confidence", fell=fell, rose=rose, threshold=threshold))
    return Drift("found", found) if found else Drift("none", [statement("drift.none", samples=samples)])


def _good(side: GradedAnswers, incumbent: GradedAnswers | None) -> Flags:
    if incumbent is None:
        return side.right
    agrees = np.logical_and.reduce([marks.same_as(incumbent.marks[name]) for name, marks in side.marks.items()])
    return np.where(side.labelled, side.right, agrees)


def _moves(before: Flags, after: Flags, among: Flags) -> tuple[int, int]:
    return count(among & before & ~after), count(among & ~before & after)
