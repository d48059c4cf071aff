"""Rows from an Excel or OpenDocument workbook."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from prober.errors import Problem
from prober.files.grids import HEAD_ROWS, Header, find_header, grid_rows
from prober.files.rows import Row, column_key
from prober.files.text import refusal
from prober.text import suggest

MAX_UNPACKED_BYTES = 2 * 2**30
MAX_SHEET_CELLS = 30_000_000
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>')


def workbook_rows(path: Path, expect: Sequence[str], sheet: str | None) -> Iterator[Row | Problem]:
    readings = []
    for name, frame in _sheets(path, sheet):
        if header := find_header(frame.head(HEAD_ROWS).rows(), expect):
            readings.append((name, frame, header))
    if not readings:
        return
    found = max(header.fit[0] for _, _, header in readings)
    readings = [reading for reading in readings if reading[2].fit[0] == found]
    if found == 1 and len(readings) > 1:
        headers = [header.cells for _, frame, header in readings if _recurs(frame, header, expect)]
        readings = [reading for reading in readings if reading[2].cells in headers] or readings
    if found and len(readings) > 1:
        names = ", ".join(repr(name) for name, _, _ in readings)
        raise refusal(path, f"the sheets {names} all have these columns; name one with `sheet` (to init, --sheet)")
    _, frame, header = readings[0]
    body = ((None, cells) for cells in frame.slice(header.index + 1).iter_rows())
    yield from grid_rows(path, header, body, expect)


def _recurs(frame: Any, header: Header, expect: Sequence[str]) -> bool:
    """Labels recur in the data. A pivot table or a legend has the same column, but lists each of them once."""
    wanted = set(map(column_key, expect))
    columns = (frame[header.index + 1 :, at] for at, name in enumerate(header.cells) if column_key(name) in wanted)
    return any(cells.filter(cells != "").is_duplicated().any() for cells in columns)


def _sheets(path: Path, wanted: str | None) -> Iterator[tuple[str, Any]]:
    """The wanted sheet, or else every visible one, with each cell as text."""
    import fastexcel

    try:
        if zipfile.is_zipfile(path):
            _check_size(path)
        workbook = fastexcel.read_excel(path.read_bytes())
        if wanted is not None and wanted not in workbook.sheet_names:
            raise refusal(path, f"no sheet {wanted!r}; {suggest(wanted, workbook.sheet_names)}")
        for name in workbook.sheet_names if wanted is None else [wanted]:
            sheet = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.width and (wanted or sheet.visible == "visible"):
                yield name, sheet.to_polars().fill_null("")
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError):
        raise refusal(path, "not a workbook that can be read: it is damaged, or has a password") from None


def _check_size(path: Path) -> None:
    """A sheet is read as one rectangle, and one stray cell far out would make it too large to survive."""
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise refusal(
                path, f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**30} GiB; save it as CSV"
            )
        for name in (name for name in archive.namelist() if name.startswith("xl/worksheets/")):
            last_column, last_row = b"A", 1
            with archive.open(name) as part:
                tail = b""
                while block := part.read(2**20):
                    if cells := _FILLED_CELL.findall(tail + block):
                        last_column = max({last_column, *(column for column, _ in cells)}, key=_column_number)
                        last_row = max(last_row, int(cells[-1][1]))
                    tail = block[-256:]
            if _column_number(last_column) * last_row > MAX_SHEET_CELLS:
                reach = f"a sheet reaches column {last_column.decode()} and row {last_row}"
                raise refusal(path, f"{reach}, past the limit of {MAX_SHEET_CELLS:,} cells; clear any stray cell")


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**power for power, letter in enumerate(reversed(letters)))
