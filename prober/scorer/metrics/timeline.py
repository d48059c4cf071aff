"""The request rate and the 429s over time, from the log's progress lines."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import chain
from math import ceil
from pathlib import Path
from statistics import fmean

import orjson

from prober.scorer.metrics.results import Tick
from prober.store.batches import read_pieces

MAX_TICKS = 300


def read_timelines(path: Path) -> dict[str, list[Tick]]:
    ticks: dict[str, list[Tick]] = defaultdict(list)
    so_far: dict[str, int] = defaultdict(int)
    start = None
    for target, tick in _progress(path):
        start = tick.seconds if start is None else start
        # The log's count runs through one invocation, and starts again in the next.
        fresh = tick.throttled - so_far[target] if tick.throttled >= so_far[target] else tick.throttled
        so_far[target] = tick.throttled
        ticks[target].append(Tick(tick.seconds - start, tick.rate, fresh, tick.limit_rps))
    return {target: _thinned(each) for target, each in ticks.items()}


def _progress(path: Path) -> Iterator[tuple[str, Tick]]:
    for line in chain.from_iterable(read_pieces(path, growing=True)):
        # No figure rests on the log, so a damaged line only leaves a gap in the chart.
        with suppress(ValueError, KeyError, TypeError):
            if b'"progress"' in line and (row := orjson.loads(line))["event"] == "progress":
                seconds, limit = datetime.fromisoformat(row["timestamp"]).timestamp(), row.get("limit_rps")
                yield (
                    str(row["target"]),
                    Tick(seconds, float(row["rate"]), int(row["throttled"]), limit and float(limit)),
                )


def _thinned(ticks: list[Tick]) -> list[Tick]:
    size = ceil(len(ticks) / MAX_TICKS)
    groups = (ticks[start : start + size] for start in range(0, len(ticks), size))
    return [
        Tick(group[-1].seconds, fmean(t.rate for t in group), sum(t.throttled for t in group), group[-1].limit_rps)
        for group in groups
    ]
