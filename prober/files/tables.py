"""Rows from a JSONL, JSON, CSV, TSV or Excel file, as people save them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from prober.errors import InputError, Problem
from prober.files.grids import delimited_rows
from prober.files.jsonrows import json_rows
from prober.files.rows import Row
from prober.files.text import LEGACY_ENCODINGS, encoding_of, file_size, open_text
from prober.files.workbooks import is_workbook, workbook_rows

__all__ = ["MAX_PROBLEMS", "Row", "guessed_encoding", "read_rows"]

# A file this wrong is the wrong file, and reading on would only delay saying so.
MAX_PROBLEMS = 1000


def read_rows(
    path: Path, expect: Sequence[str] = (), *, sheet: str | None = None, encoding: str | None = None
) -> Iterator[Row]:
    """Stream the rows. `expect` names columns that help to find the header.

    Rows that cannot be read are raised together after the last good one, so read to the end before acting.
    """
    problems = []
    for row in _rows_and_problems(path, expect, sheet, encoding):
        if isinstance(row, Row):
            yield row
            continue
        problems.append(row)
        if len(problems) == MAX_PROBLEMS:
            break
    if problems:
        raise InputError(*problems)


def guessed_encoding(path: Path) -> str | None:
    """The encoding that a file is read in, where that is a guess which the user should hear of."""
    return encoding if not is_workbook(path) and (encoding := encoding_of(path)) in LEGACY_ENCODINGS else None


def _rows_and_problems(
    path: Path, expect: Sequence[str], sheet: str | None, encoding: str | None
) -> Iterator[Row | Problem]:
    if file_size(path) and is_workbook(path):
        yield from workbook_rows(path, expect, sheet)
        return
    with open_text(path, encoding) as file:
        start = "".join(file.read(4096).split())
        file.seek(0)
        if path.suffix.lower() in (".json", ".jsonl", ".ndjson") or start.startswith(('{"', '[{"')):
            yield from json_rows(path, file, expect)
        else:
            yield from delimited_rows(path, file, expect)
