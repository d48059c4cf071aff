"""What scoring finds about one candidate against its incumbent."""

from dataclasses import dataclass
from typing import Any, Literal

from prober.records import Decision
from prober.scorer.metrics.results import AnchorCheck, ErrorExamples, Estimate, Paired

Recommendation = Literal["cascade", "replace", "shadow", "do_not_adopt"]
NoThreshold = Literal["no_confidence", "too_few_samples", "too_risky", "unfinished", "voided"]

# Each code's numbers and names are the fields of its English sentence in scorer/wording.py.
ReasonCode = Literal[
    "gates_passed",
    "pooled_confirmed",
    "gate_refuted",
    "early_stop",
    "gate_failed",
    "pooled_unconfirmed",
    "one_cluster",
    "blocked",
    "not_run",
    "no_labels",
    "unfinished",
    "pilot",
    "void",
    "unchecked",
    "unrepresentative",
    "gap_from_outage",
    "incumbent_outage",
    "candidate_outage",
    "early_stop_unconfirmed",
]
StepCode = Literal[
    "deploy_cascade",
    "deploy_at_any_confidence",
    "deploy_above_threshold",
    "replace_fallback",
    "deploy_outright",
    "keep_fallback",
    "shadow_for_threshold",
    "keep_incumbent",
    "add_samples",
    "add_samples_to_refute",
    "too_close",
    "add_clusters",
    "unblock",
    "resume",
    "run_all",
    "add_labels",
    "fix_measurement",
    "fix_corpus",
    "retry_unavailable",
]
CaveatCode = Literal[
    "post_hoc",
    "no_anchor",
    "small_anchor",
    "no_gap_detected",
    "clustered",
    "no_confidence",
    "fallback_may_be_weaker",
    "outage_hides_errors",
    "recall_is_not_calibration",
    "bounds_invalid",
    "corrections_change_verdict",
]


@dataclass(frozen=True, slots=True)
class Statement:
    code: ReasonCode | StepCode | CaveatCode
    values: dict[str, Any]
    text: str  # in English


GateKind = Literal["accuracy", "pooled", "confident_errors", "low_confidence_recall"]


@dataclass(frozen=True, slots=True)
class Gate:
    kind: GateKind
    question: str | None
    stratum: str | None
    threshold: float  # -margin for a difference
    at_most: bool = False  # the figure passes at or under the threshold, not at or over it
    passed: bool | None = None  # None: not applicable. "pooled" passes by its lower bound, the rest by the figure
    # "invalid" after an early stop
    evidence: Literal["confirmed", "refuted", "inconclusive", "invalid"] | None = None
    figure: float | None = None
    low: float | None = None
    high: float | None = None
    candidate: Estimate | None = None
    incumbent: Estimate | None = None
    paired: Paired | None = None
    p_failing: float | None = None  # small when the truth is on the failing side
    p_holm: float | None = None
    samples: int | None = None  # that the gate rests on
    samples_needed: int | None = None  # in all, to settle an inconclusive gate if the figure holds


@dataclass(frozen=True, slots=True)
class CascadeRow:
    threshold: float
    handled: Estimate  # by the candidate
    risk: Estimate  # handled and wrong, of all samples
    error_among_handled: Estimate | None
    accuracy: Estimate | None  # of whole records, after fallback; None when the incumbent has not run
    cost_per_1000: float | None
    p95_ms: float | None


@dataclass(frozen=True, slots=True)
class Deployment:
    recommendation: Recommendation
    risk_limit: float
    no_threshold: NoThreshold | None  # why there is none
    approximate: bool  # the samples are clustered
    at_threshold: CascadeRow | None
    below_threshold: Paired | None  # whole records that fall back at θ, where both sides answered
    weak_fallback: bool  # on those, the incumbent is worse than the candidate beyond chance
    cascade: list[CascadeRow]  # thresholds 0.00 to 1.00; empty without confidence


@dataclass(frozen=True, slots=True)
class EarlyStop:
    pairs: int
    wealth: float
    worse: bool
    wins: int
    losses: int
    saved: Estimate | None  # the candidate's trials never sent


@dataclass(frozen=True, kw_only=True)
class Verdict:
    candidate: str
    incumbent: str
    decision: Decision
    threshold: float | None
    reasons: list[Statement]
    next_steps: list[Statement]
    caveats: list[Statement]
    gates: list[Gate]  # the pooled test first
    differences: dict[str, Paired | None]  # by question, over the test sources
    anchor: list[AnchorCheck]  # for each of the two that has anchor samples
    deployment: Deployment
    early_stop: EarlyStop | None
    portrait: ErrorExamples
