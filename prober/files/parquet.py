"""Rows from a Parquet file, with the values that JSON would hold."""

from base64 import b64encode
from collections.abc import Iterator
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

import orjson

from prober.files.rows import Row
from prober.files.text import read_bytes, refusal
from prober.wording import say

BATCH_ROWS = 5000


def parquet_rows(path: Path) -> Iterator[Row]:
    import polars as pl

    number = 0
    try:
        with path.open("rb") as file:
            plain = file.read(4) == b"PAR1"  # a gzipped file has to be unpacked whole
        table = pl.scan_parquet(path.absolute() if plain else read_bytes(path), glob=False)
        # Through text, so that a 32-bit 0.1 does not become 0.10000000149.
        table = table.with_columns(pl.col(pl.Float32).cast(pl.String).cast(pl.Float64))
        for batch in table.collect_batches(chunk_size=BATCH_ROWS):
            written = orjson.dumps(batch.to_dicts(), default=_as_json, option=orjson.OPT_NON_STR_KEYS)
            for number, values in enumerate(orjson.loads(written), number + 1):  # noqa: B020
                yield Row(number, values)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError, TypeError, OverflowError):
        raise refusal(path, say("files.bad_parquet")) from None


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
