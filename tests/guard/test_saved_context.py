"""Changing a file does not change what a past run had in front of it."""

import json
import os
import time

import pytest

from tests.support.commands import prober, write_jsonl

RUN = {"id": "a", "series": "geo", "participant": "a", "answer": "Tbilisi", "tool_calls": 0, "context": ["notes.md"]}
KEY = "sk-" + "a1" * 12


@pytest.fixture
def notes(tmp_path):
    (tmp_path / "notes.md").write_text(f"The depot is in Tbilisi.\nUse {KEY}.")
    write_jsonl(tmp_path / "runs.jsonl", [RUN])
    return tmp_path / "notes.md"


def code(notes, *flags):
    return json.loads(prober("guard", "runs.jsonl", "--json", *flags, cwd=notes.parent).stdout)["findings"][0]["code"]


def test_a_saved_scan_keeps_what_it_saw_even_past_a_scan_that_left_the_run_out(notes):
    save = "--save", "scan.json"
    assert code(notes, *save) == "leak"
    notes.write_text("Be brief.")
    write_jsonl(notes.with_name("runs.jsonl"), [RUN | {"id": "later"}])
    assert code(notes, *save) is None

    write_jsonl(notes.with_name("runs.jsonl"), [RUN])

    assert code(notes, *save) == "leak"
    saved = notes.with_name("scan.json").read_text()
    assert ("Tbilisi" in saved, KEY in saved) == (True, False)


def test_a_leak_in_a_scan_that_kept_no_text_stands_when_the_file_has_lost_it(notes):
    verdict = {"origin": "runs.jsonl", "series": "geo", "participant": "a", "id": "a", "status": "void", "code": "leak"}
    notes.with_name("scan.json").write_text(json.dumps({"kind": "prober guard verdicts", "verdicts": [verdict]}))
    notes.write_text("Be brief.")

    assert [code(notes, "--save", "scan.json") for _ in range(2)] == ["leak", "leak"]


def test_a_file_that_is_newer_than_the_history_cannot_clear_its_runs(notes):
    notes.write_text("Be brief.")
    os.utime(notes.with_name("runs.jsonl"), (time.time() - 86_400,) * 2)

    assert code(notes) == "context_edited"


def test_a_file_that_is_newer_than_the_history_cannot_void_its_runs(notes):
    os.utime(notes.with_name("runs.jsonl"), (time.time() - 10,) * 2)

    assert code(notes) == "context_edited"


@pytest.mark.parametrize(
    ("before", "after", "first"),
    [("It is Tbilisi.", "Be brief.", "leak"), ("It is Tbilisi.", "", "leak"), ("Be brief.", "It is Tbilisi.", None)],
)
def test_an_edit_after_a_scan_neither_clears_nor_voids_whatever_the_dates(notes, before, after, first):
    def scan_with(text, run=RUN):
        notes.write_text(text)
        write_jsonl(notes.with_name("runs.jsonl"), [run])
        return code(notes)

    assert [scan_with(text) for text in (before, after, before)] == [first, "context_edited", first]
    assert scan_with(after, RUN | {"id": "later"}) == (None if first else "leak")


def test_a_row_without_a_context_is_advised_in_the_history_s_own_syntax(notes):
    write_jsonl(notes.with_name("runs.jsonl"), [RUN | {"context": None}])

    assert "[] if nothing" in prober("guard", "runs.jsonl", "--json", cwd=notes.parent).stdout


def test_a_recording_stands_for_the_files_as_they_were_and_is_never_replaced(notes):
    record = "guard", "notes.md", "--record", "monday.context.json"
    prober(*record, cwd=notes.parent)
    notes.write_text("Be brief.")
    write_jsonl(notes.with_name("runs.jsonl"), [RUN | {"context": ["monday.context.json"]}])

    assert "never replaced" in prober(*record, cwd=notes.parent, expect=2).stderr
    assert code(notes) == "leak"
    assert KEY not in notes.with_name("monday.context.json").read_text()
