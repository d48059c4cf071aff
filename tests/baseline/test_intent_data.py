import re

import pytest

from prober.study.bundled import corpus_path
from prober.study.load import load_examples, load_spec
from tests.support.commands import read_jsonl

INTENT = corpus_path() / "intent"
WRITTEN = ["examples.jsonl", "simulated.jsonl"]
DATE = (
    r"\d\d ?年|(19|20)\d\d|[\d一二两三四五六七八九十] ?(岁|月|年前)"
    r"|[去前今]年|[大高初研][一二三四]|年级|[零一二九][零一二三四五六七八九]年"
)


def questions(name):
    return {row["current_question"] for row in read_jsonl(INTENT / name)} - {None}


def test_the_baselines_train_on_no_question_that_they_are_tested_on():
    assert questions("examples.jsonl").isdisjoint(questions("prompts.jsonl") | questions("boundary.jsonl"))


def test_only_short_replies_are_in_both_the_examples_and_the_samples():
    examples, samples = ({row["user_message"] for row in read_jsonl(INTENT / name)} for name in WRITTEN)
    assert max(map(len, examples & samples)) <= 4


@pytest.mark.parametrize("name", WRITTEN)
def test_the_commonest_replies_are_there_under_several_questions(name):
    rows = read_jsonl(INTENT / name)
    for reply in ("有", "没有", "嗯", "不记得", "选?[A-D]", "第.个"):
        assert len({row["current_question"] for row in rows if re.fullmatch(reply, row["user_message"])}) >= 4, reply


@pytest.mark.parametrize("name", WRITTEN)
def test_a_date_pattern_does_not_settle_whether_there_is_a_new_event(name):
    rows = read_jsonl(INTENT / name)
    right = sum(bool(re.search(DATE, row["user_message"])) == row["has_new_dated_event"] for row in rows)
    assert right / len(rows) < 0.87


def test_the_examples_cover_every_option():
    spec = load_spec(INTENT / "study.toml")
    examples = load_examples(spec, "linear")
    for name in ("intent", "answer_class"):
        assert {row.labels[name] for row in examples if name in row.labels} == set(spec.questions[name].criteria)


@pytest.mark.parametrize("name", ["prompts.jsonl", "examples.jsonl", "boundary.jsonl"])
def test_a_multiple_choice_question_offers_the_classes_of_its_options(name):
    for row in read_jsonl(INTENT / name):
        assert (row["layer"] == "no_focus") == (row["current_question"] is None)
        offered = sorted(option["answer_class"] for option in row["options"])
        assert offered == (sorted(row["answer_classes"]) if row["layer"] == "choice" else [])


@pytest.mark.parametrize("name", ["examples.jsonl", "boundary.jsonl"])
def test_the_labels_agree_with_each_other(name):
    for row in read_jsonl(INTENT / name):
        if row["intent"] == "answer_current_focus":
            assert row["current_question"] and row["answer_class"] in row["answer_classes"]
        else:
            assert row["answer_class"] is None
            assert row["has_new_dated_event"] or row["intent"] != "provide_new_evidence"
