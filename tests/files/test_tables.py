import csv
import gzip
import io
import json

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from prober.errors import InputError
from prober.files.rows import overlap
from prober.files.tables import Row, guessed_encoding, read_records, read_rows
from prober.files.text import read_text, replace_file

TABLE = [["id", "text", "label"], ["007", '卡丢了, "急"; 怎么办', "None"], ["8", "第一行\n第二行\u2028完", "NA"]]
CLEAN = [dict(zip(TABLE[0], cells, strict=True)) for cells in TABLE[1:]]


def delimited(table=TABLE, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(table)
    return text.getvalue()


def lines(rows=CLEAN):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def read(path, content=None, expect=("text", "label"), **options):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return [{column: row.get(column) for column in TABLE[0]} for row in read_rows(path, expect, **options)]


SAVED = {
    "bom.csv": delimited().encode("utf-8-sig"),
    "gb18030.csv": delimited().encode("gb18030"),
    "utf16.txt": delimited(delimiter="\t").encode("utf-16"),
    "unmarked-utf16.csv": delimited().encode("utf-16-le"),
    "semicolons.csv": "sep=;\r\n" + delimited(delimiter=";"),
    "crlf-in-cells.csv": delimited(lineterminator="\n").replace("\n", "\r\n"),
    "old-mac.csv": delimited(lineterminator="\n").replace("\n", "\r"),
    "fenced.csv": f"```csv\n{delimited()}```\n",
    "title.csv": "Tickets,,\nExported by,Ops\n\n" + delimited() + ",,\n\n",
    "header-spelling.csv": delimited([[" ID", "Text ", "ＬＡＢＥＬ"], *TABLE[1:]]),
    "padded.csv": delimited(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "pandas-index.csv": delimited([[index, *cells] for index, cells in zip(["", 0, 1], TABLE, strict=True)]),
    "joined.csv": delimited(TABLE[:2]) + delimited([TABLE[0], TABLE[2]]),
    "blank-lines.jsonl": "\ufeff\n" + lines().replace("}\n", "}\r\n\r\n"),
    "gb18030.jsonl": lines().encode("gb18030"),
    "array.json": json.dumps(CLEAN, indent=2),
    "array.jsonl": json.dumps(CLEAN),
    "lines.json": lines(),
    "lines.txt": lines(),
    "jq.json": "\n".join(json.dumps(row, indent=2) for row in CLEAN),
    "old-mac.jsonl": lines().replace("}\n", "}\r"),
    "utf16.json": json.dumps(CLEAN).encode("utf-16"),
    "nan.jsonl": lines([row | {"extra": float("nan")} for row in CLEAN]),
}


@pytest.mark.parametrize("expect", [("text", "label"), ()])
@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_reads_like_the_clean_one(tmp_path, name, expect):
    assert read(tmp_path / name, SAVED[name], expect) == CLEAN
    assert read(tmp_path / f"{name}.gz", gzip.compress((tmp_path / name).read_bytes()), expect) == CLEAN


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("你好", "gb18030"),
        ("我想退款", "gb18030"),
        ("帮我订一间酒店，谢谢。", "gb18030"),
        ("café", "cp1252"),
        ("don’t know", "cp1252"),
        ("Größe ändern", "cp1252"),
        ("I paid £20", "cp1252"),
        ("naïve “quote”", "cp1252"),
        ("Где моя карта?", "cp1251"),
        ("환불을 받고 싶어요", "cp949"),
        ("我的卡在哪裡？", "big5"),
        ("注文①の荷物が届きません", "cp932"),
        ("Gdzie jest moja przesyłka?", "cp1250"),
        ("Proszę o zwrot pieniędzy", "cp1250"),
    ],
)
def test_even_a_short_file_in_a_legacy_encoding_comes_out_right(tmp_path, text, encoding):
    assert read(tmp_path / "a.csv", f"text,label\n{text},a\n".encode(encoding))[0]["text"] == text


