import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from prober.errors import InputError
from prober.files.toml import read_toml
from prober.records import Sample
from prober.study.bundled import corpus_path
from prober.study.cards import DataCard, read_card
from prober.study.digests import source_digests
from prober.study.jsonschema import study_schema
from prober.study.load import load_examples, load_study
from prober.study.sampleset import SampleSet
from tests.support.commands import write_jsonl

URGENT = {"type": "noul", "instructions": "Urgent?"}
LOCAL = {"floor": {"kind": "local", "examples": "examples.jsonl"}}


def test_problems_between_the_tables_and_of_the_rows_come_out_together(desk):
    desk.rows[1] |= {"id": "a"}
    desk.rows[2] |= {"team": "biling"}
    assert desk.problems(samples={"state": ["text"], "stratm": "x"}, targets={"jev": {"kind": "systemon"}}) == [
        "study.toml: samples.stratm: unknown key; did you mean 'stratum'?",
        "study.toml: targets.jev: unknown kind 'systemon'; did you mean 'systemone'?",
    ]
    assert desk.problems(samples={"state": ["text", "Team"]}) == [
        "study.toml: samples.state: 'Team' is the label column of team; targets would see the answer",
        "rows.jsonl: row 2: duplicate id 'a'; row 1 has it too",
        "rows.jsonl: row 3: team: 'biling' is not one of the options; did you mean 'billing'?",
    ]


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"samples": {"state": ["txt"]}}, "no column 'txt'; did you mean 'text'?"),
        ({"samples": {"state": ["text"], "stratum": "layer"}}, "no column 'layer'"),
        ({"samples": {"state": "text"}}, "samples.state: should be an array"),
        ({"samples": {"state": ["text", "TEXT"]}}, "listed twice"),
        ({"targets": {"a": {"kind": "systemone", "replaces": "a"}}}, "cannot replace itself"),
        ({"targets": {"a": {"kind": "systemone", "replaces": "lm"}, "llm": {"kind": "openai"}}}, "mean 'llm'?"),
        ({"targets": {"../a": {"kind": "systemone"}}}, "a name is 1 to 64 letters"),
        ({"targets": {"a": {"kind": "openai"}, "A": {"kind": "openai"}}}, "only in letter case"),
        ({"targets": {"a": {"kind": "command", "command": ["x"], "cwd": 1}}}, "targets.a.cwd: should be a path"),
        ({"targets": {"a": {"kind": "systemone", "concurrency": True}}}, "concurrency: should be a number"),
        ({"gates": {"pooled_question": "tem"}}, "did you mean 'team'?"),
        ({"gates": {"confident_errors": 3}}, "gates.confident_errors: should be less than 1"),
        ({"gates": {"confident_errors": 0}}, "gates.confident_errors: "),
        ({"gates": {"anchor_gap": "wide"}}, "gates.anchor_gap: should be a number or false"),
        ({"sources": {"main": {"path": "rows.jsonl", "role": "anchor"}}}, 'no source has the role "test"'),
        ({"sources": {"main": {"path": "rows.jsonl", "encoding": "hex"}}}, "unknown encoding"),
        ({"sources": {"main": {"path": "x" * 300}}}, "too long"),
        ({"sources": {"main": {"path": "~nobody-at-all/a"}}}, "no such home folder"),
    ],
)
def test_one_mistake_gets_one_plain_message(desk, tables, message):
    [problem] = desk.problems(**tables)
    assert message in problem


@pytest.mark.parametrize(
    ("only_if", "message"),
    [
        ({"tem": "billing"}, "no question 'tem'; did you mean 'team'?"),
        ({"urgent": True}, "stands earlier"),
        ({"team": "biling"}, "can never be 'biling'; did you mean 'billing'?"),
        ({"team": []}, "can never hold"),
    ],
)
def test_a_condition_that_cannot_hold_is_refused(desk, only_if, message):
    rows = [row | {"urgent": None} for row in desk.rows]
    [problem] = desk.problems(rows, questions={"team": desk.team, "urgent": URGENT | {"only_if": only_if}})
    assert message in problem


def test_a_missing_column_does_not_hide_the_rows_problems(desk):
    desk.rows[1]["id"] = "a"
    missing, duplicate = desk.problems(samples={"state": ["txt"]})
    assert "no column 'txt'" in missing
    assert "row 2: duplicate id" in duplicate


