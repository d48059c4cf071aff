"""Folders that released versions wrote, against a scripted server. Add one for a new format; never edit one."""

import shutil
from pathlib import Path

import pytest

from prober.errors import InputError
from prober.report.write import write_report
from prober.scorer.score import score_run
from prober.store.manifest import FORMAT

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
