"""The JSON objects in a model's text, repaired where they are nearly JSON."""

import json
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import orjson

# Repair is slow on long or deeply nested text.
MAX_REPAIRED_CHARS, MAX_REPAIRED_BRACKETS = 20_000, 100
MAX_OBJECTS = 200
_OBJECT_START = re.compile(r"""\{\s*(?:\\?["'“‘＂]|[\w -]{1,64}:|//|/\*)""")
_STRING_OR_BRACE = re.compile(r'(?<!\\)"(?:[^"\\]++|\\.)*+"|[{}]', re.DOTALL)
# What repair would cut short is a value without quotes, such as 20 + 5.
_TOKEN = re.compile(
    r"""(?P<string>(?<!\\)"(?:[^"\\]++|\\.)*+"|(?<!\w)'[^'\n]*+'|//.*|/\*[^*]*+\*/)|[“＂](?P<curly>[^“”"＂]*+)[”＂]
    | (?P<wide>[［］，])
    | [:：](?:\ *+(?P<bare>(?:[^\n"'“＂\\{}\[\]［,，/#]|/(?![/*])|,(?=\ ?\d)|\n(?=\s*[-+*]))++)(?=[,，}\n/#]))?""",
    re.VERBOSE,
)
_SECOND_VALUE = re.compile(r""":\s*(["'])[^"'\n]*+\1\s*,\s*\1[^"'\n]*+\1\s*[,}]|:\s*"[\d.,]+" *[\w(+*]""")


def exact_json(text: str) -> Any:
    """None if it is not JSON. A key that is given different values has a list of them."""
    try:
        found = orjson.loads(text)
        colons = text.count(":")
        if not colons or (type(found) is dict and colons == len(found)) or colons == orjson.dumps(found).count(b":"):
            return found
        return json.loads(text, object_pairs_hook=_with_repeats)
    except (ValueError, TypeError, RecursionError):
        return None


def _with_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        found[key] = value if found.get(key, value) == value else [found[key], value]
    return found


def objects_in(text: str, *, cut: bool = False) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each outermost object, with where it starts. `cut`: the text may end in the middle of a value."""
    text, end = text.replace("｛", "{").replace("｝", "}"), 0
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
    import json_repair  # most runs never need it

    if len(text) <= MAX_REPAIRED_CHARS and text.count("{") + text.count("[") <= MAX_REPAIRED_BRACKETS:
        with suppress(ValueError, RecursionError, TypeError):
            text = _TOKEN.sub(_plain_token, text)
            # The round trip refuses what cannot be stored, such as half of a surrogate pair.
            repaired = orjson.dumps(json_repair.loads(text)).decode()
            return (
                orjson.loads(repaired)
                if _members(repaired) >= _members(text) and not _SECOND_VALUE.search(text)
                else None
            )
    return None


def _plain_token(token: re.Match[str]) -> str:
    if token["string"]:
        return token[0]
    if token["curly"] is not None:
        return f'"{token["curly"]}"'
    if token["wide"]:
        return unicodedata.normalize("NFKC", token[0])
    bare = (token["bare"] or "").strip()
    return f':"{bare}"' if bare.lower() not in ("", "null", "none") and exact_json(bare.lower()) is None else f":{bare}"


def _members(text: str) -> int:
    return sum(token[0][0] == ":" for token in _TOKEN.finditer(text))


def _closed(text: str, cut: bool) -> Any:
    """The members that are whole. Repair would complete a value that was cut: 12 for 125, or "bill" for "billing"."""
    text = text.rstrip("` \n")
    ends = [len(text)] if text.endswith(('"', "]", "}")) or not cut else []
    ends += islice((at for at in range(len(text) - 1, 0, -1) if text[at] == ","), MAX_REPAIRED_BRACKETS)
    return next(filter(None, (exact_json(text[:end] + "}") for end in ends)), None)
