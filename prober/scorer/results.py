"""Everything that scoring finds. Reports show these and compute nothing; docs/metrics.md defines each figure.

Shares and differences are fractions of 1. Intervals are 90%, so each end is a one-sided 95% bound.
None means unknown or not applicable. Options are text: a Score's levels are "0", "1", …, a Noul's "false" and "true".
"""

from dataclasses import dataclass, fields, is_dataclass
from typing import Any, Literal

import orjson
from pydantic import BaseModel

from prober.guard.findings import RunFindings
from prober.records import Decision, Label, Rate
from prober.store.manifest import InvocationRecord, SourceRecord, TargetRecord
from prober.study.gates import Gates
from prober.study.questions import Question
from prober.study.study import Correction
from prober.text import printable

Progress = Literal["complete", "unfinished", "early_stop", "blocked", "not_run"]
Recommendation = Literal["cascade", "replace", "shadow", "do_not_adopt"]
NoThreshold = Literal["no_confidence", "too_few_samples", "too_risky", "unfinished", "voided"]
# "outage": a gap that the answered samples alone do not show
AnchorStatus = Literal["too_few", "not_judged", "gap", "outage", "no_gap_detected", "representative"]
NO_STRATUM = "(none)"
OTHER_CAUSE = "other"
UNNAMED = "unknown"  # the key of trials that gave no model, or no reason


@dataclass(frozen=True, slots=True)
class Estimate(Rate):
    """A rate with its exact interval. `total` is never 0: such a rate is None."""

    low: float
    high: float

    @property
    def share(self) -> float:
        return self.hits / self.total


@dataclass(frozen=True, slots=True)
class Mean:
    value: float
    total: int
    low: float | None
    high: float | None


@dataclass(frozen=True, slots=True)
class Paired:
    """The candidate's accuracy minus the incumbent's on the same samples, with Tango's interval."""

    wins: int  # only the candidate is right
    losses: int  # only the incumbent is right
    total: int
    difference: float
    low: float
    high: float
    clusters: int | None  # set when the interval allows for clusters, and so is approximate
    design_effect: float


# One target on one set of samples


@dataclass(frozen=True, slots=True)
class ConfusionCell:
    label: str
    answer: str | None  # None: no answer, whether unavailable, pending or nulled
    count: int


@dataclass(frozen=True, slots=True)
class NamedPair:
    first: str
    second: str
    first_as_second: int
    second_as_first: int
    rate: Estimate | None  # both mix-ups, of the samples labelled either


@dataclass(frozen=True, slots=True)
class Confusion:
    cells: list[ConfusionCell]  # those that are not 0, largest first
    pairs: list[NamedPair]


@dataclass(frozen=True, slots=True)
class Bin:
    low: float
    high: float
    stated: float  # the mean probability or confidence
    accuracy: Estimate


@dataclass(frozen=True, slots=True)
class Calibration:
    basis: Literal["probabilities", "confidence"]
    total: int
    ece: float
    noise_floor: float  # the ECE expected of a perfectly calibrated model on as many answers
    brier: float  # over all options (0 to 2) from probabilities; over right and wrong (0 to 1) from confidence
    auroc: float | None
    bins: list[Bin]  # those that are not empty


@dataclass(frozen=True, slots=True)
class FieldConfidence:
    """The confidence figures of one question, judged alone."""

    derived: bool  # from a Noul's probability, as |2p - 1|
    confident_errors: Estimate | None
    low_confidence_coverage: Estimate | None
    low_confidence_recall: Estimate | None


@dataclass(frozen=True, slots=True)
class Latency:
    total: int  # answered trials that have a latency
    p50: float | None = None
    p95: float | None = None
    p99: float | None = None
    p50_low: float | None = None
    p50_high: float | None = None
    p95_low: float | None = None
    p95_high: float | None = None  # None below 59 trials
    mean: float | None = None


@dataclass(frozen=True, kw_only=True)
class Metrics:
    """Counts, latency and usage cover every repeat; the rest is of the first. Dicts are keyed by question."""

    samples: int
    planned: int
    answered: int
    unavailable: int
    pending: int
    reasked: int  # unavailable trials that were set aside and asked again
    unavailable_rate: Estimate | None
    accuracy: dict[str, Estimate | None]
    record_accuracy: Estimate | None  # every labelled question right
    mean_absolute_error: dict[str, Mean | None]  # Score questions
    confusions: dict[str, Confusion]  # not free text
    only_if_broken: dict[str, Estimate | None]  # questions that have `only_if`
    confident_errors: Estimate | None
    low_confidence_coverage: Estimate | None
    low_confidence_recall: Estimate | None
    field_confidence: dict[str, FieldConfidence | None]
    calibration: dict[str, Calibration | None]
    self_consistency: Estimate | None
    consistently_wrong: Estimate | None
    latency_ms: Latency
    input_tokens: int | None
    output_tokens: int | None
    cached_tokens: int | None
    reasoning_tokens: int | None
    answers_without_usage: int
    answers_without_cost: int
    input_tokens_per_call: float | None
    output_tokens_per_call: float | None
    cost: float | None
    cost_per_call: float | None
    cost_per_1000: float | None


# Single samples; never from a private source


@dataclass(frozen=True, slots=True)
class Reading:
    """One question of a shown sample."""

    question: str
    label: Label | None
    answer: str | None
    confidence: float | None
    wrong: bool
    incumbent_answer: str | None


@dataclass(frozen=True, slots=True)
class Example:
    source: str
    sample: str
    stratum: str | None
    state: dict[str, str]  # each column as text, cut if long
    tags: list[str]
    cause: str
    confidence: float | None
    readings: list[Reading]  # the wrong ones first; cut if there are many


