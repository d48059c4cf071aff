"""Whatever a file holds, reading it gives a usable result or an InputError. HYPOTHESIS_PROFILE=fuzz digs deeper."""

import copy
import io
import json
import zipfile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from prober.errors import InputError
from prober.init.create import create_from_file
from prober.init.options import InitOptions
from prober.study.freezing import freeze_study
from prober.study.load import load_study, read_study
from tests.support.commands import write_jsonl, write_toml

STUDY = {
    "name": "fuzz",
    "corrections": "fixes.csv",
    "samples": {"state": ["text"], "id": "id", "stratum": "layer", "cluster": "layer", "tags": "offered"},
    "sources": {"main": {"path": "rows.jsonl", "role": "test", "private": False, "encoding": "utf-8"}},
    "questions": {
        "team": {"type": "choice", "criteria": {"a": "A", "b": "B"}, "options_from": "offered"},
        "level": {"type": "score", "criteria": ["low", "high"], "only_if": {"team": "a"}, "label": "level"},
        "urgent": {"type": "noul", "instructions": "?"},
        "city": {"type": "text", "instructions": "?"},
    },
    "gates": {"confident_errors": 0.1, "pooled_question": "team"},
    "targets": {"one": {"kind": "systemone", "replaces": "two"}, "two": {"kind": "command", "command": ["x"]}},
}
ROWS = [
    {"id": n, "text": f"文 {n}", "layer": "x", "offered": "a|b", "team": team, "level": level, "urgent": 1, "city": "Y"}
    for n, (team, level) in enumerate([("a", 1), ("b", ""), ("a", 0), ("b", "")])
]
CSV = "\n".join(",".join(map(str, cells)) for cells in (ROWS[0], *(row.values() for row in ROWS))).encode()
JSONL = "\n".join(json.dumps(row, ensure_ascii=False) for row in ROWS).encode()

WORDS = st.sampled_from(["", ".", "~x", "\0", "a", "team", "text", "text.0", "type", "kind", "choice", "x" * 300, "²"])
ATOMS = WORDS | st.text(st.characters(codec="utf-8"), max_size=8) | st.integers() | st.floats() | st.booleans()
VALUES = st.recursive(ATOMS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner), max_leaves=5)
SPLINTERS = st.sampled_from([bytes([mark]) for mark in b'",;\t\n\r[]{}\\\0\xff'] + [rb"\ud800"]) | st.binary(max_size=4)
EDITS = st.lists(st.tuples(st.integers(0, 5000), st.integers(0, 6), SPLINTERS), min_size=1, max_size=4)


def edited(content, edits):
    for start, length, splinter in edits:
        start %= len(content) + 1
        content = content[:start] + splinter + content[start + length :]
    return content


def places(tree):
    for key in list(tree) if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from places(tree[key])


@pytest.fixture
def fresh(tmp_path_factory):
    def make(study=STUDY, rows=ROWS):
        folder = tmp_path_factory.mktemp("fuzz")
        write_jsonl(folder / "rows.jsonl", rows)
        (folder / "fixes.csv").write_text("sample,question,frozen,corrected,reason\n1,urgent,1,0,Why\n")
        return write_toml(folder / "study.toml", study).parent

    return make


def loads_soundly_or_is_refused(folder):
    try:
        study = load_study(folder)
    except InputError as error:
        assert error.problems
        assert all(problem.cause for problem in error.problems)
        return
    assert len({(sample.source, sample.id) for sample in study.samples}) == len(study.samples) > 0
    for sample in study.samples:
        for name, label in sample.labels.items():
            assert all(map(study.spec.questions[name].accepts, label if isinstance(label, list) else [label]))


def test_the_study_that_gets_mutated_is_valid(fresh):
    assert len(load_study(fresh()).corrections) == 1


@given(st.data())
def test_any_value_in_any_key_or_cell(fresh, data):
    study, rows = copy.deepcopy((STUDY, ROWS))
    tree, key = data.draw(st.sampled_from([*places(study), *places(rows)]))
    if data.draw(st.integers(0, 5)):
        tree[key] = data.draw(VALUES)
    else:
        del tree[key]
    loads_soundly_or_is_refused(fresh(study, rows))


@given(st.sampled_from(["study.toml", "study.lock", "rows.jsonl", "fixes.csv"]), EDITS, st.booleans())
def test_any_damage_to_a_frozen_studys_files(fresh, name, edits, relabelled):
    folder = fresh()
    freeze_study(read_study(folder))
    write_jsonl(folder / "rows.jsonl", [ROWS[0] | {"city": "Z" if relabelled else "Y"}, *ROWS[1:]])
    (folder / name).write_bytes(edited((folder / name).read_bytes(), edits))
    loads_soundly_or_is_refused(folder)


@given(st.sampled_from([("a.csv", CSV), ("a.tsv", CSV.replace(b",", b"\t")), ("a.jsonl", JSONL)]), EDITS)
def test_any_damage_to_a_table_and_what_init_accepts_loads(fresh, file, edits):
    name, content = file
    folder = fresh(STUDY | {"sources": {"main": {"path": name}}})
    (folder / name).write_bytes(edited(content, edits))
    loads_soundly_or_is_refused(folder)
    try:
        create_from_file(folder / "new", InitOptions(folder / name, ["team"], stratum="layer"))
    except InputError:
        assert not (folder / "new").exists()
    else:
        assert len(load_study(folder / "new").samples) > 0


@pytest.fixture(scope="module")
def workbook():
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for cells in (ROWS[0], *(row.values() for row in ROWS)):
        book.active.append(list(cells))
    book.save(saved)
    return saved.getvalue()


@given(st.sampled_from(["xl/worksheets/sheet1.xml", "xl/sharedStrings.xml", "xl/workbook.xml", None]), EDITS)
def test_any_damage_to_a_workbook(fresh, workbook, part, edits):
    folder = fresh(STUDY | {"sources": {"main": {"path": "a.xlsx"}}})
    with zipfile.ZipFile(io.BytesIO(workbook)) as whole, zipfile.ZipFile(folder / "a.xlsx", "w") as damaged:
        for name in whole.namelist():
            damaged.writestr(name, edited(whole.read(name), edits if name == part else []))
    if part is None:
        (folder / "a.xlsx").write_bytes(edited(workbook, edits))
    loads_soundly_or_is_refused(folder)
