"""Rows from JSON: one a line, or all in one document."""

import io
import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import orjson

from prober.errors import Problem
from prober.files.layouts import by_position, document_rows
from prober.files.rows import MAX_ROW_DEPTH, Row, nests_too_deeply
from prober.files.text import MEND_CUT_EMOJI, blocks, check_size, is_utf8, open_bytes, open_text, refusal
from prober.wording import say

# A document has to be read whole; JSONL has no such limit.
MAX_DOCUMENT_BYTES = 256 * 2**20
_LINE_SUFFIXES = (".jsonl", ".ndjson")
_SURROGATE = re.compile("[\ud800-\udfff]")
_TOKEN = re.compile(r"\S")


def is_json(path: Path, encoding: str) -> bool:
    if _name(path).endswith((".json", *_LINE_SUFFIXES)):
        return True
    return "".join(_start(path, encoding).split()).startswith(('{"', '[{"', '[["'))


def json_rows(
    path: Path, encoding: str, expect: Sequence[str], part: str | None, any_depth: bool
) -> Iterator[Row | Problem]:
    if _is_one_document(path, encoding):
        for number, values in enumerate(document_rows(path, _document(path, encoding), expect, part), 1):
            yield _row(path, number, values)
        return
    loads, arrays = orjson.loads, _start(path, encoding).lstrip().startswith("[")
    for number, line in enumerate(chain.from_iterable(_lines(path, encoding)), 1):
        try:
            values = loads(line)
        except orjson.JSONDecodeError:
            try:
                if not (text := line.decode(errors=MEND_CUT_EMOJI).strip().lstrip("\ufeff")):
                    continue
                values = _parse(text)
            except UnicodeDecodeError:
                yield Problem(path, say("common.row", number=number), say("files.damaged_line"))
                continue
            except json.JSONDecodeError as error:
                yield Problem(path, say("common.row", number=number), _invalid(error))
                continue
        # Each level takes two characters, so a short line cannot nest too deeply.
        if type(values) is dict and (any_depth or len(line) < 2 * MAX_ROW_DEPTH or not nests_too_deeply(values)):
            yield Row(number, values)
        else:
            yield _row(path, number, by_position(values) if arrays and type(values) is list else values)


def _name(path: Path) -> str:
    return path.name.lower().removesuffix(".gz")


def _start(path: Path, encoding: str) -> str:
    with open_text(path, encoding, "replace") as file:
        return file.read(4096)


def _lines(path: Path, encoding: str) -> Iterator[list[bytes]]:
    """Runs of lines in UTF-8. Left as bytes, they parse faster, and a damaged one costs only itself."""
    if is_utf8(encoding):
        with open_bytes(path) as file:
            yield from (
                block.splitlines() if b"\r" in block else io.BytesIO(block).readlines() for block in blocks(path, file)
            )
    else:
        with open_text(path, encoding) as text:
            yield from (block.encode().splitlines() for block in blocks(path, text))


def _row(path: Path, number: int, values: Any) -> Row | Problem:
    if type(values) is not dict:
        return Problem(path, say("common.row", number=number), say("files.json.not_an_object"))
    if nests_too_deeply(values):
        return Problem(path, say("common.row", number=number), say("files.json.too_deep", limit=MAX_ROW_DEPTH))
    return Row(number, values)


def _is_one_document(path: Path, encoding: str) -> bool:
    with open_text(path, encoding, "replace") as text:
        lines = (line.strip().lstrip("\ufeff") for line in iter(lambda: text.readline(MAX_DOCUMENT_BYTES), ""))
        first, second, *_ = (*islice(filter(None, lines), 2), "", "")
    if first.startswith("["):
        return not (first.endswith("]") and second.startswith("["))
    if not first.startswith("{"):
        return second in ("[", "{")  # under a comment or a code fence, which is then the one fault to report
    if first.endswith(("{", "[")):
        return True
    spread = not first.endswith("}") and not (second.startswith("{") and second.endswith("}"))
    return not _name(path).endswith(_LINE_SUFFIXES) and (not second or spread)


def _document(path: Path, encoding: str) -> Any:
    check_size(path, MAX_DOCUMENT_BYTES, say("files.json.too_large", mebibytes=MAX_DOCUMENT_BYTES // 2**20))
    with open_text(path, encoding) as file:
        text = file.read()
    try:
        return _parse(text, several=True)
    except json.JSONDecodeError as error:
        raise refusal(path, _invalid(error), say("common.line", number=error.lineno)) from None


def _invalid(error: json.JSONDecodeError) -> str:
    return say("files.json.invalid", column=error.colno, cause=error.msg)


def _parse(text: str, *, several: bool = False) -> Any:
    """JSON as programs write it: with NaN for a missing value, half an emoji, or, from jq, objects end to end."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        decoder, values, end = json.JSONDecoder(), [], 0
        try:
            while gap := _TOKEN.search(text, end):
                value, end = decoder.raw_decode(text, gap.start())
                values.append(value)
            if len(values) != 1 and not (several and all(type(value) is dict for value in values)):
                raise error
            written = json.dumps(values[0] if len(values) == 1 else values, ensure_ascii=False)
            return orjson.loads(orjson.dumps(json.loads(_SURROGATE.sub("\ufffd", written))))
        except (ValueError, TypeError, RecursionError):
            raise error from None
