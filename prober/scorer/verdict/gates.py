"""Each gate's figure, whether it passes, and how strong the evidence is."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from math import sqrt

import numpy as np

from prober.scorer import stats
from prober.scorer.grading.answers import GradedAnswers
from prober.scorer.metrics.accuracy import LABELLED, confidence_rates
from prober.scorer.metrics.results import Estimate, Paired
from prober.scorer.population import Population
from prober.scorer.stats import ALPHA, Flags, Ints
from prober.scorer.verdict.results import Gate, GateKind
from prober.study.gates import Gates


def exact(limit: float) -> Fraction:
    """A limit as the user wrote it: 0.03 is 3/100, and not the float nearest to that."""
    return Fraction(str(limit))


@dataclass(frozen=True)
class Pairing:
    """A candidate and its incumbent, on the test samples that both were to be asked."""

    candidate: GradedAnswers
    incumbent: GradedAnswers
    population: Population
    limits: Gates
    question: str | None  # carries the pooled test
    credited: GradedAnswers | None = None  # the side whose unanswered samples count as right

    @property
    def shared(self) -> Flags:
        return self.population.test & self.candidate.planned & self.incumbent.planned

    def sides(self, question: str, rows: Ints) -> tuple[Ints, Flags, Flags]:
        """Those of `rows` that have a label, and whether each side is right on them."""
        rows = rows[self.candidate.marks[question].labelled[rows]]
        ours, theirs = (
            side.marks[question].right[rows] | (~side.answered[rows] & (side is self.credited))
            for side in (self.candidate, self.incumbent)
        )
        return rows, ours, theirs

    def difference(self, question: str) -> Paired | None:
        rows, ours, theirs = self.sides(question, np.flatnonzero(self.shared))
        return stats.paired(ours, theirs, self.population.clusters_of(rows))


@dataclass(frozen=True)
class _Tested:
    gate: Gate
    confirmed: bool = False
    z: float = 0  # how far the figure is from the limit, in standard errors


def judge_gates(pairing: Pairing) -> list[Gate]:
    tested = [*_accuracy_gates(pairing), *_confidence_gates(pairing)]
    p_values = [each.gate.p_failing for each in tested if each.gate.p_failing is not None]
    adjusted = iter(stats.holm(p_values))
    return [
        each.gate if each.gate.p_failing is None else _weighed(each, next(adjusted), len(p_values), pairing)
        for each in tested
    ]


def _weighed(tested: _Tested, p_holm: float, family: int, pairing: Pairing) -> Gate:
    gate = tested.gate
    if pairing.candidate.stopped_early:
        return replace(gate, evidence="invalid", low=None, high=None, p_failing=None)
    if p_holm <= ALPHA or tested.confirmed:
        return replace(gate, evidence="confirmed" if tested.confirmed else "refuted", p_holm=p_holm)
    needed = stats.samples_to_settle(gate.samples or 0, tested.z, ALPHA if tested.z > 0 else ALPHA / family)
    return replace(gate, evidence="inconclusive", p_holm=p_holm, samples_needed=needed)


def _accuracy_gates(pairing: Pairing) -> Iterator[_Tested]:
    shared = pairing.shared
    everything = np.flatnonzero(shared)
    if pairing.question is not None:
        yield _accuracy(pairing, "pooled", pairing.question, None, everything)
    strata: list[tuple[str | None, Ints]] = [*pairing.population.by_stratum(shared).items()]
    for question in pairing.candidate.marks:
        for stratum, rows in strata or [(None, everything)]:
            yield _accuracy(pairing, "accuracy", question, stratum, rows)


def _accuracy(pairing: Pairing, kind: GateKind, question: str, stratum: str | None, rows: Ints) -> _Tested:
    margin = pairing.limits.accuracy_margin
    gate = Gate(kind, question, stratum, -margin)
    rows, ours, theirs = pairing.sides(question, rows)
    if not (pair := stats.paired(ours, theirs, pairing.population.clusters_of(rows))):
        return _Tested(gate)
    confirmed = pair.low > -margin
    gate = replace(
        gate,
        passed=confirmed if kind == "pooled" else Fraction(pair.wins - pair.losses, pair.total) >= -exact(margin),
        figure=pair.difference,
        low=pair.low,
        high=pair.high,
        candidate=stats.rate(stats.count(ours), pair.total, LABELLED),
        incumbent=stats.rate(stats.count(theirs), pair.total, LABELLED),
        paired=pair,
        samples=pair.total,
        p_failing=stats.p_below(pair, -margin),
    )
    # With few clusters, the statistic has further to go than the normal tables say.
    return _Tested(gate, confirmed, stats.paired_z(pair, -margin) * stats.Z / stats.critical_value(pair.clusters))


def _confidence_gates(pairing: Pairing) -> Iterator[_Tested]:
    target_answers, limits, population = pairing.candidate, pairing.limits, pairing.population
    rows = np.flatnonzero(population.test & target_answers.labelled)
    found = confidence_rates(target_answers, rows, limits)
    wrong, confidence = target_answers.wrong[rows], target_answers.confidence[rows]
    if limits.confident_errors is not False:
        hit = wrong & (confidence >= limits.high_confidence)
        gate = Gate("confident_errors", None, None, limits.confident_errors, at_most=True, samples=len(rows))
        yield _rate(gate, found.confident_errors, hit, population.clusters_of(rows))
    if limits.low_confidence_recall is not False:
        hit = confidence[wrong] < limits.low_confidence
        gate = Gate("low_confidence_recall", None, None, limits.low_confidence_recall, samples=len(rows))
        yield _rate(gate, found.low_confidence_recall, hit, population.clusters_of(rows[wrong]))


def _rate(gate: Gate, observed: Estimate | None, hit: Flags, clusters: Ints | None) -> _Tested:
    limit = gate.threshold
    if observed is None:
        return _Tested(gate)
    effect, groups = stats.design_effect(hit, clusters)
    # Few clusters leave the design effect itself uncertain; this is what t in place of z costs in samples.
    effect *= (stats.critical_value(groups) / stats.Z) ** 2
    hits, total = observed.hits / effect, observed.total / effect
    low, high = stats.exact_interval(hits, total)
    room = Fraction(observed.hits, observed.total) - exact(limit)
    if gate.at_most:
        room, confirmed, p_failing = -room, high <= limit, stats.at_least(hits, total, limit)
    else:
        confirmed, p_failing = low >= limit, stats.at_most(hits, total, limit)
    gate = replace(
        gate, passed=room >= 0, figure=observed.share, low=low, high=high, candidate=observed, p_failing=p_failing
    )
    return _Tested(gate, confirmed, float(room) * sqrt(total / (limit * (1 - limit))))
