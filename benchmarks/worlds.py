"""A seeded family of simulated servers. In each, prober is scored against a plain loop and the best possible time."""

import heapq
import math
import random
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from statistics import fmean, median
from typing import Any

from benchmarks.allowance import Allowance
from benchmarks.simulation import Model, simulate
from prober.run.pacing.throttle import DEFAULT_CONCURRENCY
from prober.targets.base import Failure, Fault

KINDS = ("none", "requests", "none", "requests", "tokens", "neighbour", "slots", "requests", "cap", "short")
CHECKING_SEEDS = range(30_000, 30_400)  # the controller was tuned on other seeds
WORKERS, RETRIES, LONGEST_HINT_S = 64, 2, 60  # the plain loop, with the retries that vendors' SDKs make by default
LONG_RUN_S = 120


@dataclass
class World:
    seed: int
    kind: str
    sizes: list[int]  # each sample's tokens
    server: dict[str, Any]
    limit: tuple[float, str, float] | None = None  # the rate, the algorithm and the window
    strays: float = 0  # the share of requests that fail by chance
    told: dict[str, Any] = field(default_factory=dict)
    starts: list[float] = field(default_factory=lambda: [0.0])

    @property
    def least_s(self) -> float:
        """The time that the study's own ceiling takes. It is the user's order, so it holds for every client."""
        by_requests = 60 * len(self.sizes) / self.told.get("requests_per_minute", math.inf)
        return max(by_requests, sum(self.sizes) / self.told.get("tokens_per_second", math.inf))

    def model(self) -> Model:
        draw, limits = random.Random(self.seed), {}
        fault, reason = draw.choice([(Fault.THROTTLED, "http_429")] * 2 + [(Fault.TRANSIENT, "http_500")])
        if self.limit:
            limits["tokens" if self.kind == "tokens" else "requests"] = Allowance({0: self.limit[0]}, *self.limit[1:])
        stray = lambda *_: draw.random() < self.strays and Failure(fault, reason)  # noqa: E731
        return Model(**self.server, **limits, fail=stray, seed=self.seed)


