"""The rows in one JSON document, in any of the layouts that pandas and data sets use."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import orjson

from prober.files.rows import ABSENT, find, nests_too_deeply, position_name
from prober.files.text import refusal
from prober.text import suggest
from prober.wording import say

MAX_WRAPPERS = 3


def document_rows(path: Path, document: Any, expect: Sequence[str], part: str | None) -> Iterable[Any]:
    """`part` names the key that holds the rows."""
    if type(document) is list:
        return _listed(document, expect)
    if type(document) is not dict or not document or nests_too_deeply(document):
        return [document]
    if (rows := _pandas_split(document)) is not None:
        return rows
    lists = dict(_lists(document, MAX_WRAPPERS))
    if part in lists:
        return _listed(lists[part], expect)
    found = _found(document, expect)
    fits = {key: _found(next(iter(_listed(items, expect))), expect) for key, items in lists.items()}
    best = max(fits.values(), default=0)
    chosen = {key: items for key, items in lists.items() if fits[key] == best}
    if best > found and len(chosen) == 1:
        return _listed(next(iter(chosen.values())), expect)
    if (rows := _by_column(document, expect) or _by_id(document, expect)) is not None:
        return rows
    if not lists or (found and best <= found):
        return [document]
    if part is not None:
        raise refusal(path, say("files.json.no_list", name=part, hint=suggest(part, lists)))
    if len({_shape(items[0]) for items in chosen.values()}) == 1 and len(chosen) > 1:
        return (_with(row, "split", key) for key, items in chosen.items() for row in _listed(items, expect))
    if best:
        raise refusal(path, say("files.json.several_lists", names=list(chosen)[:20]))
    # With no column to go by, a wrapper is told from one record by being little more than its list.
    items = max(lists.values(), key=len)
    wrapped = len(items) > 1 and len(orjson.dumps(items)) > 0.8 * len(orjson.dumps(document))
    return _listed(items, expect) if wrapped else [document]


def by_position(cells: list[Any]) -> dict[str, Any]:
    return {position_name(position): cell for position, cell in enumerate(cells, 1)}


def _found(value: Any, expect: Sequence[str]) -> int:
    return sum(find(value, column) is not ABSENT for column in expect)


def _shape(row: Any) -> object:
    return len(row) if type(row) is list else frozenset(row)


def _with(row: Any, column: str, cell: Any) -> Any:
    return row | {column: cell} if type(row) is dict and find(row, column) is ABSENT else row


def _lists(wrapper: dict[str, Any], depth: int) -> Iterator[tuple[str, list[Any]]]:
    for key, value in wrapper.items():
        if type(value) is list and value and type(value[0]) in (dict, list):
            yield key, value
        elif type(value) is dict and depth > 1:
            yield from ((f"{key}.{inner}", items) for inner, items in _lists(value, depth - 1))


def _listed(items: list[Any], expect: Sequence[str]) -> Iterable[Any]:
    """Objects as they are. Arrays go by position, unless the first one names the columns."""
    if not items or type(names := items[0]) is not list:
        return items
    named = [column for column in expect if not column.isdecimal()]
    if len(items) > 1 and all(type(name) is str for name in names) and _found(dict.fromkeys(names), named):
        return (_named(names, cells) for cells in items[1:])
    return (by_position(cells) if type(cells) is list else cells for cells in items)


def _named(names: list[Any], cells: Any) -> Any:
    return dict(zip(map(str, names), cells, strict=True)) if type(cells) is list and len(cells) == len(names) else None


def _indexed(index: list[Any], rows: list[Any]) -> list[Any]:
    """An index gives the ids, unless it only counts the rows or repeats itself."""
    names = list(map(str, index))
    if len(set(names)) != len(rows) or len(names) != len(rows) or names == list(map(str, range(len(rows)))):
        return rows
    return [_with(row, "id", name) for name, row in zip(index, rows, strict=True)]


def _pandas_split(document: dict[str, Any]) -> list[Any] | None:
    names, data, index = document.get("columns"), document.get("data"), document.get("index", [])
    if not (type(names) is type(data) is type(index) is list and data and type(data[0]) is list):
        return None
    if any(type(name) not in (str, int) for name in names):
        return None
    return _indexed(index, [_named(names, cells) for cells in data])


def _by_column(document: dict[str, Any], expect: Sequence[str]) -> list[Any] | None:
    """{"text": {"0": …, "1": …}, …}, which is pandas' default, or {"text": […], …}."""
    first, *others = columns = list(document.values())
    if type(first) not in (dict, list) or not first or any(type(other) is not type(first) for other in others):
        return None
    if any(_shape(other) != _shape(first) for other in others):
        return None
    cells = first if type(first) is list else list(first.values())
    outside = _found(dict.fromkeys(document), [name.partition(".")[0] for name in expect if not name.isdecimal()])
    if outside:
        if type(first) is dict and any("." in name and find(document, name) is not ABSENT for name in expect):
            return None  # one record, whose columns lie deeper
    elif type(first) is list:
        if len(first) <= len(columns) or all(type(column[0]) in (dict, list) for column in columns):
            return None
    elif _found(first, expect) or not (all(map(str.isdecimal, first)) or len(cells) > len(columns) > 1):
        return None
    if type(first) is list:
        return [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)]
    return _indexed(list(first), [{name: column[key] for name, column in document.items()} for key in first])


def _by_id(document: dict[str, Any], expect: Sequence[str]) -> list[Any] | None:
    """{"t1": {"text": …}, "t2": …}, or the same with arrays."""
    rows = list(document.values())
    if all(type(row) is list and row and type(row[0]) not in (dict, list) for row in rows):
        if len(rows) < 2 or len(set(map(len, rows))) > 1:
            return None
        rows = list(map(by_position, rows))
    if any(type(row) is not dict for row in rows):
        return None
    inside, outside = max(_found(row, expect) for row in rows[:100]), _found(dict.fromkeys(document), expect)
    alike = len(rows) > 1 and any(all(key in row for row in rows) for key in rows[0])
    if inside > outside or (alike and not _found(document, expect) and len(rows) > 2):
        return [_with(row, "id", key) for key, row in zip(document, rows, strict=True)]
    return None
