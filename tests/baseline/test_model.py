import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from prober.baseline.model import Baseline
from prober.baseline.wire import AskedChoice, AskedScore, ServedRequest
from prober.records import Sample
from prober.study.questions import Question
from tests.support.tickets import QUESTIONS, tickets

TOPIC = QUESTIONS["topic"]


def train(method, rows, questions=QUESTIONS, fields=("text",)):
    examples = [
        Sample("examples", "", {f: row[f] for f in fields}, {name: row[name] for name in questions if name in row})
        for row in rows
    ]
    return Baseline(method, TypeAdapter(dict[str, Question]).validate_python(questions), examples)


def ask(baseline, state, questions=QUESTIONS):
    return baseline.answer(ServedRequest(model="any", state=state, questions=questions))


@pytest.fixture(scope="module", params=["linear", "nearest"])
def method(request):
    return request.param


@pytest.fixture(scope="module")
def desk(method):
    return train(method, tickets("hi", "hello", "dear team"))


def test_it_learns_each_type_of_question(desk):
    for row in tickets("good day"):
        answers = ask(desk, {"text": row["text"]})
        assert answers["topic"]["choice"] == row["topic"]
        assert np.argmax(list(answers["mood"]["probabilities"].values())) == row["mood"]
        assert (answers["urgent"]["noul"] > 0.5) == row["urgent"]


def test_narrowed_options_share_all_the_probability(desk):
    narrowed = TOPIC | {"criteria": {"login": "On login", "shipping": None}}
    answer = ask(desk, "refund my invoice, refund it, password", {"topic": narrowed})["topic"]
    assert answer["choice"] == "login" and "x_trained" not in answer
    assert answer["probabilities"].keys() == {"login", "shipping"}
    assert sum(answer["probabilities"].values()) == pytest.approx(1, abs=1e-5)


def test_the_order_of_the_examples_changes_nothing(method, desk):
    rows = tickets("hi", "hello", "dear team")
    random.Random(0).shuffle(rows)
    assert ask(train(method, rows), "reset my 包裹") == ask(desk, "reset my 包裹")


def test_case_width_and_a_bare_string_change_nothing(desk):
    assert ask(desk, "ＲＥＦＵＮＤ  My invoice") == ask(desk, {"text": "refund my invoice", "unknown": "password"})


def test_a_question_is_known_by_its_wording_and_not_by_its_id_or_order(desk):
    reordered = TOPIC | {"criteria": dict(reversed(TOPIC["criteria"].items()))}
    assert ask(desk, "refund", {"mood": reordered})["mood"] == ask(desk, "refund")["topic"]


@pytest.mark.parametrize(
    "change", [{"instructions": "Which desk is wrong?"}, {"criteria": {"billing": "Not billing", "login": None}}]
)
def test_another_question_gets_no_opinion_even_under_a_trained_id(desk, change):
    answer = ask(desk, "refund my invoice", {"topic": TOPIC | change})["topic"]
    assert len(set(answer["probabilities"].values())) == 1
    assert (answer["confidence"], answer["x_trained"]) == (0, False)


def test_questions_worded_alike_keep_their_own_labels(method):
    twins = dict.fromkeys(("urgent", "calm"), QUESTIONS["urgent"])
    baseline = train(method, [row | {"calm": not row["urgent"]} for row in tickets("hi", "hello")], twins)
    answers = ask(baseline, "hurry now", twins)
    assert answers["urgent"]["noul"] > 0.5 > answers["calm"]["noul"]


def test_one_example_is_enough_to_answer_but_not_to_be_sure(method):
    answers = ask(train(method, [{"text": "", "topic": "login"}]), "anything")
    assert answers["topic"]["choice"] == "login" and 0 < answers["topic"]["confidence"] <= 0.5
    assert answers["urgent"] == {"type": "noul", "noul": 0.5, "x_trained": False}


def test_one_example_a_class_is_enough(method):
    baseline = train(method, [{"text": "refund", "topic": "billing"}, {"text": "password", "topic": "login"}])
    assert [ask(baseline, text)["topic"]["choice"] for text in ("a refund", "my password")] == ["billing", "login"]


def test_long_shared_fields_do_not_drown_the_short_one(method):
    rng = random.Random(0)
    pages = ["".join(rng.choices("abcdefghijklmnopqrstuvwxyz ", k=600)) for _ in range(40)]

    def rows(*openings):
        return [row | dict.fromkeys(("page", "menu", "footer"), rng.choice(pages)) for row in tickets(*openings)]

    fields = ("page", "menu", "footer", "text")
    baseline = train(method, rows("hi", "hello", "dear team"), {"topic": TOPIC}, fields)
    for row in rows("good day"):
        assert ask(baseline, {field: row[field] for field in fields})["topic"]["choice"] == row["topic"]


def test_labels_that_cannot_be_learnt_give_low_confidence(method):
    rng = random.Random(0)
    rows = [{"text": f"{rng.getrandbits(64):x}", "topic": rng.choice(list(TOPIC["criteria"]))} for _ in range(400)]
    baseline = train(method, rows[:300])
    assert np.mean([ask(baseline, row["text"])["topic"]["confidence"] for row in rows[300:]]) < 0.15


def test_confidence_follows_the_published_formulas():
    choice = AskedChoice(type="choice", criteria=dict.fromkeys("abc"))
    assert choice.answer(choice.options(), np.array([0.15, 0.82, 0.03]))["confidence"] == 0.73
    score = AskedScore(type="score", criteria=["cold", "neutral", "warm"])
    answer = score.answer(score.options(), np.array([0.1, 0.7, 0.2]))
    assert (answer["score"], answer["confidence"]) == (1.1, 0.55)


@given(st.text() | st.lists(st.text()) | st.dictionaries(st.sampled_from(["text", "x"]), st.none() | st.floats()))
def test_any_state_gets_a_distribution_whose_top_is_the_choice(desk, state):
    answer = ask(desk, state)["topic"]
    assert sum(answer["probabilities"].values()) == pytest.approx(1, abs=1e-5)
    assert answer["probabilities"][answer["choice"]] == max(answer["probabilities"].values())
