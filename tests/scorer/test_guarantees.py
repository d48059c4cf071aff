"""Seeded simulations of whole studies on imaginary models whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binom

from prober.scorer.loading import GradedRun
from prober.scorer.verdict.betting import BettingTest
from prober.scorer.verdict.gates import Pairing
from prober.scorer.verdict.judgement import judge
from prober.study.gates import Gates
from tests.support.folders import sample, trial, write_folder

SIZE = 900


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    samples = [sample(n, topic="a") for n in range(SIZE)]
    trials = [trial(target, s) for s in samples for target in ("new", "old")]
    return GradedRun.read(write_folder(tmp_path_factory.mktemp("run"), samples, trials).path)


def judged(run, ours, theirs, confidence=None, clusters=None):
    """The real judgement of a run whose answers were right where the flags say."""
    new, old = (
        replace(target_answers, right=right, marks={"topic": replace(target_answers.marks["topic"], right=right)})
        for target_answers, right in zip(run.graded_targets.values(), (ours, theirs), strict=True)
    )
    if confidence is not None:
        new = replace(new, confidence=confidence, has_confidence=True)
    return judge(Pairing(new, old, replace(run.population, cluster=clusters), Gates(), "topic"), run.guard, ["main"])


def differences(rng, truth, discordance, size=SIZE):
    luck = rng.random(size)
    return np.where(luck < (discordance - truth) / 2, -1, luck < discordance)


def decisions(run, truth, studies):
    rng = np.random.default_rng(1)
    drawn = (differences(rng, truth, 0.10) for _ in range(studies))
    return np.array([judged(run, each >= 0, each <= 0).ruling.decision for each in drawn])


def consistent_with_five_percent(events):
    return events.sum() <= binom.ppf(0.99, len(events), 0.05)


def test_a_candidate_on_the_margin_is_adopted_or_rejected_at_most_one_time_in_twenty(run):
    found = decisions(run, -0.03, 2000)
    assert consistent_with_five_percent(found == "adopt")
    assert consistent_with_five_percent(found == "reject")


def test_an_equal_candidate_is_usually_adopted_and_a_bad_one_rejected(run):
    assert (decisions(run, 0, 300) == "adopt").mean() > 0.8
    assert (decisions(run, -0.08, 100) == "reject").mean() > 0.95


def test_naming_the_clusters_keeps_false_adopts_rare(run):
    rng = np.random.default_rng(2)
    clusters = np.arange(SIZE) // 45
    adopted = {"named": [], "ignored": []}
    for _ in range(500):
        each = differences(rng, -0.03 + rng.choice([-0.07, 0.07], 20)[clusters], 0.10)
        for name, given in (("named", clusters), ("ignored", None)):
            adopted[name].append(judged(run, each >= 0, each <= 0, clusters=given).ruling.decision == "adopt")
    assert np.mean(adopted["named"]) < 0.08 < 0.12 < np.mean(adopted["ignored"])


@pytest.mark.parametrize("steepness", [1, 3])
def test_the_true_risk_at_the_threshold_exceeds_its_limit_at_most_one_time_in_twenty(run, steepness):
    # Confidence c is uniform, and an answer is wrong with a chance of 0.1 (k + 1) (1 - c)^k: one in ten overall.
    rng = np.random.default_rng(3)
    thresholds = []
    for _ in range(400):
        confidence = rng.random(SIZE)
        right = rng.random(SIZE) >= 0.1 * (steepness + 1) * (1 - confidence) ** steepness
        thresholds.append(judged(run, right, right, confidence).threshold)
    true_risks = 0.1 * (1 - np.array(thresholds)) ** (steepness + 1)

    assert consistent_with_five_percent(true_risks > 0.03)
    assert np.median(true_risks) > 0.018  # safe, and not by refusing everything


def stops(truth, discordance):
    rng = np.random.default_rng(4)
    tests = [BettingTest(0.03) for _ in range(400)]
    for test in tests:
        for difference in differences(rng, truth, discordance).tolist():
            test.feed(difference)
    return tests


def test_early_stop_saves_about_three_quarters_at_ten_points_worse():
    assert 1 - np.mean([test.pairs for test in stops(-0.10, 0.16)]) / SIZE == pytest.approx(0.75, abs=0.03)


def test_early_stop_seldom_abandons_a_candidate_on_the_margin():
    assert np.mean([test.worse for test in stops(-0.03, 0.10)]) < 0.05
