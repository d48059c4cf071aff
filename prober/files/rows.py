"""One row of a user's table, and how a column's name finds its cell."""

import ast
import re
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

import orjson

from prober.text import normalise, suggest
from prober.wording import say

MAX_LITERAL_CHARACTERS = 2**20
MAX_ROW_DEPTH = 254  # orjson's own limit on writing, and far inside Python's on recursion
ABSENT: Any = object()
_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?\d++(?:\.\d*+)?""")
_NUMPY_ARRAY = re.compile(rf"\[\s*(?:(?:{_ITEM.pattern})(?:\s++|(?=\])))++\]")


@dataclass(slots=True)
class Row:
    number: int  # the line of a JSONL file, the item of a JSON array, or the row that a spreadsheet shows
    values: dict[str, Any]
    line: int | None = None  # where a CSV row starts; line breaks in cells put it past `number`
    typed: bool = True  # False where the format has only text

    @property
    def place(self) -> str:
        if self.line in (None, self.number):
            return say("common.row", number=self.number)
        return say("files.row_and_line", number=self.number, line=self.line)

    def get(self, column: str) -> Any:
        """The cell as written, or None if it is absent or blank."""
        cell = self.values.get(column, ABSENT)
        if cell is ABSENT:
            cell = self._find(column)
        return None if cell is ABSENT or (type(cell) is str and not cell.strip()) else cell

    def has(self, column: str) -> bool:
        return self._find(column) is not ABSENT

    def _find(self, column: str) -> Any:
        cell = find(self.values, column)
        # Only a grid's rows all have the same columns in the same order.
        if cell is ABSENT and not self.typed and column[:1].isdecimal():
            return find([ABSENT, *self.values.values()], column)
        return cell


def nests_too_deeply(value: Any) -> bool:
    try:
        orjson.dumps(value)
    except orjson.JSONEncodeError:
        return True
    return False


def find(value: Any, column: str) -> Any:
    """The cell that `column` names, or ABSENT. Dots lead into objects and arrays, also where a text holds them."""
    if type(value) is dict:
        if column in value:
            return value[column]
        key, rest = _route(tuple(value), column)
        if key is None:
            return ABSENT
        return value[key] if rest is None else find(value[key], rest)
    if type(value) is list:
        index, dot, rest = column.partition(".")
        if index.removeprefix("-").isdecimal() and len(index) < 10 and -len(value) <= int(index) < len(value):
            return find(value[int(index)], rest) if dot else value[int(index)]
    if type(value) is str:
        return find(read_structure(value), column)
    return ABSENT


def read_structure(text: str) -> list[Any] | dict[str, Any] | None:
    """The array or object in a text cell, written as JSON or as pandas saves it; None if it holds neither."""
    text = text.strip()
    if text[:1] + text[-1:] not in ("[]", "{}"):
        return None
    try:
        parsed = orjson.loads(text)
    except orjson.JSONDecodeError:
        parsed = _read_literal(text)
    # Each level takes two characters, so a short text cannot nest too deeply.
    too_deep = len(text) >= 2 * MAX_ROW_DEPTH and nests_too_deeply([parsed])
    return parsed if isinstance(parsed, list | dict) and not too_deep else None


def _read_literal(text: str) -> Any:
    if len(text) > MAX_LITERAL_CHARACTERS:
        return None
    if _NUMPY_ARRAY.fullmatch(text):
        text = f"[{','.join(_ITEM.findall(text))}]"
    elif "' '" in text:  # Python would join the two into one
        return None
    with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # The round trip refuses what is Python but not data, such as a set.
        return orjson.loads(orjson.dumps(ast.literal_eval(text)))
    return None


def position_name(position: int) -> str:
    """The name of a column that the file does not name."""
    return f"column {position}"


def position_of(column: str) -> int:
    """The position that "2" or "column 2" names, from 1; 0 for any other name."""
    figure = column_key(column).removeprefix("column ")
    return int(figure) if figure.isdecimal() and len(figure) < 6 and not column.startswith("-") else 0


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """What two spellings of one column have in common."""
    return normalise(name.replace("_", " ").replace("-", " ").replace("\ufeff", "").replace("\u200b", ""))


def overlap(one: str, other: str) -> bool:
    """Whether two names lead to the same cell, or one into the other's."""
    steps = zip(one.split("."), other.split("."), strict=False)
    return all(column_key(a) == column_key(b) or 0 < position_of(a) == position_of(b) for a, b in steps)


def no_column(column: str, known: Iterable[str], private: bool) -> str:
    names = list(known)
    hint = suggest(column, names)
    if not get_close_matches(column, names, n=1):
        # If the header is missing, the known names are the first row's text.
        hint = say("files.or_position", hint=say("files.check_header") if private else hint)
    return say("files.no_column", column=column, hint=hint)


@lru_cache(maxsize=4096)
def _route(keys: Sequence[str], column: str) -> tuple[str | None, str | None]:
    """The key to follow, and what is left of the path. A key may hold dots itself, so the longest wins."""
    known = {column_key(key): key for key in reversed(keys)}
    parts = column.split(".")
    for length in range(len(parts), 0, -1):
        head = ".".join(parts[:length])
        key = head if head in keys else known.get(column_key(head), known.get(f"column {head}"))
        if key is not None:
            return key, ".".join(parts[length:]) if length < len(parts) else None
    return None, None
