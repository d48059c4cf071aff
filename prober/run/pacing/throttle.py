"""What one target's requests wait for, and how each outcome feeds back."""

import asyncio
import math
from bisect import bisect_left

import anyio

from prober.run.pacing.cap import CapFinder
from prober.run.pacing.pacer import Pacer
from prober.run.pacing.permit import Permit
from prober.run.pacing.window import Window
from prober.study.targets import TargetSpec
from prober.targets.base import Failure, Fault, Reply

DEFAULT_CONCURRENCY = 256
OPENING, STATED_OPENING = 4, 8  # requests in flight before the first reply: this may be a one-slot server


class Throttle:
    def __init__(self, spec: TargetSpec, pacer: Pacer) -> None:
        opening = STATED_OPENING if pacer.ceiling < math.inf else OPENING
        self.pacer, self.window = pacer, Window(spec.concurrency or DEFAULT_CONCURRENCY, opening, spec.timeout_s)
        self.slots = anyio.CapacityLimiter(self.window.size)
        self.sent = self.throttled = 0
        self.open: list[int] = []  # the turns of the requests in flight, in order
        self._cap, self._now = CapFinder(), asyncio.get_running_loop().time
        self._tokens_per_guess, self._usage_reports = 1.0, 0

    async def admit(self, size: int) -> Permit:
        """Wait for this request's turn. The caller holds a slot, and reports back with `answered` or `failed`."""
        # A window that has just grown is filled over part of a round trip, so that a limit is met by few requests.
        gap_s = self.window.unqueued_s / (2 * self.window.size)
        return self._enter(await self.pacer.admit(size, size * self._tokens_per_guess, gap_s if gap_s > 1e-4 else 0))

    def jump_the_line(self, size: int) -> Permit:
        return self._enter(self.pacer.issue(size, size * self._tokens_per_guess))

    def answered(self, permit: Permit, reply: Reply, *, timed: bool) -> None:
        """A reply that is not `timed` came while we were suspended."""
        self._leave(permit)
        if timed:
            self.window.replied(permit)
        self._cap.answered(permit)
        self._resize()
        if reply.quotas:
            self.pacer.heed(permit, reply.quotas)
        if reply.usage and (tokens := reply.usage.input_tokens):
            self.pacer.settle(permit, tokens)
            self._usage_reports += 1
            self._tokens_per_guess += (tokens / permit.size - self._tokens_per_guess) / min(self._usage_reports, 50)

    def failed(self, permit: Permit, failure: Failure, *, telling: bool) -> bool:
        """Whether a limit explains it. A failure that may follow its sample is not `telling` about limits."""
        self._leave(permit)
        throttled = failure.fault is Fault.THROTTLED
        self.throttled += throttled
        capped = telling and (throttled or failure.fault is Fault.OUTAGE) and self._cap.explains(permit)
        if throttled and not capped and (telling or self.pacer.limit.hold):
            self.pacer.limit.refused(permit, self._now(), failure.retry_after_s)
            if self.pacer.limit.hold:
                self._cap.refuted_by(permit)
        elif throttled:
            self.pacer.limit.withdraw(permit)
        elif failure.reason == "timeout" and self.window.unqueued_s:
            self.window.replied(permit)
        if capped:
            self.pacer.limit.forget()
        if throttled:
            self.pacer.wake()
        self._resize()
        return throttled or capped

    def _enter(self, permit: Permit) -> Permit:
        self.sent += 1
        permit.turn, permit.ahead = self.sent, len(self.open)
        self.open.append(self.sent)
        return permit

    def _leave(self, permit: Permit) -> None:
        permit.overtook, permit.latency_s = bisect_left(self.open, permit.turn), self._now() - permit.sent_at
        del self.open[permit.overtook]

    def _resize(self) -> None:
        if (size := int(min(self.window.size, self._cap.cap))) != self.slots.total_tokens:
            self.slots.total_tokens = size
