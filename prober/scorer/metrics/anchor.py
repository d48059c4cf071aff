"""Whether a model does as well on real traffic as on the test samples."""

from typing import Literal

import numpy as np

from prober.scorer.grading.answers import GradedAnswers, GradedQuestion
from prober.scorer.metrics.accuracy import LABELLED, accuracy
from prober.scorer.metrics.results import AnchorCheck, AnchorStatus, Estimate, LabelGap
from prober.scorer.population import Population
from prober.scorer.stats import Ints, estimate, exact, gap_interval, rate
from prober.scorer.verdict.power import MIN_ANCHOR_SAMPLES
from prober.store.frames import options_of

MAX_LABELS = 10


def check_anchor(
    target_answers: GradedAnswers, population: Population, question: str, limit: float | Literal[False]
) -> AnchorCheck | None:
    marks = target_answers.marks[question]
    # What an early stop never sent says nothing about the corpus.
    asked = marks.labelled & ~(target_answers.pending & target_answers.stopped_early)
    real_rows, test_rows = np.flatnonzero(asked & population.anchor), np.flatnonzero(asked & population.test)
    real, test = accuracy(marks, real_rows), accuracy(marks, test_rows)
    if real is None or test is None:
        return None
    gap = test.share - real.share
    low, high = gap_interval(test.hits, test.total, real.hits, real.total)
    status: AnchorStatus
    if limit is False:
        status = "not_judged"
    elif real.total < MIN_ANCHOR_SAMPLES:
        status = "too_few"
    elif _apart(test, real, limit):
        tested, anchored = (accuracy(marks, rows[target_answers.answered[rows]]) for rows in (test_rows, real_rows))
        status = "gap" if tested and anchored and _apart(tested, anchored, limit) else "outage"
    else:
        status = "representative" if -limit < low and high < limit else "no_gap_detected"
    labels = _label_gaps(marks, real_rows, test_rows, test, -1 if gap < 0 else 1)
    return AnchorCheck(target_answers.name, question, status, real, test, gap, low, high, labels)


def _apart(first: Estimate, second: Estimate, limit: float) -> bool:
    return abs(first.hits * second.total - second.hits * first.total) > exact(limit) * first.total * second.total


def _label_gaps(
    marks: GradedQuestion, real_rows: Ints, test_rows: Ints, overall: Estimate, sign: int
) -> list[LabelGap]:
    """A label's part in the gap is how far its real samples fall from the test accuracy; the parts add up to it.

    So a label is named both when it is harder in real traffic and when it is hard and commoner there.
    """
    if not (options := options_of(marks.question)):  # free-text labels may be private
        return []
    (real_sizes, real_hits), (test_sizes, test_hits) = (
        [np.bincount(marks.label_codes[part], minlength=len(options)) for part in (rows, rows[marks.right[rows]])]
        for rows in (real_rows, test_rows)
    )
    parts = sign * (overall.share * real_sizes - real_hits)
    return [
        LabelGap(
            options[n], rate(real_hits[n], real_sizes[n], LABELLED), estimate(test_hits[n], test_sizes[n], LABELLED)
        )
        for n in np.argsort(-parts, kind="stable")[:MAX_LABELS]
        if parts[n] > 1e-9
    ]
