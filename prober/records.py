"""The records that every stage shares."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, Literal, NotRequired, Required, TypedDict

# An option's name, a Score level counted from 0, a yes or no, a number, an ISO date, or free text.
Scalar = str | int | float | bool
# A tags question's value is a list of options, in the order of its criteria.
Value = Scalar | list[str]
# The same, except that a free-text question's label is the list of accepted answers.
Label = Value
Decision = Literal["adopt", "reject", "insufficient_data"]


@dataclass(slots=True)
class Sample:
    source: str
    id: str
    state: dict[str, Any]
    # A question is missing here when the sample has no label for it, or its `only_if` does not hold.
    labels: dict[str, Label] = field(default_factory=dict)
    # Only for the questions whose options this sample narrows.
    options: dict[str, list[str]] = field(default_factory=dict)
    stratum: str | None = None
    cluster: str | None = None
    tags: list[str] = field(default_factory=list)


class Answer(TypedDict, total=False):
    """A dict, like Trial, because it goes to JSON as it is, thousands of times a second."""

    value: Required[Value | None]  # null where `only_if` does not hold, or the model gave none
    raw_value: Value  # what the model said, where `only_if` then nulled it
    confidence: float | None  # as the target reported it; a Noul has none
    probabilities: dict[str, float]  # by option, by level ("0", "1", …), or "true" and "false"
    score: float  # a Score's fractional mean; its `value` is the likeliest level


def likeliest_level(probabilities: dict[str, float] | None, mean: float) -> int:
    """The mean settles ties, and stands in where there are no probabilities."""
    if not probabilities:
        return int(mean + 0.5)
    return -max((p, -abs(int(level) - mean), -int(level)) for level, p in probabilities.items())[2]


@dataclass(slots=True)  # not frozen, which is slow to make
class Usage:
    """What a target reported. None means that it did not say."""

    input_tokens: int | None = None  # all input, the two cached counts included
    output_tokens: int | None = None  # all output, reasoning included
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    cost: float | None = None  # a gateway's own figure, in the study's currency; it wins over the price

    def __add__(self, other: "Usage") -> "Usage":
        pairs = ((getattr(self, name), getattr(other, name)) for name in self.__slots__)
        totals: list[Any] = [b if a is None else a + (b or 0) for a, b in pairs]
        return Usage(*totals)


# The reason of a line in superseded.jsonl that only says what was paid for a trial which then stayed pending.
LEFT_PENDING = "left_pending"


class Trial(TypedDict):
    """One line of trials.jsonl: one target asked about one sample, once. docs/run-format.md has each field."""

    target: str
    source: str
    sample: str
    repeat: int
    status: Literal["ok", "unavailable"]
    model: str | None
    answers: dict[str, Answer] | None
    latency_ms: float | None
    queue_ms: float
    backoff_ms: float
    server_ms: float | None
    attempts: int
    input_tokens: int | None
    output_tokens: int | None
    tool_calls: int | None
    request_id: str | None
    finished_at: float
    # Left out when there is nothing to say.
    cached_tokens: NotRequired[int]
    cache_write_tokens: NotRequired[int]
    reasoning_tokens: NotRequired[int]
    cost: NotRequired[float]
    unmetered_attempts: NotRequired[int]  # they may have been billed, but reported no usage
    reason: NotRequired[str]
    detail: NotRequired[str]
    context: NotRequired[list[str]]
    fingerprint: NotRequired[str]  # the vendor's system fingerprint
    provider: NotRequired[str]  # who served it, behind a gateway


@dataclass(frozen=True, slots=True)
class Rate:
    hits: int
    total: int
    of: str  # what `total` counts, such as "planned samples"

    @property
    def value(self) -> Fraction | None:
        # Exact, because gates sit on boundaries: in floats, 0.87 - 0.90 < -0.03.
        return Fraction(self.hits, self.total) if self.total else None
