"""Rows from a Parquet file, with the values that JSON would hold."""

import io
import re
from base64 import b64encode
from collections.abc import Iterator
from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import orjson

from prober.files.rows import Row
from prober.files.text import read_bytes, refusal
from prober.wording import say

# Slices are read one by one, because polars' own stream reads far ahead and holds twice the memory.
SLICE_ROWS = 20_000
BATCH_ROWS = 2000
# polars cannot write bytes as JSON, and writes these numbers as text.
_CONVERTED = re.compile(r"\b(Binary|Decimal|Duration)\b")


def parquet_rows(path: Path) -> Iterator[Row]:
    import polars as pl

    number = 0
    try:
        with path.open("rb") as file:
            plain = file.read(4) == b"PAR1"  # a gzipped file has to be unpacked whole
        table = pl.scan_parquet(path.absolute() if plain else read_bytes(path), glob=False)
        for start in range(0, table.select(pl.len()).collect().item(), SLICE_ROWS):
            for batch in table.slice(start, SLICE_ROWS).collect().iter_slices(BATCH_ROWS):
                for values in _records(batch):
                    number += 1
                    yield Row(number, values)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError, TypeError, OverflowError):
        raise refusal(path, say("files.bad_parquet")) from None


def _records(batch: Any) -> list[dict[str, Any]]:
    """By way of JSON, which is several times faster than polars' own conversion of nested values."""
    import polars as pl

    converted = [column for column in batch if _CONVERTED.search(str(column.dtype))]
    lines = io.BytesIO()
    batch.with_columns(pl.lit(None).alias(column.name) for column in converted).write_ndjson(lines)
    lines.seek(0)
    records = list(map(orjson.loads, lines))
    for column in converted:
        cells = orjson.loads(orjson.dumps(column.to_list(), default=_as_json, option=orjson.OPT_NON_STR_KEYS))
        for record, cell in zip(records, cells, strict=True):
            record[column.name] = cell
    return records


def _as_json(value: object) -> object:
    if isinstance(value, Decimal):
        return int(value) if value == int(value) and abs(value) < 2**63 else float(value)
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, bytes):
        try:
            return value.decode()  # some writers do not mark their strings as text
        except UnicodeDecodeError:
            return b64encode(value).decode()
    return str(value)
