"""What each sample can add to the difference: 1 where only the candidate is right, -1 where only the incumbent is.

A missing label or answer leaves a range. Adopting goes by its low end and rejecting by its high end, so no test passes
that the full truth would fail, whichever samples were labelled and in whatever order.
"""

from dataclasses import dataclass

import numpy as np

from prober.scorer.grading.answers import GradedAnswers, GradedQuestion
from prober.scorer.stats import Flags, Ints, count
from prober.scorer.verdict.error_rate import MOSTLY_LABELLED
from prober.scorer.verdict.pairing import Pairing


@dataclass(frozen=True)
class Bounds:
    """Of one question or of whole records, with a place for every sample of the run."""

    counted: Flags  # in the denominator
    labelled: Flags  # by the source
    differs: Flags  # the answers differ, or one is missing; elsewhere both ends are 0
    low: Ints
    high: Ints
    unknown: Flags  # both answered, and no label says which is right
    open: Flags  # unknown, and nobody has been asked
    mostly_labelled: bool


def question_bounds(pairing: Pairing, question: str) -> Bounds:
    ours, theirs = pairing.candidate.marks[question], pairing.incumbent.marks[question]
    labelled = ours.labelled & theirs.labelled
    differs = ~(ours.same_as(theirs) & pairing.answered)
    # Where both left a conditional question null, it is not known to apply, and would only dilute the difference.
    in_use = ~ours.not_applicable & (differs | ours.keys.is_not_null().to_numpy())
    counted = labelled if pairing.limits.skip_unlabelled else labelled | in_use
    low, high = _ends(ours, theirs, differs & counted)
    unknown = pairing.answered & (low < high)
    asked = np.zeros(len(unknown), bool)
    asked[[row for row in pairing.asked.get(question, ()) if row < len(asked)]] = True
    mostly = count(labelled & pairing.judged) >= MOSTLY_LABELLED * count(counted & pairing.judged)
    return Bounds(counted, labelled, differs & counted, low, high, unknown, unknown & ~asked, mostly)


def record_bounds(pairing: Pairing, questions: list[Bounds]) -> Bounds:
    def on_any(name: str) -> Flags:
        flags: Flags = np.logical_or.reduce([getattr(each, name) for each in questions])
        return flags

    differs = on_any("differs")
    low, high = _ends(pairing.candidate, pairing.incumbent, differs)
    # A record cannot be lost without losing a question, nor won without winning one.
    low = np.maximum(low, np.minimum(0, np.min([each.low for each in questions], axis=0)))
    high = np.minimum(high, np.maximum(0, np.max([each.high for each in questions], axis=0)))
    unknown = pairing.answered & (low < high)
    mostly = all(each.mostly_labelled for each in questions)
    return Bounds(on_any("counted"), on_any("labelled"), differs, low, high, unknown, unknown & on_any("open"), mostly)


def _ends(ours: GradedQuestion | GradedAnswers, theirs: GradedQuestion | GradedAnswers, differs: Flags) -> list[Ints]:
    low = ours.known_right.astype(np.int8) - ~theirs.known_wrong
    high = (~ours.known_wrong).astype(np.int8) - theirs.known_right
    return [low * differs, high * differs]
