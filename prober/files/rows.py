"""One row of a user's table, and how a column's name finds its cell."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import orjson

from prober.text import normalise, suggest

MAX_ROW_CHARACTERS = 32 * 2**20
MAX_ROW_DEPTH = 254  # orjson's own limit on writing, and far inside Python's on recursion
ABSENT: Any = object()


@dataclass(slots=True)
class Row:
    number: int  # the line of a JSONL file, the item of a JSON array, or the row that a spreadsheet shows
    values: dict[str, Any]
    line: int | None = None  # where a CSV row starts; line breaks in cells put it past `number`
    typed: bool = True  # False where the format has only text

    @property
    def place(self) -> str:
        return f"row {self.number}" + (f" (line {self.line})" if self.line not in (None, self.number) else "")

    def get(self, column: str) -> Any:
        """The cell as written, or None if it is absent or blank."""
        cell = self.values.get(column, ABSENT)
        if cell is ABSENT:
            cell = find(self.values, column)
        return None if cell is ABSENT or (type(cell) is str and not cell.strip()) else cell

    def has(self, column: str) -> bool:
        return find(self.values, column) is not ABSENT


def nests_too_deeply(value: Any) -> bool:
    try:
        orjson.dumps(value)
    except orjson.JSONEncodeError:
        return True
    return False


def find(value: Any, column: str) -> Any:
    """The cell that `column` names, or ABSENT. Dots lead into objects and arrays."""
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
    return ABSENT


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """What two spellings of one column have in common."""
    return normalise(name.replace("_", " ").replace("-", " ").replace("\ufeff", "").replace("\u200b", ""))


def overlap(one: str, other: str) -> bool:
    """Whether two names lead to the same cell, or one into the other's."""
    return all(column_key(a) == column_key(b) for a, b in zip(one.split("."), other.split("."), strict=False))


def no_column(column: str, known: Iterable[str], private: bool) -> str:
    hint = suggest(column, known)
    # If the header is missing, the known names are the first row's text.
    return f"no column {column!r}; " + ("check the header" if private and hint.startswith("known") else hint)


@lru_cache(maxsize=4096)
def _route(keys: Sequence[str], column: str) -> tuple[str | None, str | None]:
    """The key to follow, and what is left of the path. A key may hold dots itself, so the longest wins."""
    known = {column_key(key): key for key in reversed(keys)}
    parts = column.split(".")
    for length in range(len(parts), 0, -1):
        head = ".".join(parts[:length])
        if (key := head if head in keys else known.get(column_key(head))) is not None:
            return key, ".".join(parts[length:]) if length < len(parts) else None
    return None, None
