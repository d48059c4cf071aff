import subprocess
import sys

import numpy as np
import orjson
import pytest

from prober.baseline.wire import ServedRequest
from prober.errors import InputError, ProberError
from prober.report.thresholds import thresholds
from prober.routing import Router, load_plan
from prober.scorer.score import score_run
from prober.store.folder import RunFolder
from prober.study.spec import Settings
from prober.targets.replies.probabilities import read_typed
from tests.support.folders import simulated_folder
from tests.support.verdicts import write_pair

KEEP = {"action": "keep", "candidate": None, "threshold": None, "model": None}


def plan_of(folder):
    score = score_run(folder)
    (folder / "thresholds.json").write_bytes(orjson.dumps(thresholds(score)))
    return score.plans["old"], load_plan(folder / "thresholds.json")


def test_it_keeps_exactly_the_answers_that_the_scorer_counted(tmp_path):
    plan, router = plan_of(simulated_folder(tmp_path, 600, accuracy=(0.85, 0.97), repeats=1, anchors=0).path)
    trials = [each for each in RunFolder(tmp_path).trials() if each["target"] == "new"]
    for answer in (answer for each in trials for answer in (each["answers"] or {}).values()):
        answer["value"] = answer.pop("raw_value", answer["value"])  # production applies no `only_if` of its own
    kept = [router.keeps(each["answers"], each["model"]) for each in trials]
    assert plan.action == router.action == "cascade" and sum(kept) / 600 == plan.share < 1


def test_what_the_plan_does_not_cover_falls_back(tmp_path):
    _, router = plan_of(write_pair(tmp_path, ("r" * 8 + "sl") * 50, "R" * 500))
    sure = {"topic": {"value": "a", "confidence": 0.31}}
    assert router.keeps(sure) and router.keeps(sure, "new-1") and not router.keeps(sure, "new-2")
    odd = [{"value": "z", "confidence": 1}, {"value": None}, {"value": "a"}, {"value": "a", "confidence": 95}]
    assert not any(map(router.keeps, [None, {}, *({"topic": each} for each in odd)]))


ASKED = {
    "team": {"type": "choice", "criteria": {"a": "A", "b": "B", "c": "C"}},
    "urgent": {"type": "noul", "instructions": "Urgent?"},
    "mood": {"type": "score", "criteria": ["low", "fair", "high"], "only_if": {"urgent": True}},
    "topics": {"type": "tags", "criteria": {"x": "X", "y": "Y"}, "only_if": {"mood": 2}},
}
CASCADE = Router("cascade", "new", "old", 0.3, None, ASKED, list(ASKED))
SERVED = {"team": {"type": "choice", "choice": "a", "confidence": 0.9}, "urgent": {"type": "noul", "noul": 0.1}}
SERVED |= {"mood": None, "topics": None}


def test_a_served_reply_is_kept_exactly_when_the_answers_that_a_run_stores_from_it_are():
    questions = Settings(name="t", samples={"state": ["text"]}, questions=ASKED).questions
    wire, rng, kept = ServedRequest(model="m", state="", questions=ASKED).questions, np.random.default_rng(0), []
    for _ in range(300):
        served = {n: q.answer(q.options(), rng.dirichlet([0.4] * len(q.options()))) for n, q in wire.items()}
        stored = {name: read_typed(name, questions[name], each) for name, each in served.items()}
        assert CASCADE.confidence(served) == pytest.approx(CASCADE.confidence(stored))
        assert CASCADE.keeps(served) == CASCADE.keeps(stored)
        kept.append(CASCADE.keeps(served))
    assert 50 < sum(kept) < 250


@pytest.mark.parametrize("team", [None, {"type": "refusal"}, {"choice": None}, {"choice": "z", "confidence": 1}])
def test_a_served_answer_that_is_refused_or_not_offered_falls_back(team):
    assert CASCADE.keeps(SERVED) and not CASCADE.keeps(SERVED | {"team": team})


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        ({"model": "m", "answers": SERVED}, "no answer to team, .* only to model, answers"),
        ({name.title(): each for name, each in SERVED.items()}, "only to Team"),
        (list(SERVED.values()), "given a list"),
        (SERVED | {"team": "a"}, "`choice` or `value`"),
        (SERVED | {"team": {"label": "a", "confidence": 0.9}}, "`choice` or `value`"),
        (SERVED | {"team": {"value": "a", "confidence": "0.99"}}, "`confidence` must be a number"),
        (SERVED | {"urgent": {"noul": "yes"}}, "`noul` must be a number"),
        (SERVED | {"urgent": {"value": "yes"}}, "True or False"),
    ],
)
def test_answers_that_it_cannot_read_raise_and_never_just_fall_back(answers, cause):
    with pytest.raises(ProberError, match=cause):
        CASCADE.keeps(answers)


@pytest.mark.parametrize(("new", "kept"), [("R", True), ("W", False)], ids=["replace", "keep"])
def test_a_plan_without_a_threshold_keeps_every_answer_or_none(tmp_path, new, kept):
    assert plan_of(write_pair(tmp_path, new * 200, "R" * 200))[1].keeps({"topic": {"value": "a"}}) == kept


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"{", "cannot be read"),
        (b"[]", "cannot be read"),
        (b'{"format": 1}', "no plan"),
        (orjson.dumps({"plans": {"a": KEEP, "b": KEEP}, "questions": {}, "graded": []}), "a, b"),
    ],
)
def test_a_file_with_no_usable_plan_is_refused(tmp_path, content, cause):
    (tmp_path / "thresholds.json").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        load_plan(tmp_path / "thresholds.json")


@pytest.mark.parametrize("edit", [{"action": "Keep"}, {"threshold": None}, {"threshold": "0.5"}, {"threshold": 31}])
def test_a_plan_that_was_edited_into_nonsense_is_refused(tmp_path, edit):
    plan = {"action": "cascade", "candidate": "new", "threshold": 0.5, "model": None} | edit
    (tmp_path / "plan.json").write_bytes(orjson.dumps({"plans": {"old": plan}, "questions": {}, "graded": []}))
    with pytest.raises(InputError, match="cannot be read"):
        load_plan(tmp_path / "plan.json")


def test_it_loads_none_of_the_heavy_libraries():
    code = "import sys, prober; prober.load_plan; print({'numpy', 'polars', 'pydantic', 'httpx'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"
