"""One candidate's whole verdict: the ruling, how it compares, how it would be used, and what to bear in mind."""

from collections.abc import Iterator
from math import inf

import numpy as np

from prober.scorer.metrics.results import ErrorExamples, Paired
from prober.scorer.stats import ALPHA, Flags, count, paired, share
from prober.scorer.verdict.bounds import Bounds
from prober.scorer.verdict.caveats import caveats
from prober.scorer.verdict.decision import clusters_of
from prober.scorer.verdict.judgement import Judgement
from prober.scorer.verdict.lost_labels import LabelCheck
from prober.scorer.verdict.pairing import Pairing
from prober.scorer.verdict.plan import Contender, instruction
from prober.scorer.verdict.results import (
    Agreement,
    Deployment,
    LabelAgreement,
    LabelEffect,
    Plan,
    Recommendation,
    Statement,
    Verdict,
)
from prober.scorer.verdict.rule import VerdictRule
from prober.scorer.verdict.statements import statement


def verdict_of(
    contender: Contender, plan: Plan, notes: list[Statement], effect: LabelEffect | None, portrait: ErrorExamples
) -> Verdict:
    judgement = contender.judgement
    pairing, ruling, rule = judgement.pairing, judgement.ruling, judgement.rules[0]
    deployment = _deployment(contender)
    tuned = pairing.shared & ~pairing.judged
    return Verdict(
        candidate=contender.name,
        incumbent=pairing.incumbent.name,
        decision=ruling.decision,
        threshold=judgement.threshold,
        reasons=ruling.reasons,
        next_steps=list(_steps(contender, plan, deployment)),
        caveats=[*notes, *caveats(judgement, deployment, contender.options.usages)],
        gates=ruling.gates,
        differences=differences(judgement),
        agreement={question: _agreement(pairing, bounds) for question, bounds in rule.bounds.items()},
        record_agreement=_agreement(pairing, rule.record) if rule.record else None,
        label_agreement=dict(_label_agreement(rule)),
        tuning={question: _difference(pairing, question, tuned) for question in rule.bounds if tuned.any()},
        label_effect=effect,
        anchor=judgement.anchor,
        deployment=deployment,
        early_stop=ruling.early_stop,
        portrait=portrait,
    )


def differences(judgement: Judgement) -> dict[str, Paired | None]:
    """A question that has a gate of its own is given that gate's interval."""
    pairing, whole = judgement.pairing, ("pooled", "part", "accuracy")
    gates = (gate for gate in reversed(judgement.ruling.gates) if gate.kind in whole and gate.stratum is None)
    gated = {gate.question: gate.paired for gate in gates}
    return {
        question: gated[question] if question in gated else _difference(pairing, question, pairing.judged)
        for question in pairing.candidate.marks
    }


def _difference(pairing: Pairing, question: str, among: Flags) -> Paired | None:
    ours, theirs = pairing.candidate.marks[question], pairing.incumbent.marks[question]
    rows = np.flatnonzero(among & ours.labelled)
    return paired(ours.right[rows], theirs.right[rows], pairing.population.clusters_of(rows))


def _agreement(pairing: Pairing, bounds: Bounds) -> Agreement | None:
    among = pairing.judged & pairing.answered & bounds.counted
    if not (same := share(~bounds.differs, among, "samples that both answered")):
        return None
    known = bounds.low[among & bounds.differs & ~bounds.unknown]
    return Agreement(same, count(known > 0), count(known < 0), count(known == 0), count(among & bounds.unknown))


def _label_agreement(rule: VerdictRule) -> Iterator[tuple[str, list[LabelAgreement]]]:
    for question, bounds in rule.bounds.items():
        if not bounds.mostly_labelled and (check := LabelCheck.of(rule.pairing, question, bounds, limit=1)):
            met = (each for each in check.agreements() if each.same or each.wins or each.unknown)
            yield question, sorted(met, key=_worst_first)


def _worst_first(label: LabelAgreement) -> tuple[float, float]:
    """By the known loss, and then by disagreement, as shares of the incumbent's answers."""
    return ((label.wins - label.losses) / label.same.total, label.same.share) if label.same else (inf, 0)


def _deployment(contender: Contender) -> Deployment:
    judgement, rows = contender.judgement, contender.options.cascade
    pairing, step = judgement.pairing, judgement.threshold_step
    recommendation: Recommendation = "shadow"
    if contender.offer:
        recommendation = "replace" if contender.offer.action == "replace" else "cascade"
    elif contender.certified or judgement.ruling.decision == "reject":
        recommendation = "do_not_adopt"
    fallback = None if step is None else _below(step, pairing)
    return Deployment(
        recommendation=recommendation,
        risk_limit=pairing.limits.confident_errors or None,
        no_threshold=judgement.no_threshold,
        certified=judgement.cascade_step is not None,
        approximate=bool(clusters_of(judgement.rules[0])),
        at_threshold=None if step is None else rows[step],
        below_threshold=fallback,
        weak_fallback=fallback is not None and fallback.low > 0,
        cascade=rows,
        promise=_promise(judgement),
    )


def _below(step: int, pairing: Pairing) -> Paired | None:
    """Both sides on the records that fall back. Outages are left out: they do not show which model is the better."""
    candidate, incumbent = pairing.candidate, pairing.incumbent
    rows = np.flatnonzero(pairing.judged & candidate.labelled & pairing.answered & (pairing.reach <= step))
    return paired(candidate.right[rows], incumbent.right[rows], pairing.population.clusters_of(rows))


def _promise(judgement: Judgement) -> Statement:
    limits = judgement.pairing.limits
    if judgement.threshold is None:
        return statement(f"no_threshold.{judgement.no_threshold}")
    code = "risk" if judgement.cascade_step is None else "both" if limits.confident_errors else "margin"
    facts = {"margin": limits.accuracy_margin, "limit": limits.confident_errors or None, "error_rate": ALPHA}
    return statement(
        f"promise.{code}", threshold=judgement.threshold, incumbent=judgement.pairing.incumbent.name, **facts
    )


def _steps(contender: Contender, plan: Plan, deployment: Deployment) -> Iterator[Statement]:
    ruling, offer, fallback = contender.judgement.ruling, contender.offer, deployment.below_threshold
    names = {"candidate": contender.name, "incumbent": plan.incumbent}
    if offer and plan.candidate == contender.name:
        yield instruction(offer, names)
        if offer.action == "cascade" and fallback and deployment.weak_fallback:
            yield statement("replace_fallback", lead=fallback.difference, total=fallback.total, **names)
        yield statement("keep_fallback", **names)
    elif offer:
        yield statement("not_cheapest" + "_cascade" * (offer.action == "cascade"), other=plan.candidate, **names)
    elif contender.certified:
        yield statement(f"no_saving.{contender.certified.action}", **names)
    elif ruling.decision == "reject":
        yield statement("keep_incumbent", **names)
    yield from (_labelling(contender, plan, step) if step.code == "label" else step for step in ruling.steps)
    if ruling.steps and contender.alone and not contender.certified and plan.instruction.code != "plan.pilot":
        yield statement("shadow", **names)


def _labelling(contender: Contender, plan: Plan, step: Statement) -> Statement:
    """The advice to label, unless the plan would gain nothing by it."""
    cost, planned = contender.alone.cost_per_1000 if contender.alone else None, plan.cost_per_1000
    if plan.candidate not in (None, contender.name) and cost is not None and planned is not None and cost > planned:
        return statement("outdone", candidate=contender.name, other=plan.candidate)
    hopeless = plan.labels and not plan.labels.outlook
    return statement("change.samples", incumbent=plan.incumbent) if hopeless else step
