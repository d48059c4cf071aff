import orjson
import pytest

from prober.guard.context.documents import Document
from prober.guard.context.snapshot import ContextSnapshot, snapshot_path
from prober.report.thresholds import thresholds
from prober.report.write import write_report
from prober.scorer.score import score_run
from prober.study.gates import Gates
from tests.support import reports
from tests.support.folders import simulated_folder
from tests.support.reports import pair


def written(folder):
    return orjson.loads(orjson.dumps(thresholds(score_run(folder.path))))


def test_a_cascade_gets_its_theta_with_the_model_that_answered_and_the_whole_wording(tmp_path):
    folder = pair(tmp_path, wrong=40, fields={"model": "new-1.13.0"})
    ContextSnapshot(prompts=[Document("/home/me/prompt.txt", "Route it.")]).write(snapshot_path(folder, "new"))
    stored = written(folder)
    plan, candidate = stored["plans"]["old"], stored["candidates"]["new"]
    assert plan["threshold"] == candidate["theta"] == score_run(tmp_path).verdicts["new"].threshold == 0.4
    assert (plan["action"], plan["model"], plan["prompts"]) == ("cascade", "new-1.13.0", {"prompt.txt": "Route it."})
    assert (candidate["model"], candidate["fallback"], candidate["withheld"]) == ("new-1.13.0", "old", None)
    limits = {"loss_at_most": 0.03, "risk_at_most": None}
    assert candidate["guarantee"] == limits | {"level": 0.95, "approximate": False, "samples": 300}
    assert (stored["questions"]["topic"]["criteria"], stored["state"]) == ({"a": "A", "b": "B", "c": "C"}, ["text"])


def test_a_model_that_never_named_itself_is_null(tmp_path):
    assert written(pair(tmp_path, fields={"model": None}))["candidates"]["new"]["model"] is None


def test_it_says_which_confidences_are_derived(tmp_path):
    confidence = written(simulated_folder(tmp_path, 100))["candidates"]["new"]["confidence"]
    assert confidence == {"topic": "reported", "reply": "reported", "urgent": "abs(2 * p - 1)"}


@pytest.mark.parametrize(
    ("later", "cause"),
    [
        (lambda path: pair(path, wrong=40, confidence=None), "no_confidence"),
        (
            lambda path: pair(
                path,
                wrong=40,
                study={"gates": {"confident_errors": 0.03, "low_confidence_recall": 0.9, "low_confidence": 0.1}},
            ),
            "not_adopted",
        ),
        (reports.no_incumbent, "unfinished"),
        (lambda path: pair(path, finished=0.9), "unfinished"),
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
    assert orjson.loads((tmp_path / "thresholds.json").read_bytes()) == before
    assert "Post hoc" in page.split("<nav>")[0]
