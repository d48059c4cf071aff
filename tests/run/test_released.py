"""Folders that released versions wrote, against a scripted server. Add one for a new format; never edit one."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest

from prober.errors import InputError
from prober.report.write import write_report
from prober.scorer.score import score_run
from prober.store.folder import RunFolder
from prober.store.manifest import FORMAT
from prober.study.bundled import corpus_path
from prober.study.freezing import freeze_study
from prober.study.load import load_study, read_study
from tests.support.commands import prober, read_jsonl

RELEASED = Path(__file__).with_name("released")


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_folder_of_every_released_format_still_scores_and_reports(tmp_path, number):
    folder = shutil.copytree(RELEASED / f"format-{number}", tmp_path / "run")

    score = score_run(folder)

    candidate, accuracy = score.targets["a"], score.targets["a"].accuracy["topic"]
    assert (accuracy.hits, accuracy.total, candidate.reasked, candidate.pending) == (2, 4, 1, 0)
    assert candidate.self_consistency.total == 2 and score.guard.status == "clear"
    assert "m-1" in write_report(folder, score).read_text(encoding="utf-8")


def test_a_folder_of_a_later_format_is_refused_with_what_to_do(tmp_path):
    (tmp_path / "manifest.json").write_text(f'{{"format": {FORMAT + 1}}}')
    with pytest.raises(InputError, match="upgrade"):
        score_run(tmp_path)


def test_a_read_only_format_1_folder_scores_by_the_gates_of_its_day(tmp_path):
    folder = shutil.copytree(RELEASED / "format-1", tmp_path / "run")
    before = sorted(folder.rglob("*"))
    folder.chmod(0o555)
    gates = score_run(folder).gates
    assert (gates.confident_errors, gates.pooled_question, sorted(folder.rglob("*"))) == (0.03, "topic", before)


@pytest.fixture
def old(desk):
    """A frozen study and its run: no ids, a private source, text answers, and a first question with no labels."""
    source, desk.out = RELEASED / "format-1-study", None
    shutil.copy(source / "study.lock", desk.home)
    desk.tables = tomllib.loads((source / "study.toml").read_text(encoding="utf-8"))
    desk.rows, desk.answers = read_jsonl(source / "samples.jsonl"), {"who": "Ann Smith", "note": "A ticket."}
    for target in desk.tables["targets"].values():
        target["base_url"] = desk.server.url
    return shutil.copytree(source / "run", desk.home / "results/desk-20270101-000000")


def figures(folder):
    score = score_run(folder)
    return score.gates, [(target.accuracy, target.answered) for target in score.targets.values()]


def test_a_format_1_run_resumes_with_no_request_and_the_same_figures(desk, old):
    before, unkeyed = figures(old), desk.trials(old)
    assert desk.run().folder.samefile(old) and not desk.sent
    assert figures(old) == before and before[1][0][0]["who"].hits == 3
    assert RunFolder(old).manifest().format == FORMAT and desk.trials(old) != unkeyed
    desk.run()
    assert figures(old) == before and not desk.sent


def test_a_format_1_run_gives_its_answers_to_a_study_that_has_grown(desk, old):
    (desk.home / "study.lock").unlink()
    desk.rows.append(desk.rows[1] | {"number": 4})
    score = score_run(desk.run().folder)
    assert {number for _, number in desk.sent} == {4} and score.targets["b"].accuracy["who"].hits == 4
    assert RunFolder(old).manifest().format == 1 and score.gates.confident_errors == 0.03


@pytest.mark.usefixtures("old")
def test_a_format_1_lock_keeps_its_gates_and_its_deciding_question_also_when_frozen_again(desk):
    desk.tables["questions"] = dict(reversed(desk.tables["questions"].items()))
    for _ in range(2):
        gates = load_study(desk.write()).spec.gates
        assert (gates.confident_errors, gates.pooled_question) == (0.03, "topic")
        desk.rows[0]["who"] += " Jones"
        with pytest.raises(InputError, match=r"(row|line) 1: changed or added after freezing"):
            load_study(desk.write())
        freeze_study(read_study(desk.path), "A surname was missing")


def test_a_format_1_audit_reports_its_finding_and_resumes_with_no_request(tmp_path, serve):
    home, asked = shutil.copytree(RELEASED / "format-1-audit", tmp_path / "audit"), []
    audit = home / "audit.toml"
    audit.write_text(audit.read_text("utf-8").replace("http://127.0.0.1:18999", serve(asked.append).url), "utf-8")

    before = json.loads(prober("audit", "report", "out", "--json", cwd=home).stdout)["critics"]["chat"]
    prober("audit", "run", "audit.toml", "--out", "out", cwd=home)
    after = json.loads(prober("audit", "report", "out", "--json", cwd=home).stdout)["critics"]["chat"]

    assert asked == [] and before["findings"] == after["findings"]
    assert after["findings"]["dash"]["kind"] == "gates"


def test_a_format_1_saved_scan_is_scanned_again_with_no_verdict_changed(tmp_path):
    home = shutil.copytree(corpus_path() / "history", tmp_path / "history")
    shutil.copy(RELEASED / "format-1-scan.json", home / "scan.json")
    assert "Verdicts changed: 0" in " ".join(prober("guard", ".", "--save", "scan.json", cwd=home).stdout.split())