def test_a_label_stands_only_where_its_condition_holds(desk):
    questions = {"team": desk.team, "urgent": URGENT | {"only_if": {"team": "billing"}}}
    desk.rows[0]["urgent"] = desk.rows[2]["urgent"] = "是"
    study = desk.load(questions=questions)
    assert [sample.labels.get("urgent") for sample in study.samples.in_file_order()] == [True, None, True]
    assert study.notices == []
    desk.rows[1]["urgent"] = False
    assert desk.problems(questions=questions) == [
        "rows.jsonl: row 2: urgent has a label, but applies only if team is 'billing'; leave it blank"
    ]


def test_options_are_narrowed_in_the_rows_order_and_bind_the_label(desk):
    desk.team["options_from"] = "offered"
    desk.rows[0]["offered"], desk.rows[1]["offered"] = "Other | billing", ""
    assert [sample.options for sample in desk.samples()] == [{"team": ["other", "billing"]}, {}, {}]
    desk.rows[1]["offered"] = ["other"]
    assert desk.problems() == ["rows.jsonl: row 2: team: the label 'shipping' is not among this row's offered"]


def test_a_label_nested_in_the_state_is_refused(desk):
    rows = [row | {"meta": {"text": row["text"], "Team": row["team"]}} for row in desk.rows]
    assert "'meta.Team' equals the label of team" in desk.problems(rows, samples={"state": ["meta"]})[0]
    desk.team["label"] = "meta.team"
    assert "'meta' overlaps 'meta.team'" in desk.problems(rows, samples={"state": ["meta"]})[0]
    assert desk.samples(rows, samples={"state": ["meta.text"]})[0].state == {"meta.text": "Charged twice"}


def test_a_copy_of_the_label_under_another_name_is_pointed_out(desk):
    rows = [{"text": f"t{n}", "team": team, "queue": team} for n, team in enumerate(["billing", "other"] * 15)]
    assert "'queue' equals the label" in desk.load(rows, samples={"state": ["text", "queue"]}).notices[0]
    rows[-1]["queue"] = "billing"
    assert desk.load(rows, samples={"state": ["text", "queue"]}).notices == []


def test_the_same_data_as_csv_and_as_jsonl_gives_the_same_samples(desk):
    columns = {"samples": {"state": ["text", "turns", "before"], "tags": "tags"}}
    rows = [
        {"text": "[1]", "turns": [{"z": 1, "a": None}], "before": None, "team": "other", "tags": ["x", "y"]},
        {"text": " 007 ", "turns": [], "before": "hi", "team": "billing", "tags": []},
    ]
    (desk.folder / "rows.csv").write_text(
        'Export\nbefore,text,turns,team,tags\n,[1],"[{""z"":1,""a"":null}]",other,x;y\n\nhi, 007 ,[],Billing,\n'
    )
    samples = desk.samples(rows, **columns)
    assert repr(desk.samples(sources={"main": {"path": "rows.csv"}}, **columns)) == repr(samples)
    assert json.dumps(samples[0].state) == '{"text": "[1]", "turns": [{"z": 1, "a": null}], "before": null}'
    assert [sample.id for sample in samples] == ["1", "2"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"text": "x" * 5 * 2**20}, "row 2: the state is 5.0 MiB; the limit is 4 MiB"),
        ({"text": json.loads("[" * 70 + "]" * 70)}, "row 2: the state nests deeper than the limit of 64"),
        ({"text": json.loads("[" * 400 + "]" * 400)}, "row 2: it nests deeper than the limit of 254"),
        ({"id": 10**30}, "row 2: id: 1e+30 is too long a number to be read exactly"),
        ({"id": None}, "row 2: id is blank"),
    ],
)
def test_a_sample_that_cannot_be_sent_is_named(desk, change, message):
    desk.rows[1] |= change
    [problem] = desk.problems()
    assert message in problem


def test_a_source_with_nothing_in_it_is_refused(desk):
    assert desk.problems([]) == ["rows.jsonl: it has no rows"]
    assert "no row has any text" in desk.problems([row | {"text": ""} for row in desk.rows])[0]


def test_examples_may_not_overlap_the_samples_in_any_spelling(desk):
    examples = [{"text": "New text", "team": "other"}]
    write_jsonl(desk.folder / "examples.jsonl", examples)
    study = desk.load(targets=LOCAL)
    assert study.examples["floor"] == load_examples(study.spec, "floor") != []
    write_jsonl(desk.folder / "examples.jsonl", [*examples, {"text": " REFUND  ｍｅ", "team": "other"}])
    [problem] = desk.problems(targets=LOCAL)
    assert problem.startswith("examples.jsonl: row 2: this example overlaps rows.jsonl row 3")


