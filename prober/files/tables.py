"""Rows from a JSONL, JSON, CSV, TSV, Parquet or Excel file, as people save them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from prober.errors import InputError, Problem
from prober.files.annotations import settled
from prober.files.delimited import delimited_rows
from prober.files.jsonrows import is_json, json_rows
from prober.files.parquet import parquet_rows
from prober.files.rows import Row
from prober.files.text import encoding_of, open_bytes, refusal
from prober.files.workbooks import workbook_rows
from prober.wording import say

__all__ = ["MAX_PROBLEMS", "Row", "guessed_encoding", "read_records", "read_rows"]

# A file this wrong is the wrong file, and reading on would only delay saying so.
MAX_PROBLEMS = 1000
_PARQUET, _WORKBOOKS = b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_UNREAD = {
    b"ARROW1": "Arrow",
    b"\xff\xff\xff\xff": "Arrow",
    b"SQLite format 3\0": "SQLite",
    b"\x80\x04\x95": "pickle",
    b"\x80\x05\x95": "pickle",
    b"\x28\xb5\x2f\xfd": "Zstandard",
    b"\xfd7zXZ": "xz",
    b"BZh91AY": "bzip2",
    b"%PDF-": "PDF",
    b"version https://git-lfs": "Git LFS pointer",
}


def read_rows(
    path: Path,
    expect: Sequence[str] = (),
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    notices: list[str] | None = None,
) -> Iterator[Row]:
    """Stream the rows. `expect` names the columns that will be used, which helps to find the header.

    Rows that cannot be read are raised together after the last good one, so read to the end before acting.
    """
    problems = []
    for row in read_records(path, expect, sheet=sheet, encoding=encoding, notices=notices):
        if isinstance(row, Row):
            yield row
            continue
        problems.append(row)
        if len(problems) == MAX_PROBLEMS:
            break
    if problems:
        raise InputError(*problems)


def read_records(
    path: Path,
    expect: Sequence[str] = (),
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    notices: list[str] | None = None,
    any_depth: bool = False,  # for a caller that writes each row as JSON anyway, and so finds one that is too deep
) -> Iterator[Row | Problem]:
    """Stream the rows, with a Problem in place of each that cannot be read. A fault of the whole file is raised.

    `notices` is told of faults in columns that `expect` does not name.
    """
    if (start := _start(path)).startswith(_PARQUET):
        yield from parquet_rows(path)
    elif start.startswith(_WORKBOOKS):
        yield from workbook_rows(path, expect, sheet, [] if notices is None else notices)
    elif kind := next((kind for mark, kind in _UNREAD.items() if start.startswith(mark)), None):
        raise refusal(path, say("files.other_format", kind=kind))
    elif is_json(path, encoding := encoding or encoding_of(path)):
        rows = json_rows(path, encoding, expect, sheet, any_depth)
        yield from settled(path, rows, expect, [] if notices is None else notices)
    else:
        yield from delimited_rows(path, encoding, expect)


def guessed_encoding(path: Path) -> str | None:
    """The encoding that a file is read in, where that is a guess which the user should hear of."""
    if _start(path).startswith((_PARQUET, *_WORKBOOKS)):
        return None
    return None if (encoding := encoding_of(path)).startswith("utf") else encoding


def _start(path: Path) -> bytes:
    with open_bytes(path) as file:
        return file.read(32)