@dataclass(frozen=True, slots=True)
class Cause:
    name: str  # a key of [report.causes], or OTHER_CAUSE
    rate: Estimate | None  # of the portrait's errors that are not private, since a private sample keeps no tags
    examples: list[Example]  # at most three


@dataclass(frozen=True, slots=True)
class ErrorExamples:
    """Where the candidate answered wrongly and the incumbent rightly, in every source."""

    total: int
    private: int  # counted, never shown
    causes: list[Cause]
    tags: dict[str, int]  # the commonest first
    examples: list[Example]  # the most confident first; may be fewer than total - private


# One target


@dataclass(frozen=True, slots=True)
class CurvePoint:
    threshold: float
    accepted: Estimate  # confidence ≥ threshold, of all samples
    accuracy: Estimate | None  # of the accepted
    risk: Estimate  # accepted and wrong, of all samples


@dataclass(frozen=True, slots=True)
class Bar:
    low: float
    high: float
    count: int


@dataclass(frozen=True, slots=True)
class Tick:
    seconds: float  # since the log's first progress line
    rate: float  # requests a second
    throttled: int  # 429s since the tick before
    limit_rps: float | None


@dataclass(frozen=True, kw_only=True)
class TargetScore(Metrics):
    """The inherited figures cover the test sources."""

    status: Progress
    pilot: bool
    has_confidence: bool
    strata: dict[str, Metrics]  # of the test sources; empty without strata
    sources: dict[str, Metrics]
    source_strata: dict[str, dict[str, Metrics]]  # for each source that has strata
    total_cost: float | None  # of every source
    unplanned: int  # trials on disk that the plan does not hold; they are in no figure
    models: dict[str, int]  # the versions that answered, with their trials
    unavailable_reasons: dict[str, int]
    curve: list[CurvePoint]  # thresholds 0.00 to 1.00; empty without confidence
    latency_histogram: list[Bar]  # edges evenly spaced in log time, the same for every target
    timeline: list[Tick]
    consistently_wrong_examples: list[Example]

    @property
    def named_models(self) -> list[str]:
        return [model for model in self.models if model != UNNAMED]


# One candidate against its incumbent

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
class LabelGap:
    label: str
    anchor: Estimate
    test: Estimate | None


@dataclass(frozen=True, slots=True)
class AnchorCheck:
    target: str
    question: str
    status: AnchorStatus
    anchor: Estimate
    test: Estimate
    gap: float  # test minus anchor
    low: float
    high: float
    labels: list[LabelGap]  # those that add most to the gap first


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


# The run


@dataclass(frozen=True, slots=True)
class Corrected:
    """The score under the dispute table's labels. The frozen labels decide."""

    total: int
    corrections: list[Correction]  # without those of private sources
    accuracy: dict[str, dict[str, Estimate | None]]  # by target, then question
    confident_errors: dict[str, Estimate | None]
    decisions: dict[str, Decision]
    thresholds: dict[str, float | None]


@dataclass(frozen=True, kw_only=True)
class Record:
    sources: dict[str, SourceRecord]
    strata: dict[str, dict[str, int]]  # samples by source, then stratum
    targets: dict[str, TargetRecord]
    labels_sha256: str
    frozen: bool
    seed: int
    sittings: list[InvocationRecord]
    deviations: list[str]
    declared_difference: str | None


@dataclass(frozen=True, kw_only=True)
class RunScore:
    name: str
    language: Literal["en", "zh"]
    currency: str
    questions: dict[str, Question]
    pooled_question: str | None  # None when no question is graded
    gates: Gates
    post_hoc: bool  # `gates` are not those stored before the run
    targets: dict[str, TargetScore]
    verdicts: dict[str, Verdict]
    guard: RunFindings
    corrected: Corrected | None
    record: Record

    def __repr__(self) -> str:
        """Short enough for a notebook; `to_json` has every figure."""
        lines = [f"RunScore of {self.name!r}"]
        for name, target in self.targets.items():
            parts = [target.status.replace("_", " "), *["pilot"] * target.pilot]
            if target.planned:
                parts.append(f"{target.answered} of {target.planned} trials answered")
                parts += (f"{q} {rate.hits}/{rate.total} right" for q, rate in target.accuracy.items() if rate)
            lines.append(f"  {name}: {', '.join(parts)}")
        for name, verdict in self.verdicts.items():
            reasons = ", ".join(dict.fromkeys(reason.code for reason in verdict.reasons))
            lines.append(f"  {name} in place of {verdict.incumbent}: {verdict.decision} ({reasons})")
        return "\n".join(printable(line) for line in lines)

    def reaches(self, decision: str) -> bool:
        """Whether every selected candidate, a blocked one too, got this verdict. With none, nothing was reached."""
        asked = [verdict for name, verdict in self.verdicts.items() if self.targets[name].status != "not_run"]
        return bool(asked) and all(verdict.decision == decision for verdict in asked)

    def to_json(self) -> dict[str, Any]:
        plain: dict[str, Any] = orjson.loads(json_bytes(self))
        return plain


def json_bytes(result: object) -> bytes:
    return orjson.dumps(result, default=_plain, option=orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_INDENT_2)


def _plain(value: object) -> dict[str, Any]:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if not is_dataclass(value):
        raise TypeError(type(value))
    plain = {part.name: getattr(value, part.name) for part in fields(value)}
    if isinstance(value, Rate):
        plain["value"] = value.hits / value.total if value.total else None
    return plain
