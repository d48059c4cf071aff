from datetime import datetime, time, timedelta
from zipfile import ZipFile

import openpyxl
import pytest

from prober.errors import InputError
from prober.files.tables import read_rows


def workbook(folder, rows, merged=(), **cells):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for area in merged:
        book.active.merge_cells(area)
    for place, cell in cells.items():
        book.active[place] = cell
    book.save(folder / "a.xlsx")
    return folder / "a.xlsx"


def read(path, **options):
    return [(row.number, row.get("text"), row.get("team")) for row in read_rows(path, ["text", "team"], **options)]


@pytest.mark.parametrize("stray", [{}, {"XFD1048576": "stray"}])
def test_a_merged_cell_applies_to_its_rows_and_a_stray_cell_to_none(tmp_path, stray):
    rows = [[], [None, "text", "team"], [], [None, "a", "x"], [None, "b"], [], [None, "c"], [None, "d", "y"]]
    path = workbook(tmp_path, rows, ["B2:B3", "C2:C3", "C4:C6"], **stray)
    expected = [(4, "a", "x"), (5, "b", "x"), (7, "c", None), (8, "d", "y")]
    assert read(path) == expected + [(1_048_576, None, None)] * len(stray)


def test_a_merged_cell_applies_in_an_opendocument_sheet(tmp_path):
    def cell(text, span=1):
        attributes = f'office:value-type="string" table:number-rows-spanned="{span}"'
        return f"<table:table-cell {attributes}><text:p>{text}</text:p></table:table-cell>"

    rows = [cell("text") + cell("team"), cell("a") + cell("x", 2), cell("b") + "<table:covered-table-cell/>"]
    spaces = (
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    )
    table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with ZipFile(path := tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        body = f'<table:table table:name="A">{table}</table:table>'
        archive.writestr("content.xml", f"<office:document-content {' '.join(spaces)}>{body}</office:document-content>")
    assert read(path) == [(2, "a", "x"), (3, "b", "x")]


def test_times_and_numbers_read_as_the_sheet_shows_them(tmp_path):
    shown = {
        time(9, 30): "09:30:00",
        timedelta(hours=30): "30:00:00",
        datetime(2024, 1, 2): "2024-01-02 00:00:00",
        "1899-12-31 09:30:00": "1899-12-31 09:30:00",
        4e-10: "4e-10",
        1.2345678e-7: "1.2345678e-07",
        0: "0",
        0.00001: "0.00001",
        1 / 3: "0.333333333",
    }
    path = workbook(tmp_path, [["text", "team"], *([cell, "x"] for cell in shown)])
    assert [text for _, text, _ in read(path)] == list(shown.values())


def test_a_formula_with_no_value_stops_the_reading_only_in_a_column_that_is_used(tmp_path):
    with pytest.raises(InputError, match=r"'team' has formulas with no stored value \(B3\)"):
        read(workbook(tmp_path, [["text", "team"], ["a", "x"], ["b", "=B2"]]))
    notices = []
    path = workbook(tmp_path, [["text", "team", "by", "length"], ["a", "x", "me", "=LEN(A2)"]])
    assert read(path, notices=notices) == [(2, "a", "x")]
    assert "'length' has formulas with no stored value (D2)" in notices[0]
