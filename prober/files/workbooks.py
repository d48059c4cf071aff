"""Rows from an Excel or OpenDocument workbook."""

import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from prober.errors import Problem
from prober.files.grids import HEAD_ROWS, SAMPLE_ROWS, Header, column_names, find_header, grid_rows, header_or_none
from prober.files.problems import ROWS_NAMED, first_few
from prober.files.rows import Row, column_key
from prober.files.sheet_xml import Cell, SheetLayout, column_letters, inspect_workbook
from prober.files.text import read_bytes, refusal
from prober.text import suggest
from prober.wording import say

# How fastexcel writes a time of day or a duration, and a number that its nine decimal places may have cut.
_TIME = r"^(1899-12-31|1900-0[12]-\d\d|1904-01-01) "
_SMALL = r"^-?0(\.000\d+)?$"


@dataclass
class _Sheet:
    name: str
    frame: Any  # every cell as text
    layout: SheetLayout
    first_column: int

    def index(self, cell: Cell) -> tuple[int, int] | None:
        """Where a cell of the sheet lies in the frame."""
        row, column = cell
        if self.layout.rows:
            row, column = self.layout.rows.get(row, 0), self.layout.columns.get(column, 0)
        inside = 0 < row <= self.frame.height and 0 <= column - self.first_column < self.frame.width
        return (row - 1, column - self.first_column) if inside else None


def workbook_rows(path: Path, expect: Sequence[str], sheet: str | None, notices: list[str]) -> Iterator[Row | Problem]:
    chosen = _choose(path, list(_sheets(path, sheet)), expect)
    if chosen is None:
        return
    table, header = chosen
    header = header_or_none(path, header, table.frame.head(SAMPLE_ROWS).rows() if header.positions else [])
    _name_uncomputed(path, table, header, expect, notices)
    _fill_merged(table, header)
    body = ((None, cells) for cells in table.frame.slice(header.index + 1).iter_rows())
    numbers = list(table.layout.rows)
    for row in grid_rows(path, header, body, expect):
        if numbers and isinstance(row, Row):
            row.number = numbers[row.number - 1]
        yield row


def _choose(path: Path, sheets: list[_Sheet], expect: Sequence[str]) -> tuple[_Sheet, Header] | None:
    readings = [
        (sheet, header) for sheet in sheets if (header := find_header(sheet.frame.head(HEAD_ROWS).rows(), expect))
    ]
    if not readings:
        return None
    found = max((header.fit[0], len(header.positions)) for _, header in readings)
    readings = [(sheet, header) for sheet, header in readings if (header.fit[0], len(header.positions)) == found]
    if found[0] == 1 and len(readings) > 1:
        headers = [header.cells for sheet, header in readings if _recurs(sheet.frame, header, expect)]
        readings = [(sheet, header) for sheet, header in readings if header.cells in headers] or readings
    if any(found) and len(readings) > 1:
        raise refusal(path, say("files.workbook.several_sheets", names=[repr(sheet.name) for sheet, _ in readings]))
    return readings[0]


def _recurs(frame: Any, header: Header, expect: Sequence[str]) -> bool:
    """Labels recur in the data. A pivot table or a legend has the same column, but lists each of them once."""
    wanted = set(map(column_key, expect))
    columns = (frame[header.index + 1 :, at] for at, name in enumerate(header.cells) if column_key(name) in wanted)
    return any(cells.filter(cells != "").is_duplicated().any() for cells in columns)


def _name_uncomputed(path: Path, sheet: _Sheet, header: Header, expect: Sequence[str], notices: list[str]) -> None:
    """A program that writes a formula does not work it out, so its cell would read as blank."""
    columns: dict[int, list[str]] = defaultdict(list)
    for cell in sheet.layout.uncomputed:
        if (index := sheet.index(cell)) and index[0] > header.index:
            columns[index[1]].append(f"{column_letters(cell[1])}{cell[0]}")
    names = column_names(path, header, expect)
    positions = Row(0, {name: at for at, name in enumerate(names)}, typed=False)
    used = {positions.get(name) for column in expect for name in (column, column.partition(".")[0])}
    for at, cells in columns.items():
        cause = say("files.workbook.uncomputed", column=names[at], cells=first_few(cells, ROWS_NAMED))
        if at in used or len(used.union(columns) - {None}) == len(names):
            raise refusal(path, cause)
        notices.append(say("files.in_file", file=path.name, notice=cause))


def _fill_merged(sheet: _Sheet, header: Header) -> None:
    """A merged cell is stored in its first row only. A row with nothing of its own stays blank."""
    if not sheet.layout.merged:
        return
    import polars as pl

    frame = sheet.frame
    filled = frame.select(pl.any_horizontal(pl.all() != "")).to_series().to_list()
    columns: dict[int, list[str]] = {}
    for (top, left), last in sheet.layout.merged:
        if (source := sheet.index((top, left))) is None or source[0] <= header.index:
            continue
        if (cells := columns.get(source[1])) is None:
            cells = columns[source[1]] = frame.to_series(source[1]).to_list()
        for row in range(top + 1, min(last, top + frame.height) + 1):
            if (index := sheet.index((row, left))) and filled[index[0]] and not cells[index[0]]:
                cells[index[0]] = cells[source[0]]
    sheet.frame = frame.with_columns(pl.Series(frame.columns[at], cells) for at, cells in columns.items())


def _sheets(path: Path, wanted: str | None) -> Iterator[_Sheet]:
    """The wanted sheet, or else every visible one."""
    import fastexcel

    content = read_bytes(path)
    damage = (zipfile.BadZipFile, zlib.error, ParseError, EOFError, OSError, LookupError, RuntimeError, ValueError)
    try:
        content, layouts = inspect_workbook(path, content) if content.startswith(b"PK") else (content, {})
        workbook = fastexcel.read_excel(content)
        if wanted is not None and wanted not in workbook.sheet_names:
            raise refusal(path, say("files.workbook.no_sheet", name=wanted, hint=suggest(wanted, workbook.sheet_names)))
        for name in workbook.sheet_names if wanted is None else [wanted]:
            sheet = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.width and (wanted or sheet.visible == "visible"):
                layout = layouts.get(name, SheetLayout())
                frame = _exact(workbook, name, sheet.to_polars().fill_null(""), layout)
                yield _Sheet(name, frame, layout, sheet.selected_columns[0].absolute_index + 1)
    except (fastexcel.FastExcelError, *damage):
        raise refusal(path, say("files.workbook.unreadable")) from None


def _exact(workbook: Any, name: str, frame: Any, layout: SheetLayout) -> Any:
    """Reads again, by their type, the cells that fastexcel turns into misleading text."""
    for pattern, dtype in [(_TIME, "duration"), *[(_SMALL, "float")] * layout.small_numbers]:
        suspects = {column.name: rows for column in frame if len(rows := column.str.contains(pattern).arg_true())}
        if not suspects:
            continue
        typed = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype).to_polars()
        for column, rows in suspects.items():
            pairs = zip(frame[column].gather(rows), typed[column].gather(rows), strict=True)
            cells = [_cell(text, value, layout.elapsed_times) for text, value in pairs]
            frame = frame.with_columns(frame[column].scatter(rows, cells))
    return frame


def _cell(text: str, value: timedelta | float | None, elapsed_times: bool) -> str:
    if isinstance(value, float):
        return repr(value) if abs(float(text) - value) > 1e-6 * abs(value) else text
    if value is None or value.days < 0 or value.days > 60 or (value.days and not elapsed_times):
        return text
    return f"{value.days * 24 + value.seconds // 3600:02}{text[13:]}"
