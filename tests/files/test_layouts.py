"""One table, written by real tools in every layout that they offer."""

import csv
import json
from datetime import date, datetime
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from prober.errors import InputError
from prober.files.tables import read_rows

TEAMS = ["billing", "shipping", "account"]
PAIRS = [(f'Ticket {n}, about the 27" screen 卡', TEAMS[n % 3]) for n in range(12)]
OBJECTS = [{"text": text, "team": team} for text, team in PAIRS]
PANDAS, POLARS = pd.DataFrame(OBJECTS), pl.DataFrame(OBJECTS)


def read(path, columns=("text", "team"), **options):
    return [tuple(map(row.get, columns)) for row in read_rows(path, columns, **options)]


def saved(path, content):
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return path


def dumped(document):
    return lambda path: saved(path, document)


NAMED = {
    **{
        f"{orient}{indent}.json": lambda path, orient=orient, indent=indent: PANDAS.to_json(
            path, orient=orient, indent=indent
        )
        for orient in ("columns", "index", "split", "table", "records")
        for indent in (0, 2)
    },
    "pandas.json.gz": PANDAS.to_json,
    "pandas.csv.gz": PANDAS.to_csv,
    "pandas.tsv": lambda path: PANDAS.to_csv(path, sep="\t"),
    "pandas.xlsx": PANDAS.to_excel,
    "polars[1].parquet": POLARS.write_parquet,
    "polars.json": POLARS.write_json,
    "polars.ndjson": POLARS.write_ndjson,
    "polars.tsv": lambda path: POLARS.write_csv(path, separator="\t", quote_style="never"),
    "lists.json": dumped(PANDAS.to_dict("list")),
    "tight.json": dumped(PANDAS.to_dict("tight")),
    "keyed.json": dumped({f"t{n}": row for n, row in enumerate(OBJECTS)}),
    "nested.json": dumped({"ok": True, "result": {"fields": [{"name": "text"}], "items": OBJECTS}}),
    "splits.json": dumped({"train": OBJECTS[:8], "test": OBJECTS[8:]}),
    "sheet-values.json": dumped({"range": "A1:B13", "values": [["text", "team"], *PAIRS]}),
    "row-a-line.json": dumped(json.dumps({"data": OBJECTS}).replace("}, ", "},\n")),
}
UNNAMED = {
    "values.json": lambda path: PANDAS.to_json(path, orient="values"),
    "pairs.jsonl": dumped("\n".join(map(json.dumps, PAIRS))),
    "splits.json": dumped({"train": PAIRS[:4], "val": PAIRS[4:8], "test": PAIRS[8:]}),
    "keyed.json": dumped({f"t{n}": pair for n, pair in enumerate(PAIRS)}),
    "bare.csv": lambda path: PANDAS.to_csv(path, header=False, index=False),
    "bare.tsv": lambda path: POLARS.write_csv(path, separator="\t", include_header=False, quote_style="never"),
    "bare.xlsx": lambda path: PANDAS.to_excel(path, header=False, index=False),
    "header.csv": POLARS.write_csv,
    "header.xlsx": lambda path: PANDAS.to_excel(path, index=False),
}


@pytest.mark.parametrize("name", NAMED)
def test_any_layout_gives_the_same_rows(tmp_path, name):
    NAMED[name](path := tmp_path / name)
    assert read(path) == PAIRS
    assert read(path, ["team"]) == [(team,) for _, team in PAIRS]


@pytest.mark.parametrize("name", UNNAMED)
def test_a_column_is_named_by_its_position_with_a_header_or_without(tmp_path, name):
    UNNAMED[name](path := tmp_path / name)
    assert read(path, ["1", "2"]) == PAIRS


def test_a_label_that_equals_the_position_is_not_a_header(tmp_path):
    rows = [(text, str(2 - n % 3)) for n, (text, _) in enumerate(PAIRS)]
    assert read(saved(tmp_path / "a.tsv", "\n".join(map("\t".join, rows))), ["1", "2"]) == rows


def test_a_column_whose_name_is_a_figure_is_found_by_its_name(tmp_path):
    pd.DataFrame([(text, n % 2) for n, (text, _) in enumerate(PAIRS)]).to_csv(path := tmp_path / "a.csv", index=False)
    assert read(path, ["1"]) == [("0",), ("1",)] * 6
    assert read(saved(path, "text,1,2\n" + "I lost my card,1,2\nWhere is it,2,1\n" * 3), ["1"]) == [("1",), ("2",)] * 3


