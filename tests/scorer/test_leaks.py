"""The scorer keeps sample ids only where the guard can need them."""

import pytest

from prober.scorer.score import score_run
from tests.guard.test_runs import API, LEAK, TEAM, Run, agent

PLACES = {
    "a loaded file": {"new": agent(["notes.md"])},
    "a question's wording": {"new": API, "questions": {"team": TEAM["team"] | {"instructions": LEAK}}},
}


@pytest.mark.parametrize("place", PLACES)
def test_a_score_names_the_sample_that_leaked(tmp_path, place):
    (tmp_path / "notes.md").write_text(LEAK)
    run = Run(tmp_path, **PLACES[place])

    guard = score_run(run.folder.path).guard

    assert guard == run.inspect()
    assert [evidence.sample for evidence in guard.targets["new"].findings[0].evidence] == ["s0"]