def test_a_legacy_character_is_found_far_into_a_plain_file(tmp_path):
    content = "text,label\n" + "plain,a\n" * 50_000 + "café,b\n"
    assert read(tmp_path / "a.csv", content.encode("cp1252"))[-1]["text"] == "café"


def test_a_guess_is_told_and_a_named_encoding_overrides_it(tmp_path):
    path = tmp_path / "a.csv"
    assert read(path, "text,label\ncafé,a\n".encode("cp850"), encoding="cp850")[0]["text"] == "café"
    assert guessed_encoding(path)
    with pytest.raises(InputError, match=r"not valid utf-8 throughout.*--encoding"):
        read(path, encoding="utf-8")
    read(path, "text,label\ncafé,a\n")
    with pytest.raises(InputError, match="not valid utf-16 throughout"):
        read(path, encoding="utf-16")
    assert guessed_encoding(path) is None


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", rb'{"text": "ok \ud83d", "label": "a"}'),
        ("a.json", rb'[{"text": "ok \ud83d", "label": "a", "extra": NaN}]'),
        ("a.jsonl", b'{"text": "ok \xf0\x9f\x98", "label": "a"}'),
        ("a.csv", b"text,label\nok \xf0\x9f,a\n"),
        ("a.csv", "text,label\nok \ud83d,a\n".encode("utf-8", "surrogatepass")),
        ("a.csv", "text,label\nok \ud83d,a\n".encode("utf-16", "surrogatepass")),
    ],
)
def test_a_text_cut_inside_an_emoji_keeps_the_rest(tmp_path, name, content):
    assert read(tmp_path / name, content) == [{"id": None, "text": "ok \ufffd", "label": "a"}]


def test_an_unreadable_record_is_placed_and_costs_no_other(tmp_path):
    (path := tmp_path / "a.jsonl").write_bytes('{"a": "Größe"}\n{"a": \n'.encode() + b'{"a": "\xe9"}\n\n{"a": 5}')
    records = [(record.place, isinstance(record, Row)) for record in read_records(path)]
    assert records == [("row 1", True), ("row 2", False), ("row 3", False), ("row 5", True)]


def test_a_private_file_is_never_readable_by_others(tmp_path):
    def chunks():
        yield b"%o" % (next(tmp_path.glob(".a.*")).stat().st_mode & 0o777)

    (path := tmp_path / "a").write_text("public")
    replace_file(path, chunks(), private=True)
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("600", 0o600)


def test_both_names_of_a_position_are_one_column():
    assert [overlap("2", other) for other in ("column 2", "Column_2.team", "column 1")] == [True, True, False]


def test_a_path_leads_into_a_cell_that_holds_an_object():
    row = Row(1, {"json": '{"team": ["a"]}', "python": "{'team': 'b'}", "plain": "team"}, typed=False)
    assert [row.get(name) for name in ("json.team.0", "python.team", "2.team", "plain.team")] == ["a", "b", "b", None]


def test_one_damaged_line_does_not_turn_utf8_into_other_text(tmp_path):
    with pytest.raises(InputError, match="line 3: the file is UTF-8, but this line is damaged"):
        read(tmp_path / "a.csv", "text,label\nGröße ändern,a\n".encode() + b"caf\xe9,b\n")


@pytest.mark.parametrize("indent", [None, 2])
def test_rows_wrapped_in_an_object_are_found(tmp_path, indent):
    assert read(tmp_path / "a.json", json.dumps({"tags": ["x"], "data": CLEAN}, indent=indent)) == CLEAN


