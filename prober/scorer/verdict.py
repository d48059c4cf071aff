"""A candidate's whole verdict: the ruling, how to deploy, and what to bear in mind."""

from collections.abc import Iterator
from dataclasses import dataclass

from prober.guard.findings import RunFindings
from prober.scorer.anchor import check_anchor
from prober.scorer.decision import Ruling, decide
from prober.scorer.gates import Contest
from prober.scorer.ledger import Ledger
from prober.scorer.portrait import Gallery
from prober.scorer.power import MIN_ANCHOR_SAMPLES
from prober.scorer.results import (
    AnchorCheck,
    Corrected,
    CurvePoint,
    Deployment,
    NoThreshold,
    Recommendation,
    Statement,
    Verdict,
)
from prober.scorer.stats import ALPHA, at_most
from prober.scorer.threshold import cascade, certify, curve
from prober.scorer.wording import say
from prober.study.gates import Gates


@dataclass(frozen=True)
class Judgement:
    """The part of a verdict that depends on the labels, and so is found again under corrected ones."""

    contest: Contest
    ruling: Ruling
    anchor: list[AnchorCheck]
    curve: list[CurvePoint]
    threshold: float | None
    no_threshold: NoThreshold | None


def judge(contest: Contest, guard: RunFindings, gated_sources: list[str]) -> Judgement:
    candidate, population = contest.candidate, contest.population
    checks = (
        check_anchor(side, population, contest.question, contest.limits.anchor_gap)
        for side in (candidate, contest.incumbent)
        if contest.question is not None
    )
    anchor = [check for check in checks if check]
    objections = guard.objections(candidate.name, gated_sources)
    points = curve(candidate, population.test)
    risk = _risk_limit(contest.limits)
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
    return Judgement(contest, decide(contest, objections, anchor), anchor, points, threshold, why_not)


def verdict(
    judgement: Judgement, ledgers: dict[str, Ledger], gallery: Gallery, *, post_hoc: bool, corrected: Corrected | None
) -> Verdict:
    contest, ruling = judgement.contest, judgement.ruling
    deployment = _deployment(judgement, ledgers)
    caveats = [say("post_hoc")] if post_hoc else []
    if corrected and (other := corrected.decisions[contest.candidate.name]) != ruling.decision:
        caveats.append(say("corrections_change_verdict", decision=other))
    return Verdict(
        candidate=contest.candidate.name,
        incumbent=contest.incumbent.name,
        decision=ruling.decision,
        threshold=judgement.threshold,
        reasons=ruling.reasons,
        next_steps=ruling.steps or _deploy_steps(contest, deployment),
        caveats=[*caveats, *_caveats(judgement)],
        gates=ruling.gates,
        differences={question: contest.difference(question) for question in contest.candidate.marks},
        anchor=judgement.anchor,
        deployment=deployment,
        early_stop=ruling.early_stop,
        portrait=gallery.portrait(contest.candidate, contest.incumbent),
    )


def _risk_limit(limits: Gates) -> float:
    """With its gate turned off, a threshold is still certified, at the default risk."""
    return limits.confident_errors or Gates().confident_errors


def _deployment(judgement: Judgement, ledgers: dict[str, Ledger]) -> Deployment:
    contest, decision = judgement.contest, judgement.ruling.decision
    rows = cascade(judgement.curve, contest.candidate, contest.incumbent, ledgers, contest.shared)
    chosen = next((row for row in rows if row.threshold == judgement.threshold), None)
    recommendation: Recommendation = "shadow"
    if decision == "reject":
        recommendation = "do_not_adopt"
    elif decision == "adopt" and not contest.candidate.has_confidence:
        recommendation = "replace"
    elif decision == "adopt" and chosen and chosen.handled.hits:
        recommendation = "cascade"
    approximate = any(gate.paired and gate.paired.clusters for gate in judgement.ruling.gates)
    return Deployment(recommendation, _risk_limit(contest.limits), judgement.no_threshold, approximate, chosen, rows)


def _deploy_steps(contest: Contest, deployment: Deployment) -> list[Statement]:
    names = {"candidate": contest.candidate.name, "incumbent": contest.incumbent.name}
    if deployment.recommendation == "cascade" and (row := deployment.at_threshold):
        first = say("deploy_cascade", threshold=row.threshold, handled=row.handled.share, **names)
    else:
        first = say("deploy_outright" if deployment.recommendation == "replace" else "shadow_for_threshold", **names)
    return [first, say("keep_fallback", **names)]


def _caveats(judgement: Judgement) -> Iterator[Statement]:
    contest, gates, anchor = judgement.contest, judgement.ruling.gates, judgement.anchor
    if not contest.candidate.answered.any():
        return
    if contest.candidate.stopped_early:
        yield say("bounds_invalid")
    if not contest.candidate.has_confidence:
        yield say("no_confidence", target=contest.candidate.name)
    if any(gate.kind == "low_confidence_recall" and gate.passed is False for gate in gates):
        yield say("recall_is_not_calibration")
    if gates and (pooled := gates[0].paired) and pooled.clusters:
        yield say("clustered", clusters=pooled.clusters)
    statuses = {check.status: check.anchor.total for check in anchor}
    if not anchor:
        yield say("no_anchor")
    elif "too_few" in statuses:
        yield say("small_anchor", total=statuses["too_few"], needed=MIN_ANCHOR_SAMPLES)
    elif "no_gap_detected" in statuses and "gap" not in statuses:
        yield say("no_gap_detected", total=statuses["no_gap_detected"])
