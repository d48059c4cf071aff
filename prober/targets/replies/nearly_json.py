"""The JSON objects in a model's text, repaired where they are nearly JSON."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import json_repair
import orjson

# Repair is slow on long or deeply nested text.
MAX_REPAIRED_CHARS, MAX_REPAIRED_BRACKETS = 20_000, 100
MAX_OBJECTS = 200
_OBJECT_START = re.compile(r"""\{\s*(?:\\?["'“‘]|[\w -]{1,64}:|//|/\*)""")
_STRING_OR_BRACE = re.compile(r'(?<!\\)"(?:[^"\\]++|\\.)*+"|[{}]', re.DOTALL)
_WIDE_COLON = re.compile(r'(?<=["”])：')


def exact_json(text: str) -> Any:
    """None if it is not JSON."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return None


def objects_in(text: str, *, cut: bool = False) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each outermost object, with where it starts. `cut`: the text may end in the middle of a value."""
    end = 0
    for _ in range(MAX_OBJECTS):
        if not (opening := _OBJECT_START.search(text, end)):
            return
        start, end = opening.start(), _end_of(text, opening.start())
        if isinstance(found := _repaired(text[start:end]) if end else _closed(text[start:], cut), dict):
            yield start, found
        if not end:
            return


def _end_of(text: str, start: int) -> int:
    """0 if the object is never closed."""
    depth = 0
    for found in _STRING_OR_BRACE.finditer(text, start):
        depth += (found[0] == "{") - (found[0] == "}")
        if not depth:
            return found.end()
    return 0


def _repaired(text: str) -> Any:
    if (found := exact_json(text)) is not None:
        return found
    if len(text) <= MAX_REPAIRED_CHARS and text.count("{") + text.count("[") <= MAX_REPAIRED_BRACKETS:
        with suppress(ValueError, RecursionError, TypeError):
            # The round trip refuses what cannot be stored, such as half of a surrogate pair.
            return orjson.loads(orjson.dumps(json_repair.loads(_WIDE_COLON.sub(":", text))))
    return None


def _closed(text: str, cut: bool) -> Any:
    """The members that are whole. Repair would complete a value that was cut: 12 for 125, or "bill" for "billing"."""
    text = text.rstrip("` \n")
    ends = [len(text)] if text.endswith(('"', "]", "}")) or not cut else []
    ends += islice((at for at in range(len(text) - 1, 0, -1) if text[at] == ","), MAX_REPAIRED_BRACKETS)
    return next(filter(None, (exact_json(text[:end] + "}") for end in ends)), None)