def test_no_message_quotes_a_private_source(desk):
    rows = [{"id": "SECRET", "text": "SECRET", "team": label} for label in ("SECRET", ["SECRET"])]
    (desk.folder / "headless.csv").write_text("SECRET one,SECRET two\nSECRET,SECRET\n")
    sources = {"main": {"path": "rows.jsonl", "private": True}, "more": {"path": "headless.csv", "private": True}}
    told = "\n".join(desk.problems(rows, sources=sources))
    assert "SECRET" not in told
    assert all(part in told for part in ("row 1: team", "row 2: duplicate id", "headless.csv: no column 'text'"))


def test_a_private_source_that_git_would_commit_is_refused(desk):
    def git(*arguments):
        subprocess.run(["git", *arguments], cwd=desk.folder, check=True, capture_output=True)

    sources = {"main": {"path": "rows.jsonl", "private": True}}
    git("init")
    assert "git would commit it" in desk.problems(sources=sources)[0]
    (desk.folder / ".gitignore").write_text("rows.jsonl\n")
    assert len(desk.samples(sources=sources)) == 3
    git("add", "--force", "rows.jsonl")
    assert "git tracks it" in desk.problems(sources=sources)[0]


def test_a_built_sources_deviations_are_carried_along(desk):
    (desk.folder / "rows.card.json").write_text('{"deviations": ["Too many disputes."]}')
    assert desk.load().deviations == ["Too many disputes."]
    (desk.folder / "rows.card.json").write_text("[]")
    assert "damaged" in desk.problems()[0]


def test_a_windows_path_in_double_quotes_gets_advice(tmp_path):
    (tmp_path / "study.toml").write_text('path = "C:\\Users\\me"')
    with pytest.raises(InputError, match="single quotes"):
        load_study(tmp_path)


@pytest.mark.parametrize("text", ["a = " + "[" * 5000, "a" + ".a" * 200_000 + " = 1"], ids=["arrays", "keys"])
def test_a_study_file_that_nests_without_end_is_refused(tmp_path, text):
    (tmp_path / "study.toml").write_text(text)
    with pytest.raises(InputError, match=r"too deeply|limit of 100 parts"):
        load_study(tmp_path)


def test_loading_a_text_file_imports_no_heavy_library(desk):
    code = "import sys, pathlib, prober.study.load as m; m.load_study(pathlib.Path(sys.argv[1])); print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code, desk.write()], text=True).split()
    assert "orjson" in imported
    assert not {"polars", "numpy", "fastexcel", "genai_prices", "dateutil"} & set(imported)


@given(st.permutations(range(6)), st.integers(0, 9))
def test_digests_ignore_order_and_seed_and_see_each_change(order, seed):
    def digests(order, seed=0, text="t", label=True):
        samples = (Sample("s", str(n), {"x": "t" if n else text}, {"q": True if n else label}) for n in order)
        return source_digests(SampleSet(samples, seed))["s"]

    plain, retyped, relabelled = digests(range(6)), digests(order, text="u"), digests(order, label=False)
    assert digests(order, seed) == plain
    assert (retyped.labels == plain.labels, retyped.states == plain.states) == (True, False)
    assert (relabelled.labels == plain.labels, relabelled.states == plain.states) == (False, True)


def test_large_samples_are_found_by_size():
    samples = SampleSet(Sample("s", str(size), {"x": "x" * size}) for size in (10, 1000, 20))
    assert [sample.id for sample in samples.larger_than(500)] == ["1000"]


def test_the_published_schema_is_current():
    published = Path(__file__).parents[2] / "docs" / "study.schema.json"
    assert published.read_text("utf-8").strip() == study_schema(), "run: prober schema > docs/study.schema.json"


def test_the_schema_accepts_the_bundled_study_and_catches_a_typo():
    validator = jsonschema.Draft202012Validator(json.loads(study_schema()))
    study = read_toml(corpus_path() / "intent" / "study.toml")
    validator.validate(study)
    study["targets"]["jev"]["modle"] = "x"
    assert not validator.is_valid(study)


def test_a_top_level_key_added_at_the_end_is_told_where_it_belongs(desk):
    [problem] = desk.problems(sources={"main": {"path": "rows.jsonl", "corrections": "c.csv"}})
    assert "belongs at the top of the file" in problem


def test_a_key_in_place_of_its_variable_is_explained_and_not_repeated(desk):
    [problem] = desk.problems(targets={"jev": {"kind": "systemone", "api_key_env": "sk-made-up"}})
    assert "name of an environment variable" in problem and "sk-made-up" not in problem


def test_a_data_card_tells_who_wrote_a_source():
    card = read_card(corpus_path() / "intent/simulated.jsonl")
    assert card.writer.models and card.reviewer.models and card.disputed <= card.reviewed
    assert DataCard.model_validate_json(card.model_dump_json()) == card
