"""Intervals and tests. Every interval is 90%, so that each of its ends is a one-sided 95% bound."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from math import ceil, floor, hypot, inf, sqrt
from statistics import NormalDist

import numpy as np
import scipy  # its submodules load on first use, after the reading that takes the most memory
from numpy.typing import NDArray

from prober.scorer.metrics.results import Estimate, Mean, Paired

ALPHA = 0.05
Z = NormalDist().inv_cdf(1 - ALPHA)
Z_POWER = NormalDist().inv_cdf(0.8)
MAX_USEFUL_SAMPLES = 10_000_000

Floats = NDArray[np.float64]
Ints = NDArray[np.integer]
Flags = NDArray[np.bool_]


def exact(limit: float) -> Fraction:
    """A limit as the user wrote it: 0.03 is 3/100, and not the float nearest to that."""
    return Fraction(str(limit))


def estimate(hits: int, total: int, of: str) -> Estimate | None:
    """A rate with its Clopper-Pearson interval, or None when there was nothing to count."""
    return rate(hits, total, of) if total else None


def rate(hits: int, total: int, of: str) -> Estimate:
    return Estimate(int(hits), int(total), of, *exact_interval(hits, total))


def share(hit: Flags, among: Flags, of: str) -> Estimate | None:
    return estimate(count(hit & among), count(among), of)


def count(flags: Flags) -> int:
    return int(np.count_nonzero(flags))


def exact_interval(hits: float, total: float) -> tuple[float, float]:
    low = scipy.special.betaincinv(hits, total - hits + 1, ALPHA) if hits > 0 else 0
    high = scipy.special.betaincinv(hits + 1, total - hits, 1 - ALPHA) if hits < total else 1
    return float(low), float(high)


def at_most(hits: float, total: float, chance: float) -> float:
    """The binomial P(X ≤ hits). Counts may be fractional, as they are once divided by a design effect."""
    return float(scipy.special.betainc(total - hits, hits + 1, 1 - chance)) if hits < total else 1.0


def at_least(hits: float, total: float, chance: float) -> float:
    return at_most(total - hits, total, 1 - chance)


def mean(values: Floats) -> Mean | None:
    if not (total := len(values)):
        return None
    centre = float(values.mean())
    if total == 1:
        return Mean(centre, 1, None, None)
    reach = float(scipy.special.stdtrit(total - 1, 1 - ALPHA) * values.std(ddof=1)) / sqrt(total)
    return Mean(centre, total, max(centre - reach, 0), centre + reach)


def quantile_interval(ordered: Floats, level: float) -> tuple[float | None, float | None]:
    """The order statistics that bound a quantile; None where there are too few values for a bound."""
    total = len(ordered)

    def rank(chance: float) -> int:  # the largest k with P(X < k) ≤ ALPHA
        if at_most(0, total, chance) > ALPHA:
            return 0
        return floor(scipy.special.bdtrik(ALPHA, total, chance)) + 1

    below, above = rank(level), rank(1 - level)
    return float(ordered[below - 1]) if below else None, float(ordered[-above]) if above else None


def root(rising: Callable[[float], float], least: float, most: float, tolerance: float) -> float:
    """Where a function crosses 0, or the nearer end."""
    if rising(least) >= 0:
        return least
    return most if rising(most) <= 0 else float(scipy.optimize.brentq(rising, least, most, xtol=tolerance, maxiter=500))


def tango_z(wins: float, losses: float, total: float, delta: float) -> float:
    """Tango's score statistic for a true difference of `delta` between two paired rates."""
    b = (2 * total - wins + losses) * delta - wins - losses
    q = (sqrt(max(b * b + 8 * total * losses * delta * (1 - delta), 0)) - b) / (4 * total)
    variance = total * (2 * q + delta * (1 - delta))
    excess = wins - losses - total * delta
    if variance <= 0:
        return 0.0 if abs(excess) < 1e-9 else inf * excess
    return excess / sqrt(variance)


