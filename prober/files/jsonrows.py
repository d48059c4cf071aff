"""Rows from JSON: one object a line, or one array of objects."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

import orjson

from prober.errors import Problem
from prober.files.rows import ABSENT, MAX_ROW_CHARACTERS, MAX_ROW_DEPTH, Row, find, nests_too_deeply
from prober.files.text import file_size, refusal

# An array has to be read whole; JSONL has no such limit.
MAX_ARRAY_BYTES = 256 * 2**20


def json_rows(path: Path, file: TextIO, expect: Sequence[str]) -> Iterator[Row | Problem]:
    if _is_one_document(path, file):
        yield from _array_rows(path, file, expect)
        return
    number = 0
    while line := file.readline(MAX_ROW_CHARACTERS):
        number += 1
        try:
            values = orjson.loads(line)
        except orjson.JSONDecodeError:
            if len(line) == MAX_ROW_CHARACTERS:
                yield Problem(path, f"row {number}", f"longer than the limit of {MAX_ROW_CHARACTERS:,} characters")
                return
            if not (line := line.strip().lstrip("\ufeff")):
                continue
            try:
                values = _parse(line)
            except json.JSONDecodeError as error:
                yield Problem(path, f"row {number}", f"not valid JSON at character {error.colno}: {error.msg}")
                continue
        yield _row(path, number, values)


def _row(path: Path, number: int, values: Any) -> Row | Problem:
    if type(values) is not dict:
        return Problem(path, f"row {number}", 'each row must be a JSON object, such as {"text": "...", "label": "..."}')
    if nests_too_deeply(values):
        return Problem(path, f"row {number}", f"it nests deeper than the limit of {MAX_ROW_DEPTH} levels")
    return Row(number, values)


def _is_one_document(path: Path, file: TextIO) -> bool:
    lines = (line.strip() for line in iter(lambda: file.readline(MAX_ROW_CHARACTERS), "") if line.strip())
    first, second = next(lines, ""), next(lines, None)
    file.seek(0)
    alone = first.startswith("{") and second is None and path.suffix.lower() == ".json"
    return alone or first.startswith("[") or (first.startswith("{") and first.endswith(("{", "[")))


def _array_rows(path: Path, file: TextIO, expect: Sequence[str]) -> Iterator[Row | Problem]:
    if file_size(path) > MAX_ARRAY_BYTES:
        raise refusal(path, f"a JSON array is limited to {MAX_ARRAY_BYTES // 2**20} MiB; save it as JSONL")
    try:
        document = _parse(file.read())
    except json.JSONDecodeError as error:
        raise refusal(path, f"not valid JSON at character {error.colno}: {error.msg}", f"line {error.lineno}") from None
    for number, values in enumerate(_items(document, expect), 1):
        yield _row(path, number, values)


def _items(document: Any, expect: Sequence[str]) -> list[Any]:
    """An export may wrap its rows, as in {"count": 2, "data": [...]}."""

    def columns_in(value: Any) -> int:
        return sum(find(value, column) is not ABSENT for column in expect)

    if isinstance(document, list):
        return document
    inside = document.values() if isinstance(document, dict) else ()
    arrays = [
        value for value in inside if value and isinstance(value, list) and columns_in(value[0]) > columns_in(document)
    ]
    return arrays[0] if len(arrays) == 1 else [document]


def _parse(text: str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        # Python and pandas write a missing value as NaN, which JSON does not have.
        try:
            return orjson.loads(orjson.dumps(json.loads(text)))
        except (ValueError, TypeError, RecursionError):
            raise error from None
