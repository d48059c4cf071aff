"""Reading a large JSONL file of ours a batch at a time, and naming the line when one is damaged."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from pathlib import Path

import orjson
import polars as pl

from prober.errors import InputError, Problem
from prober.wording import say

# Parsed as JSON arrays small enough to stay in the processor's cache, lines take a third of read_ndjson's time.
PIECE_BYTES = 2**17
PIECES_PER_BATCH = 48
MAX_THREADS = 4  # polars parses one text on one core; each thread holds a batch in memory

Lines = list[bytes]


class DamageError(Exception):
    """Raised by a conversion when some row of its batch is unsound."""

    def __init__(self, key: str, name: str = "") -> None:
        self.cause = say(key, name=name)


def read_batches(
    path: Path, schema: pl.Schema, convert: Callable[[pl.DataFrame, Lines], pl.DataFrame], *, growing: bool
) -> pl.DataFrame:
    """Only a few batches are unconverted at a time. In a `growing` file, a last line with no end is ignored."""

    def parse(pieces: list[Lines]) -> pl.DataFrame:
        batch = pl.concat((pl.read_json(b"[%b]" % b",".join(piece), schema=schema) for piece in pieces), rechunk=True)
        lines = list(chain.from_iterable(pieces))
        if batch.height != len(lines):
            raise DamageError("frames.not_an_object")
        # Columns made as nulls share one block of zeros; parsed as nulls, they take as much room as full ones.
        columns = convert(batch, lines)
        return pl.DataFrame([column if column.count() else column.clear(len(column)) for column in columns])

    batches: list[pl.DataFrame] = []
    remaining, threads = read_pieces(path, growing=growing), min(MAX_THREADS, pl.thread_pool_size())
    started: deque[tuple[list[Lines], Future[pl.DataFrame]]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        while True:
            while len(started) <= threads and (pieces := list(islice(remaining, PIECES_PER_BATCH))):
                started.append((pieces, pool.submit(parse, pieces)))
            if not started:
                break
            pieces, parsed = started.popleft()
            try:
                batches.append(parsed.result())
            except (DamageError, pl.exceptions.PolarsError):
                row, cause = _first_damage(list(chain.from_iterable(pieces)), parse)
                place = line_of(path, sum(map(len, batches)) + row)
                raise InputError(Problem(path, place, say("frames.damaged_line", cause=cause))) from None
    return pl.concat(batches or [convert(pl.DataFrame(schema=schema), [])])


def line_of(path: Path, row: int) -> str:
    """The place of a row, counted from 0, in a file that may have blank lines."""
    with path.open("rb") as file:
        numbers = (number for number, line in enumerate(file, 1) if not line.isspace())
        return say("common.line", number=next(islice(numbers, row, None)))


def read_pieces(path: Path, *, growing: bool) -> Iterator[Lines]:
    """The lines that are not blank, some hundreds at a time."""
    if growing and not path.exists():
        return
    with path.open("rb") as file:
        torn = False
        # Reading on after a torn line would meet the rest of it as if it were a new one.
        while not torn and (piece := file.read(PIECE_BYTES)):
            lines = (piece + file.readline()).split(b"\n")
            if growing:
                torn = bool(lines.pop())
            if lines := list(filter(bytes.strip, lines)):
                yield lines


def _first_damage(lines: Lines, parse: Callable[[list[Lines]], pl.DataFrame]) -> tuple[int, str | None]:
    def cause_in(start: int, end: int) -> str | None:
        try:
            parse([lines[start:end]])
        except DamageError as damage:
            return damage.cause
        except pl.exceptions.PolarsError:  # its message may quote private text
            return say("frames.wrong_type" if _is_object(lines[start]) else "frames.not_an_object")
        return None

    start, end = 0, len(lines)
    while end - start > 1:
        middle = (start + end) // 2
        start, end = (start, middle) if cause_in(start, middle) else (middle, end)
    return start, cause_in(start, end)


def _is_object(line: bytes) -> bool:
    try:
        return isinstance(orjson.loads(line), dict)
    except orjson.JSONDecodeError:
        return False
