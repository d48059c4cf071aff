"""Labels may be missing, and what only looks like a label never passes for one."""

import pytest

from prober.run.requests import Requests
from prober.targets.replies.text import read_text
from tests.support.commands import write_jsonl

URGENT = {"type": "noul", "instructions": "Urgent?"}
CSV = {"main": {"path": "rows.csv"}}


def renamed(rows, name):
    return [{"id": row["id"], "text": row["text"], name: row["team"]} for row in rows]


def labels(study):
    return [sample.labels for sample in study.samples.in_file_order()]


def test_a_row_may_lack_its_labels_and_is_counted(desk):
    desk.rows[1]["team"], desk.rows[2]["team"] = " ", "#N/A"
    study = desk.load()
    assert labels(study) == [{"team": "billing"}, {}, {}]
    blank, failed = study.notices
    assert "1 sample without a label for team" in blank and "(row 2)" in blank
    assert "spreadsheet's error" in failed and "(row 3)" in failed


def test_a_source_with_no_label_column_gets_one_notice(desk):
    study = desk.load([{"text": f"t{n}"} for n in range(300)])
    assert labels(study) == [{}] * 300
    [notice] = study.notices
    assert "no column 'team'" in notice


def test_a_label_column_that_begins_late_in_the_file_is_read(desk):
    study = desk.load([*({"text": f"t{n}"} for n in range(300)), {"text": "last", "team": "other"}])
    assert labels(study)[-1] == {"team": "other"}


@pytest.mark.parametrize("name", ["teams", "taem", "tem"])
def test_a_probably_mistyped_label_column_is_refused(desk, name):
    [problem] = desk.problems(renamed(desk.rows, name))
    assert f"did you mean {name!r}?" in problem


@pytest.mark.parametrize("name", ["category", "team_pred"])
def test_a_column_full_of_options_is_pointed_out(desk, name):
    assert f"if {name!r} holds them" in desk.load(renamed(desk.rows, name)).notices[0]


def test_a_label_needs_no_label_for_its_condition(desk):
    questions = {"team": desk.team, "urgent": URGENT | {"only_if": {"team": "billing"}}}
    assert labels(desk.load([{"text": "a", "urgent": True}], questions=questions)) == [{"urgent": True}]


def incumbent(column):
    old = {"kind": "recorded", "path": "./rows.jsonl", "columns": {"answers": {"team": column}}}
    return {"old": old, "new": {"kind": "local", "examples": "examples.jsonl", "replaces": "old"}}


def test_the_incumbents_own_answers_are_no_labels_but_can_be_learned(desk):
    write_jsonl(desk.folder / "examples.jsonl", [{"text": "Other text", "team": "other"}])
    study = desk.load(targets=incumbent("Team"))
    assert labels(study) == [{}] * 3
    assert "holds old's own answers" in study.notices[0]
    assert study.examples["new"][0].labels == {"team": "other"}


def test_a_log_with_no_label_column_trains_on_the_incumbents_column(desk):
    write_jsonl(desk.folder / "examples.jsonl", [{"text": "Other text", "said": "other"}, {"text": "Failed"}])
    study = desk.load(renamed(desk.rows, "said"), targets=incumbent("said"))
    assert (labels(study), study.notices) == ([{}] * 3, [])
    assert [example.labels for example in study.examples["new"]] == [{"team": "other"}]
    assert "no example has a label" in desk.problems(targets=incumbent("elsewhere"))[0]


@pytest.mark.parametrize(
    ("kind", "cells", "first"),
    [
        ("date", ["01/02/2024", "13/02/2024"], "2024-02-01"),
        ("date", ["01/02/2024", "2024-05-05", "02/13/2024"], "2024-01-02"),
        ("number", ["1.234", "12,5"], 1234.0),
        ("number", ["1.234", "7", "0.5"], 1.234),
        ("date", ["01/02/2024", "03/04/2024"], None),
        ("date", ["01/02/2024", "13/02/2024", "02/13/2024"], None),
        ("number", ["1.234", "7"], None),
    ],
)
def test_an_ambiguous_label_is_settled_by_its_column_or_refused_with_the_fix(desk, kind, cells, first):
    lines = ["text\tx", f"first\t{cells[0]}", *["blank\t"] * 300, *(f"more\t{cell}" for cell in cells[1:])]
    (desk.folder / "rows.csv").write_text("\n".join(lines))
    tables = {"sources": CSV, "questions": {"x": {"type": kind, "instructions": "?"}}}
    if first is None:
        assert "row 2: x" in (told := desk.problems(**tables)[0]) and ("order =" in told or "decimal_mark =" in told)
    else:
        study = desk.load(**tables)
        assert labels(study)[0] == {"x": first}
        asked = Requests(study).at(0, 1)[0].questions
        assert read_text(asked, cells[0]) == {"x": {"value": first}}


def chat(text, reply):
    return [{"role": "user", "content": text}, {"role": "assistant", "content": reply}]


@pytest.mark.parametrize(
    "form", ["{}", "Team: **{}**", '```json\n{{"why": "so", "team": "{}"}}\n```', "<answer>{}</answer>"]
)
@pytest.mark.parametrize("labelled", [True, False])
def test_a_conversation_is_sent_without_the_answer_that_ends_it(desk, form, labelled):
    rows = [
        {"text": chat(row["text"], form.format(row["team"])), "team": row["team"] if labelled else None}
        for row in desk.rows
    ]
    study = desk.load(rows)
    assert [sample.state["text"] for sample in study.samples.in_file_order()] == [row["text"][:1] for row in rows]
    assert "last reply is not sent" in study.notices[0]


def test_an_unlabelled_conversation_is_sent_without_the_yes_or_no_that_ends_it(desk):
    rows = [{"text": chat(f"Q{n}", reply)} for n, reply in enumerate(["Yes.", "no"])]
    assert [len(sample.state["text"]) for sample in desk.samples(rows, questions={"urgent": URGENT})] == [1, 1]


def test_a_reply_that_is_to_be_judged_is_sent(desk):
    replies = [("Yes", True), ("Yes", False), ("Go away", False), ("No", True)]
    rows = [{"text": chat(f"Q{n}", reply), "urgent": label} for n, (reply, label) in enumerate(replies)]
    assert [s.state["text"] for s in desk.samples(rows, questions={"urgent": URGENT})] == [r["text"] for r in rows]
