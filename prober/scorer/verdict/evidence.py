"""The two tests of a difference: Tango's where the samples come labelled, and the bet where they do not.

Both keep only the samples where the two sides differ, and answer for any step, so one rule judges every cascade.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from math import exp, log
from typing import ClassVar, Literal

import numpy as np

from prober.scorer import stats
from prober.scorer.stats import ALPHA, Flags, Floats, Ints
from prober.scorer.verdict.betting import STAKES, payoff
from prober.scorer.verdict.bounds import Bounds
from prober.scorer.verdict.pairing import GRID, Pairing
from prober.scorer.verdict.results import Stretch

MAX_STAKE = 0.9
FIRST_ROWS = 1024  # most bets are won early, so the rest is only read when needed
MAX_BET_SAMPLES = 30_000  # the first of the stored order; more would add time and next to no power
# The bet takes one sample of each cluster. With fewer than this left, Tango's test on all of them is the stronger.
MIN_BET_CLUSTERS = 1000
BET_SAMPLES = 1.8  # as many as Tango's test needs for the same power


def stakes(differs: Flags, margin: float) -> Floats:
    """What would win fastest on an equal candidate, by the rate of disagreement in the samples before each."""
    rate = (2 + np.cumsum(differs) - differs) / (20 + np.arange(len(differs)))
    return np.minimum(MAX_STAKE, margin / (rate + margin / 2))


def log_wealth_within(low: Ints, stake: Floats, margin: float) -> Floats:
    """After each sample, of the bet that the difference is above -margin."""
    gains = stake * (low + margin)
    bold, careful = log(0.8) + np.log1p(gains).cumsum(), log(0.2) + np.log1p(gains / 3).cumsum()
    wealth: Floats = np.maximum(bold, careful) + np.log1p(np.exp(-np.abs(bold - careful)))  # logaddexp is slower
    return wealth


def log_wealth_beyond(high: Ints, at: Ints, total: int, margin: float) -> float:
    """The most that the early-stop bet reaches over `total` samples. `high` is 0 except at the places `at`."""
    return _peak_beyond(high, at, total, margin)[0]


def _peak_beyond(high: Ints, at: Ints, total: int, margin: float) -> tuple[float, Stretch]:
    # Over a run of ties each purse only grows or only shrinks, so the peak is at one of its ends.
    wins, losses = (np.concatenate([[0], np.cumsum(flags)]) for flags in (high > 0, high < 0))
    wins, losses, seen = np.tile(wins, 2), np.tile(losses, 2), np.concatenate([[0], at + 1, at, [total]])
    factors = np.log1p(np.outer(STAKES, [payoff(difference, margin) for difference in (1, 0, -1)]))
    purses = factors @ np.array([wins, seen - wins - losses, losses])
    peak = purses.max()
    wealth = np.exp(purses - peak).mean(axis=0)
    best = wealth.argmax()
    return float(peak + np.log(wealth[best])), Stretch(int(seen[best]), int(wins[best]), int(losses[best]))


@dataclass(frozen=True)
class PairEvidence(ABC):
    """A set of samples in the stored order. The arrays hold those of them where the two sides differ."""

    method: ClassVar[Literal["tango", "bet"]]
    total: int
    rows: Ints  # in the run
    at: Ints  # in this set
    low: Ints
    high: Ints
    open: Flags
    reach: Ints
    clusters: Ints | None  # of all `total` samples

    def kept(self, step: int) -> Flags:
        return self.reach > step

    def least(self, step: int) -> int:
        """Wins minus losses, with all that is missing counted against the candidate."""
        return self._least[step + 1]

    @cached_property
    def _least(self) -> list[int]:
        sums: list[int] = np.bincount(self.reach, self.low, len(GRID) + 2)[::-1].cumsum()[::-1].astype(int).tolist()
        return sums

    def to_label(self, step: int) -> Ints:
        return self.rows[self.open & self.kept(step)]

    def labelled_start(self, step: int) -> tuple[int, Flags]:
        """The samples before the first open one are a random sample, fully labelled: their number, and their flags."""
        kept = self.kept(step)
        total = int(next(iter(self.at[self.open & kept]), self.total))
        return total, kept & (self.at < total)

    def tally(self, values: Ints, among: Flags, total: int | None = None) -> "PairTally":
        """Of the first `total` samples, with 0 for those not `among`."""
        total, values = self.total if total is None else total, values * among
        effect, groups = 1.0, None
        if self.clusters is not None and total:
            members = self.clusters[:total]
            sizes = self._sizes if total == self.total else np.bincount(members)
            effect, groups = stats.sparse_design_effect(values[among], members[self.at[among]], sizes)
        return PairTally(stats.count(values > 0), stats.count(values < 0), total, effect, groups)

    @cached_property
    def _sizes(self) -> Ints:
        assert self.clusters is not None
        return np.bincount(self.clusters)

    @abstractmethod
    def within(self, step: int, margin: float, error_rate: float) -> bool:
        """Whether the difference is shown to be above -margin."""

    @abstractmethod
    def p_beyond(self, step: int, margin: float) -> float:
        """The p-value for the difference being below -margin."""

    @abstractmethod
    def interval(self, step: int, margin: float, error_rate: float) -> tuple[float, float]:
        """The low end is above -margin exactly when `within` holds."""


@dataclass(frozen=True, slots=True)
class PairTally:
    wins: int
    losses: int
    total: int
    effect: float
    clusters: int | None

    def z(self, difference: float) -> float:
        return stats.tango_z(self.wins / self.effect, self.losses / self.effect, self.total / self.effect, difference)

    def p_below(self, difference: float) -> float:
        return stats.p_of(self.z(difference), self.clusters) if self.total else 1.0

    def interval(self, error_rate: float) -> tuple[float, float]:
        wins, losses, total = (count / self.effect for count in (self.wins, self.losses, self.total))
        return stats.tango_interval(wins, losses, total, stats.critical_value(self.clusters, error_rate))


class Tango(PairEvidence):
    method = "tango"

    def within(self, step: int, margin: float, error_rate: float) -> bool:
        tally = self.tally(self.low, self.kept(step))
        return tally.z(-margin) > stats.critical_value(tally.clusters, error_rate)

    def p_beyond(self, step: int, margin: float) -> float:
        return self.tally(self.high, self.kept(step)).p_below(-margin)

    def interval(self, step: int, margin: float, error_rate: float) -> tuple[float, float]:
        kept = self.kept(step)
        return self.tally(self.low, kept).interval(error_rate)[0], self.tally(self.high, kept).interval(ALPHA)[1]


class Bet(PairEvidence):
    method = "bet"

    def within(self, step: int, margin: float, error_rate: float) -> bool:
        size = FIRST_ROWS
        while log_wealth_within(*self._bets(step, margin, size), margin).max() < -log(error_rate):
            if size >= self.total:
                return False
            size *= 8
        return True

    def p_beyond(self, step: int, margin: float) -> float:
        return exp(-log_wealth_beyond(self.high * self.kept(step), self.at, self.total, margin))

    def interval(self, step: int, margin: float, error_rate: float) -> tuple[float, float]:
        """Each end is the margin at which its bet is just won. The stakes stay those of the study's margin."""
        low, stake = self._bets(step, margin, self.total)
        high = self.high * self.kept(step)

        def spare_within(other: float) -> float:
            return float(log_wealth_within(low, stake, other).max()) + log(error_rate)

        def spare_beyond(other: float) -> float:
            return log_wealth_beyond(high, self.at, self.total, other) + log(ALPHA)

        safe = max(-0.99, 1 - 0.999 / float(stake.max()))  # below it, one loss would take the whole purse
        lowest = -stats.root(spare_within, safe, 1.0, 1e-9)
        return lowest, max(lowest, -stats.root(lambda other: -spare_beyond(other), -1 + 1e-12, 1.0, 1e-9))

    def stretches(self, step: int, margin: float, lowest: float, highest: float) -> tuple[Stretch, Stretch]:
        """Where the bet for each end of this interval peaked."""
        low, stake = self._bets(step, margin, self.total)
        start = low[: int(log_wealth_within(low, stake, -lowest).argmax()) + 1]
        upper = _peak_beyond(self.high * self.kept(step), self.at, self.total, -highest)[1]
        return Stretch(len(start), stats.count(start > 0), stats.count(start < 0)), upper

    def _bets(self, step: int, margin: float, size: int) -> tuple[Ints, Floats]:
        """The low ends and the stakes of the first `size` samples."""
        size = min(size, self.total)
        first = slice(np.searchsorted(self.at, size))
        kept = self.reach[first] > step
        places, low, differs = self.at[first][kept], np.zeros(size, np.int8), np.zeros(size, bool)
        low[places], differs[places] = self.low[first][kept], True
        return low, stakes(differs, margin)


def evidence_of(pairing: Pairing, bounds: Bounds, rows: Ints, *, tango: bool = False) -> PairEvidence:
    """`rows` are counted samples, in ascending order."""
    clusters = pairing.population.clusters_of(rows)
    bet = not (tango or bounds.mostly_labelled)
    if clusters is not None:
        _, first, clusters = np.unique(clusters, return_index=True, return_inverse=True)
        if bet := bet and len(first) >= min(MIN_BET_CLUSTERS, len(rows) / 2):
            rows, clusters = rows[np.sort(first)], None
    rows = rows[:MAX_BET_SAMPLES] if bet else rows
    at = np.flatnonzero(bounds.differs[rows])
    own = rows[at]
    return (Bet if bet else Tango)(
        len(rows), own, at, bounds.low[own], bounds.high[own], bounds.open[own], pairing.reach[own], clusters
    )
