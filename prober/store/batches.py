"""Reading a large JSONL file of ours a block at a time, and naming the line when one is damaged."""

from collections.abc import Callable, Iterator
from io import BytesIO
from itertools import islice
from pathlib import Path

import orjson
import polars as pl

from prober.errors import InputError, Problem

BLOCK_BYTES = 8 * 2**20

Convert = Callable[[pl.DataFrame], pl.DataFrame]


class DamageError(Exception):
    """Raised by a conversion when some row of its batch is unsound."""


def read_batches(path: Path, schema: pl.Schema, convert: Convert, *, growing: bool) -> pl.DataFrame:
    """Each block is converted before the next is read. In a `growing` file, a last line with no end is ignored."""

    def parse(block: bytes) -> pl.DataFrame:
        return convert(pl.read_ndjson(block, schema=schema))

    batches = []
    first_line = 1
    for block in _blocks(path, growing):
        try:
            if block.strip():
                batches.append(parse(block))
        except (DamageError, pl.exceptions.PolarsError):
            raise InputError(_first_damage(path, block, first_line, parse)) from None
        first_line += block.count(b"\n")
    return pl.concat(batches or [convert(pl.DataFrame(schema=schema))])


def line_of(path: Path, row: int) -> str:
    """The place of a row, counted from 0, in a file that may have blank lines."""
    with path.open("rb") as file:
        numbers = (number for number, line in enumerate(file, 1) if not line.isspace())
        return f"line {next(islice(numbers, row, None))}"


def _blocks(path: Path, growing: bool) -> Iterator[bytes]:
    if growing and not path.exists():
        return
    with path.open("rb") as file:
        while block := file.read(BLOCK_BYTES) + file.readline():
            if growing and not block.endswith(b"\n"):
                # Reading on would meet the rest of this line as if it were a new one.
                yield block[: block.rfind(b"\n") + 1]
                return
            yield block


def _first_damage(path: Path, block: bytes, first_line: int, parse: Callable[[bytes], pl.DataFrame]) -> Problem:
    def cause_in(lines: list[tuple[int, bytes]]) -> str | None:
        try:
            parse(b"".join(line for _, line in lines))
        except DamageError as damage:
            return str(damage)
        except pl.exceptions.PolarsError:  # its message may quote private text
            return "a field holds the wrong kind of value" if _is_object(lines[0][1]) else "not a JSON object"
        return None

    suspects = [(number, line) for number, line in enumerate(BytesIO(block), first_line) if line.strip(b" \t\r\n")]
    while len(suspects) > 1:
        half = len(suspects) // 2
        suspects = suspects[:half] if cause_in(suspects[:half]) else suspects[half:]
    return Problem(path, f"line {suspects[0][0]}", f"damaged: {cause_in(suspects)}; restore or remove the line")


def _is_object(line: bytes) -> bool:
    try:
        return isinstance(orjson.loads(line), dict)
    except orjson.JSONDecodeError:
        return False
