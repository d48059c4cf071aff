"""Reading a large JSONL file of ours a batch at a time, and naming the line when one is damaged."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from io import BytesIO
from itertools import chain, filterfalse, islice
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
Parse = Callable[[list[bytes]], pl.DataFrame]  # from the pieces of a batch to its frame
Recall = Callable[[Parse, list[bytes]], pl.DataFrame]  # the same frame, which it may have at hand


class DamageError(Exception):
    """Raised by a conversion when some row of its batch is unsound."""

    def __init__(self, key: str, name: str = "") -> None:
        self.cause = say(key, name=name)


def read_batches(
    path: Path,
    schema: pl.Schema,
    convert: Callable[[pl.DataFrame, Lines], pl.DataFrame],
    *,
    growing: bool,
    recall: Recall | None = None,
) -> Iterator[pl.DataFrame]:
    """One frame at least. Only a few are read ahead. In a `growing` file, a last line with no end is ignored."""

    def parse(pieces: list[bytes]) -> pl.DataFrame:
        groups = list(map(_lines, pieces))
        batch = pl.concat((pl.read_json(b"[%b]" % b",".join(group), schema=schema) for group in groups), rechunk=True)
        lines = list(chain.from_iterable(groups))
        if batch.height != len(lines):
            raise DamageError("frames.not_an_object")
        return convert(batch, lines)

    rows, work = 0, partial(recall, parse) if recall else parse
    remaining, threads = _pieces(path, growing=growing), min(MAX_THREADS, pl.thread_pool_size())
    started: deque[tuple[list[bytes], Future[pl.DataFrame]]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        while True:
            while len(started) <= threads and (pieces := list(islice(remaining, PIECES_PER_BATCH))):
                started.append((pieces, pool.submit(work, pieces)))
            if not started:
                break
            pieces, parsed = started.popleft()
            try:
                batch = parsed.result()
            except (DamageError, pl.exceptions.PolarsError):
                row, cause = _first_damage(_lines(b"".join(pieces)), parse)
                place = line_of(path, rows + row)
                raise InputError(Problem(path, place, say("frames.damaged_line", cause=cause))) from None
            rows += batch.height
            yield batch
    if not rows:
        yield convert(pl.DataFrame(schema=schema), [])


def joined(batches: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(map(_with_shared_nulls, batches))


def _with_shared_nulls(batch: pl.DataFrame) -> pl.DataFrame:
    """Columns made as nulls share one block of zeros; read as nulls, they take as much room as full ones."""
    nulls = pl.Series([None]).new_from_index(0, batch.height)
    return pl.DataFrame([each if each.count() else nulls.cast(each.dtype).alias(each.name) for each in batch])


def line_of(path: Path, row: int) -> str:
    """The place of a row, counted from 0, in a file that may have blank lines."""
    with path.open("rb") as file:
        numbers = (number for number, line in enumerate(file, 1) if not line.isspace())
        return say("common.line", number=next(islice(numbers, row, None)))


def read_pieces(path: Path, *, growing: bool) -> Iterator[Lines]:
    """The lines that are not blank, some hundreds at a time."""
    return map(_lines, _pieces(path, growing=growing))


def _pieces(path: Path, *, growing: bool) -> Iterator[bytes]:
    """Each has whole lines, and one at least is not blank."""
    if growing and not path.exists():
        return
    with path.open("rb") as file:
        torn = False
        # Reading on after a torn line would meet the rest of it as if it were a new one.
        while not torn and (piece := file.read(PIECE_BYTES)):
            piece += file.readline()
            if torn := growing and not piece.endswith(b"\n"):
                piece = piece[: piece.rfind(b"\n") + 1]
            if piece and not piece.isspace():
                yield piece


def _lines(piece: bytes) -> Lines:
    return list(filterfalse(bytes.isspace, BytesIO(piece)))  # several times as fast as `split`


def _first_damage(lines: Lines, parse: Parse) -> tuple[int, str | None]:
    def cause_in(start: int, end: int) -> str | None:
        try:
            parse([b"".join(lines[start:end])])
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