def world(seed: int) -> World:
    draw, kind = random.Random(seed), KINDS[seed % len(KINDS)]

    def between(low: float, high: float) -> float:
        return math.exp(draw.uniform(math.log(low), math.log(high)))

    samples, longest = round(between(300, 10_000)), draw.choice([600, 5000])
    server: dict[str, Any] = {"latency": between(0.05, 20), "spread": draw.choice([0.1, 0.3, 0.5, 0.7, 1])}
    if kind in ("slots", "short"):
        samples = 30 if kind == "short" else min(samples, 1000)
        server = {"latency": between(0.05, 5), "spread": draw.choice([0, 0.1, 0.3, 0.7])}
        server |= {"slots": draw.choice([1, 1, 2, 4] if kind == "short" else [1, 2, 4, 16])}
        told = draw.choice([{}, {"requests_per_minute": 60_000}])
        return World(seed, kind, [500] * samples, server | {"cold_start": draw.choice([0, between(2, 20)])}, told=told)
    server |= {"round_trip": min(draw.choice([0.001, 0.02, 0.08]), server["latency"] / 2), "hint": None}
    found = World(seed, kind, [draw.randint(300, longest) for _ in range(samples)], server)
    found.strays, found.told["timeout_s"] = draw.choice([0, 0, 0.01, 0.03]), 600
    if kind == "cap":
        server["max_in_flight"] = round(between(2, 50))
        del found.sizes[100 * server["max_in_flight"] + 100 :]
    elif kind != "none":
        window = draw.choice([1, 1, 10, 60, 60])
        # Slow enough to bind, and at least two requests a window.
        rate = max(2 / window, between(0.2, min(300, 100 / server["latency"])))
        del found.sizes[max(300, round(1200 * rate)) :]
        rate = math.ceil(rate * window) / window * (fmean(found.sizes) if kind == "tokens" else 1)
        found.limit = rate, draw.choice(["bucket", "fixed", "sliding"]), window
        server |= {"hint": draw.choice([None, "seconds", "seconds", "ms"]), "headers": draw.random() < 0.4}
        if times := draw.choice([0, 0, 1, 3]):  # the study says nothing, the truth, or too much
            found.told |= (
                {"tokens_per_second": times * rate} if kind == "tokens" else {"requests_per_minute": 60 * times * rate}
            )
        if kind == "neighbour":
            found.starts.append(draw.uniform(0, 5))
            del found.sizes[max(150, len(found.sizes) // 2) :]
    return found


def plain_loop(world: World) -> tuple[float, int]:
    """Its time, and how many samples it lost."""
    model, draw, lost, ended = world.model(), random.Random(world.seed), 0, 0.0
    todo = [iter(range(len(world.sizes))) for _ in world.starts]
    due = [(start, client, -1, 0) for client, start in enumerate(world.starts) for _ in range(WORKERS)]
    while due:
        now, client, sample, failures = heapq.heappop(due)
        ended = now
        if sample < 0 and (sample := next(todo[client], -1)) < 0:
            continue
        seconds, outcome = model.serve(now, sample, world.sizes[sample])
        if isinstance(outcome, Failure) and failures < RETRIES:
            hint = outcome.retry_after_s or math.inf
            wait = hint if hint <= LONGEST_HINT_S else 0.5 * 2**failures * draw.uniform(0.75, 1)
            heapq.heappush(due, (now + seconds + wait, client, sample, failures + 1))
        else:
            lost += isinstance(outcome, Failure)
            heapq.heappush(due, (now + seconds, client, -1, 0))
    return ended, lost


def best_time(world: World) -> float:
    """Of a client that knows every limit and meets no error, with prober's order and ceiling on concurrency."""
    model, now, ended = world.model(), 0.0, 0.0
    limit = model.requests or model.tokens
    free_at = [model.cold_start] * int(
        min(DEFAULT_CONCURRENCY * len(world.starts), model.max_in_flight, model.slots or math.inf)
    )
    for sample, size in enumerate(world.sizes):
        for _ in world.starts:
            now = max(now, free_at[0])
            while limit and (wait := limit.take(now, size if model.tokens else 1)):
                now += wait + 1e-6
            heapq.heapreplace(free_at, done := now + model.service_s(sample) + model.round_trip)
            ended = max(ended, done)
    return ended


@dataclass(frozen=True)
class Score:
    seed: int
    kind: str
    seconds: float
    over_best: float
    over_plain: float | None  # None where the plain loop loses samples
    share: float | None  # of a limit, in a long run
    best_share: float | None  # the same for the best client: it too waits for the last reply
    refusals: float  # 429s a sample, less those that fell by chance
    lost: int
    latency: float | None  # the median reported, over the model's own on the same samples
    timed: float  # the share of samples whose latency is reported


def score(seed: int) -> Score:
    played = world(seed)
    model = played.model()
    clients = simulate(model, played.sizes, played.starts, **played.told)
    seconds, (plain_s, plain_lost) = max(client.ended for client in clients), plain_loop(played)
    reported, best_s = clients[0].latencies, max(best_time(played), played.least_s)
    own_s = [model.service_s(sample) + model.round_trip for sample in reported]
    long = (played.limit or played.kind == "cap") and seconds >= LONG_RUN_S
    return Score(
        seed,
        played.kind,
        seconds,
        over_best=seconds / best_s,
        over_plain=None if plain_lost else seconds / max(plain_s, played.least_s),
        share=min(1, model.share) if long else None,
        best_share=min(1, model.share_until(best_s)) if long else None,
        refusals=model.refusals,
        lost=sum(len(played.sizes) - len(client.answered) for client in clients),
        latency=median(reported.values()) / median(own_s) if reported else None,
        timed=len(reported) / len(played.sizes),
    )


def worlds() -> Iterator[list[str]]:
    with ProcessPoolExecutor() as processes:
        return table(list(processes.map(score, CHECKING_SEEDS)))


def table(scores: list[Score]) -> Iterator[list[str]]:
    yield [
        "Worlds",
        "Time over the best: median, worst",
        "Over the plain loop's: mean, worst",
        "Above 1.2 times",
        "Share of the limit: median, 5th percentile",
        "The best client's share",
        "429s a sample",
        "Lost",
        "Median latency over the model's: median, worst",
        "Samples with a latency",
    ]
    for kind in (*dict.fromkeys(KINDS), "all"):
        some = [score for score in scores if kind in (score.kind, "all")]
        best, latency = [score.over_best for score in some], [score.latency for score in some if score.latency]
        plain = [score.over_plain for score in some if score.over_plain]
        yield [
            f"{kind} ({len(some)})",
            _figures([median(best), max(best)]),
            _figures([fmean(plain), max(plain)]) if plain else "",
            f"{sum(ratio > 1.2 for ratio in plain)} of {len(plain)}",
            _shares([score.share for score in some if score.share]),
            _shares([score.best_share for score in some if score.best_share]),
            f"{fmean(score.refusals for score in some):.3f}",
            str(sum(score.lost for score in some)),
            _figures([median(latency), max(latency)]),
            f"{fmean(score.timed for score in some):.0%}",
        ]


def _shares(shares: list[float]) -> str:
    return _figures([median(shares), sorted(shares)[len(shares) // 20]]) + f" ({len(shares)})" if shares else ""


def _figures(values: Iterable[float]) -> str:
    return ", ".join(f"{value:.2f}" for value in values)
