"""--early-stop through the engine, and what the scorer makes of the folder."""

import random

import pytest

from prober.run.progress.status import read_status
from prober.store.folder import RunFolder
from tests.support.commands import write_jsonl
from tests.support.runs import topic_of

SAMPLES = 400
DRAWS = [random.Random(number).random() for number in range(SAMPLES)]


def worse(number):
    return DRAWS[number] >= 0.25


def good(number):
    return DRAWS[number] >= 0.05


@pytest.fixture(autouse=True)
def _sized(desk):
    desk.resize(SAMPLES)


def recorded(desk, name, right, **keys):
    rows = [{"sample": f"s{n}", "answers": {"topic": topic_of(n, right=right(n))}} for n in range(SAMPLES)]
    return {"kind": "recorded", "path": write_jsonl(desk.home / f"{name}.jsonl", rows).name, "context": "none", **keys}


def assert_rejected_early(desk, result):
    verdict = desk.score().verdicts["new"]
    assert result.exit_status == 0 and verdict.decision == "reject" and verdict.threshold is None
    assert verdict.early_stop.worse and f"after {verdict.early_stop.pairs} pairs" in result.stops["new"].message
    assert read_status(RunFolder(desk.out)).state == "finished"


@pytest.mark.parametrize(("new_rpm", "old_rpm"), [(600, 600), (6000, 120), (120, 6000)])
def test_a_clearly_worse_candidate_saves_most_calls_on_both_sides_whichever_is_quicker(desk, new_rpm, old_rpm):
    new = {"right": worse, "replaces": "old", "requests_per_minute": new_rpm}
    result = desk.simulate({"new": new, "old": {"right": good, "requests_per_minute": old_rpm}}, early_stop=True)
    assert_rejected_early(desk, result)
    assert max(desk.asked().values()) <= SAMPLES / 4


@pytest.mark.parametrize("from_files", [{"old"}, {"new"}, {"old", "new"}])
def test_it_stops_against_recorded_answers_too(desk, from_files):
    sides = {"new": {"right": worse, "replaces": "old"}, "old": {"right": good}}
    targets = {
        name: recorded(desk, name, **side) if name in from_files else side | {"requests_per_minute": 600}
        for name, side in sides.items()
    }
    assert_rejected_early(desk, desk.simulate(targets, early_stop=True))
    assert len(desk.sent) <= SAMPLES / 4


def test_run_again_it_sends_nothing_with_the_flag_and_finishes_without_it(desk):
    targets = {"new": {"right": worse, "replaces": "old"}, "old": {"right": good}}
    desk.simulate(targets, early_stop=True)

    assert_rejected_early(desk, desk.simulate(targets, early_stop=True))
    assert not desk.sent

    assert desk.simulate(targets).stops == {} and len(desk.trials()) == 2 * SAMPLES
    assert desk.score().verdicts["new"].early_stop is None


def test_the_incumbent_goes_on_for_a_candidate_that_holds_up(desk):
    candidates = {"new": {"right": worse, "replaces": "old"}, "equal": {"right": good, "replaces": "old"}}
    result = desk.simulate(candidates | {"old": {"right": good}}, early_stop=True)
    assert list(result.stops) == ["new"] and desk.asked()["equal"] == desk.asked()["old"] == SAMPLES


def test_neither_an_outage_nor_a_stopped_rival_abandons_or_holds_up_a_candidate(desk):
    new = {"replaces": "old", "script": lambda _, now: 503 if 0.5 < now < 30 else None}
    old = {"script": lambda _, now: 503 if now > 32 else None, "patience_s": 20, "requests_per_minute": 600}
    result = desk.simulate({"new": new, "old": old}, early_stop=True)
    assert list(result.stops) == ["old"] and desk.score().targets["new"].answered == SAMPLES
