"""The real pool and pacing against a modelled server, on an event loop whose clock jumps instead of waiting."""

import asyncio
import heapq
import math
import random
import selectors
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import structlog

from benchmarks.allowance import Allowance
from prober.records import Usage
from prober.run.caps.budget import Budget
from prober.run.caps.meter import Meter
from prober.run.clock import Clock
from prober.run.job import Job
from prober.run.options import RunOptions
from prober.run.pacing.pacer import Pacer
from prober.run.pacing.throttle import Throttle
from prober.run.pool import Pool
from prober.study.targets import SystemOneTarget
from prober.targets.base import Failure, Fault, Quota, Reply, Request

SILENT = structlog.wrap_logger(structlog.ReturnLogger(), wrapper_class=structlog.make_filtering_bound_logger(50)).bind()
LONGEST = 10  # times the median latency


class JumpingLoop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        self.now, loop = 0.0, self

        class Selector(selectors.SelectSelector):
            def select(self, timeout: float | None = None) -> list[Any]:
                assert timeout is not None and loop.now < 1e5, "the run hangs"
                loop.now += timeout + 1e-6
                return []

        super().__init__(Selector())

    def time(self) -> float:
        return self.now


@dataclass
class Model:
    """A server. A sample takes the same time whoever asks. `fail(now, sample)` may return a Failure to refuse with."""

    requests: Allowance | None = None
    tokens: Allowance | None = None
    latency: float = 0.2
    spread: float = 0.3  # of the log-normal latency
    round_trip: float = 0.001
    hint: str | None = "seconds"  # the unit of Retry-After
    max_in_flight: float = math.inf
    over_cap: Fault = Fault.THROTTLED
    slots: int = 0
    cold_start: float = 0  # until its slots start work
    headers: bool = False
    fail: Callable[[float, int], Failure | bool | None] | None = None
    slowdown: Callable[[float], float] | None = None
    seed: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    arrivals: list[tuple[float, int]] = field(default_factory=list)
    peak: int = 0
    finished: float = 0

    def __post_init__(self) -> None:
        self._draw, self._free_at = random.Random(self.seed), [self.cold_start] * self.slots
        self._service: list[float] = []
        self._ends: list[float] = []

    def service_s(self, sample: int) -> float:
        while len(self._service) <= sample:
            self._service.append(self.latency * min(LONGEST, self._draw.lognormvariate(0, self.spread)))
        return self._service[sample]

    async def answer(self, request: Request) -> Reply:
        clock = asyncio.get_running_loop().time
        if (sent_at := clock()) < self.cold_start:  # those that wait for the load are then taken in any order
            await asyncio.sleep(self.cold_start - sent_at + random.random() / 1000)
        seconds, outcome = self.serve(clock(), int(request.sample), request.state["tokens"])
        await asyncio.sleep(seconds)
        if isinstance(outcome, Failure):
            raise outcome
        outcome.server_ms = 1000 * (clock() - sent_at)
        return outcome

    def serve(self, now: float, sample: int, size: int) -> tuple[float, Reply | Failure]:
        """What comes back for a request that is sent now, and after how long."""
        self.arrivals.append((now, sample))
        if isinstance(failure := self.fail and self.fail(now, sample), Failure):
            self.counts["failed"] += 1
            return self.round_trip, failure
        while self._ends and self._ends[0] <= now:
            heapq.heappop(self._ends)
        crowded = len(self._ends) >= self.max_in_flight
        wait = self.latency if crowded else self.requests and self.requests.take(now)
        if wait := wait or (self.tokens and self.tokens.take(now, size)):
            self.counts["throttled"] += 1
            hint = {"seconds": math.ceil(wait), "ms": math.ceil(wait * 1000) / 1000}.get(self.hint or "")
            return self.round_trip, Failure(
                self.over_cap if crowded else Fault.THROTTLED, "http_429", retry_after_s=hint
            )
        seconds = self.service_s(sample) * (self.slowdown(now) if self.slowdown else 1)
        if self.slots:
            seconds += max(0, self._free_at[0] - now)
            heapq.heapreplace(self._free_at, now + seconds)
        heapq.heappush(self._ends, now + seconds)
        self.peak, self.finished = max(self.peak, len(self._ends)), max(self.finished, now + seconds)
        self.counts["answered"] += 1
        self.counts["tokens"] += size
        seconds += self.round_trip
        return seconds, Reply({}, usage=Usage(size), quotas=self._quotas(now))

    def _quotas(self, now: float) -> dict[str, Quota] | None:
        limits = (("requests", self.requests), ("tokens", self.tokens)) if self.headers else ()
        wholes = ((name, limit, limit.rate(now) * limit.window) for name, limit in limits if limit)
        return {
            name: Quota(whole, int(whole - limit.used), limit.whole_in(now)) for name, limit, whole in wholes
        } or None

    @property
    def share(self) -> float:
        """Of what the binding limit allowed in the time that the run took."""
        return self.share_until(self.finished)

    def share_until(self, end: float) -> float:
        limits = ((self.requests, self.counts["answered"]), (self.tokens, self.counts["tokens"]))
        shares = [used / limit.granted_by(end) for limit, used in limits if limit]
        busy = self.counts["answered"] * self.latency * math.exp(self.spread**2 / 2) / end
        return max([*shares, busy / min(self.max_in_flight, self.slots or math.inf)])

    @property
    def refusals(self) -> float:
        return self.counts["throttled"] / self.counts["answered"]


