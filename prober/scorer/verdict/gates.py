"""Each gate's figure, whether it passes, and how strong the evidence is."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from math import ceil, sqrt
from typing import Any

import numpy as np

from prober.scorer import stats
from prober.scorer.metrics.accuracy import LABELLED, confidence_rates
from prober.scorer.metrics.labels import label_scores
from prober.scorer.metrics.results import Estimate, Paired
from prober.scorer.stats import ALPHA, Flags, Ints, exact
from prober.scorer.verdict.evidence import BET_SAMPLES, Bet
from prober.scorer.verdict.pairing import OUTRIGHT, Pairing
from prober.scorer.verdict.results import Gate
from prober.scorer.verdict.rule import Part, VerdictRule
from prober.scorer.verdict.statements import worded


@dataclass(frozen=True)
class _Tested:
    gate: Gate
    confirmed: bool = False
    z: float = 0  # how far the figure is from the limit, in standard errors
    error_rate: float = ALPHA  # that it would be confirmed at, with more samples


def judge_gates(rule: VerdictRule, *, intervals: bool = True) -> list[Gate]:
    """Those of replacing the incumbent outright. The intervals take the most time, and decide nothing."""
    pairing, failing = rule.pairing, {id(part) for part in rule.failing(OUTRIGHT)}
    tested = [_difference(rule, part, id(part) not in failing, intervals) for part in rule.parts]
    tested += _confidence_gates(pairing)
    p_values = [each.gate.p_failing for each in tested if each.gate.p_failing is not None]
    adjusted = iter(stats.holm(p_values))
    gates = [
        each.gate if each.gate.p_failing is None else _weighed(each, next(adjusted), len(p_values), pairing)
        for each in tested
    ]
    gates += _label_gates(rule)
    if pairing.candidate.stopped_early:
        unknown: dict[str, Any] = dict.fromkeys(("low", "high", "p_failing", "p_holm", "samples_needed"))
        gates = [replace(gate, evidence="invalid", **unknown) if gate.evidence else gate for gate in gates]
    named = {gate.question for gate in gates if gate.label is not None}
    return [worded(g, the_rest=(g.kind, g.label) == ("label", None) and g.question in named) for g in gates]


def confidence_gates_pass(pairing: Pairing) -> bool:
    return all(each.gate.passed is not False for each in _confidence_gates(pairing))


def _weighed(tested: _Tested, p_holm: float, family: int, pairing: Pairing) -> Gate:
    gate = tested.gate
    if p_holm <= ALPHA:
        return replace(gate, passed=False, evidence="refuted", p_holm=p_holm)
    if tested.confirmed:
        return replace(gate, evidence="confirmed", p_holm=p_holm)
    needed = None
    if gate.samples and not gate.unlabelled:
        # More test samples bring a stratum or a label its present share of them.
        now = stats.count(pairing.judged)
        needed = stats.samples_to_settle(now, tested.z, tested.error_rate if tested.z > 0 else ALPHA / family)
        needed = ceil(needed * BET_SAMPLES) if needed and gate.method == "bet" else needed
    return replace(gate, evidence="inconclusive", p_holm=p_holm, samples_needed=needed)


def _difference(rule: VerdictRule, part: Part, passed: bool, intervals: bool) -> _Tested:
    pairing, evidence, error_rate = rule.pairing, part.evidence, rule.error_rate(part)
    gate = Gate(part.kind, part.question, part.stratum, -part.margin, label=part.label, test=part.test)
    if not evidence.total:
        ran = pairing.candidate.record.passes and pairing.incumbent.record.passes
        return _Tested(replace(gate, passed=False if part.test == "bound" and ran else None, samples=0))
    gate = replace(
        gate, passed=passed, samples=evidence.total, unlabelled=stats.count(part.bounds.unknown[evidence.rows])
    )
    if part.kind == "every_row":
        # Copies are no independent samples, so this figure has no interval.
        return _Tested(
            replace(gate, figure=evidence.least(OUTRIGHT) / evidence.total, unlabelled=stats.count(evidence.open))
        )
    low, high = evidence.interval(OUTRIGHT, part.margin, error_rate) if intervals else (-1.0, 1.0)
    p_failing = evidence.p_beyond(OUTRIGHT, part.margin)
    gate = replace(gate, low=low, high=high, error_rate=error_rate, method=evidence.method, p_failing=p_failing)
    if intervals and part.kind == "pooled" and isinstance(evidence, Bet):
        gate = replace(gate, stretches=evidence.stretches(OUTRIGHT, part.margin, low, high))
    tally = evidence.tally(evidence.low, evidence.kept(OUTRIGHT))
    if part.bounds.mostly_labelled and len(rows := part.rows[part.bounds.labelled[part.rows]]):
        ours, theirs = (
            (side if part.question is None else side.marks[part.question]).right[rows]
            for side in (pairing.candidate, pairing.incumbent)
        )
        wins, losses = stats.count(ours & ~theirs), stats.count(theirs & ~ours)
        figure = (wins - losses) / len(rows)
        gate = replace(
            gate,
            figure=figure,
            candidate=stats.rate(stats.count(ours), len(rows), LABELLED),
            incumbent=stats.rate(stats.count(theirs), len(rows), LABELLED),
            paired=Paired(wins, losses, len(rows), figure, low, high, tally.clusters, tally.effect),
        )
    if part.test == "bound" and not isinstance(evidence, Bet):
        error_rate = pairing.error_rate.after_top_up or error_rate
    # With few clusters, the statistic has further to go than the normal tables say.
    z = tally.z(-part.margin) * stats.Z / stats.critical_value(tally.clusters)
    return _Tested(gate, passed if part.test == "bound" else passed and low > -part.margin, z, error_rate)


def _label_gates(rule: VerdictRule) -> Iterator[Gate]:
    """One for each label that is lost or doubted, and one for all the others of its question."""
    for check, found in zip(rule.label_checks, rule.label_findings(OUTRIGHT), strict=True):
        gate = Gate("label", check.question, None, -check.limit, test="not_worse", method="binomial")
        flagged = np.flatnonzero(found.lost | found.doubted).tolist()
        agreements, recalls = (check.agreements(), _recalls(rule, check.question)) if flagged else ([], {})
        for at in flagged:
            label, size = check.labels[at], int(check.sizes[at])
            own = replace(gate, label=label, passed=False, evidence="inconclusive", samples=size)
            own = replace(own, agreement=agreements[at], unlabelled=agreements[at].unknown)
            if found.lost[at]:
                p = float(found.p[at])
                own = replace(own, evidence="refuted", p_failing=p / rule.label_family, p_holm=p)
            if label in recalls:
                ours, theirs = recalls[label]
                yield replace(own, candidate=ours, incumbent=theirs, figure=(ours.hits - theirs.hits) / ours.total)
            else:
                yield replace(own, high=int(found.gains[at] - found.drops[at]) / size if found.lost[at] else None)
        if (others := check.watched & ~found.lost & ~found.doubted).any():
            yield replace(gate, passed=True, samples=int(check.sizes[others].sum()))


def _recalls(rule: VerdictRule, question: str) -> dict[str, tuple[Estimate, Estimate]]:
    """Each label's, for both sides. Chosen labels are no random sample, and give none."""
    pairing = rule.pairing
    if not rule.bounds[question].mostly_labelled:
        return {}
    ours, theirs = (
        {each.label: each.recall for each in label_scores(only, pairing.judged)[question] if each.recall}
        for side in (pairing.candidate, pairing.incumbent)
        for only in [replace(side, marks={question: side.marks[question]})]
    )
    return {label: (recall, theirs[label]) for label, recall in ours.items() if label in theirs}


