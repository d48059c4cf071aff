import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats as reference
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import confint_proportions_2indep

from prober.scorer import stats
from prober.scorer.metrics.calibration import auroc
from prober.scorer.verdict.betting import BettingTest
from prober.scorer.verdict.threshold import risk_step


def pinned(value):
    return approx(value, abs=1e-6)


def counts(largest=2000):
    return st.integers(1, largest).flatmap(lambda total: st.tuples(st.integers(0, total), st.just(total)))


@pytest.mark.parametrize(
    ("wins", "losses", "total", "interval"),
    [(18, 22, 400, (-0.036891, 0.016459)), (0, 0, 100, (-0.026343, 0.026343)), (5, 5, 100, (-0.057086, 0.057086))],
)
def test_tango_gives_the_reference_intervals(wins, losses, total, interval):
    assert stats.tango_interval(wins, losses, total) == pinned(interval)


def test_tango_gives_the_reference_statistic():
    assert stats.tango_z(18, 22, 400, -0.03) == pinned(1.238858)


@given(counts(10**6), st.floats(0, 1))
def test_a_tango_interval_holds_its_estimate_and_ends_where_the_test_turns(discordant, won):
    differing, total = discordant
    wins = round(differing * won)
    losses = differing - wins

    low, high = stats.tango_interval(wins, losses, total)

    assert -1 <= low <= (wins - losses) / total <= high <= 1
    assert low < high
    assert low == -1 if losses == total else stats.tango_z(wins, losses, total, low) == approx(stats.Z, abs=1e-3)
    assert high == 1 if wins == total else stats.tango_z(wins, losses, total, high) == approx(-stats.Z, abs=1e-3)


def test_eighteen_confident_errors_of_900_are_certified_and_nineteen_are_not():
    assert stats.at_most(18, 900, 0.03) == pinned(0.042159)
    assert stats.at_most(19, 900, 0.03) == pinned(0.065798)
    assert stats.rate(18, 900, "samples").high == pinned(0.029514)
    assert risk_step([19] * 70 + [18] * 31, 900, 0.03) == 70


def test_no_threshold_is_certified_below_99_samples():
    assert risk_step([0] * 101, 98, 0.03) is None
    assert risk_step([0] * 101, 99, 0.03) == 0


def test_the_gap_interval_is_the_reference_one():
    assert stats.gap_interval(810, 900, 27, 30) == pinned((-0.061898, 0.126428))


def test_eight_straight_losses_stop_the_bets_and_later_pairs_change_nothing():
    test = BettingTest(0.03, ["topic"])
    for _ in range(7):
        test.feed({"topic": -1})
    assert not test.worse

    for difference in (-1, 1, 1):
        test.feed({"topic": difference})

    assert (test.worse, test.pairs, test.wealth) == (True, 8, pinned(24.285507))


@given(counts())
def test_one_rate_agrees_with_scipy(observed):
    found = stats.rate(*observed, "samples")
    assert (found.low, found.high) == pinned(tuple(reference.binomtest(*observed).proportion_ci(0.90, "exact")))
    assert stats.at_least(*observed, 0.3) == pinned(reference.binom.sf(observed[0] - 1, observed[1], 0.3))


@given(counts(), counts())
def test_a_gap_agrees_with_statsmodels(first, second):
    expected = confint_proportions_2indep(*first, *second, method="newcomb", alpha=0.1)
    assert stats.gap_interval(*first, *second) == pinned(tuple(expected))


def test_holm_agrees_with_statsmodels():
    p_values = [0.04, 0.001, 0.9, 0.04, 0.012, 0.3, 0.0]
    assert stats.holm(p_values) == approx(list(multipletests(p_values, method="holm")[1]))


@given(st.integers(1, 3000), st.sampled_from([0.5, 0.95]))
def test_the_bounds_of_a_quantile_agree_with_scipy(total, level):
    values = np.arange(total, dtype=float)
    expected = reference.quantile_test(values, p=level).confidence_interval(0.90)
    assert stats.quantile_interval(values, level) == tuple(None if np.isnan(end) else end for end in expected)


def test_p95_has_no_upper_bound_below_59_values():
    assert stats.quantile_interval(np.arange(58.0), 0.95)[1] is None
    assert stats.quantile_interval(np.arange(59.0), 0.95)[1] == 58


def test_auroc_is_the_mann_whitney_share_with_ties():
    rng = np.random.default_rng(0)
    stated = rng.integers(0, 11, 300) / 10
    right = rng.random(300) < stated
    expected = reference.mannwhitneyu(stated[right], stated[~right]).statistic / (right.sum() * (~right).sum())
    assert auroc(stated, right) == approx(expected)


def test_copies_of_a_sample_add_no_evidence_once_they_are_a_cluster():
    rng = np.random.default_rng(0)
    ours, theirs = rng.random(200) < 0.9, rng.random(200) < 0.9

    alone = stats.paired(ours, theirs)
    copied = stats.paired(ours.repeat(5), theirs.repeat(5), np.arange(200).repeat(5))

    assert (copied.clusters, copied.design_effect) == (200, approx(5, rel=0.01))
    assert (copied.low, copied.high) == approx((alone.low, alone.high), abs=0.001)


@pytest.mark.parametrize("shape", [np.sinh, np.cbrt, np.sign, lambda x: x**3, lambda x: max(-1e-3, 1e4 * x)])
@given(crossing=st.floats(-2, 2))
def test_a_root_is_found_on_smooth_flat_and_stepped_functions_or_is_the_nearer_end(shape, crossing):
    found = stats.root(lambda x: float(shape(x - crossing)), -1, 1, 1e-9)
    assert found == pytest.approx(np.clip(crossing, -1, 1), abs=2e-9)
