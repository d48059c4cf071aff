"""Rows from JSON: one object a line, or one array of objects."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

import orjson

from prober.errors import Problem
from prober.study.files import file_size, refusal
from prober.study.rows import MAX_ROW_CHARACTERS, Row

# An array has to be read whole; JSONL has no such limit.
MAX_ARRAY_BYTES = 256 * 2**20
NOT_A_ROW = 'each row must be a JSON object, such as {"text": "...", "label": "..."}'


def json_rows(path: Path, file: TextIO) -> Iterator[Row | Problem]:
    if _is_one_document(file):
        yield from _array_rows(path, file)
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
        yield Row(number, values) if type(values) is dict else Problem(path, f"row {number}", NOT_A_ROW)


def _is_one_document(file: TextIO) -> bool:
    first = file.read(4096).lstrip().partition("\n")[0].rstrip()
    file.seek(0)
    return first.startswith("[") or (first.startswith("{") and len(first) < 200 and first.endswith(("{", "[")))


def _array_rows(path: Path, file: TextIO) -> Iterator[Row | Problem]:
    if file_size(path) > MAX_ARRAY_BYTES:
        raise refusal(path, f"a JSON array is limited to {MAX_ARRAY_BYTES // 2**20} MiB; save it as JSONL")
    try:
        document = _parse(file.read())
    except json.JSONDecodeError as error:
        raise refusal(path, f"not valid JSON at character {error.colno}: {error.msg}", f"line {error.lineno}") from None
    for number, values in enumerate(document if isinstance(document, list) else [document], 1):
        yield Row(number, values) if type(values) is dict else Problem(path, f"row {number}", NOT_A_ROW)


def _parse(text: str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        # Python and pandas write a missing value as NaN, which JSON does not have.
        try:
            return orjson.loads(orjson.dumps(json.loads(text)))
        except (ValueError, TypeError, RecursionError):
            raise error from None
