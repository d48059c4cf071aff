"""A candidate's whole verdict: the ruling, how to deploy, and what to bear in mind."""

from collections.abc import Iterator
from dataclasses import dataclass

from prober.guard.findings import RunFindings
from prober.scorer.metrics.anchor import check_anchor
from prober.scorer.metrics.error_examples import ExamplePicker
from prober.scorer.metrics.results import AnchorCheck, CurvePoint
from prober.scorer.metrics.usage import TargetUsage
from prober.scorer.results import Corrected
from prober.scorer.stats import ALPHA, at_most, count
from prober.scorer.verdict.decision import Ruling, clusters_of, decide
from prober.scorer.verdict.gates import Pairing, exact
from prober.scorer.verdict.power import MIN_ANCHOR_SAMPLES
from prober.scorer.verdict.results import Deployment, Gate, NoThreshold, Recommendation, Statement, Verdict
from prober.scorer.verdict.threshold import below, cascade, certify, curve
from prober.scorer.wording import say
from prober.study.gates import Gates


@dataclass(frozen=True)
class Judgement:
    """The part of a verdict that depends on the labels, and so is found again under corrected ones."""

    pairing: Pairing
    ruling: Ruling
    anchor: list[AnchorCheck]
    curve: list[CurvePoint]
    threshold: float | None
    no_threshold: NoThreshold | None


def judge(pairing: Pairing, guard: RunFindings, gated_sources: list[str]) -> Judgement:
    candidate, population = pairing.candidate, pairing.population
    checks = (
        check_anchor(side, population, pairing.question, pairing.limits.anchor_gap)
        for side in (candidate, pairing.incumbent)
        if pairing.question is not None
    )
    anchor = [check for check in checks if check]
    objections = guard.objections(candidate.name, gated_sources)
    points = curve(candidate, population.test)
    risk = _risk_limit(pairing.limits)
    threshold = None
    why_not: NoThreshold | None
    # A pending trial would count as no error, and make the risk look smaller than it is.
    if not candidate.record.passes or candidate.stopped_early or (candidate.pending & population.test).any():
        why_not = "unfinished"
    elif not candidate.has_confidence:
        why_not = "no_confidence"
    elif any(target == candidate.name for target, _ in objections):
        why_not = "voided"
    elif not points or at_most(0, points[0].risk.total, risk) > ALPHA:
        why_not = "too_few_samples"
    else:
        threshold = certify([point.risk.hits for point in points], points[0].risk.total, risk)
        why_not = "too_risky" if threshold is None else None
    return Judgement(pairing, decide(pairing, objections, anchor), anchor, points, threshold, why_not)


def verdict(
    judgement: Judgement,
    usages: dict[str, TargetUsage],
    picker: ExamplePicker,
    *,
    post_hoc: bool,
    corrected: Corrected | None,
) -> Verdict:
    pairing, ruling = judgement.pairing, judgement.ruling
    deployment = _deployment(judgement, usages)
    caveats = [say("post_hoc")] if post_hoc else []
    if corrected and (other := corrected.decisions[pairing.candidate.name]) != ruling.decision:
        caveats.append(say("corrections_change_verdict", decision=other))
    return Verdict(
        candidate=pairing.candidate.name,
        incumbent=pairing.incumbent.name,
        decision=ruling.decision,
        threshold=judgement.threshold,
        reasons=ruling.reasons,
        next_steps=ruling.steps or _deploy_steps(pairing, deployment),
        caveats=[*caveats, *_caveats(judgement, deployment)],
        gates=ruling.gates,
        differences={question: pairing.difference(question) for question in pairing.candidate.marks},
        anchor=judgement.anchor,
        deployment=deployment,
        early_stop=ruling.early_stop,
        portrait=picker.portrait(pairing.candidate, pairing.incumbent),
    )


def _risk_limit(limits: Gates) -> float:
    """With its gate turned off, a threshold is still certified, at the default risk."""
    return limits.confident_errors or Gates().confident_errors


