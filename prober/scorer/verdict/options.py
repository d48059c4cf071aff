"""The share, accuracy, cost and speed of each way to serve the traffic."""

from dataclasses import dataclass
from functools import cached_property
from math import inf

import numpy as np

from prober.scorer.metrics.accuracy import LABELLED
from prober.scorer.metrics.results import Estimate, Metrics
from prober.scorer.metrics.usage import TargetUsage
from prober.scorer.stats import Flags, Floats, Ints, count, estimate, rate, share
from prober.scorer.verdict.pairing import GRID, OUTRIGHT, Pairing
from prober.scorer.verdict.results import Action, CascadeRow, Option
from prober.scorer.verdict.threshold import accepted, curve

ANSWERED = "samples that the incumbent answered"


@dataclass(frozen=True)
class PlanOptions:
    pairing: Pairing
    scores: dict[str, Metrics]  # by target
    usages: dict[str, TargetUsage]
    monthly_volume: int | None

    @cached_property
    def today(self) -> Option:
        incumbent, own = self.pairing.incumbent, self.scores[self.pairing.incumbent.name]
        among = self.pairing.judged if self.pairing.judged.any() else self.pairing.population.test
        accuracy = share(incumbent.right, among & incumbent.labelled, LABELLED)
        return self._option("keep", None, 0, accuracy, None, own.cost_per_1000, own.latency_ms.p95)

    def at(self, step: int) -> Option:
        pairing = self.pairing
        candidate, own = pairing.candidate, self.scores[pairing.candidate.name]
        kept = pairing.reach > step
        agreement = share(self._same | ~kept, pairing.judged & pairing.incumbent.answered, ANSWERED)
        if step == OUTRIGHT:
            accuracy = share(candidate.right, self._asked & candidate.labelled, LABELLED)
            alone = count(self._asked & candidate.answered) / max(1, count(self._asked))
            return self._option("replace", None, alone, accuracy, agreement, own.cost_per_1000, own.latency_ms.p95)
        row = self.cascade[step]
        figures = row.handled.share, row.accuracy, agreement, row.cost_per_1000, row.p95_ms
        return self._option("cascade", row.threshold, *figures)

    @cached_property
    def cascade(self) -> list[CascadeRow]:
        pairing = self.pairing
        candidate, incumbent, asked, shared = pairing.candidate, pairing.incumbent, self._asked, pairing.judged
        if not candidate.has_confidence or not asked.any():
            return []
        handled, points = accepted(pairing.reach[asked]).astype(int).tolist(), curve(candidate, asked)
        labelled = shared & candidate.labelled
        reach, ours, theirs = pairing.reach[labelled], candidate.right[labelled], incumbent.right[labelled]
        right = (theirs.sum() + accepted(reach, ours) - accepted(reach, theirs)).astype(int).tolist()

        def both(column: str) -> list[Floats]:
            return [self.usages[side.name].first_repeat(column, len(shared))[shared] for side in (candidate, incumbent)]

        costs = _costs(pairing.reach[shared], *both("cost"))
        first, fallback = both("latency_ms")
        tails = _tails(pairing.reach[shared], first, fallback, candidate.answered[shared])
        errors = [estimate(point.risk.hits, point.accepted.hits, "accepted samples") for point in points]
        total = count(asked)
        return [
            CascadeRow(
                threshold,
                handled=rate(handled[step], total, "planned samples"),
                risk=points[step].risk if points else None,
                error_among_handled=errors[step] if points else None,
                accuracy=estimate(right[step], len(reach), LABELLED),
                cost_per_1000=costs[step],
                p95_ms=tails[step],
            )
            for step, threshold in enumerate(GRID.tolist())
        ]

    @cached_property
    def _same(self) -> Flags:
        ours, theirs = self.pairing.candidate.marks, self.pairing.incumbent.marks
        same: Flags = np.logical_and.reduce([self.pairing.answered, *(ours[q].same_as(theirs[q]) for q in ours)])
        return same

    @cached_property
    def _asked(self) -> Flags:
        """The judged samples; the candidate's own where there are none."""
        pairing = self.pairing
        return pairing.judged if pairing.judged.any() else pairing.population.test & pairing.candidate.planned

    def _option(
        self,
        action: Action,
        threshold: float | None,
        kept: float,
        accuracy: Estimate | None,
        agreement: Estimate | None,
        cost: float | None,
        p95_ms: float | None,
    ) -> Option:
        today, volume = self.scores[self.pairing.incumbent.name].cost_per_1000, self.monthly_volume
        saved = None if cost is None or today is None else today - cost
        return Option(
            action=action,
            candidate=None if action == "keep" else self.pairing.candidate.name,
            threshold=threshold,
            share=kept,
            accuracy=accuracy,
            agreement=agreement,
            cost_per_1000=cost,
            p95_ms=p95_ms,
            saving=saved / today if saved is not None and today else None,
            monthly_cost=None if cost is None or volume is None else cost * volume / 1000,
            monthly_saving=None if saved is None or volume is None else saved * volume / 1000,
        )

    def gains(self, option: Option) -> bool:
        """Whether it is worth the change. At the same cost, only if it is no less accurate."""
        cost, today = option.cost_per_1000, self.today.cost_per_1000
        if cost is None or today is None:
            return today != 0
        if abs(cost - today) > 1e-9 * today:
            return cost < today
        return not (option.accuracy and self.today.accuracy and option.accuracy.share < self.today.accuracy.share)

    def order(self, option: Option) -> tuple[float, ...]:
        """Cheapest first. Where the saving is unknown, what leaves the incumbent least."""
        cost = inf if option.cost_per_1000 is None or self.today.cost_per_1000 is None else option.cost_per_1000
        own = self.scores[self.pairing.candidate.name].cost_per_1000
        quality = option.accuracy or option.agreement
        return round(cost, 12), -option.share, inf if own is None else own, -quality.share if quality else 0


def _costs(reach: Ints, *calls: Floats) -> list[float | None]:
    """Every sample pays the candidate. A call that reported no cost is taken to cost its target's mean."""
    first, fallback = calls
    if np.isnan(first).all() or np.isnan(fallback).all():
        return [None] * len(GRID)
    fallback = np.where(np.isnan(fallback), np.nanmean(fallback), fallback)
    spent = np.maximum(fallback.sum() - accepted(reach, fallback), 0)
    return [float(1000 * cost) for cost in np.nanmean(first) + spent / len(reach)]


def _tails(reach: Ints, first: Floats, fallback: Floats, answered: Flags) -> list[float | None]:
    """The P95 of both calls in turn. The time of a call that failed was not recorded, so it adds nothing."""
    if np.isnan(first).all() or np.isnan(fallback).all():
        return [None] * len(GRID)
    # One sort serves every threshold: each time is in use for a range of steps.
    times = np.concatenate([first, np.where(answered, first, 0) + fallback])
    order = np.argsort(times)[: count(~np.isnan(times))][::-1]
    times, alone, reaches = times[order], order < len(first), np.tile(reach, 2)[order]
    sizes = accepted(reaches, alone) + count(~alone) - accepted(reaches, ~alone)
    tails: list[float | None] = []
    for step, size in enumerate(sizes.astype(int).tolist()):
        from_top = 0.05 * (size - 1)
        needed, span = min(size, int(from_top) + 2), len(first) // 8 + 2
        while len(slowest := np.flatnonzero((reaches[:span] > step) == alone[:span])) < needed:
            span *= 2
        nearest = times[slowest[int(from_top) : needed]]
        tails.append(float(np.interp(from_top % 1, [0, 1], nearest[[0, -1]])) if size else None)
    return tails
