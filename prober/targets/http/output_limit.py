"""The `max_tokens` of each request, where the study leaves it out.

Vendors count it against the token allowance whether or not it is used, and a reasoning model that runs out of it
answers nothing. So it starts generous, falls once the replies prove short, and rises when reasoning is cut off.
"""

from prober.records import Usage
from prober.study.targets import ChatTarget
from prober.targets.base import Failure, Fault, Request
from prober.wording import say

FIELDS = ("max_tokens", "max_completion_tokens")
# A small model on this machine starts with less, or it would ramble past the deadline.
FIRST, FIRST_ON_LOOPBACK, LEAST, MOST = 4096, 1024, 256, 16_384
HEADROOM, REPLIES_NEEDED = 4, 5


class CutOff(Failure):
    def __init__(self, *, reasoning: bool) -> None:
        super().__init__(Fault.INVALID, "cut_off")
        self.reasoning = reasoning  # the tokens went on reasoning, and not on rambling


class OutputLimit:
    def __init__(self, spec: ChatTarget, *, hosted: bool, counted: bool) -> None:
        """`counted`: the vendor may count unused output against its allowance."""
        stated = [limit for field in FIELDS if type(limit := spec.body.get(field)) is int] or [spec.max_tokens or 0]
        self._replies = n if type(n := spec.body.get("n")) is int and n > 0 else 1
        self._first = self._most = max(stated) or (FIRST if hosted else FIRST_ON_LOOPBACK)
        self._rises = not max(stated)
        # A gateway may derive the reasoning budget from it, and a sample that we cut off needs another attempt.
        reasons = any("reason" in field or "think" in field for field in spec.body)
        self._falls = self._rises and counted and not reasons and spec.attempts > 1
        self._longest = self._measured = 0
        self._cut: set[tuple[str, str]] = set()

    @property
    def billable(self) -> int:
        return self._most * self._replies

    def of(self, request: Request) -> int:
        limit = self._most
        if self._falls and self._measured >= REPLIES_NEEDED and (request.source, request.sample) not in self._cut:
            limit = min(limit, max(LEAST, HEADROOM * self._longest))
        return min(limit, request.max_output_tokens // self._replies) if request.max_output_tokens else limit

    def answered(self, usage: Usage | None) -> None:
        if usage and usage.output_tokens:
            self._measured, self._longest = self._measured + 1, max(self._longest, usage.output_tokens)
            self._falls = self._falls and not usage.reasoning_tokens

    def failed(self, request: Request, limit: int, failure: Failure) -> None:
        if failure.reason == "cut_off":
            failure.detail = say("targets.reply.cut_off", limit=limit)
            self._cut.add((request.source, request.sample))
            self._longest = max(self._longest, limit)
            reasoning = getattr(failure, "reasoning", True) or (failure.usage and failure.usage.reasoning_tokens)
            if reasoning and self._rises and limit == self._most < MOST:
                self._most = min(limit * HEADROOM, MOST)
                failure.max_output_tokens = self.billable
        elif failure.fault is Fault.SAMPLE and failure.usage is None and limit > self._first:
            # The server may allow no such limit, and would then refuse every sample.
            self._most, self._rises, failure.fault = min(self._most, limit // HEADROOM), False, Fault.TRANSIENT