def _confidence_gates(pairing: Pairing) -> Iterator[_Tested]:
    answers, limits, population = pairing.candidate, pairing.limits, pairing.population
    if not (limits.confident_errors or limits.low_confidence_recall):
        return
    rows = np.flatnonzero(pairing.untouched(population.test) & answers.labelled)
    found = confidence_rates(answers, rows, limits)
    wrong, confidence = answers.wrong[rows], answers.confidence[rows]
    # They need the sources' labels. Without any they could not look, and do not pass.
    blind = False if answers.has_confidence and not len(rows) else None
    groups = pairing.texts if population.cluster is None else population.cluster
    if limits.confident_errors is not False:
        gate = Gate("confident_errors", None, None, limits.confident_errors, True, passed=blind, samples=len(rows))
        hit = wrong & (confidence >= limits.high_confidence)
        yield _rate(gate, found.confident_errors, hit, None if groups is None else groups[rows])
    if limits.low_confidence_recall is not False:
        gate = Gate("low_confidence_recall", None, None, limits.low_confidence_recall, passed=blind, samples=len(rows))
        hit = confidence[wrong] < limits.low_confidence
        yield _rate(gate, found.low_confidence_recall, hit, None if groups is None else groups[rows[wrong]])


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
    gate = replace(gate, passed=room >= 0, figure=observed.share, low=low, high=high, method="binomial")
    gate = replace(gate, candidate=replace(observed, low=low, high=high), p_failing=p_failing)
    return _Tested(gate, confirmed, float(room) * sqrt(total / (limit * (1 - limit))))
