"""What scoring finds about each candidate, and the plan for each incumbent.

Shares and differences are fractions of 1, and money is in the study's currency. None means unknown or not applicable.
"""

from dataclasses import dataclass
from typing import Any, Literal

from prober.records import Decision
from prober.scorer.metrics.results import AnchorCheck, ErrorExamples, Estimate, Paired

Action = Literal["replace", "cascade", "keep"]
Recommendation = Literal["cascade", "replace", "shadow", "do_not_adopt"]
NoThreshold = Literal["no_confidence", "too_few_samples", "too_risky", "unfinished", "voided"]
GateKind = Literal[
    "pooled",  # a question, over all test samples
    "accuracy",  # a question in a stratum, by its observed figure
    "part",  # a stratum, or a question that does not decide
    "record",  # every question right at once
    "label",  # the recall of one label; with no label named, of all the others
    "every_row",  # a question, with the copies of a text counted
    "confident_errors",
    "low_confidence_recall",
]
# What passes a gate: its lower bound, its observed figure, or not being shown to be worse.
GateTest = Literal["bound", "figure", "not_worse"]


@dataclass(frozen=True, slots=True)
class Statement:
    code: str  # a key of wording/en/verdict.toml
    values: dict[str, Any]
    text: str  # a Message, so it can be shown in either language


@dataclass(frozen=True, slots=True)
class LabelAgreement:
    """The two sides on one label, by their answers and any label. Copies of a text count once."""

    label: str
    same: Estimate | None  # the candidate gives it too, of the samples where the incumbent does
    wins: int  # it is right, and only the candidate gives it
    losses: int
    unknown: int  # only one of them gives it, and no label says whether it is right


@dataclass(frozen=True, slots=True)
class Stretch:
    """The first samples of the stored order, with missing labels and answers counted as one end of an interval does."""

    samples: int
    wins: int
    losses: int


@dataclass(frozen=True, slots=True)
class Gate:
    kind: GateKind
    question: str | None
    stratum: str | None
    threshold: float  # -margin for a difference
    at_most: bool = False  # the figure passes at or under the threshold, not at or over it
    label: str | None = None
    test: GateTest = "figure"
    name: str = ""  # a Message
    rule: str = ""  # a Message
    passed: bool | None = None  # None: not applicable
    # "invalid" after an early stop
    evidence: Literal["confirmed", "refuted", "inconclusive", "invalid"] | None = None
    figure: float | None = None  # None where the only labels are chosen ones
    # The interval that the gate was judged by. Missing labels and answers count at their worst for each end.
    low: float | None = None
    high: float | None = None
    error_rate: float = 0.05  # of `low`; that of `high` is always 0.05
    decimals: int = 1  # of a percentage, so that a figure just past its limit does not read as equal to it
    method: Literal["tango", "bet", "binomial"] | None = None
    candidate: Estimate | None = None
    incumbent: Estimate | None = None
    paired: Paired | None = None  # with the same `low` and `high`
    agreement: LabelAgreement | None = None  # of a label that is lost or doubted
    stretches: tuple[Stretch, Stretch] | None = None  # that gave a bet its `low` and its `high`
    p_failing: float | None = None  # small when the truth is on the failing side
    p_holm: float | None = None
    samples: int | None = None  # that the gate rests on
    unlabelled: int = 0  # of those, where the two differ and nobody has said which is right
    samples_needed: int | None = None  # test samples in all, to settle the gate if its figure holds


@dataclass(frozen=True, slots=True)
class CascadeRow:
    threshold: float
    handled: Estimate  # by the candidate, of all samples
    risk: Estimate | None  # handled and wrong, of the labelled samples
    error_among_handled: Estimate | None
    accuracy: Estimate | None  # of whole records, after fallback
    cost_per_1000: float | None
    p95_ms: float | None


@dataclass(frozen=True, slots=True)
class Deployment:
    """How this candidate would be used if it were the only one. The plan chooses among them."""

    recommendation: Recommendation
    risk_limit: float | None  # of accepted errors; None unless the study sets `confident_errors`
    no_threshold: NoThreshold | None  # why there is none
    certified: bool  # the cascade at θ is within the margin
    approximate: bool  # the samples are clustered
    at_threshold: CascadeRow | None
    below_threshold: Paired | None  # whole records that fall back at θ, where both sides answered
    weak_fallback: bool  # on those, the incumbent is worse than the candidate beyond chance
    cascade: list[CascadeRow]  # thresholds 0.00 to 1.00; empty without confidence
    promise: Statement  # what θ guarantees, or why there is none


