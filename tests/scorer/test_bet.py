from math import exp

import numpy as np
import pytest

from benchmarks.simulated import World, draw, judged
from prober.scorer.verdict.betting import BettingTest
from prober.scorer.verdict.evidence import log_wealth_beyond, log_wealth_within, stakes
from prober.scorer.verdict.pairing import OUTRIGHT

MARGIN = 0.03


def pinned(value):
    return pytest.approx(value, abs=1e-6)


def wealth(low):
    return exp(log_wealth_within(low, stakes(low != 0, MARGIN), MARGIN).max())


def test_the_stakes_are_the_reference_ones():
    assert stakes(np.array([1, 0, 0, 0], bool), MARGIN)[:3] == pinned([0.260870, 0.190045, 0.198198])


def test_agreements_alone_win_the_bet():
    assert [wealth(np.zeros(size)) for size in (146, 147)] == pinned([19.638345, 20.158136])


@pytest.mark.parametrize(("every", "expected"), [(100, 917.911538), (50, 1.880502)])
def test_unlabelled_differences_count_as_losses(every, expected):
    assert wealth(np.where(np.arange(1, 1001) % every, 0, -1)) == pinned(expected)


@pytest.mark.parametrize(("labels", "expected"), [(66, 18.849939), (67, 20.494363), (100, 79.055296)])
def test_each_label_moves_the_wealth_as_the_reference_says(labels, expected):
    low = np.zeros(1000)
    low[9::10] = [1 if n < labels and n % 2 == 0 else -1 for n in range(100)]
    assert wealth(low) == pinned(expected)


def test_the_bet_that_rejects_is_the_one_that_stops_a_run():
    assert exp(log_wealth_beyond(np.full(8, -1), np.arange(8), 8, MARGIN)) == pinned(24.285507)
    rng = np.random.default_rng(0)
    for _ in range(20):
        differences, test, peak = rng.choice([-1, 0, 1], 200, p=[0.1, 0.85, 0.05]), BettingTest(MARGIN, ["q"]), 1.0
        test.needed = np.inf
        for difference in differences.tolist():
            test.feed({"q": difference})
            peak = max(peak, test.wealth)
        at = np.flatnonzero(differences)
        assert exp(log_wealth_beyond(differences[at], at, 200, MARGIN)) == pytest.approx(peak)


@pytest.mark.parametrize(("dropped", "doubted"), [(2, False), (3, True)])
def test_an_answer_that_the_candidate_never_gives_is_doubted_from_three_samples_among_twenty_labels(dropped, doubted):
    old = np.concatenate([np.arange(2000) % 19, np.full(dropped, 19)])[None]
    world = World(old, {"old": old, "new": old % 19}, 20)
    assert judged(world, labelled=False)[0].ruling.decision == ("insufficient_data" if doubted else "adopt")


@pytest.mark.parametrize("labelled", [True, False])
def test_a_gate_passes_exactly_when_the_interval_that_it_shows_clears_the_margin(labelled):
    rng, seen = np.random.default_rng(1), set()
    for _ in range(20):
        world = draw(rng, 600, [-0.01], rng.uniform(0.01, 0.04 if not labelled else 0.1))
        gate = judged(world, labelled=labelled)[0].ruling.gates[0]
        assert gate.passed == (gate.low > -MARGIN) and gate.low <= gate.high
        seen.add(gate.passed)
    assert seen == {True, False}


def test_no_step_passes_without_labels_that_would_fail_with_them():
    rng = np.random.default_rng(2)
    for _ in range(10):
        world = draw(rng, 800, [-0.02], 0.04, confidence=rng.random(800))
        blind, seeing = (judged(world, labelled=known)[0].rules[0].parts[0].evidence for known in (False, True))
        assert (blind.low <= seeing.low).all() and (seeing.high <= blind.high).all()
        assert all(blind.least(step) <= seeing.least(step) for step in range(OUTRIGHT, 101))
