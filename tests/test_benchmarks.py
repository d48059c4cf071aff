"""The benchmarks count truly and stay on loopback. Nothing here is timed."""

import sys

import pytest

if sys.platform == "win32":
    pytest.skip("the benchmarks run on Unix", allow_module_level=True)

from benchmarks.__main__ import PAGE, PARTS, filled
from benchmarks.allowance import Allowance
from benchmarks.pacing import CLIENTS, Scenario, play
from benchmarks.process import measure
from benchmarks.server import Conditions
from prober.study.bundled import corpus_path


@pytest.mark.parametrize("client", CLIENTS)
def test_the_server_and_each_client_agree_on_what_was_answered(client):
    tally, lost = play(Scenario("small", Conditions(Allowance({0: 1000})), samples=12), CLIENTS[client])

    assert (tally.answered, tally.spent, tally.throttled, lost) == (12, 12, 0, 0)


def test_a_measured_command_gets_no_variable_that_would_unblock_a_hosted_target(tmp_path, monkeypatch):
    monkeypatch.setenv("TYPESAFE_API_KEY", "the-callers-own")
    names = measure(tmp_path, "python", "-c", "import os; print(*os.environ)").output.read_text().split()
    study = (corpus_path() / "intent/study.toml").read_text("utf-8")

    assert "HOME" in names
    assert [name for name in names if f'"{name}"' in study] == []


def test_a_command_that_fails_gives_no_figure(tmp_path):
    with pytest.raises(RuntimeError, match="status 1"):
        measure(tmp_path, "python", "-c", "raise SystemExit(1)")


@pytest.mark.parametrize("part", PARTS)
def test_writing_a_table_replaces_only_the_one_before(part):
    page = PAGE.read_text("utf-8")
    written = filled(filled(page, part, "| first |"), part, "| second |")

    assert f"<!-- {part} -->\n| second |\n<!-- /{part} -->" in written
    assert "| first |" not in written
    assert written.count("<!--") == page.count("<!--")
