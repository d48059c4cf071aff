"""What the engine and a target say to each other."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Protocol

from prober.records import Answer, Usage
from prober.study.questions import Questions

MAX_REPLY_BYTES = 8 * 2**20


@dataclass(slots=True)
class Request:
    """One sample as a target sees it: there is no label here."""

    source: str
    sample: str
    repeat: int
    state: dict[str, Any]
    # Narrowed for this sample. Samples with the same options share one object, so a target may cache by its id.
    questions: Questions
    # The output tokens that were reserved for this attempt under a cap. A target never asks for more.
    max_output_tokens: int | None = None


@dataclass(frozen=True, slots=True)
class Quota:
    """What a vendor's rate-limit headers say about one allowance."""

    limit: float
    remaining: float
    reset_s: float  # until the allowance is whole again


@dataclass(slots=True)
class Reply:
    answers: dict[str, Answer]  # one for each question asked, each a value that the question accepts
    model: str | None = None
    usage: Usage | None = None
    request_id: str | None = None
    server_ms: float | None = None
    tool_calls: int | None = 0
    quotas: Mapping[str, Quota] | None = None  # under "requests" and "tokens"
    fingerprint: str | None = None  # the vendor's name for the configuration that answered
    provider: str | None = None  # who answered, behind a gateway
    # Only a replayed answer has these two.
    latency_ms: float | None = None
    context: list[str] | None = None


class Fault(Enum):
    """A hint about waiting. Whose fault a failure is, the engine finds out with a request that was answered before."""

    THROTTLED = auto()  # over a rate limit: the whole target slows down
    OUTAGE = auto()  # overloaded, down or unreachable: the whole target waits
    TRANSIENT = auto()  # a 500, a timeout, a broken reply: try again
    INVALID = auto()  # a reply came, and was probably billed, but it is no answer: worth a few more tries
    SAMPLE = auto()  # sending the same request again is useless: too long, refused, any unknown 4xx
    ACCOUNT = auto()  # a status or a code says that waiting will not help: key, credit, region, model


class Failure(Exception):
    """An attempt that brought no answer.

    `reason` is a short fixed phrase that is safe anywhere, such as "http_500". `detail` may quote the other side,
    so the engine strips keys from it, and drops it for a private source.
    """

    def __init__(
        self,
        fault: Fault,
        reason: str,
        detail: str = "",
        *,
        retry_after_s: float | None = None,
        usage: Usage | None = None,
        max_output_tokens: int | None = None,
    ) -> None:
        super().__init__(reason)
        self.fault, self.reason, self.detail = fault, reason, detail
        self.retry_after_s, self.usage = retry_after_s, usage
        self.max_output_tokens = max_output_tokens  # the target needs this many reserved for each request from now on


class Target(Protocol):
    async def answer(self, request: Request) -> Reply:
        """One attempt, with no retry and no deadline of its own: the engine cancels it. Raises Failure."""
        ...
