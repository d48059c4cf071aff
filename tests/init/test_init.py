import csv
import re
import subprocess
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prober.errors import InputError
from prober.init.create import copy_bundled, create_from_file
from prober.init.options import InitOptions
from prober.study.load import load_spec, load_study
from tests.support.commands import prober, write_jsonl

TEAMS = ["billing", "None", "yes"]


def tickets(count=60, **columns):
    return [
        {"text": f"请看第{n}条消息", "team": TEAMS[n % 3], **{name: make(n) for name, make in columns.items()}}
        for n in range(count)
    ]


def save_csv(path, rows, encoding="utf-8", **dialect):
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows([rows[0], *(row.values() for row in rows)])
    return path


def start(folder, rows, labels=("team",), **options):
    told = create_from_file(folder / "new", InitOptions(write_jsonl(folder / "in.jsonl", rows), labels, **options))
    return load_study(folder / "new"), "\n".join(told)


def test_the_command_writes_a_study_that_sends_nothing_out(tmp_path):
    save_csv(tmp_path / "in.csv", tickets(), "gb18030")
    told = prober("init", "my study", "--from", "in.csv", "--label", "Team", cwd=tmp_path).stdout
    assert "as gb18030: 30 samples, and 30 examples" in told
    assert "--encoding" in told
    assert told.endswith("Next: prober run 'my study/study.toml'\n")
    targets = load_study(tmp_path / "my study").spec.targets
    assert [(target.kind, target.replaces) for target in targets.values()] == [("local", "nearest"), ("local", None)]


def test_the_commented_targets_and_gates_are_valid_once_uncommented(tmp_path):
    start(tmp_path, tickets())
    path = tmp_path / "new" / "study.toml"
    head, mark, tail = path.read_text("utf-8").partition("# [targets.jev]")
    path.write_text(head + re.sub(r"(?m)^# (?=\[|\w+ = )", "", mark + tail), "utf-8")
    assert load_spec(path).targets["jev"].replaces == "llm"


def test_the_bundled_study_is_copied_with_its_lock(tmp_path):
    copy_bundled(tmp_path / "demo")
    study = load_study(tmp_path / "demo")
    assert study.frozen
    assert all(source.path.parent == tmp_path / "demo" for source in study.spec.sources.values())