def test_a_first_row_that_may_be_either_is_asked_about(tmp_path):
    path = saved(tmp_path / "a.csv", "cat,Katze\ndog,Hund\nowl,Eule\n")
    with pytest.raises(InputError, match=r"row 1: .*header or data.*'column 2'"):
        read(path, ["2"])
    assert read(path, ["column 2"]) == [("Katze",), ("Hund",), ("Eule",)]


def test_keys_become_ids_and_splits_a_column(tmp_path):
    PANDAS.set_axis([f"t{n}" for n in range(12)]).to_json(path := tmp_path / "a.json")
    assert read(path, ["id", "team"])[1] == ("t1", "shipping")
    NAMED["keyed.json"](path)
    assert read(path, ["id", "team"])[1] == ("t1", "shipping")
    NAMED["splits.json"](path)
    assert read(path, ["split", "team"])[7:9] == [("train", "shipping"), ("test", "account")]
    assert read(path, sheet="test") == PAIRS[8:]


def test_lists_that_differ_need_a_name_and_one_record_is_not_unwrapped(tmp_path):
    path = saved(tmp_path / "a.json", {"tickets": OBJECTS, "agents": [{"name": "A", "team": "billing"}]})
    with pytest.raises(InputError, match=r"tickets, agents.*--sheet"):
        read(path, ["team"])
    saved(path, {"turns": OBJECTS, "team": "billing"})
    assert read(path, ["team"]) == [("billing",)]


def test_parquet_values_are_those_of_json(tmp_path):
    cells = {"day": date(2024, 1, 2), "at": datetime(2024, 1, 2, 3), "price": Decimal("1.5"), "gap": float("nan")}
    frame = pl.DataFrame([cells | {"raw": b"x", "turns": [{"role": "user"}]}]).with_columns(p=pl.lit(0.1, pl.Float32))
    frame.write_parquet(path := tmp_path / "a.parquet")
    columns = [*cells, "raw", "turns.0.role", "p"]
    assert read(path, columns) == [("2024-01-02", "2024-01-02 03:00:00", 1.5, None, "x", "user", 0.1)]


PROSE = st.lists(st.sampled_from(["card", "lost", "Hello,", "1,000", '"hi"', '27"', "\n", "卡"]), min_size=1).map(
    " ".join
)


@given(st.lists(PROSE.filter(str.strip), min_size=1), st.sampled_from(",;\t"))
def test_prose_that_was_quoted_properly_is_never_taken_for_stray_quotes(tmp_path, texts, separator):
    rows = [(text, TEAMS[n % 3]) for n, text in enumerate(texts)]
    with (path := tmp_path / "a.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([("text", "team"), *rows])
    assert read(path) == rows


@given(
    st.lists(st.sampled_from(["{}", "{}", '"{}', '{} 27"']), min_size=2, max_size=20),
    st.sampled_from(",\t"),
    st.sampled_from([("text", "team"), ("team", "text"), ("id", "text"), ("text", "answer"), ("id", "text", "team")]),
)
def test_stray_quotes_never_merge_rows_in_silence(tmp_path, forms, separator, columns):
    cells = [
        {"id": str(n), "text": form.format(f"Ticket {n}"), "team": TEAMS[n % 3], "answer": f"Reply {n}"}
        for n, form in enumerate(forms)
    ]
    rows = [tuple(row[column] for column in columns) for row in cells]
    path = saved(tmp_path / "a.txt", "\n".join(map(separator.join, [columns, *rows])))
    try:
        result = read(path, columns)
    except InputError as error:
        result = str(error)
    assert result == rows or "quote" in result


def test_a_tsv_with_inch_marks_is_read_and_a_csv_names_the_lines(tmp_path):
    texts = ["one", "two", "three", '"four', "five", 'six 27"', "seven"]
    rows = [(text, TEAMS[n % 3]) for n, text in enumerate(texts)]
    content = "\n".join(map("\t".join, [("text", "team"), *rows]))
    assert read(saved(tmp_path / "a.tsv", content)) == rows
    with pytest.raises(InputError, match="line 5: a quote opens here and closes on line 7"):
        read(saved(tmp_path / "a.csv", content.replace("\t", ",")))
    assert read(saved(tmp_path / "b.tsv", 'a\ttext\tteam\n"So\t27"\tx\n')) == [('27"', "x")]
