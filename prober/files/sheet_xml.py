"""What fastexcel does not tell: merged cells, formulas with no value, and how far a sheet reaches."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree
from zipfile import ZipFile

from prober.files.text import refusal
from prober.wording import say

MAX_UNPACKED_BYTES = 2 * 2**30
MAX_SHEET_CELLS = 30_000_000
# A sheet is read as one rectangle. Past this size, its empty rows and far columns are taken out first.
SPARSE_CELLS = 500_000
NEAR_COLUMNS = 64

_CELL = rb'<(?:\w+:)?c (?:[^>]*? )??r="([A-Z]{1,3})(\d{1,9})"'
_FILLED = re.compile(_CELL + rb"[^>/]*>")
_FORMULA = re.compile(_CELL + rb"([^>/]*)>\s*<(?:\w+:)?f\b(?:[^>]*/>|[^>]*>[^<]*<[^>]*>)\s*(?:<(?:\w+:)?v>([^<]*))?")
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d{1,9}):[A-Z]{1,3}(\d{1,9})"')
_ELAPSED = re.compile(rb'\[h+\]|numFmtId="46"')
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"

Cell = tuple[int, int]  # row and column, from 1


@dataclass
class SheetLayout:
    rows: dict[int, int] = field(default_factory=dict)  # where each filled row was moved to, if any was
    columns: dict[int, int] = field(default_factory=dict)
    merged: list[tuple[Cell, int]] = field(default_factory=list)  # the top left cell, and the last row
    uncomputed: list[Cell] = field(default_factory=list)
    small_numbers: bool = True  # False where the sheet certainly has none
    elapsed_times: bool = False  # whether any cell's format counts hours past 24


def inspect_workbook(path: Path, content: bytes) -> tuple[bytes, dict[str, SheetLayout]]:
    """The workbook to read, with sparse sheets closed up, and each sheet's layout by its name."""
    with ZipFile(io.BytesIO(content)) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise refusal(path, say("files.workbook.too_large", gibibytes=MAX_UNPACKED_BYTES // 2**30))
        parts = archive.namelist()
        if "xl/workbook.xml" not in parts:
            return content, _opendocument_layouts(archive.read("content.xml")) if "content.xml" in parts else {}
        workbook = archive.read("xl/workbook.xml")
        sheets = (part for part in parts if part.startswith("xl/worksheets/") and part.endswith(".xml"))
        layouts = {part: _layout(path, archive, part, b'fullCalcOnLoad="1"' in workbook) for part in sheets}
        elapsed = "xl/styles.xml" in parts and bool(_ELAPSED.search(archive.read("xl/styles.xml")))
        if any(layout.rows for layout in layouts.values()):
            content = _closed_up(archive, layouts)
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    by_file = {PurePosixPath(part).name: layout for part, layout in layouts.items()}
    by_link = {link.get("Id"): by_file.get(PurePosixPath(link.get("Target", "")).name) for link in links}
    named = {}
    for sheet in ElementTree.fromstring(workbook).iterfind(".//{*}sheet"):
        if layout := by_link.get(next((link for key, link in sheet.items() if key.endswith("}id")), None)):
            layout.elapsed_times = elapsed
            named[sheet.get("name", "")] = layout
    return content, named


def _opendocument_layouts(content: bytes) -> dict[str, SheetLayout]:
    layouts = {}
    for table in ElementTree.fromstring(content).iter(f"{_TABLE}table") if b"number-rows-spanned" in content else ():
        layout = layouts[table.get(f"{_TABLE}name", "")] = SheetLayout()
        top = 1
        for row in table.iter(f"{_TABLE}table-row"):
            left = 1
            for cell in row:
                if (span := int(cell.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
                    layout.merged.append(((top, left), top + span - 1))
                left += int(cell.get(f"{_TABLE}number-columns-repeated", 1))
            top += int(row.get(f"{_TABLE}number-rows-repeated", 1))
    return layouts


def column_letters(number: int) -> str:
    return column_letters((number - 1) // 26) + chr(ord("A") + (number - 1) % 26) if number else ""


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**power for power, letter in enumerate(reversed(letters)))


def _blocks(archive: ZipFile, part: str) -> Iterator[bytes]:
    """A sheet's XML, cut between rows."""
    with archive.open(part) as file:
        rest = b""
        while block := file.read(2**20):
            whole, end, later = block.rpartition(b"row>")
            if end or len(rest) > 2**25:
                yield rest + whole + end
                rest = b""
            rest += later
        yield rest


def _layout(path: Path, archive: ZipFile, part: str, computed_on_load: bool) -> SheetLayout:
    layout = SheetLayout(small_numbers=False)
    letters: set[bytes] = set()
    rows: set[int] = set()
    zeros: list[Cell] = []
    for block in _blocks(archive, part):
        if cells := _FILLED.findall(block):
            letters.update([column for column, _ in cells])
            rows.update(map(int, {row for _, row in cells}))
        layout.small_numbers |= any(mark in block for mark in (b"e-", b"E-", b"0.000"))
        layout.merged += (((int(top), _column_number(left)), int(end)) for left, top, end in _MERGED.findall(block))
        for column, row, attributes, value in _FORMULA.findall(block) if b"<f" in block or b":f" in block else ():
            if not value and b't="str"' not in attributes:
                layout.uncomputed.append((int(row), _column_number(column)))
            elif value == b"0":
                zeros.append((int(row), _column_number(column)))
            else:
                computed_on_load = False
    if computed_on_load:
        layout.uncomputed += zeros  # XlsxWriter stores 0 for every formula, and leaves the rest to Excel
    columns = sorted(map(_column_number, letters))
    if rows and max(rows) * columns[-1] > SPARSE_CELLS:
        near = max((column for column in columns if column <= NEAR_COLUMNS), default=0)
        kept = [*range(1, near + 1), *(column for column in columns if column > near)]
        if len(rows) * len(kept) > MAX_SHEET_CELLS:
            cause = say("files.workbook.too_many_cells", rows=len(rows), columns=len(kept), limit=MAX_SHEET_CELLS)
            raise refusal(path, cause)
        if max(rows) * columns[-1] > len(rows) * len(kept) + SPARSE_CELLS:
            layout.rows = {row: place for place, row in enumerate(sorted(rows), 1)}
            layout.columns = {column: place for place, column in enumerate(kept, 1)}
    return layout


def _closed_up(archive: ZipFile, layouts: dict[str, SheetLayout]) -> bytes:
    content = io.BytesIO()
    with ZipFile(content, "w") as copy:
        for part in dict.fromkeys(archive.namelist()):
            layout = layouts.get(part)
            copy.writestr(part, _moved(archive, part, layout) if layout and layout.rows else archive.read(part))
    return content.getvalue()


def _moved(archive: ZipFile, part: str, layout: SheetLayout) -> bytes:
    letters = {column_letters(old).encode(): column_letters(new).encode() for old, new in layout.columns.items()}

    def move(cell: re.Match[bytes]) -> bytes:
        start, end = cell.start(1) - cell.start(), cell.end(2) - cell.start()
        return b"%s%s%d%s" % (cell[0][:start], letters[cell[1]], layout.rows[int(cell[2])], cell[0][end:])

    return b"".join(_FILLED.sub(move, block) for block in _blocks(archive, part))
