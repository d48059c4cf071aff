"""Everything that one target's requests wait for, behind one door, and the way each outcome feeds back."""

import asyncio
import math

import anyio
from structlog.typing import FilteringBoundLogger

from prober.run.pacing.crowding import Crowded, Crowding
from prober.run.pacing.health import Health
from prober.run.pacing.pacer import POLL_S, Pacer
from prober.run.pacing.permit import Permit
from prober.run.pacing.window import Window
from prober.study.targets import TargetSpec
from prober.targets.base import Failure, Fault, Reply

DEFAULT_CONCURRENCY = 256


class Throttle:
    def __init__(self, spec: TargetSpec, pacer: Pacer, log: FilteringBoundLogger, *, hosted: bool) -> None:
        self.pacer, self._log = pacer, log
        # With no stated rate this may be a one-slot server, so open gently; a stated rate is trusted for a second.
        stated = pacer.limit.ceiling
        opening = 2 if stated == math.inf else max(2, min(32, math.ceil(stated)))
        self.window = Window(spec.concurrency or DEFAULT_CONCURRENCY, opening, spec.timeout_s, hosted=hosted)
        self.health = Health(spec.patience_s)
        self.slots = anyio.CapacityLimiter(self.window.size)
        self.sent = self.in_flight = self.throttled = self.retries_waiting = 0
        self._crowding = Crowding()
        self._line, self._now = asyncio.Lock(), asyncio.get_running_loop().time
        self._tokens_per_guess = 1.0
        self._usage_reports = self._fresh_refusal = 0
        self._logged_estimate = math.inf

    def expected_tokens(self, size: int) -> float:
        return size * self._tokens_per_guess

    async def take_slot(self) -> None:
        try:
            self.slots.acquire_nowait()
        except anyio.WouldBlock:
            self.retries_waiting += 1
            try:
                await self.slots.acquire()
            finally:
                self.retries_waiting -= 1

    async def admit(self, size: int) -> Permit:
        """Wait for this request's turn. The caller holds a slot, and reports back with `answered` or `failed`."""
        async with self._line:
            while self.health.down_since is not None or self.in_flight >= self.slots.total_tokens:
                # A slot taken before the window shrank does not entitle its holder to overfill it.
                delay = self.health.delay(self._now())
                if delay <= 0 and self.in_flight < self.slots.total_tokens:
                    break
                await anyio.sleep(min(delay, POLL_S) if delay > 0 else 0.005)
            permit = self._enter(await self.pacer.admit(size, self.expected_tokens(size)))
            self.health.sent(permit)
        if (estimate := self.pacer.limit.estimate) != self._logged_estimate:
            self._logged_estimate = estimate
            self._log.info("limit.found", requests_per_s=round(estimate, 2) if estimate < math.inf else None)
        return permit

    def jump_the_line(self, size: int) -> Permit:
        return self._enter(self.pacer.issue(size, self.expected_tokens(size)))

    def answered(self, permit: Permit, reply: Reply | None) -> None:
        """The target is alive: it answered, or, with no `reply`, turned down this one sample."""
        self.in_flight -= 1
        down_since = self.health.down_since
        self.health.answered(permit)
        if down_since is not None and self.health.down_since is None:
            self._log.info("outage.ended", seconds=round(permit.sent_at - down_since, 1))
        if reply is None:
            return
        self.window.replied(permit, self._now(), self.in_flight)
        self._crowding.answered(permit)
        self._resize()
        if reply.quotas:
            self.pacer.heed(permit, reply.quotas)
        if reply.usage and (tokens := reply.usage.input_tokens):
            self.pacer.settle(permit, tokens)
            self._usage_reports += 1
            self._tokens_per_guess += (tokens / permit.size - self._tokens_per_guess) / min(self._usage_reports, 50)

    def failed(self, permit: Permit, failure: Failure, *, retry: bool, suspect: bool) -> None:
        if failure.fault in (Fault.SAMPLE, Fault.INVALID):
            return self.answered(permit, None)
        self.in_flight -= 1
        if failure.fault is Fault.ACCOUNT:
            return None
        now, limit = self._now(), self.pacer.limit
        self.throttled += failure.fault is Fault.THROTTLED
        pushed_back = failure.fault is not Fault.TRANSIENT and not suspect
        crowded = self._crowding.judge(permit, now, self.in_flight) if pushed_back else Crowded.NO
        if crowded is Crowded.YES:
            limit.withdraw(permit)
            limit.forget()
        else:
            if failure.fault is Fault.THROTTLED:
                limit.refused(
                    permit,
                    now,
                    failure.retry_after_s,
                    retry=retry and not self._fresh_refusal_lately(permit),
                    suspect=suspect,
                    crowded=crowded is Crowded.PERHAPS,
                )
                self._fresh_refusal = self._fresh_refusal if retry else permit.turn
            was_up = self.health.down_since is None
            self.health.failed(permit, now, failure, suspect=suspect)
            if was_up and self.health.down_since is not None:
                self.window.restart(self.in_flight)
                self._log.warning("outage.began", reason=failure.reason)
        if failure.reason == "timeout" and self.health.answers:
            self.window.replied(permit, now, self.in_flight)
        return self._resize()

    def _fresh_refusal_lately(self, permit: Permit) -> bool:
        return permit.turn - self._fresh_refusal < 8

    def _enter(self, permit: Permit) -> Permit:
        self.sent += 1
        permit.turn, permit.company = self.sent, self.in_flight
        self.in_flight += 1
        return permit

    def _resize(self) -> None:
        if (size := int(min(self.window.size, self._crowding.cap))) != self.slots.total_tokens:
            self.slots.total_tokens = size