def test_a_tsv_written_without_quoting_keeps_its_quotes(tmp_path):
    rows = read(tmp_path / "a.tsv", 'text\tlabel\n"Hi" he said\ta\n"open\tb\n')
    assert [row["text"] for row in rows] == ['"Hi" he said', '"open']


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "text,label\nHello, you,a\n", "row 2: 3 cells under a header of 2"),
        ("a.csv", 'text,label\n"open,a\nnext,b\n', "line 2: a quoted cell is not closed"),
        ("a.csv", "text,label,Label\nx,a,b\n", "columns 2 and 3 have the same name"),
        ("a.csv", ",".join(map(str, range(20_000))) + "\n", "limit of 16,384 columns"),
        ("a.jsonl", '{"text": "a"}\n{"text": \n7\n', r"row 2: not valid JSON.*\n.*row 3: each row must be"),
        ("a.json", '[\n{"text": "a"},\n{"text" "b"}]', "line 3: not valid JSON"),
        ("a.jsonl", '{"text": ' + "[" * 5000 + "]" * 5000 + "}", "row 1: not valid JSON"),
        ("a.csv.gz", gzip.compress(b"text,label\n")[:-6], "gzip data is damaged"),
        ("a.parquet", b"PAR1 torn", "not a Parquet file that can be read"),
        ("a.feather", b"ARROW1\0\0", r"\(Arrow\) is not read"),
        ("a.xlsx", b"PK\x03\x04 torn", "not a workbook that can be read"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_cannot_be_read_is_refused_with_place_and_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path / name, content)


def test_a_missing_or_oversized_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.csv"):
        read(tmp_path / "gone.csv")
    (tmp_path / "big").write_bytes(b"x" * (2**20 + 1))
    with pytest.raises(InputError, match="limit of 1 MiB"):
        read_text(tmp_path / "big", 2**20)


def test_a_row_is_placed_as_both_a_spreadsheet_and_an_editor_show_it(tmp_path):
    (path := tmp_path / "a.csv").write_text('Title\n\ntext,label\n"two\nlines",a\nlast,b\n')
    assert [row.place for row in read_rows(path)] == ["row 4", "row 5 (line 6)"]


def test_a_workbook_is_read_from_the_sheet_that_has_the_columns(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Notes=[["Read me"]], Data=[["Tickets"], [], *TABLE[:2], [8, *TABLE[2][1:]]])
    assert read(path) == CLEAN
    assert [row.number for row in read_rows(path, ["text"])] == [4, 5]


def test_two_sheets_with_the_columns_need_a_name(tmp_path):
    path = workbook(tmp_path / "a.xlsx", May=TABLE[:2], June=TABLE)
    with pytest.raises(InputError, match="'May', 'June' all have these columns"):
        read(path)
    assert read(path, sheet="June") == CLEAN


def test_a_pivot_table_is_not_taken_for_the_data_but_a_short_month_is(tmp_path):
    data = [["text", "label"], ["one", "a"], ["two", "a"], ["three", "b"]]
    path = workbook(tmp_path / "a.xlsx", Pivot=[["label", "count"], ["a", 2], ["b", 1]], Data=data)
    assert [row.get("text") for row in read_rows(path, ["label"])] == ["one", "two", "three"]
    with pytest.raises(InputError, match="--sheet"):
        list(read_rows(workbook(tmp_path / "b.xlsx", May=data, June=data[:2]), ["label"]))


def test_a_column_is_found_by_path_and_in_any_spelling():
    row = Row(1, {"Meta": {"User Name": "x", "turns": [{"text": "a"}, {"text": "b"}]}, "a.b": 0, "blank": " "})
    assert [row.get(name) for name in ("meta.user_name", "meta.turns.-1.text", "a.b")] == ["x", "b", 0]
    assert (row.get("blank"), row.has("blank"), row.has("meta.turns.2")) == (None, True, False)


CELLS = st.text(st.characters(codec="utf-8", exclude_characters="\r"), min_size=1).filter(str.strip)


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1), st.sampled_from(",;\t"), st.sampled_from(["utf-8", "utf-16"]))
def test_any_table_survives_being_saved(tmp_path, rows, separator, encoding):
    table = [["id", "text", "label"], *((str(number), *cells) for number, cells in enumerate(rows))]
    content = delimited(table, delimiter=separator).encode(encoding)
    assert [(row["text"], row["label"]) for row in read(tmp_path / "a.csv", content)] == rows
