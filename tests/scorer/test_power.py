from pathlib import Path

from prober.scorer.verdict.power import size_notes
from prober.study.questions import Choice
from prober.study.study import Study
from prober.study.targets import SystemOneTarget
from tests.support.folders import sample


def notes(strata, replaces="old"):
    names = [name for name, size in strata.items() for _ in range(size)]
    samples = [sample(n, topic="a", stratum=name) for n, name in enumerate(names)]
    targets = {"new": SystemOneTarget(replaces=replaces), "old": SystemOneTarget()}
    study = Study.assemble("x", Path("x"), {"topic": Choice(criteria={"a": "A"})}, targets, samples)
    return "\n".join(size_notes(study))


def test_a_small_corpus_is_called_too_small_before_the_run():
    said = notes({None: 98})
    assert "too few" in said and "about 687" in said and "99 or more" in said


def test_a_large_corpus_is_enough_but_its_small_stratum_is_named():
    said = notes({"large": 870, "small": 30})
    assert "are enough" in said and "about 89%" in said and "topic in small, with 30" in said


def test_a_study_with_no_candidate_has_no_gates_to_size():
    assert notes({None: 5}, replaces=None) == ""
