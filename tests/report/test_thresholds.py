import json

import pytest

from prober.report.write import write_report
from prober.scorer.score import score_run
from prober.study.gates import Gates
from tests.support import reports
from tests.support.folders import simulated_folder
from tests.support.reports import outputs, pair


def written(folder):
    return json.loads(outputs(folder)["thresholds.json"])


def test_an_adopted_cascade_gets_its_theta_with_the_model_that_answered_and_the_wording(tmp_path):
    stored = written(pair(tmp_path, wrong=1, fields={"model": "new-1.13.0"}))
    candidate = stored["candidates"]["new"]
    assert candidate["theta"] == score_run(tmp_path).verdicts["new"].threshold == 0
    assert (candidate["model"], candidate["fallback"], candidate["withheld"]) == ("new-1.13.0", "old", None)
    assert candidate["guarantee"] == {"risk_at_most": 0.03, "level": 0.95, "approximate": False, "samples": 300}
    assert stored["questions"]["topic"]["criteria"] == {"a": "A", "b": "B", "c": "C"}


def test_a_model_that_never_named_itself_is_null(tmp_path):
    assert written(pair(tmp_path, fields={"model": None}))["candidates"]["new"]["model"] is None


def test_it_says_which_confidences_are_derived(tmp_path):
    confidence = written(simulated_folder(tmp_path, 100))["candidates"]["new"]["confidence"]
    assert confidence == {"topic": "reported", "reply": "reported", "urgent": "abs(2 * p - 1)"}


@pytest.mark.parametrize(
    ("later", "cause"),
    [
        (lambda path: pair(path, wrong=40), "not_adopted"),
        (reports.no_incumbent, "not_adopted"),
        (lambda path: pair(path, finished=0.9), "unfinished"),
        (lambda path: pair(path, confidence=None), "no_confidence"),
        (reports.drifted, "voided"),
    ],
)
def test_a_theta_that_the_run_no_longer_earns_is_removed(tmp_path, later, cause):
    assert written(pair(tmp_path))["candidates"]["new"]["theta"] is not None
    candidate = written(later(tmp_path))["candidates"]["new"]
    assert (candidate["theta"], candidate["guarantee"], candidate["withheld"]) == (None, None, cause)


@pytest.mark.parametrize(("wrong", "margin", "decision"), [(40, 0.5, "adopt"), (0, 0.001, "insufficient_data")])
def test_post_hoc_gates_neither_earn_a_theta_nor_take_one_away(tmp_path, wrong, margin, decision):
    before = written(pair(tmp_path, wrong=wrong))
    score = score_run(tmp_path, Gates(accuracy_margin=margin))
    page = write_report(tmp_path, score).read_text("utf-8")
    assert score.verdicts["new"].decision == decision != before["candidates"]["new"]["decision"]
    assert json.loads((tmp_path / "thresholds.json").read_bytes()) == before
    assert "Post hoc" in page.split("<nav>")[0]
