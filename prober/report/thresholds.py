"""thresholds.json: what production reads. It holds a plan or a θ only while the run earns one."""

from typing import Any, Literal

from prober.scorer.grading.columns import graded
from prober.scorer.results import RunScore
from prober.scorer.verdict.results import Plan, Verdict
from prober.study.questions import Noul, Question

FORMAT = 1
RULE = (
    "Follow `plans`: with `replace` keep every answer of the candidate, with `keep` none, and with `cascade` do as "
    "follows, with its `threshold` as `theta`. "
    "Keep the candidate's answer when it answered, its model is `model`, and the lowest confidence over the "
    "questions in use is at least `theta`; otherwise ask `fallback`. A question is in use when `confidence` lists it "
    "and its `only_if` holds for the candidate's own answers. When `theta` is null, route nothing by confidence. "
    "When `weak_fallback` is true, `fallback` did worse than the candidate below `theta`: ask a stronger one."
)


def withheld(score: RunScore, verdict: Verdict) -> Literal["post_hoc", "no_threshold", "not_adopted"] | None:
    """Why this verdict gives production no θ."""
    if score.post_hoc:
        return "post_hoc"
    if verdict.threshold is None:
        return "no_threshold"
    # A candidate that may replace its incumbent keeps its θ, for those who would rather route by it.
    usable = verdict.deployment.certified and verdict.deployment.recommendation in ("cascade", "replace")
    return None if usable else "not_adopted"


def thresholds(score: RunScore) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "study": score.name,
        "labels_sha256": score.record.labels_sha256,
        "rule": RULE,
        "plans": {name: _plan(score, plan) for name, plan in score.plans.items()},
        "candidates": {name: _candidate(score, verdict) for name, verdict in score.verdicts.items()},
        "state": score.record.state,
        "questions": {name: _wording(question) for name, question in score.questions.items()},
        "graded": list(graded(score.questions)),
    }


def _plan(score: RunScore, plan: Plan) -> dict[str, Any]:
    figures = ("action", "candidate", "threshold", "share", "margin", "worst_case", "samples")
    if plan.candidate is None:
        return {name: getattr(plan, name) for name in figures} | {"model": None}
    record = score.record.targets[plan.candidate]
    return {name: getattr(plan, name) for name in figures} | {
        "model": _model(score, plan.candidate),
        "kind": record.kind,
        "endpoint": record.endpoint,
        "settings": record.identity,
        "prompts": score.record.prompts.get(plan.candidate, {}),
        "answered": score.record.answered,
    }


def _model(score: RunScore, target: str) -> str | None:
    named = score.targets[target].named_models
    return named[0] if len(named) == 1 else None


def _candidate(score: RunScore, verdict: Verdict) -> dict[str, Any]:
    target, record = score.targets[verdict.candidate], score.record.targets[verdict.candidate]
    cause, deployment = withheld(score, verdict), verdict.deployment
    limits = {"loss_at_most": score.gates.accuracy_margin, "risk_at_most": deployment.risk_limit}
    guarantee = limits | {"level": 0.95, "approximate": deployment.approximate}
    return {
        "theta": None if cause else verdict.threshold,
        "withheld": deployment.no_threshold if cause == "no_threshold" else cause,
        "decision": verdict.decision,
        "recommendation": deployment.recommendation,
        "fallback": verdict.incumbent,
        "weak_fallback": deployment.weak_fallback,
        "model": _model(score, verdict.candidate),
        "kind": record.kind,
        "endpoint": record.endpoint,
        "guarantee": None if cause else guarantee | {"samples": target.samples},
        "confidence": {
            name: "abs(2 * p - 1)" if isinstance(score.questions[name], Noul) and field.derived else "reported"
            for name, field in target.field_confidence.items()
            if field
        },
    }


def _wording(question: Question) -> dict[str, Any]:
    return question.model_dump(mode="json", exclude={"label", "confusions"}, exclude_none=True)
