"""The figures of one target.

Shares and differences are fractions of 1. Intervals are 90%, so each end is a one-sided 95% bound.
None means unknown or not applicable. Options are text: a Score's levels are "0", "1", …, a Noul's "false" and "true".
"""

from dataclasses import dataclass, field
from typing import Literal

from prober.records import Label, Rate

Progress = Literal["complete", "unfinished", "early_stop", "blocked", "not_run"]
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
    only_if_broken: dict[str, Estimate | None]  # questions that have `only_if`; None if it cannot answer null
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
    unmetered_attempts: int  # they may have been billed, but are in no total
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


@dataclass(frozen=True, slots=True)
class LabelScore:
    label: str  # an option, a level or a tag
    count: int  # samples with this label
    recall: Estimate | None  # a sample left unanswered is a miss
    precision: Estimate | None


@dataclass(frozen=True, kw_only=True)
class TargetScore(Metrics):
    """The inherited figures cover the test sources."""

    status: Progress
    pilot: bool
    has_confidence: bool
    strata: dict[str, Metrics]  # of the test sources; empty without strata
    sources: dict[str, Metrics]
    source_strata: dict[str, dict[str, Metrics]]  # for each source that has strata
    labels: dict[str, list[LabelScore]] = field(default_factory=dict)  # by question; the lowest recall first
    total_cost: float | None  # of every source
    list_priced: bool  # a public price list gave the cost of some of its trials
    unplanned: int  # trials on disk that the plan does not hold; they are in no figure
    models: dict[str, int]  # the versions that answered, with their trials
    fingerprints: dict[str, int]  # likewise, the vendor's system fingerprints; empty if it gives none
    providers: dict[str, int]  # likewise, who served it behind a gateway
    unavailable_reasons: dict[str, int]
    curve: list[CurvePoint]  # thresholds 0.00 to 1.00; empty without confidence
    latency_histogram: list[Bar]  # edges evenly spaced in log time, the same for every target
    timeline: list[Tick]
    consistently_wrong_examples: list[Example]

    @property
    def named_models(self) -> list[str]:
        return [model for model in self.models if model != UNNAMED]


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
