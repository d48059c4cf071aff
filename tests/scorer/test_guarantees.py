"""Quick seeded versions of benchmarks/verdicts.py. Each is only as sharp as its few studies allow."""

from functools import partial

import numpy as np
import pytest
from scipy.stats import binom

from benchmarks import verdicts
from benchmarks.simulated import draw, judged
from benchmarks.verdicts import outcomes
from prober.scorer.verdict.betting import BettingTest

RARE = {
    "at the margin": (verdicts.at_margin, 60),
    "among eight": (partial(verdicts.at_margin, candidates=8), 15),
    "with top-ups": (verdicts.topped_up, 15),
    "with copies": (verdicts.with_copies, 30),
    "on a second question": (verdicts.second_question, 20),
    "by the bet and then Tango's test": (partial(verdicts.adopted_by_labels, then_source=True), 15),
    "a cascade": (verdicts.cascade_loses, 30),
    "a drift alarm": (partial(verdicts.drift_alarm, drop=0), 20),
}


@pytest.mark.parametrize("case", RARE)
def test_a_broken_promise_is_consistent_with_one_study_in_twenty(case):
    study, count = RARE[case]
    assert outcomes(study, count).sum() <= binom.ppf(0.99, count, 0.05)


@pytest.mark.parametrize(
    ("study", "count", "aim"),
    [
        (verdicts.equal, 30, 0.85),
        (partial(verdicts.equal, questions=3, strata=3), 12, 0.6),
        (partial(verdicts.better, options=77), 10, 0.97),
        (partial(verdicts.drift_alarm, drop=0.1), 10, 0.95),
    ],
    ids=["equal", "in three strata", "better on 77 labels", "a drop of ten points"],
)
def test_what_should_be_found_usually_is(study, count, aim):
    assert outcomes(study, count).sum() >= binom.ppf(0.01, count, aim)


def test_an_equal_candidate_takes_about_eighty_labels():
    assert np.median(outcomes(verdicts.fewest_labels, 15)) <= 110


def test_a_threshold_for_confident_errors_is_safe_and_not_by_refusing_everything():
    rng, risks = np.random.default_rng(3), []
    for _ in range(30):
        confidence = rng.random(900)
        # It is wrong on 5% of the samples where the incumbent is too, and on more as its confidence falls.
        world = draw(rng, 900, [-0.1 * (1 - confidence)], 0.1 * (1 - confidence), confidence=confidence)
        kept = 1 - judged(world, confident_errors=0.03)[0].threshold
        risks.append(0.05 * kept + 0.05 * kept**2)
    assert sum(risk > 0.03 for risk in risks) <= binom.ppf(0.99, 30, 0.05) and np.median(risks) > 0.015


def stops(truth, disagreement):
    rng, tests = np.random.default_rng(4), [BettingTest(0.03, ["q"]) for _ in range(100)]
    for test in tests:
        luck = rng.random(900)
        for difference in np.where(luck < (disagreement - truth) / 2, -1, luck < disagreement).tolist():
            test.feed({"q": difference})
    return tests


def test_early_stop_saves_about_three_quarters_at_ten_points_worse():
    assert 1 - np.mean([test.pairs for test in stops(-0.10, 0.16)]) / 900 == pytest.approx(0.75, abs=0.05)


def test_early_stop_seldom_abandons_a_candidate_on_the_margin():
    assert np.mean([test.worse for test in stops(-0.03, 0.10)]) <= 0.05