def tango_interval(wins: float, losses: float, total: float, critical: float = Z) -> tuple[float, float]:
    def lower(w: float, l: float) -> float:  # noqa: E741
        edge, centre = -1 + 1e-12, (w - l) / total
        if l >= total or tango_z(w, l, total, edge) <= critical:
            return -1.0
        return root(lambda delta: critical - tango_z(w, l, total, delta), edge, min(centre, -edge), 1e-14)

    return lower(wins, losses), -lower(losses, wins)


def design_effect(values: NDArray[np.generic], clusters: Ints | None) -> tuple[float, int | None]:
    """How many times clustering inflates the variance of the mean of `values`, and the number of clusters."""
    if clusters is None:
        return 1.0, None
    _, members = np.unique(clusters, return_inverse=True)
    return sparse_design_effect(values, members, np.bincount(members))


def sparse_design_effect(values: NDArray[np.generic], members: Ints, sizes: Ints) -> tuple[float, int | None]:
    """The same from the values that are not 0, the cluster of each, and the size of every cluster."""
    groups, total, figures = int(np.count_nonzero(sizes)), int(sizes.sum()), values.astype(np.float64)
    if groups == total:
        return 1.0, None
    centre = figures.sum() / total
    spread = float(np.square(figures).sum() - total * centre**2)
    if groups == 1 or spread < 1e-9:
        return 1.0, groups
    sums = np.bincount(members, figures, len(sizes)) - sizes * centre
    clustered = float(np.square(sums).sum()) * groups / (groups - 1)
    return max(1.0, clustered / (spread * total / (total - 1))), groups


def critical_value(clusters: int | None, alpha: float = ALPHA) -> float:
    if clusters is None:
        return NormalDist().inv_cdf(1 - alpha)
    return float(scipy.special.stdtrit(clusters - 1, 1 - alpha)) if clusters > 1 else inf


def paired(candidate: Flags, incumbent: Flags, clusters: Ints | None = None) -> Paired | None:
    """Compare two sides that are each right or wrong on the same samples."""
    if not (total := len(candidate)):
        return None
    wins, losses = count(candidate & ~incumbent), count(incumbent & ~candidate)
    effect, groups = design_effect(candidate.astype(np.int8) - incumbent, clusters)
    low, high = tango_interval(wins / effect, losses / effect, total / effect, critical_value(groups))
    return Paired(wins, losses, total, (wins - losses) / total, low, high, groups, effect)


def p_of(z: float, clusters: int | None) -> float:
    """The chance of a statistic as low as `z`."""
    if clusters is None:
        return float(scipy.special.ndtr(z))
    return float(scipy.special.stdtr(clusters - 1, z)) if clusters > 1 else 1.0


def gap_interval(hits: int, total: int, other_hits: int, other_total: int) -> tuple[float, float]:
    """Newcombe's interval for the first rate minus an independent other."""
    first, other = hits / total, other_hits / other_total
    (low, high), (other_low, other_high) = _wilson(first, total), _wilson(other, other_total)
    gap = first - other
    return gap - hypot(first - low, other_high - other), gap + hypot(high - first, other - other_low)


def _wilson(observed: float, total: int) -> tuple[float, float]:
    centre = observed + Z * Z / (2 * total)
    reach = Z * sqrt(observed * (1 - observed) / total + Z * Z / (4 * total * total))
    scale = 1 + Z * Z / total
    return (centre - reach) / scale, (centre + reach) / scale


def holm(p_values: Sequence[float], family: int = 0) -> list[float]:
    """`family` counts the tests, where those that are left out had a p-value of 1."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(
        np.asarray(p_values)[order] * (max(family, len(order)) - np.arange(len(order)))
    )
    return [min(1.0, float(p)) for p in adjusted]


def samples_to_settle(total: int, z: float, alpha: float = ALPHA) -> int | None:
    """How many samples give an 80% chance of significance, when `total` of them gave the statistic `z`."""
    needed = total * ((Z_POWER - float(scipy.special.ndtri(alpha))) / z) ** 2 if z else inf
    return max(ceil(needed), total + 1) if needed <= MAX_USEFUL_SAMPLES else None
