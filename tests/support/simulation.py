"""The real pool and pacing against a modelled server, on an event loop whose clock jumps instead of waiting."""

import asyncio
import heapq
import math
import random
import selectors
from collections import Counter
from dataclasses import dataclass, field
from statistics import median

import anyio
import structlog

from benchmarks.allowance import Allowance
from prober.records import Usage
from prober.run.caps.budget import Budget
from prober.run.caps.meter import Meter
from prober.run.job import Job
from prober.run.options import RunOptions
from prober.run.pacing.pacer import Pacer
from prober.run.pacing.throttle import Throttle
from prober.run.pool import Pool
from prober.study.targets import SystemOneTarget
from prober.targets.base import Failure, Fault, Quota, Reply, Request

SILENT = structlog.wrap_logger(structlog.ReturnLogger(), processors=[lambda *_: ""]).bind()


class JumpingLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self.now, loop = 0.0, self

        class Selector(selectors.SelectSelector):
            def select(self, timeout=None):
                assert timeout is not None and loop.now < 1e5, "the run hangs"
                loop.now += timeout + 1e-6
                return []

        super().__init__(Selector())

    def time(self):
        return self.now


@dataclass
class Model:
    """A server. `fail(now, sample)` may return a Failure to refuse a request with."""

    requests: Allowance | None = None
    tokens: Allowance | None = None
    latency: float = 0.2
    spread: float = 0.3
    round_trip: float = 0.001
    hint: str | None = "seconds"
    max_in_flight: float = math.inf
    over_cap: Fault = Fault.THROTTLED
    slots: int = 0
    cold_start: float = 0
    headers: bool = False
    fail: object = None
    slowdown: object = None
    seed: int = 0
    counts: Counter = field(default_factory=Counter)
    latencies: list = field(default_factory=list)
    arrivals: list = field(default_factory=list)
    in_flight: int = 0
    peak: int = 0
    finished: float = 0

    def __post_init__(self):
        self.random, self.free_at = random.Random(self.seed), [0.0] * self.slots

    async def answer(self, request):
        await asyncio.sleep(self.round_trip * self.random.uniform(0.45, 0.55))
        try:
            return await self._serve(request, anyio.current_time())
        finally:
            await asyncio.sleep(self.round_trip / 2)

    async def _serve(self, request, now):
        self.arrivals.append((now, request.sample))
        if failure := self.fail and self.fail(now, int(request.sample)):
            self.counts["failed"] += 1
            raise failure
        size = request.state["tokens"]
        crowded = self.in_flight >= self.max_in_flight
        wait = self.latency if crowded else self.requests and self.requests.take(now)
        if wait := wait or (self.tokens and self.tokens.take(now, size)):
            self.counts["throttled"] += 1
            hint = {"seconds": math.ceil(wait), "ms": math.ceil(wait * 1000) / 1000}.get(self.hint)
            raise Failure(self.over_cap if crowded else Fault.THROTTLED, "http_429", retry_after_s=hint)
        quotas = None
        if self.headers:
            whole = self.requests.rate(now) * self.requests.window
            quotas = {"requests": Quota(whole, int(whole - self.requests.used), self.requests.whole_in(now))}
        seconds = self.latency * self.random.lognormvariate(0, self.spread) + (0 if self.peak else self.cold_start)
        seconds *= self.slowdown(now) if self.slowdown else 1
        if self.slots:
            done = max(now, self.free_at[0]) + seconds
            heapq.heapreplace(self.free_at, done)
            seconds = done - now
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)
        try:
            await asyncio.sleep(seconds)
        finally:
            self.in_flight -= 1
        self.latencies.append(seconds)
        self.counts.update(answered=1, tokens=size)
        self.finished = anyio.current_time()
        return Reply({}, usage=Usage(size), quotas=quotas)

    @property
    def share(self):
        """Of what the binding limit allowed in the time that the run took."""
        limits = ((self.requests, self.counts["answered"]), (self.tokens, self.counts["tokens"]))
        shares = [used / limit.granted_by(self.finished) for limit, used in limits if limit]
        busy = self.counts["answered"] * self.latency * math.exp(self.spread**2 / 2) / self.finished
        return max([*shares, busy / min(self.max_in_flight, self.slots or math.inf)])

    @property
    def refusals(self):
        return self.counts["throttled"] / self.counts["answered"]

    @property
    def p50(self):
        return median(self.latencies)


@dataclass
class Client:
    pool: Pool
    throttle: Throttle
    answered: list
    unavailable: dict
    ended: float = 0


def simulate(
    model, samples, *, clients=1, shared=False, stagger=0, hosted=False, tokens=lambda sample: 500, **settings
):
    spec = SystemOneTarget(**settings)

    def new_pacer():
        return Pacer((spec.requests_per_minute or math.inf) / 60, spec.tokens_per_second or math.inf)

    async def client(pacer, starts_at):
        await asyncio.sleep(starts_at)

        def deliver(job, outcome):
            if isinstance(outcome, Reply):
                me.answered.append(int(job.request.sample))
            else:
                me.unavailable[int(job.request.sample)] = job

        throttle, meter = Throttle(spec, pacer, SILENT, hosted=hosted), Meter(None, Budget(RunOptions()), free=True)
        me = Client(Pool(spec, throttle, meter, SILENT, deliver, set()), throttle, [], {})
        # The client's guess at a sample's size is 30% short.
        jobs = (Job(Request("s", str(n), 1, {"tokens": tokens(n)}, {}), int(tokens(n) * 0.7)) for n in range(samples))
        await me.pool.drain(model, jobs)
        me.ended = anyio.current_time()
        return me

    async def main():
        common = new_pacer()
        return await asyncio.gather(*(client(common if shared else new_pacer(), n * stagger) for n in range(clients)))

    random.seed(model.seed)  # the backoff's jitter
    with asyncio.Runner(loop_factory=JumpingLoop) as runner:
        results = runner.run(main())
    return results if clients > 1 else results[0]
