"""The statistics that audits need beyond the scorer's. Intervals are 90%, as there."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from math import atanh, comb, sqrt, tanh

import numpy as np

from prober.records import Rate
from prober.scorer import stats
from prober.scorer.metrics.results import Estimate, Mean

ENOUGH_TEXTS = 30  # with fewer, an experiment on drafts or published texts warns that its evidence is thin
RELIABLY = Fraction(4, 5)
CHANCE = 0.02  # well under 5%, since an audit makes many findings


@dataclass(frozen=True)
class Correlation:
    value: float
    total: int
    low: float | None
    high: float | None


def reliably(rate: Rate) -> bool:
    return rate.hits >= RELIABLY * rate.total


def share_of(flags: Iterable[bool], of: str) -> Estimate | None:
    counted = list(flags)
    return stats.estimate(sum(counted), len(counted), of)


def mean_of(values: Iterable[float]) -> Mean | None:
    """Marks and their differences can be negative, so the interval is not cut at 0 as the scorer's is."""
    mean = stats.mean(np.fromiter(values, float))
    return replace(mean, low=2 * mean.value - mean.high) if mean and mean.high is not None else mean


def correlation(x: Sequence[float], y: Sequence[float], given: Sequence[float] | None = None) -> Correlation | None:
    """Pearson's r with Fisher's interval; with `given`, the partial r. None where a side does not vary."""
    columns = np.array([x, y], float).T
    known = np.ones((len(x), 1)) if given is None else np.column_stack([np.ones(len(x)), given])
    spare = len(x) - known.shape[1] - 2
    if spare < 0:
        return None
    residuals = columns - known @ np.linalg.lstsq(known, columns)[0]
    sizes = np.linalg.norm(residuals, axis=0)
    if (sizes <= 1e-9 * (1 + np.linalg.norm(columns, axis=0))).any():
        return None
    r = float(np.clip(residuals[:, 0] @ residuals[:, 1] / sizes.prod(), -1, 1))
    if not spare:
        return Correlation(r, len(x), None, None)
    centre, reach = atanh(r * (1 - 1e-12)), stats.Z / sqrt(spare)
    return Correlation(r, len(x), tanh(centre - reach), tanh(centre + reach))


def chance_of_excess(first: Rate, second: Rate) -> float:
    """Fisher's exact p-value for `first` being the higher rate."""
    hits, total = first.hits + second.hits, first.total + second.total
    as_high = range(first.hits, min(hits, first.total) + 1)
    return sum(comb(first.total, k) * comb(second.total, hits - k) for k in as_high) / comb(total, hits)


def chance_of_split(wins: float, losses: float) -> float:
    """The exact two-sided McNemar p-value."""
    return min(1.0, 2 * stats.at_most(min(wins, losses), wins + losses, 0.5))
