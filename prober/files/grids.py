"""Rows from a grid of cells: finding its separator and its header, under any title."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from prober.errors import Problem
from prober.files.rows import MAX_ROW_CHARACTERS, Row, column_key
from prober.files.text import refusal

HEAD_ROWS = 100
MAX_COLUMNS = 16_384
SEPARATORS = ",\t;|"


@dataclass(frozen=True)
class Header:
    index: int
    cells: Sequence[str]
    # Orders the readings of one file: expected columns found, rows of the header's width, and that width.
    fit: tuple[int, int, int]


def find_header(head: Sequence[Sequence[str]], expect: Sequence[str]) -> Header | None:
    """The first row that names the most expected columns. Of those, the first that is wider than a title."""
    wanted = {column_key(name) for column in expect for name in (column, column.partition(".")[0])}
    filled = [sum(1 for cell in cells if cell.strip()) for cells in head]
    if not any(filled):
        return None
    usual = Counter(count for count in filled if count > 1).most_common(1)
    width = usual[0][0] if usual else 1
    # An exported index has a blank name.
    wide = [count + (count > 1 and not cells[0].strip()) >= width for cells, count in zip(head, filled, strict=True)]
    found = [len(wanted.intersection(column_key(cell[:200]) for cell in cells)) for cells in head]
    index = max(range(len(head)), key=lambda at: (found[at], wide[at]))
    cells = head[index]
    alike = sum(len(other) == len(cells) > 1 for other in head[index:])
    return Header(index, cells, (found[index], alike, filled[index]))


def grid_rows(
    path: Path, header: Header, body: Iterable[tuple[int | None, Sequence[str]]], expect: Sequence[str]
) -> Iterator[Row | Problem]:
    """`body` has each row under the header, with the line that it starts on."""
    names = _column_names(path, header, expect)
    width, first = len(names), header.cells[0]
    for number, (line, cells) in enumerate(body, header.index + 2):
        if not "".join(cells).strip() or (cells[0] == first and cells == header.cells):
            continue
        row = Row(number, dict(zip(names, cells, strict=False)), line, False)
        if len(cells) < width:
            row.values.update(dict.fromkeys(names[len(cells) :], ""))
        elif len(cells) > width and "".join(cells[width:]).strip():
            cause = f"{len(cells)} cells under a header of {width}; put a cell that holds the separator in quotes"
            yield Problem(path, row.place, cause)
            continue
        yield row


def _column_names(path: Path, header: Header, expect: Sequence[str]) -> list[str]:
    wanted = set(map(column_key, expect))
    if len(header.cells) > MAX_COLUMNS:
        raise refusal(path, f"more than the limit of {MAX_COLUMNS:,} columns", f"row {header.index + 1}")
    names = []
    positions: dict[str, int] = {}
    for position, cell in enumerate(header.cells, 1):
        name = cell.strip().lstrip("\ufeff") or f"column {position}"
        if (earlier := positions.setdefault(column_key(name), position)) != position:
            if column_key(name) in wanted or not wanted:
                cause = f"columns {earlier} and {position} have the same name; rename one"
                raise refusal(path, cause, f"row {header.index + 1}")
            name = f"{name} ({position})"
        names.append(name)
    return names


def delimited_rows(path: Path, file: TextIO, expect: Sequence[str]) -> Iterator[Row | Problem]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    readings = []
    for separator in SEPARATORS:
        head: list[list[str]] = []
        with suppress(csv.Error):
            head.extend(islice(_reader(path, file, delimiter=separator, skipinitialspace=True), HEAD_ROWS))
        if header := find_header(head, expect):
            readings.append((header, separator))
    if not readings:
        return
    header, separator = max(readings, key=lambda reading: reading[0].fit)
    dialect: dict[str, Any] = {"delimiter": separator, "strict": True}
    if separator == "\t" and not _parses(_reader(path, file, **dialect)):
        dialect["quoting"] = csv.QUOTE_NONE  # programs write TSV with quotes as ordinary characters
    written = next(islice(_reader(path, file, delimiter=separator), header.index, None), [""])
    dialect["skipinitialspace"] = all(cell.startswith(" ") for cell in written[1:])
    reader = _reader(path, file, **dialect)
    start = 1

    def records() -> Iterator[tuple[int, list[str]]]:
        nonlocal start
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1

    try:
        body = records()
        _, cells = next(islice(body, header.index, None), (0, header.cells))
        yield from grid_rows(path, Header(header.index, cells, header.fit), body, expect)
    except csv.Error as error:
        cause = 'a quoted cell is not closed properly; inside one, write a quote as ""'
        if "limit" in str(error):
            cause = f"a cell is longer than the limit of {MAX_ROW_CHARACTERS:,} characters, or its quote is not closed"
        yield Problem(path, f"line {start}", cause)


def _reader(path: Path, file: TextIO, **dialect: Any) -> Any:
    def lines() -> Iterator[str]:
        file.seek(0)
        while line := file.readline(MAX_ROW_CHARACTERS):
            if len(line) == MAX_ROW_CHARACTERS:
                raise refusal(path, f"a line is longer than the limit of {MAX_ROW_CHARACTERS:,} characters")
            yield line

    return csv.reader(lines(), **dialect)


def _parses(reader: Iterable[list[str]]) -> bool:
    try:
        for _ in reader:
            pass
    except csv.Error:
        return False
    return True
