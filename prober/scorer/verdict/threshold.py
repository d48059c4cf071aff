"""Counts at each confidence threshold, and the threshold that limits accepted errors."""

from collections.abc import Sequence

import numpy as np

from prober.scorer.grading.answers import GradedAnswers
from prober.scorer.metrics.accuracy import LABELLED
from prober.scorer.metrics.results import CurvePoint
from prober.scorer.stats import ALPHA, Flags, Floats, Ints, at_most, estimate, rate
from prober.scorer.verdict.pairing import GRID, reach_of


def risk_step(errors: Sequence[float], total: int, risk: float) -> int | None:
    """Fixed-sequence Learn-then-Test, over the errors accepted at each threshold of GRID, from the top down."""
    certified = None
    for step in reversed(range(len(GRID))):
        if at_most(errors[step], total, risk) > ALPHA:
            break
        certified = step
    return certified


def accepted(reach: Ints, weights: Flags | Floats | None = None) -> Floats:
    """The count, or the sum of `weights`, of the samples accepted at each threshold of GRID."""
    return np.cumsum(np.bincount(reach, weights, len(GRID) + 1)[:0:-1], dtype=np.float64)[::-1]


def curve(answers: GradedAnswers, among: Flags) -> list[CurvePoint]:
    among = among & answers.labelled
    if not answers.has_confidence or not among.any():
        return []
    reach = reach_of(answers.confidence[among])
    taken, errors = (accepted(reach, weights).astype(int).tolist() for weights in (None, answers.wrong[among]))
    return [
        CurvePoint(
            threshold,
            accepted=rate(kept, len(reach), LABELLED),
            accuracy=estimate(kept - wrong, kept, "accepted samples"),
            risk=rate(wrong, len(reach), LABELLED),
        )
        for threshold, kept, wrong in zip(GRID.tolist(), taken, errors, strict=True)
    ]