class Client:
    """One target's pool, with samples to ask about and what became of them."""

    def __init__(self, spec: SystemOneTarget, pacer: Pacer, sizes: list[int]) -> None:
        self.answered: list[int] = []
        self.unavailable: dict[int, Job] = {}
        self._latencies: dict[int, float] = {}
        self.ended = 0.0
        self.throttle = Throttle(spec, pacer)
        self.pool = Pool(spec, self, self.throttle, Meter(Budget(RunOptions())), Clock(), SILENT)
        # The client's guess at a sample's size is 30% short.
        self._jobs = (
            Job(Request("s", str(n), 1, {"tokens": size}, {}), int(size * 0.7)) for n, size in enumerate(sizes)
        )

    def take(self) -> Job | None:
        return next(self._jobs, None)

    def must_wait(self) -> bool:
        return False

    def keep(self, job: Job, outcome: Reply | Failure) -> None:
        if isinstance(outcome, Failure):
            self.unavailable[int(job.request.sample)] = job
            return
        self.answered.append(int(job.request.sample))
        if job.latency_s is not None and outcome.server_ms:
            self._latencies[int(job.request.sample)] = outcome.server_ms / 1000

    @property
    def latencies(self) -> dict[int, float]:
        """Those that a run would report, by sample."""
        queued = {int(job.request.sample) for job in self.pool.attempts.queued()}
        return {sample: seconds for sample, seconds in self._latencies.items() if sample not in queued}


def simulate(
    model: Model, sizes: list[int], starts: list[float], *, shared: bool = False, **settings: Any
) -> list[Client]:
    """A client for each start time. `shared` ones are targets on one account; the others are separate probers."""
    spec = SystemOneTarget(**settings)

    def new_pacer() -> Pacer:
        return Pacer((spec.requests_per_minute or math.inf) / 60, spec.tokens_per_second or math.inf)

    async def run_client(pacer: Pacer, start: float) -> Client:
        await asyncio.sleep(start)
        client = Client(spec, pacer, sizes)
        await client.pool.drain(model)
        client.ended = asyncio.get_running_loop().time()
        return client

    async def main() -> list[Client]:
        common = new_pacer()
        return await asyncio.gather(*(run_client(common if shared else new_pacer(), start) for start in starts))

    random.seed(model.seed)  # the backoff's jitter
    with asyncio.Runner(loop_factory=JumpingLoop) as runner:
        return runner.run(main())
