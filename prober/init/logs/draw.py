"""One pass over a log: every record is counted, and a random sample of the calls is kept."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from heapq import heappush, heappushpop
from typing import Any

import orjson

from prober.files.problems import first_few
from prober.init.logs.records import MISSHAPEN, Outline, Record, Skip, Stream, packed
from prober.init.options import InitOptions
from prober.wording import say

# Half are judged. Equal models that differ on one row in ten need about 3,000 to be shown equal.
DRAWN_ROWS = 10_000
PLACES_NAMED = 5
UNKNOWN_MODEL = "unknown"
Place = tuple[str, int | str]  # a file's name, and a row's number or its place in words


@dataclass
class Skipped:
    counts: Counter[Skip] = field(default_factory=Counter)
    places: dict[Skip, list[Place]] = field(default_factory=lambda: defaultdict(list))

    def add(self, why: Skip, place: Place) -> None:
        self.counts[why] += 1
        if self.counts[why] <= PLACES_NAMED + 1:
            self.places[why].append(place)

    def told(self, total: int, among: str, with_files: bool) -> Iterator[str]:
        for why, count in self.counts.most_common():
            places = first_few((_shown(place, with_files) for place in self.places[why]), PLACES_NAMED)
            yield say(f"init.log.skipped_{among}", count=count, total=total, why=say(f"init.skip.{why}"), places=places)


def _shown(place: Place, with_file: bool) -> str:
    file, row = place
    row = say("common.row", number=row) if isinstance(row, int) else row
    return say("init.log.place", file=file, row=row) if with_file else row


@dataclass(frozen=True)
class Draw:
    records: int  # all of them
    skipped: Skipped
    models: dict[str, int]  # the calls of each
    calls: int  # of the chosen models and prompt; an estimate if a prompt was chosen and not all were drawn
    drawn: list[tuple[Place, bytes]]  # in the log's order, as JSON


def draw(
    streams: Iterable[Stream],
    outline: Callable[[Record], Outline | Skip],
    options: InitOptions,
    has_prompt: Callable[[Any], bool] | None = None,
) -> Draw:
    """Each call gets a random number, and those with the highest are kept."""
    chance, size, chosen = random.Random(options.seed).random, options.rows or DRAWN_ROWS, set(options.models)
    skipped, total, lowest = Skipped(), 0, 0.0
    models: dict[str, int] = defaultdict(int)
    seen: set[int] = set()
    heap: list[tuple[float, int, Place, bytes]] = []
    for file, records in streams:
        for row, record in records:
            total += 1
            try:
                found = Skip.UNREADABLE if record is None else outline(record)
                if not isinstance(found, tuple):
                    skipped.add(found, (file, row))
                    continue
                id_, time, model, request, reply = found
                if not request or reply is None or reply == "":
                    skipped.add(Skip.NO_REPLY if request else Skip.NO_REQUEST, (file, row))
                    continue
                if id_:
                    # Not the id alone: some servers choose theirs among a thousand.
                    if (key := hash((id_, time, request if type(request) is str else orjson.dumps(request)))) in seen:
                        skipped.add(Skip.DUPLICATE, (file, row))
                        continue
                    seen.add(key)
                models[model := str(model or UNKNOWN_MODEL)] += 1
                if (luck := chance()) < lowest or (chosen and model not in chosen):
                    continue
                if has_prompt and not has_prompt(request):
                    continue
                entry = (luck, total, (file, row), packed(record))
            except MISSHAPEN:
                skipped.add(Skip.UNREADABLE, (file, row))
                continue
            if len(heap) < size:
                heappush(heap, entry)
            else:
                lowest = heappushpop(heap, entry)[0]
    calls = sum(count for model, count in models.items() if not chosen or model in chosen)
    if has_prompt:
        calls = min(calls, round(len(heap) / (1 - lowest)))
    return Draw(total, skipped, models, calls, [entry[2:] for entry in sorted(heap, key=lambda entry: entry[1])])
