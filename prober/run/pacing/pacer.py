"""One account's allowance: even pacing under its stated ceilings, its headers and the limit that was found."""

import asyncio
import math
from collections.abc import Mapping

from aiolimiter import AsyncLimiter

from prober.run.pacing.limit import LimitFinder
from prober.run.pacing.permit import Permit
from prober.targets.base import Quota

HEADROOM = 0.99  # of a stated ceiling, so that jitter on the way does not cross it
SLACK_S, TOKEN_SLACK_S = 0.004, 0.05  # how much allowance may leave at once, to make up for a late timer
TIMER_S = 0.001  # uvloop rounds a shorter sleep to none, and would spin
MAX_QUOTA_WAIT_S = 60


def _limiter(per_s: float, burst: float) -> AsyncLimiter | None:
    return AsyncLimiter(burst, burst / (per_s * HEADROOM)) if per_s < math.inf else None


class Pacer:
    def __init__(self, requests_per_s: float = math.inf, tokens_per_s: float = math.inf) -> None:
        self.limit, self.ceiling = LimitFinder(), requests_per_s
        self._requests = _limiter(requests_per_s, 1 + requests_per_s * SLACK_S)
        self._tokens = _limiter(tokens_per_s, tokens_per_s * TOKEN_SLACK_S)
        # First come, first served: left to itself a limiter would let short samples starve long ones.
        self._line, self._woken = asyncio.Lock(), asyncio.Event()
        self._now = asyncio.get_running_loop().time  # asyncio's clock and lock: this runs for every request
        self._sent, self._gap_s, self._due = 0, 0.0, -math.inf
        self._tokens_sent = self._tokens_owed = 0.0
        self._newest_quota = -1
        # By allowance: the running total at which the headers say that it runs out, the seconds that
        # a unit takes to refill, and when it is whole again.
        self._quotas: dict[str, tuple[float, float, float]] = {}

    async def admit(self, size: int, tokens: float, least_gap_s: float) -> Permit:
        async with self._line:
            # A request is charged to the one after it, so that no sample is too long for the limiter.
            while self._tokens and self._tokens_owed > 0:
                part = min(self._tokens_owed, self._tokens.max_rate / 2)
                await self._tokens.acquire(part)
                self._tokens_owed -= part
            # A test of the limit shortens the wait as it goes, so a long one is taken in steps.
            while (delay := self._delay(tokens, least_gap_s)) > 0:
                await self._sleep(max(TIMER_S, min(delay, max(0.25, delay / 8))))
            if self._requests:
                await self._requests.acquire()
            permit = self.issue(size, tokens)
            self._due = max(self._due + self._gap_s, permit.sent_at - SLACK_S)
            self.limit.sent(permit)
            return permit

    def issue(self, size: int, tokens: float) -> Permit:
        self._sent += 1
        self._tokens_sent += tokens
        self._tokens_owed += tokens
        return Permit(self._now(), self._sent, size, tokens, self._tokens_sent)

    def settle(self, permit: Permit, input_tokens: int) -> None:
        """Charge the next request for what this one's estimate missed."""
        if self._tokens:  # credit is capped, or a long run of overestimates would be spent in one burst
            self._tokens_owed = max(self._tokens_owed + input_tokens - permit.tokens, -2 * self._tokens.max_rate)

    def heed(self, permit: Permit, quotas: Mapping[str, Quota]) -> None:
        if permit.number > self._newest_quota:
            self._newest_quota = permit.number
            for name, quota in quotas.items():
                spent = permit.number if name == "requests" else permit.tokens_so_far
                refill_s = min(quota.reset_s, MAX_QUOTA_WAIT_S) / max(1, quota.limit - quota.remaining)
                self._quotas[name] = spent + quota.remaining, refill_s, permit.sent_at + quota.reset_s

    def wake(self) -> None:
        """Have the next request look again at how long it must wait."""
        self._woken.set()

    async def _sleep(self, seconds: float) -> None:
        self._woken.clear()
        timer = asyncio.get_running_loop().call_later(seconds, self.wake)
        try:
            await self._woken.wait()
        finally:
            timer.cancel()

    def _delay(self, tokens: float, least_gap_s: float) -> float:
        if self.limit.estimate == math.inf and not (least_gap_s or self._quotas or self.limit.hold):
            self._gap_s = 0.0
            return 0
        now = self._now()
        delay = self.limit.delay(now)
        if self.limit.hold or self.limit.hurry:
            self._gap_s = 0.0
            return delay
        self._gap_s = max(least_gap_s, 1 / self.limit.rate(now))
        for name, (runs_out_at, refill_s, whole_at) in self._quotas.items():
            spent, amount = (self._sent, 1) if name == "requests" else (self._tokens_sent, tokens)
            if spent + amount > runs_out_at and now < whole_at:
                self._gap_s = max(self._gap_s, amount * refill_s / HEADROOM)
        return max(delay, self._due + self._gap_s - now)
