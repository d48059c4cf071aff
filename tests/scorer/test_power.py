import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from prober.scorer.stats import critical_value, tango_z
from prober.scorer.verdict.evidence import log_wealth_within, stakes
from prober.scorer.verdict.power import size_notes
from prober.study.gates import Gates
from prober.study.questions import Choice
from prober.study.study import Study
from prober.study.targets import SystemOneTarget
from tests.support.folders import sample


def notes(sizes, candidates=1, labels=(("topic", "a"),), **gates):
    names = [name for name, size in sizes.items() for _ in range(size)]
    samples = [sample(n, stratum=name, **dict(labels)) for n, name in enumerate(names)]
    targets = {f"new{n}": SystemOneTarget(replaces="old") for n in range(candidates)} | {"old": SystemOneTarget()}
    study = Study.assemble("x", Path("x"), {"topic": Choice(criteria={"a": "A"})}, targets, samples)
    return "\n".join(size_notes(replace(study, spec=study.spec.model_copy(update={"gates": Gates(**gates)}))))


def stated_power(said):
    return int(re.search(r"adopted in about (\d+)%", said)[1]) / 100


def equal_candidates(size):
    return np.random.default_rng(0).choice([-1, 0, 1], (600, size), p=[0.05, 0.9, 0.05])


@pytest.mark.parametrize(
    ("size", "candidates", "word"), [(400, 1, "too few"), (1000, 1, "enough"), (1000, 8, "too few")]
)
def test_the_stated_power_is_that_of_the_test(size, candidates, word):
    said, needed = notes({None: size}, candidates), critical_value(None, 0.035 / candidates)
    passed = [tango_z((each > 0).sum(), (each < 0).sum(), size, -0.03) > needed for each in equal_candidates(size)]
    assert word in said and stated_power(said) == pytest.approx(np.mean(passed), abs=0.06)


@pytest.mark.parametrize(("size", "word"), [(800, "too few"), (3000, "enough")])
def test_without_labels_it_is_that_of_the_bet(size, word):
    said = notes({None: size}, labels=())
    won = [log_wealth_within(d, stakes(d != 0, 0.03), 0.03).max() >= np.log(40) for d in equal_candidates(size)]
    assert word in said and "prober label" in said and stated_power(said) == pytest.approx(np.mean(won), abs=0.08)


def test_notes_on_gates_appear_only_where_the_study_sets_them():
    strata = {"large": 60, "small": 30}
    assert "\n" not in notes(strata)
    said = notes(strata, every_figure=True, confident_errors=0.03, anchor_gap=0.1)
    assert "topic in small, with 30" in said and "99 or more" in said and "anchor" in said
    assert "did you mean 'small'" in notes(strata, strata={"smal": 0.1})


def test_a_study_with_no_candidate_has_no_gates_to_size():
    assert notes({None: 5}, candidates=0) == ""