@dataclass(frozen=True, slots=True)
class EarlyStop:
    pairs: int
    wealth: float
    worse: bool
    wins: int
    losses: int
    saved: Estimate | None  # the candidate's trials never sent
    question: str  # the deciding question on which it did worst


@dataclass(frozen=True, slots=True)
class Agreement:
    """The two sides' answers, which needs no label. The four counts add up to the samples where they differ."""

    same: Estimate  # of the samples that both answered
    wins: int  # only the candidate is right, by any label
    losses: int
    ties: int  # both are right, or neither
    unknown: int


@dataclass(frozen=True, slots=True)
class LabelEffect:
    """What the labels that changed after answers were seen did to one verdict."""

    for_candidate: int  # changed labels that moved the difference its way
    for_incumbent: int
    decision_before: Decision
    threshold_before: float | None


@dataclass(frozen=True, kw_only=True)
class Verdict:
    candidate: str
    incumbent: str
    decision: Decision  # whether it may replace the incumbent outright
    threshold: float | None
    reasons: list[Statement]
    next_steps: list[Statement]
    caveats: list[Statement]
    gates: list[Gate]  # those of the deciding questions first
    differences: dict[str, Paired | None]  # by question, as in the gates
    agreement: dict[str, Agreement | None]  # by question
    record_agreement: Agreement | None  # on every question at once
    # By question, the worst label first. Only where the sources label too little to give a recall.
    label_agreement: dict[str, list[LabelAgreement]]
    tuning: dict[str, Paired | None]  # on the samples that an earlier wording answered
    label_effect: LabelEffect | None
    anchor: list[AnchorCheck]  # for each deciding question, and each of the two that has anchor samples
    deployment: Deployment
    early_stop: EarlyStop | None
    portrait: ErrorExamples


@dataclass(frozen=True, kw_only=True)
class Option:
    """One way to serve the traffic, with its own figures: a cascade's include the calls that fall back."""

    action: Action
    candidate: str | None
    threshold: float | None = None  # for a cascade
    share: float  # of all samples, those that the candidate answers alone
    accuracy: Estimate | None  # of whole records, by the sources' labels
    agreement: Estimate | None  # its answers are the incumbent's
    cost_per_1000: float | None
    p95_ms: float | None
    saving: float | None  # as a share of the incumbent's cost; below 0 when it costs more
    monthly_cost: float | None
    monthly_saving: float | None


@dataclass(frozen=True, kw_only=True)
class Ranked:
    candidate: str
    decision: Decision
    alone: Option | None  # answering everything, certified or not; None when it has answered nothing
    certified: Option | None  # the cheapest way to use it that is certified
    chosen: bool  # it is in the plan
    summary: Statement  # a few words for the table


@dataclass(frozen=True, slots=True)
class Outlook:
    labels: int | None  # more than now; None when the labels so far make it possible, but not likely
    option: Option  # that would be the plan then


@dataclass(frozen=True, slots=True)
class LabelAdvice:
    given: int  # samples labelled through `prober label`
    useful: int  # unlabelled samples where a candidate differs from the incumbent
    outlook: list[Outlook]  # fewest labels first; each is better than the one before


@dataclass(frozen=True, kw_only=True)
class Plan(Option):
    """The cheapest certified way to serve one incumbent's traffic."""

    incumbent: str
    today: Option  # keeping the incumbent, on the same samples
    monthly_volume: int | None
    margin: float
    worst_case: float | None  # the lowest bound on its accuracy minus the incumbent's; None for "keep"
    samples: int  # that it was judged on
    instruction: Statement  # what to do
    saves: Statement  # what that saves, or that the cost is unknown
    risks: list[Statement]
    assurance: Statement  # how sure we are
    would_change: list[Statement]  # what would change the answer, the most useful first
    ranking: list[Ranked]  # every candidate for this incumbent, best first
    labels: LabelAdvice | None  # None when no label could help


@dataclass(frozen=True, slots=True)
class LabelChanges:
    """Labels that were changed or removed after answers were seen. A label that only came late is no change."""

    changed: int
    moved: bool  # a decision or a threshold differs under the earlier labels
    statements: list[Statement]
