"""Rows from a grid of cells: finding its header under any title, or that it has none."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from prober.errors import Problem
from prober.files.rows import Row, column_key, position_name, position_of
from prober.files.text import refusal
from prober.wording import say

HEAD_ROWS = 100  # a header lies within these
SAMPLE_ROWS = 3000  # these show what a column's cells are like
MAX_COLUMNS = 16_384
NUMBER = re.compile(r"\s*-?\d+([.,]\d+)?\s*")

Grid = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Header:
    index: int  # -1 if the grid has none
    cells: Sequence[str]
    # Orders the readings of one file: expected columns found, rows of the header's width, and that width.
    fit: tuple[int, int, int]
    positions: Sequence[str] = ()  # the expected columns that are named by position, if no other was found


def find_header(head: Grid, expect: Sequence[str]) -> Header | None:
    """The first row that names the most expected columns. Of those, the first that is wider than a title."""
    filled = [sum(1 for cell in cells if cell.strip()) for cells in head]
    if not any(filled):
        return None
    widest = max(map(len, head))
    names = dict.fromkeys(name for column in expect for name in (column, column.partition(".")[0]))
    positions = [name for name in names if 0 < position_of(name) <= widest]
    wanted = {column_key(name) for name in names if name not in positions}
    usual = Counter(count for count in filled if count > 1).most_common(1)
    width = usual[0][0] if usual else 1
    # An exported index has a blank name.
    wide = [count + (count > 1 and not cells[0].strip()) >= width for cells, count in zip(head, filled, strict=True)]
    found = [len(wanted.intersection(column_key(cell[:200]) for cell in cells)) for cells in head]
    index = max(range(len(head)), key=lambda at: (found[at], wide[at]))
    cells = head[index]
    alike = sum(len(other) == len(cells) > 1 for other in head[index:])
    if found[index] or not positions:
        return Header(index, cells, (found[index], alike, filled[index]))
    return Header(index, cells, (0, alike, 0), positions)


def header_or_none(path: Path, header: Header, sample: Grid) -> Header:
    """Where columns are named by position, the row that would be the header may be the first row of data."""
    if not header.positions:
        return header
    below = [cells for cells in sample[header.index + 1 :] if cells != header.cells]
    written = [cell.strip() for cell in header.cells]
    names = {column_key(cell or position_name(at)) for at, cell in enumerate(written, 1)}
    if any(not name.isdecimal() and column_key(name) not in names for name in header.positions):
        headed = False
    elif [cell for cell in written if cell] == list(map(str, range(sum(map(bool, written))))):
        headed = True  # pandas numbers the columns that have no names
    else:
        columns = ([cell for row in below if at < len(row) and (cell := row[at].strip())] for at in range(len(written)))
        votes = sum(map(_looks_like_a_name, written, columns))
        if not votes and not names.issuperset(map(column_key, header.positions)):
            cause = say("files.grid.header_unsure", name=position_name(position_of(header.positions[0])))
            raise refusal(path, cause, say("common.row", number=header.index + 1))
        headed = votes >= 0
    return header if headed else Header(-1, [""] * len(header.cells), header.fit)


def _looks_like_a_name(cell: str, column: list[str]) -> float:
    """Above 0 if the cell stands out from the column under it, and below 0 if it is more of the same."""
    if not cell or not column:
        return 0
    counts, numeric = Counter(column), all(map(NUMBER.fullmatch, column))
    if NUMBER.fullmatch(cell):
        return -1 / MAX_COLUMNS if numeric else 0  # a name can be a figure too, so this only breaks a tie
    if cell in counts:
        return -MAX_COLUMNS
    if numeric:
        return 2
    if sum(count == 1 for count in counts.values()) < 0.05 * len(column):
        return 1  # the other values all recur
    lengths = sorted(map(len, column))
    if len(cell) >= max(lengths[0], 12) and (" " in cell or not cell.isascii()):
        return -1
    phrases = sum(" " in other for other in column) > 0.9 * len(column)
    short = len(cell) < lengths[0] and 2 * len(cell) <= lengths[len(lengths) // 2]
    return int(len(column) > 2 and " " not in cell and (phrases or short))


def grid_rows(
    path: Path, header: Header, body: Iterable[tuple[int | None, Sequence[str] | Problem]], expect: Sequence[str]
) -> Iterator[Row | Problem]:
    """`body` has each row under the header, with the line that it starts on."""
    names = column_names(path, header, expect)
    width, repeated = len(names), header.cells
    for number, (line, cells) in enumerate(body, header.index + 2):
        if isinstance(cells, Problem):
            yield cells
            continue
        if not cells or not (cells[0].strip() or "".join(cells).strip()) or cells == repeated:
            continue
        row = Row(number, dict(zip(names, cells)), line, False)  # noqa: B905 (the keyword slows each row)
        if len(cells) != width:
            if "".join(cells[width:]).strip():
                yield Problem(path, row.place, say("files.grid.too_many_cells", cells=len(cells), width=width))
                continue
            row.values.update(dict.fromkeys(names[len(cells) :], ""))
        yield row


def column_names(path: Path, header: Header, expect: Sequence[str]) -> list[str]:
    wanted, place = set(map(column_key, expect)), say("common.row", number=max(header.index, 0) + 1)
    if len(header.cells) > MAX_COLUMNS:
        raise refusal(path, say("files.grid.too_wide", limit=MAX_COLUMNS), place)
    names = []
    positions: dict[str, int] = {}
    for position, cell in enumerate(header.cells, 1):
        name = cell.strip().lstrip("\ufeff") or position_name(position)
        if (earlier := positions.setdefault(column_key(name), position)) != position:
            if column_key(name) in wanted or not wanted:
                raise refusal(path, say("files.grid.same_name", first=earlier, second=position), place)
            name = f"{name} ({position})"
        names.append(name)
    return names
