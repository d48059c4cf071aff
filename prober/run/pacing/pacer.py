"""One account's allowance: even pacing under its stated ceilings, its headers and the limit that was found."""

import asyncio
import math
from collections.abc import Mapping

import anyio
from aiolimiter import AsyncLimiter

from prober.run.pacing.limit import LimitFinder
from prober.run.pacing.permit import Permit
from prober.targets.base import Quota

HEADROOM = 0.99  # of a stated ceiling, so that jitter on the way does not cross it
MAX_QUOTA_WAIT_S = 60
TRANSIT_S = 0.1  # headers describe the moment that the request arrived, not that of the reply
POLL_S = 0.1


class _Bucket:
    """A shallow leaky bucket that holds seconds of allowance, so that one bucket serves at any rate."""

    def __init__(self, slack_s: float) -> None:
        self._slack_s = slack_s
        self._limiter = AsyncLimiter(1, 1)

    async def spend(self, seconds: float) -> None:
        # Sized to the request, it admits any amount as soon as the earlier ones have all but drained.
        self._limiter.max_rate = self._slack_s + seconds
        await self._limiter.acquire(seconds)


class Pacer:
    def __init__(self, requests_per_s: float = math.inf, tokens_per_s: float = math.inf) -> None:
        self.limit = LimitFinder(requests_per_s * HEADROOM)
        self._tokens_per_s = tokens_per_s * HEADROOM
        # First come, first served: left to itself the limiter would let short samples starve long ones.
        self._line = asyncio.Lock()
        self._now = asyncio.get_running_loop().time  # asyncio's clock and lock: this runs for every request
        self._requests, self._tokens = _Bucket(slack_s=0.008), _Bucket(slack_s=0.05)
        self._sent = 0
        self._tokens_sent = self._tokens_owed = 0.0
        self._newest_quota = -1
        # By allowance: the running total at which the headers say that it runs out, and when it is whole again.
        self._runs_out: dict[str, tuple[float, float]] = {}

    async def admit(self, size: int, tokens: float) -> Permit:
        async with self._line:
            while True:
                while (delay := self._delay(tokens)) > 0:
                    await anyio.sleep(min(delay, POLL_S))
                if self._tokens_per_s < math.inf:
                    charge = max(0.0, tokens + self._tokens_owed)
                    await self._tokens.spend(charge / self._tokens_per_s)
                    self._tokens_owed -= charge - tokens
                if (rate := self.limit.rate) < math.inf:
                    await self._requests.spend(1 / rate)
                if self._delay(tokens) <= 0:  # a 429 may have come in meanwhile
                    break
            permit = self.issue(size, tokens)
            self.limit.sent(permit)
            return permit

    def issue(self, size: int, tokens: float) -> Permit:
        self._sent += 1
        self._tokens_sent += tokens
        return Permit(self._now(), self._sent, size, tokens, self._tokens_sent)

    def settle(self, permit: Permit, input_tokens: int) -> None:
        """Charge the next request for what this one's estimate missed."""
        # Credit is capped, or a long run of overestimates would be spent in one burst.
        self._tokens_owed = max(self._tokens_owed + input_tokens - permit.tokens, -self._tokens_per_s / 10)

    def heed(self, permit: Permit, quotas: Mapping[str, Quota]) -> None:
        if permit.number < self._newest_quota:
            return
        self._newest_quota = permit.number
        counted_at = min(self._now(), permit.sent_at + TRANSIT_S)
        for name, quota in quotas.items():
            spent = permit.number if name == "requests" else permit.tokens_so_far
            self._runs_out[name] = spent + quota.remaining, counted_at + min(quota.reset_s, MAX_QUOTA_WAIT_S)

    def _delay(self, tokens: float) -> float:
        if not self._runs_out and not self.limit.holding:
            return 0
        now = self._now()
        delay = self.limit.delay(now)
        for name, (total, whole_at) in self._runs_out.items():
            if (self._sent + 1 if name == "requests" else self._tokens_sent + tokens) > total:
                delay = max(delay, whole_at - now)
        return delay
