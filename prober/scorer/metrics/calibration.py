"""Whether a stated probability means what it says."""

from math import exp, floor, lgamma, log

import numpy as np

from prober.scorer.grading.answers import GradedQuestion
from prober.scorer.metrics.results import Bin, Calibration
from prober.scorer.stats import Flags, Floats, Ints, count, rate

BINS = 10
_INNER_EDGES = np.arange(1, BINS) / BINS


def calibration(marks: GradedQuestion, rows: Ints) -> Calibration | None:
    """Of what the model said, before `only_if`, on those of `rows` that have a label."""
    rows = rows[marks.labelled[rows]]
    with_top, with_confidence = (rows[~np.isnan(stated[rows])] for stated in (marks.top, marks.confidence))
    from_probabilities = len(with_top) >= len(with_confidence)
    rows = with_top if from_probabilities else with_confidence
    if not len(rows):
        return None
    stated, right = (marks.top if from_probabilities else marks.confidence)[rows], marks.said_right[rows]
    bins = _bins(stated, right)
    errors = marks.brier[rows] if from_probabilities else np.square(stated - right)
    return Calibration(
        basis="probabilities" if from_probabilities else "confidence",
        total=len(rows),
        ece=sum(abs(each.accuracy.hits - each.stated * each.accuracy.total) for each in bins) / len(rows),
        noise_floor=sum(_expected_miss(each.accuracy.total, each.stated) for each in bins) / len(rows),
        brier=float(errors.mean(dtype=np.float64)),
        auroc=auroc(stated, right),
        bins=bins,
    )


def _bins(stated: Floats, right: Flags) -> list[Bin]:
    place = np.searchsorted(_INNER_EDGES, stated, side="left")
    sizes, hits, sums = (np.bincount(place, weights, BINS) for weights in (None, right, stated))
    return [
        Bin(n / BINS, (n + 1) / BINS, float(sums[n] / sizes[n]), rate(int(hits[n]), sizes[n], "answers in the bin"))
        for n in range(BINS)
        if sizes[n]
    ]


def _expected_miss(size: int, chance: float) -> float:
    """De Moivre's mean absolute deviation of a binomial: how far a perfectly calibrated bin strays by luck."""
    k = floor(size * chance) + 1
    if chance <= 0 or k > size:
        return 0.0
    ways = lgamma(size + 1) - lgamma(k + 1) - lgamma(size - k + 1)
    return 2 * k * exp(ways + k * log(chance) + (size - k + 1) * log(1 - chance))


def auroc(stated: Floats, right: Flags) -> float | None:
    """The chance that a right answer outranks a wrong one, with ties counted as half."""
    if count(right) in (0, len(right)):
        return None
    good, bad = np.sort(stated[right]), np.sort(stated[~right])
    beaten = np.searchsorted(bad, good, "left").sum() + np.searchsorted(bad, good, "right").sum()
    return float(beaten) / (2 * len(good) * len(bad))
