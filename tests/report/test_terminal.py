import io
import re

import pytest
from rich.cells import cell_len
from rich.console import Console

from prober.report.terminal import print_summary
from prober.scorer.score import score_run
from tests.support import reports
from tests.support.folders import sample, unavailable, write_lines
from tests.support.reports import SHAPES, pair, summary


def flat(folder):
    return " ".join(summary(score_run(folder.path)).split())


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_of_run_fits_80_columns_of_plain_text_with_no_figure_cut(tmp_path, shape):
    score = score_run(SHAPES[shape](tmp_path).path)
    text = summary(score)
    assert max(map(cell_len, text.splitlines())) <= 80
    assert "\x1b" not in text and " \n" not in text
    for rate in (target.record_accuracy for target in score.targets.values() if target.record_accuracy):
        assert f"({rate.hits:,}/{rate.total:,})" in text


def test_it_ends_with_the_verdict_that_was_measured(tmp_path):
    blocks = summary(score_run(reports.blocked(tmp_path).path)).split("\n\n")
    assert blocks[-2].startswith("Can hosted replace chat outright? Insufficient data")
    assert blocks[-1].startswith("Verdict: Can new replace old outright?")
    assert [" ".join(blocks).count(said) for said in ("Verdict:", "HOSTED_API_KEY")] == [1, 1]


def test_a_blocked_pair_is_the_verdict_when_nothing_was_measured(tmp_path):
    targets = {"new": {"replaces": "old", "blocked": "KEY is not set", "passes": []}, "old": {}}
    text = flat(pair(tmp_path, finished=0, targets=targets))
    assert "Verdict: Can new replace old outright? INSUFFICIENT DATA Why new is blocked: KEY is not set. Next" in text


def test_a_blocked_target_that_no_verdict_names_is_still_shown(tmp_path):
    targets = {"new": {"replaces": "old"}, "old": {}, "spare": {"blocked": "KEY is not set", "passes": []}}
    assert "spare is blocked: KEY is not set" in flat(pair(tmp_path, targets=targets))


def test_it_counts_re_asked_trials_and_notes_distorted_latency(tmp_path):
    folder = pair(tmp_path, targets={"new": {"replaces": "old", "latency_notes": ["server_queue"]}, "old": {}})
    write_lines(folder.superseded_path, [unavailable("new", sample(n)) for n in range(4)])
    assert "Re-asked 4 0" in flat(folder) and "new: some requests waited at the server" in flat(folder)


def test_it_gives_the_guards_findings_and_tells_declared_from_observed(tmp_path):
    assert "void: The answering model changed" in flat(reports.drifted(tmp_path / "drifted"))
    declared = {"replaces": "old", "kind": "recorded"}
    folder = pair(tmp_path / "declared", fields={"context": []}, targets={"new": declared, "old": {}})
    assert "declared, not observed" in flat(folder)


def test_what_the_guard_finds_of_both_sides_is_said_once(tmp_path):
    targets = {"new": {"replaces": "old", "kind": "recorded"}, "old": {"kind": "recorded"}}
    guard, verdict = flat(pair(tmp_path, targets=targets)).split("Verdict:")
    assert "new, old unchecked: What was loaded" in guard and "measurement of new, old: what was loaded" in verdict
    assert guard.count("the context of old is unknown") == 1


def test_the_frozen_score_comes_first_and_the_corrected_one_beside_it(tmp_path):
    text = flat(reports.corrected(tmp_path))
    assert re.search(r"Frozen Corrected ─+ new topic 90.0% \(270/300\) 100.0% \(300/300\)", text)
    assert "Verdict Reject Adopt" in text and "replace old outright? No (Reject)" in text


def test_users_text_is_neither_markup_nor_an_escape_sequence(tmp_path):
    text = summary(score_run(reports.hostile(tmp_path).path), force_terminal=True)
    assert "[red]markup[/red]" in text and ":smile:" in text and "\x1b[2J" not in text


def test_no_color_is_honoured(tmp_path, monkeypatch):
    score, green = score_run(pair(tmp_path).path), re.compile(r"\x1b\[(\d+;)*32m")
    assert green.search(summary(score, force_terminal=True, color_system="standard"))
    monkeypatch.setenv("NO_COLOR", "1")
    assert not green.search(summary(score, force_terminal=True, color_system="standard"))


def test_an_output_that_cannot_spell_theta_still_gets_the_summary(tmp_path):
    stream = io.TextIOWrapper(io.BytesIO(), encoding="cp1252")
    print_summary(score_run(pair(tmp_path).path), Console(file=stream))
    assert b"ADOPT" in stream.buffer.getvalue()