def test_each_label_column_becomes_a_question_of_its_kind(tmp_path):
    rows = tickets(urgent=lambda n: ["TRUE", "否", 1, "no"][n % 4], stars=lambda n: [10, 2, 1][n // 20])
    rows[0]["team"] = " Billing "
    questions = start(tmp_path, rows, ["team", "urgent", "stars"], ordered=["stars"])[0].spec.questions
    assert [question.type for question in questions.values()] == ["choice", "noul", "score"]
    assert (list(questions["team"].criteria), questions["stars"].criteria) == (TEAMS, ["1", "2", "10"])


def test_columns_that_could_give_the_label_away_stay_out_of_the_state(tmp_path):
    rows = tickets(
        ticket_id=lambda n: f"{TEAMS[n % 3]} {n}",
        previous=lambda n: f"Anything else for order {n % 7}?",
        queue=lambda n: f"Handled by the people on floor {n % 3}.",
        summary=lambda n: f"Sent on to {TEAMS[n % 3]} as case {n}",
        urgent=lambda n: ["yes", "no"][n % 2],
        annotator_notes=lambda n: f"A long and free remark, the {n}th of many.",
        created=lambda n: f"2024-01-01 10:{n:02}",
        meta=lambda n: {"gold": TEAMS[n % 3], "subject": f"About my order {n}"},
        offered=lambda n: TEAMS,
    )
    study, told = start(tmp_path, rows)
    assert study.spec.samples.state == ["text", "previous", "meta.subject", "offered"]
    assert "Left out: queue (it gives team away)" in told


def test_labels_that_differ_only_in_punctuation_are_pointed_out(tmp_path):
    _, told = start(tmp_path, [*tickets(), {"text": "One", "team": "billing+"}, {"text": "Two", "team": "Billing."}])
    assert "4 options" in told and "kept apart: 'billing', 'billing+'" in told


def test_the_split_is_stratified_and_keeps_duplicates_on_one_side(tmp_path):
    rows = tickets() + [row | {"text": f" {row['text'].replace('1', '１')}"} for row in tickets()]
    study, told = start(tmp_path, [*rows, {"text": "只有一条", "team": "rare"}], example_share=0.25)
    assert "121 rows hold 61 different texts" in told
    assert Counter(example.labels["team"] for example in study.examples["linear"]) == dict.fromkeys(TEAMS, 10)
    assert Counter(sample.labels["team"] for sample in study.samples) == dict.fromkeys(TEAMS, 30) | {"rare": 1}


def test_the_split_follows_the_seed_and_not_the_format_or_order(tmp_path):
    rows = tickets(
        id=lambda n: f"{n:03}", turns=lambda n: [f"Turn {n}"], before=lambda n: f"Hi {n}!" if n % 2 else None
    )

    def samples(name, file, seed=0):
        create_from_file(tmp_path / name, InitOptions(file, ["team"], seed=seed))
        return list(load_study(tmp_path / name).samples)

    clean = samples("a", write_jsonl(tmp_path / "a.jsonl", rows[1:] + rows[:1]))
    assert samples("b", save_csv(tmp_path / "b.csv", rows[::-1], "utf-16", delimiter=";")) == clean
    assert {sample.id for sample in samples("c", tmp_path / "a.jsonl", 1)} != {sample.id for sample in clean}


def test_rows_with_no_label_are_kept_and_those_with_no_text_are_told(tmp_path):
    odd = [{"text": "Unseen"}, {"text": "", "team": "yes"}, {"text": "Lost", "team": "#N/A"}, {"text": "?", "team": []}]
    study, told = start(tmp_path, [*tickets(id=lambda n: n // 2), *odd])
    assert "Kept 2 rows with no label among the samples (rows 61, 64)" in told
    assert "such as #N/A, for a label (row 63)" in told
    assert "Skipped 1 row with no text (row 62)" in told
    assert Counter(sample.labels.get("team") for sample in study.samples) == dict.fromkeys(TEAMS, 10) | {None: 2}


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (tickets(), {"labels": ["tem"]}, "no column 'tem'; did you mean 'team'"),
        (tickets(), {"labels": []}, r"--label\n.*known: text, team"),
        (tickets(), {"labels": ["text"]}, "too many different values"),
        (tickets(), {"state": ["text", "TEAM"]}, "is the label column"),
        (tickets(), {"id": "team"}, "cannot be the id"),
        (tickets(), {"ordered": ["team"]}, "needs figures"),
        (tickets(1), {}, "only one value"),
        (tickets(3), {}, "too few rows"),
        ([{"amount": n, "team": TEAMS[n % 3]} for n in range(9)], {}, "name it with --state"),
        (tickets(text=lambda n: f"Text {n}" if n else "x" * 5 * 2**20), {}, "row 1: the state is 5.0 MiB"),
    ],
)
def test_a_file_that_cannot_make_a_study_leaves_nothing_behind(tmp_path, rows, options, message):
    with pytest.raises(InputError, match=message):
        start(tmp_path, rows, **options)
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("name", ["study.toml", "split", "study.lock"])
def test_nothing_is_overwritten(tmp_path, name):
    (tmp_path / "new").mkdir()
    (tmp_path / "new" / name).write_text("mine")
    with pytest.raises(InputError, match="never overwrites"):
        start(tmp_path, tickets())
    assert [(file.name, file.read_text()) for file in (tmp_path / "new").iterdir()] == [(name, "mine")]


def test_git_would_commit_the_study_and_none_of_the_rows(tmp_path):
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    with pytest.raises(InputError, match=r"in\.jsonl: this source is private, but git would commit it"):
        start(tmp_path, tickets(), private=True)
    (tmp_path / ".gitignore").write_text("in.jsonl\n")
    assert start(tmp_path, tickets(), private=True)[0].spec.sources["samples"].private
    assert all(file.stat().st_mode & 0o077 == 0 for file in (tmp_path / "new/split").glob("*.jsonl"))
    listed = subprocess.check_output(["git", "ls-files", "--others", "--exclude-standard", "new"], cwd=tmp_path)
    assert listed.split() == [b"new/study.toml"]


@given(st.text(st.characters(codec="utf-8"), min_size=1, max_size=12).filter(str.strip))
def test_any_text_can_name_a_label_or_its_column(tmp_path_factory, name):
    rows = [{"the message text": f"Text {n}", f"{name}!": [f"{name} a", f"{name} b"][n % 2]} for n in range(8)]
    study, _ = start(tmp_path_factory.mktemp("any"), rows, [f"{name}!"])
    [question] = study.spec.questions.values()
    assert set(question.criteria) == {f"{name} a".strip(), f"{name} b".strip()}


def test_texts_that_differ_only_in_punctuation_stay_on_one_side(tmp_path):
    study, _ = start(tmp_path, tickets() + [row | {"text": row["text"] + "!!"} for row in tickets()])
    trained = {example.state["text"].rstrip("!") for example in study.examples["linear"]}
    assert len(trained) == 30 and trained.isdisjoint(sample.state["text"].rstrip("!") for sample in study.samples)


def test_a_label_that_one_row_has_is_pointed_out(tmp_path):
    _, told = start(tmp_path, [*tickets(), {"text": "One more", "team": "biling"}])
    assert "In one row only, so perhaps a slip: 'biling'" in told


def test_a_source_added_later_needs_no_more_columns_than_the_first_file_had(tmp_path):
    _, told = start(tmp_path, tickets())
    save_csv(tmp_path / "real.csv", [{"text": "真的", "team": "billing"}])
    with (tmp_path / "new" / "study.toml").open("a") as file:
        file.write('[sources.real]\npath = "../real.csv"\nrole = "anchor"\n')
    assert load_study(tmp_path / "new").samples.counts["real"] == 1
    assert "Ids are the rows' positions" in told


@pytest.mark.parametrize(
    ("cell", "kind", "options"),
    [
        (lambda n: ["a, b", "b|c", "c", "a;c"][n % 4], "tags", "abc"),
        (lambda n: [["a", "b"], [], ["c"]][n % 3], "tags", "abc"),
        (lambda n: {"a": n % 2 == 0, "b": n % 3 == 0}, "tags", "ab"),
        (lambda n: [["a"], '"b"', "['c']"][n % 3], "choice", "abc"),
        (lambda n: ["Pay, late", "Pay, twice", "Box, lost"][n % 3], "choice", ["Box, lost", "Pay, late", "Pay, twice"]),
        (lambda n: n % 25, "choice", sorted(map(str, range(25)))),
        (lambda n: [200, 404, 500][n % 3], "choice", ["200", "404", "500"]),
        (lambda n: f"${n * 7}.50", "number", ""),
        (lambda n: n * n, "number", ""),
        (lambda n: f"{n % 28 + 1}/02/2026", "date", ""),
        (lambda n: n % 2 == 0, "noul", ["true", "false"]),
    ],
)
def test_the_cells_show_the_kind_of_question(tmp_path, cell, kind, options):
    study, _ = start(tmp_path, tickets(team=cell))
    question = study.spec.questions["team"]
    assert (question.type, list(getattr(question, "criteria", ()))) == (kind, list(options))
    assert all("team" in sample.labels for sample in study.samples)


def test_a_file_with_no_header_is_read_by_position(tmp_path):
    (tmp_path / "in.tsv").write_text("".join(f"{row['text']}\t{row['team']}\n" for row in tickets()), "utf-8")
    create_from_file(tmp_path / "new", InitOptions(tmp_path / "in.tsv", ["2"]))
    study = load_study(tmp_path / "new")
    assert len(study.samples) + len(study.examples["linear"]) == 60
    assert list(study.spec.questions["label"].criteria) == TEAMS


@pytest.mark.parametrize("labels", [[], ["annotations"], ["label"]])
def test_the_path_of_a_nested_label_is_suggested_and_works(tmp_path, labels):
    def annotations(team):
        return [{"completed_by": 1, "result": [{"type": "choices", "value": {"choices": [team]}}]}]

    rows = [{"data": {"text": row["text"]}, "annotations": annotations(row["team"])} for row in tickets()]
    with pytest.raises(InputError, match=r"--label annotations\.0\.result\.0\.value\.choices$") as error:
        start(tmp_path, rows, labels)
    study, _ = start(tmp_path, rows, [str(error.value).split()[-1]])
    assert (study.spec.samples.state, list(study.spec.questions["label"].criteria)) == (["data.text"], TEAMS)


@pytest.mark.parametrize("label", ["team", "messages.-1.content"])
def test_a_last_turn_that_is_the_label_is_not_copied(tmp_path, label):
    def row(text, team):
        turns = [{"role": "user", "content": text}, {"role": "assistant", "content": team}]
        return {"messages": turns} | ({"team": team} if label == "team" else {})

    study, told = start(tmp_path, [row(**ticket) for ticket in tickets()], [label])
    assert "The last turn of messages is the answer" in told
    assert "assistant" not in (tmp_path / "new/split/samples.jsonl").read_text("utf-8")
    assert {label for sample in study.samples for label in sample.labels.values()} == set(TEAMS)


def test_a_cancelled_or_disputed_annotation_is_no_label(tmp_path):
    def annotation(team, **marks):
        return {"result": [{"value": {"choices": [team]}}], **marks}

    given = [
        [annotation("wrong", was_cancelled=True), annotation("billing")],
        [annotation("wrong"), annotation("billing", ground_truth=True)],
        [annotation("wrong"), annotation("billing"), annotation("billing")],
        [annotation("wrong", was_cancelled=True)],
        *([annotation(team)] * 2 for team in TEAMS * 9),
    ]
    rows = [{"text": f"message {n}", "annotations": listed} for n, listed in enumerate(given)]
    study, told = start(tmp_path, rows, ["annotations.0.result.0.value.choices"])
    assert list(study.spec.questions["label"].criteria) == TEAMS
    assert "annotators disagree in 1 row, left without a label (row 3)" in told
    assert "2 rows with no label" in told
    path = tmp_path / "new" / "study.toml"
    path.write_text(path.read_text("utf-8").replace("split/samples.jsonl", "../few.jsonl"), "utf-8")
    write_jsonl(tmp_path / "few.jsonl", [{"id": 1, **rows[2]}])
    assert any("annotators disagree" in notice for notice in load_study(path).notices)


def test_a_mark_for_a_missing_value_is_no_option(tmp_path):
    marks = ["nan", "NULL", "N/A", "-", "?", "<NA>"]
    study, told = start(tmp_path, tickets() + [{"text": f"odd {mark}", "team": mark} for mark in marks])
    assert list(study.spec.questions["team"].criteria) == TEAMS
    assert "count as no label: 'nan', 'NULL'" in told
    assert sum(not sample.labels for sample in study.samples) == len(marks)


@pytest.mark.parametrize(
    ("cells", "kind", "labels"),
    [
        (["+", "-", "0"], "choice", ["+", "-", "0"]),
        (["['a' 'b']", "['a']", "[\"it's\"\n 'b']"], "tags", [["a", "b"], ["a"], ["b", "it's"]]),
        ([1767225600000, 1767312345678, -86400000000], "date", ["2026-01-01", "2026-01-02", "1967-04-07"]),
        ([1767225600, 1767312000], "date", ["2026-01-01", "2026-01-02"]),
        ([4006381333931, 1767225601], "choice", ["4006381333931", "1767225601"]),
    ],
)
def test_a_column_as_pandas_saves_it_gives_its_question(tmp_path, cells, kind, labels):
    study, _ = start(tmp_path, tickets(team=lambda n: cells[n % len(cells)]))
    assert study.spec.questions["team"].type == kind
    assert {repr(sample.labels["team"]) for sample in study.samples} == set(map(repr, labels))


def test_a_study_keeps_the_language_that_it_was_made_in(tmp_path, monkeypatch):
    monkeypatch.setenv("PROBER_LANG", "zh")
    assert start(tmp_path, tickets())[0].spec.report.language == "zh"