def _deployment(judgement: Judgement, usages: dict[str, TargetUsage]) -> Deployment:
    pairing, decision = judgement.pairing, judgement.ruling.decision
    rows = cascade(judgement.curve, pairing.candidate, pairing.incumbent, usages, pairing.shared)
    chosen = next((row for row in rows if row.threshold == judgement.threshold), None)
    recommendation: Recommendation = "shadow"
    if decision == "reject":
        recommendation = "do_not_adopt"
    elif decision == "adopt" and not pairing.candidate.has_confidence:
        recommendation = "replace"
    elif decision == "adopt" and chosen and chosen.handled.hits:
        recommendation = "cascade"
    fallback = None if chosen is None else below(chosen.threshold, pairing)
    return Deployment(
        recommendation=recommendation,
        risk_limit=_risk_limit(pairing.limits),
        no_threshold=judgement.no_threshold,
        approximate=bool(clusters_of(judgement.ruling.gates)),
        at_threshold=chosen,
        below_threshold=fallback,
        weak_fallback=fallback is not None and fallback.low > 0,
        cascade=rows,
    )


def _deploy_steps(pairing: Pairing, deployment: Deployment) -> list[Statement]:
    names = {"candidate": pairing.candidate.name, "incumbent": pairing.incumbent.name}
    row, fallback = deployment.at_threshold, deployment.below_threshold
    if deployment.recommendation != "cascade" or row is None:
        steps = [say("deploy_outright" if deployment.recommendation == "replace" else "shadow_for_threshold", **names)]
    elif fallback and deployment.weak_fallback:
        steps = [
            say("deploy_above_threshold", threshold=row.threshold, handled=row.handled.share, **names),
            say("replace_fallback", lead=fallback.difference, total=fallback.total, **names),
        ]
    else:
        code = "deploy_cascade" if row.threshold else "deploy_at_any_confidence"
        steps = [say(code, threshold=row.threshold, handled=row.handled.share, **names)]
    return [*steps, say("keep_fallback", **names)]


def _caveats(judgement: Judgement, deployment: Deployment) -> Iterator[Statement]:
    pairing, gates, anchor = judgement.pairing, judgement.ruling.gates, judgement.anchor
    if not pairing.candidate.answered.any():
        return
    if pairing.candidate.stopped_early:
        yield say("bounds_invalid")
    if not pairing.candidate.has_confidence:
        yield say("no_confidence", target=pairing.candidate.name)
    fallback = deployment.below_threshold if deployment.recommendation == "cascade" else None
    if fallback and fallback.difference > 0 and not deployment.weak_fallback:
        yield say("fallback_may_be_weaker", target=pairing.incumbent.name, wins=fallback.wins, losses=fallback.losses)
    if judgement.ruling.decision == "adopt":
        yield from _hidden_errors(pairing, gates)
    if any(gate.kind == "low_confidence_recall" and gate.passed is False for gate in gates):
        yield say("recall_is_not_calibration")
    if (clusters := clusters_of(gates) or 0) > 1:
        yield say("clustered", clusters=clusters)
    statuses = {check.status: check.anchor.total for check in anchor}
    if not anchor:
        yield say("no_anchor")
    elif "too_few" in statuses:
        yield say("small_anchor", total=statuses["too_few"], needed=MIN_ANCHOR_SAMPLES)
    elif "no_gap_detected" in statuses and not statuses.keys() & {"gap", "outage"}:
        yield say("no_gap_detected", total=statuses["no_gap_detected"])


def _hidden_errors(pairing: Pairing, gates: list[Gate]) -> Iterator[Statement]:
    """An outage is never a confident error, so enough of them bring that rate under its limit."""
    target_answers = pairing.candidate
    answered = count(pairing.population.test & target_answers.labelled & target_answers.answered)
    for gate in gates:
        if (
            gate.kind == "confident_errors"
            and gate.candidate
            and gate.candidate.hits > exact(gate.threshold) * answered
        ):
            share = gate.candidate.hits / answered
            yield say(
                "outage_hides_errors", target=target_answers.name, share=share, total=answered, limit=gate.threshold
            )
