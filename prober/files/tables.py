"""Rows from a JSONL, JSON, CSV, TSV or Excel file, as people save them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from prober.errors import InputError, Problem
from prober.files.grids import delimited_rows
from prober.files.jsonrows import json_rows
from prober.files.parquet import parquet_rows
from prober.files.rows import Row
from prober.files.text import LEGACY_ENCODINGS, encoding_of, open_bytes, open_text
from prober.files.workbooks import workbook_rows

__all__ = ["MAX_PROBLEMS", "Row", "guessed_encoding", "read_records", "read_rows"]

# A file this wrong is the wrong file, and reading on would only delay saying so.
MAX_PROBLEMS = 1000
_PARQUET, _WORKBOOKS = b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_rows(
    path: Path, expect: Sequence[str] = (), *, sheet: str | None = None, encoding: str | None = None
) -> Iterator[Row]:
    """Stream the rows. `expect` names columns that help to find the header.

    Rows that cannot be read are raised together after the last good one, so read to the end before acting.
    """
    problems = []
    for row in read_records(path, expect, sheet=sheet, encoding=encoding):
        if isinstance(row, Row):
            yield row
            continue
        problems.append(row)
        if len(problems) == MAX_PROBLEMS:
            break
    if problems:
        raise InputError(*problems)


def read_records(
    path: Path, expect: Sequence[str] = (), *, sheet: str | None = None, encoding: str | None = None
) -> Iterator[Row | Problem]:
    """Stream the rows, with a Problem in place of each that cannot be read. A fault of the whole file is raised."""
    if (mark := _mark(path)) == _PARQUET:
        yield from parquet_rows(path)
        return
    if mark in _WORKBOOKS:
        yield from workbook_rows(path, expect, sheet)
        return
    with open_text(path, encoding) as file:
        start = "".join(file.read(4096).split())
        file.seek(0)
        if path.name.lower().removesuffix(".gz").endswith((".json", ".jsonl", ".ndjson")) or start.startswith(
            ('{"', '[{"')
        ):
            yield from json_rows(path, file, expect)
        else:
            yield from delimited_rows(path, file, expect)


def guessed_encoding(path: Path) -> str | None:
    """The encoding that a file is read in, where that is a guess which the user should hear of."""
    if _mark(path) in (_PARQUET, *_WORKBOOKS):
        return None
    return encoding if (encoding := encoding_of(path)) in LEGACY_ENCODINGS else None


def _mark(path: Path) -> bytes:
    with open_bytes(path) as file:
        return file.read(4)
