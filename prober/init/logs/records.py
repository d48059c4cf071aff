"""What a log format's reader provides, and the cells that all of them meet."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

import orjson

from prober.files.rows import read_structure
from prober.records import Usage
from prober.study.figures import number_readings
from prober.targets.replies.usage import amount, count

Record = dict[str, Any]
# A call's id, time, model, request and reply, as logged. A plain tuple, because every record of a large log makes one.
Outline = tuple[Any, Any, Any, Any, Any]
# Each record with its row's number or place; None stands for one that cannot be read.
Records = Iterable[tuple[int | str, Record | None]]
Stream = tuple[str, Records]  # with its file's name
# What a reader raises on a record of another shape.
MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError, RecursionError)
_NOTHING = frozenset(("", "null", "none", "nan", "false", "0", "{}"))
_YEAR_2000, _YEAR_3000 = 946_684_800, 32_503_680_000


class Skip(StrEnum):
    """Why a record is no sample. Each is a key of the catalogue."""

    UNREADABLE = "unreadable"
    NOT_A_CALL = "not_a_call"
    FAILED = "failed"
    CACHED = "cached"
    DUPLICATE = "duplicate"
    NO_REQUEST = "no_request"
    NO_REPLY = "no_reply"
    NOT_TEXT = "not_text"
    ALTERED = "altered"
    TOO_LARGE = "too_large"


@dataclass(frozen=True)
class Details:
    """What is read only of the calls that are drawn."""

    usage: Usage
    latency_s: float | None = None
    parameters: Record = field(default_factory=dict)  # the request's settings, where they are kept apart from it


@dataclass(frozen=True)
class Format:
    name: str  # a key of the catalogue
    recognises: Callable[[Record], bool]
    outline: Callable[[Record], Outline | Skip]
    details: Callable[[Record], Details]
    # The keys under which one row may hold many records, and how to take them out.
    wrappers: dict[str, Callable[[Any], Iterable[Record]]] = field(default_factory=dict)


def opened(cell: Any) -> Any:
    """Exports keep objects as JSON in a string, and a CSV keeps everything so."""
    if type(cell) is not str or not cell.startswith(("{", "[", '"')):
        return cell
    try:
        return opened(orjson.loads(cell)) if cell[0] == '"' else orjson.loads(cell)
    except orjson.JSONDecodeError:
        return read_structure(cell) or cell


def packed(value: Any) -> bytes:
    """As JSON, a record takes a fraction of the memory. The copy drops the spare room in orjson's buffer."""
    return bytes(memoryview(orjson.dumps(value)))


def fields(cell: Any) -> Record:
    """The object in a cell, or an empty one. Parquet stores a map as a list of keys and values."""
    if type(cell) is not dict and type(cell := opened(cell)) is list:
        return {pair["key"]: pair.get("value") for pair in cell if type(pair) is dict and "key" in pair}
    return cell if type(cell) is dict else {}


def is_set(cell: Any) -> bool:
    """Whether an error or a flag is there, however the file's format writes that it is not."""
    if not cell:
        return False
    if type(cell) is str:
        return cell.strip().lower() not in _NOTHING
    return any(cell.values()) if type(cell) is dict else True


def figure(cell: Any) -> float | None:
    """A measure, also as a spreadsheet saves it. An ambiguous one, such as 1,250, is unknown."""
    if (plain := amount(cell)) is not None or type(cell) is not str:
        return plain
    readings = set(number_readings(cell).values())
    return amount(readings.pop()) if len(readings) == 1 else None


def tokens(cell: Any) -> int | None:
    if type(cell) is not str:
        return count(cell)
    # Of the two readings of 1,250, only one is whole.
    return count(amount(cell) if cell.isdecimal() else next(filter(count, number_readings(cell).values()), None))


def logged_usage(inward: Any, outward: Any, cost: Any, cached: Any = None, written: Any = None) -> Usage:
    """Loggers write 0 for a count or a price that they did not know."""
    if not (inward := tokens(inward)):
        return Usage(cost=figure(cost) or None)
    return Usage(inward, tokens(outward), tokens(cached), tokens(written), cost=figure(cost) or None)


def moment(cell: Any) -> float | None:
    """Seconds since 1970, from an ISO date or a count of seconds, milliseconds, microseconds or nanoseconds."""
    try:
        if type(cell) is str and "-" in cell:
            time = datetime.fromisoformat(cell.strip())
            seconds = (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
        else:
            seconds = float(cell or 0)
            while _YEAR_3000 < seconds < 1e20:
                seconds /= 1000
    except (ValueError, TypeError, OverflowError):
        return None
    return seconds if _YEAR_2000 < seconds < _YEAR_3000 else None


def between(start: Any, end: Any) -> float | None:
    first, last = moment(start), moment(end)
    return last - first if first and last and last > first else None
