"""The confidence threshold θ, and the cascade that falls back to the incumbent below it."""

from collections.abc import Sequence

import numpy as np

from prober.scorer.grading.answers import GradedAnswers
from prober.scorer.metrics.accuracy import LABELLED
from prober.scorer.metrics.results import CurvePoint, Paired
from prober.scorer.metrics.usage import TargetUsage
from prober.scorer.stats import ALPHA, Flags, Floats, Ints, at_most, estimate, paired, rate
from prober.scorer.verdict.gates import Pairing
from prober.scorer.verdict.results import CascadeRow

GRID = np.arange(101) / 100


def certify(errors: Sequence[int], total: int, risk: float) -> float | None:
    """Fixed-sequence Learn-then-Test, over the errors accepted at each threshold of GRID, from the top down."""
    certified = None
    for threshold, accepted_errors in zip(GRID[::-1], errors[::-1], strict=True):
        if at_most(accepted_errors, total, risk) > ALPHA:
            break
        certified = float(threshold)
    return certified


def steps_of(confidence: Floats) -> Ints:
    """How many thresholds of GRID each confidence reaches. An unknown one reaches none."""
    return np.where(np.isnan(confidence), 0, np.searchsorted(GRID, confidence, side="right")).astype(np.int8)


def accepted(steps: Ints, weights: Flags | Floats | None = None) -> Floats:
    """The count, or the sum of `weights`, of the samples accepted at each threshold of GRID."""
    return np.cumsum(np.bincount(steps, weights, len(GRID) + 1)[:0:-1], dtype=np.float64)[::-1]


def curve(target_answers: GradedAnswers, among: Flags) -> list[CurvePoint]:
    among = among & target_answers.labelled
    if not target_answers.has_confidence or not among.any():
        return []
    steps = steps_of(target_answers.confidence[among])
    taken, errors = (
        accepted(steps).astype(int).tolist(),
        accepted(steps, target_answers.wrong[among]).astype(int).tolist(),
    )
    return [
        CurvePoint(
            threshold,
            accepted=rate(kept, len(steps), LABELLED),
            accuracy=estimate(kept - wrong, kept, "accepted samples"),
            risk=rate(wrong, len(steps), LABELLED),
        )
        for threshold, kept, wrong in zip(GRID.tolist(), taken, errors, strict=True)
    ]


def cascade(
    points: list[CurvePoint],
    candidate: GradedAnswers,
    incumbent: GradedAnswers,
    usages: dict[str, TargetUsage],
    among: Flags,
) -> list[CascadeRow]:
    """`points` is the candidate's curve, and `among` the samples that both were to be asked."""
    if not points:
        return []
    shared = among & candidate.labelled
    steps = steps_of(candidate.confidence[shared])
    ours, theirs = candidate.right[shared], incumbent.right[shared]
    right = theirs.sum() + accepted(steps, ours) - accepted(steps, theirs)

    def both(column: str) -> tuple[Floats, Floats]:
        first, fallback = (usages[side.name].first_repeat(column, len(among)) for side in (candidate, incumbent))
        return first[shared], fallback[shared]

    costs, tails = _costs(steps, *both("cost")), _tails(steps, *both("latency_ms"), candidate.answered[shared])
    return [
        CascadeRow(
            point.threshold,
            handled=point.accepted,
            risk=point.risk,
            error_among_handled=estimate(point.risk.hits, point.accepted.hits, "accepted samples"),
            accuracy=estimate(int(right[n]), len(steps), LABELLED),
            cost_per_1000=costs[n],
            p95_ms=tails[n],
        )
        for n, point in enumerate(points)
    ]


def below(threshold: float, pairing: Pairing) -> Paired | None:
    """Both sides on the records that fall back. Outages are left out: they do not show which model is the better."""
    candidate, incumbent = pairing.candidate, pairing.incumbent
    both = pairing.shared & candidate.labelled & candidate.answered & incumbent.answered
    rows = np.flatnonzero(both & ~(candidate.confidence >= threshold))
    return paired(candidate.right[rows], incumbent.right[rows], pairing.population.clusters_of(rows))


def _costs(steps: Ints, first: Floats, fallback: Floats) -> list[float | None]:
    """Every sample pays the candidate. A call that reported no cost is taken to cost its target's mean."""
    if np.isnan(first).all() or np.isnan(fallback).all():
        return [None] * len(GRID)
    fallback = np.where(np.isnan(fallback), np.nanmean(fallback), fallback)
    spent = np.maximum(fallback.sum() - accepted(steps, fallback), 0)
    return [float(1000 * cost) for cost in np.nanmean(first) + spent / len(steps)]


def _tails(steps: Ints, first: Floats, fallback: Floats, answered: Flags) -> list[float | None]:
    """The P95 of both calls in turn. The time of a call that failed was not recorded, so it adds nothing."""
    if np.isnan(first).all() or np.isnan(fallback).all():
        return [None] * len(GRID)
    # In order of confidence, the samples that fall back at a threshold are a prefix.
    order = np.argsort(steps, kind="stable")
    alone, in_turn = first[order], (np.where(answered, first, 0) + fallback)[order]
    cuts = np.searchsorted(steps[order], np.arange(len(GRID)), side="right").tolist()
    tails: dict[int, float | None] = {}
    for cut in set(cuts):
        times = np.concatenate([in_turn[:cut], alone[cut:]])
        times = times[~np.isnan(times)]
        tails[cut] = float(np.quantile(times, 0.95, overwrite_input=True)) if len(times) else None
    return [tails[cut] for cut in cuts]
