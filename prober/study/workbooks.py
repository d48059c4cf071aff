"""Rows from an Excel or OpenDocument workbook."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from prober.errors import Problem
from prober.study.files import refusal
from prober.study.grids import HEAD_ROWS, find_header, grid_rows
from prober.study.rows import Row
from prober.text import suggest


def is_workbook(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(4) in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
    except OSError as error:
        raise refusal(path, error.strerror or str(error)) from None


def workbook_rows(path: Path, expect: Sequence[str], sheet: str | None) -> Iterator[Row | Problem]:
    readings = []
    for name, frame in _sheets(path, sheet):
        if header := find_header(frame.head(HEAD_ROWS).rows(), expect):
            readings.append((name, frame, header))
    if not readings:
        return
    _, frame, header = max(readings, key=lambda reading: reading[2].fit[0])
    alike = [name for name, _, other in readings if other.fit[0] == header.fit[0] > 0]
    if len(alike) > 1:
        raise refusal(path, f"the sheets {', '.join(map(repr, alike))} all have these columns; name one with `sheet`")
    body = ((None, cells) for cells in frame.slice(header.index + 1).iter_rows())
    yield from grid_rows(path, header, body, expect)


def _sheets(path: Path, wanted: str | None) -> Iterator[tuple[str, Any]]:
    """The wanted sheet, or else every visible one, with each cell as text."""
    import fastexcel

    try:
        workbook = fastexcel.read_excel(path.read_bytes())
        if wanted is not None and wanted not in workbook.sheet_names:
            raise refusal(path, f"no sheet {wanted!r}; {suggest(wanted, workbook.sheet_names)}")
        for name in workbook.sheet_names if wanted is None else [wanted]:
            sheet = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.width and (wanted or sheet.visible == "visible"):
                yield name, sheet.to_polars().fill_null("")
    except fastexcel.FastExcelError:
        raise refusal(path, "not a workbook that can be read: it is damaged, or has a password") from None
