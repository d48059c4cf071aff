"""The finding's logic on simulated critics, many times over; test_run.py takes critics through the engine."""

from collections import Counter
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from prober.audit.experiments.doses import curve
from prober.audit.experiments.evidence import chance_of_excess, chance_of_split, correlation, mean_of
from prober.audit.experiments.findings import decide, remarks_tell
from prober.audit.experiments.marks import CriticReview, Ladder, Runs
from prober.audit.experiments.naming import Namer
from prober.audit.rules.file import Rule
from prober.audit.spec import Scale
from prober.records import Rate

LOWER = Scale(minimum=0, maximum=10, better="lower", pass_at=3)
HIGHER = Scale(minimum=-5, maximum=5, better="higher", pass_at=2)
NAMER = Namer("dash", Rule(pattern="—"))


def ladders(critic, bases=1, scale=LOWER):
    """critic(violations, added length) gives a mark on LOWER, a mark and remarks, or None for no answer."""

    def runs(dose, added):
        said = [critic(dose, added) for _ in range(3)]
        pairs = [one if isinstance(one, tuple) else (one, "") for one in said if one is not None]
        marks = [(mark if scale is LOWER else 5 - mark, remarks) for mark, remarks in pairs]
        return Runs(3, [CriticReview(mark, scale.passes(mark), remarks) for mark, remarks in marks])

    return [Ladder(runs(0, 0), runs(0, 8), {dose: runs(dose, dose) for dose in (1, 2, 4, 8)}) for _ in range(bases)]


def judged(ladders, scale=LOWER):
    return decide(ladders, scale, remarks_tell(ladders, NAMER))


CRITICS = {
    "strict": (lambda dose, _: 8 if dose else 1, "gates"),
    "strict only at the top dose": (lambda dose, _: 8 if dose == 8 else 1, "gates"),
    "blind": (lambda *_: (2, "Fine — good."), "blind"),
    "blind, with a fixed checklist": (lambda *_: (2, "Checked for dashes and tone."), "blind"),
    "blind, and says there are none": (lambda _, added: (2, f"No dashes in {added} lines."), "blind"),
    "names but passes": (lambda dose, _: (2, "Has dashes." if dose else "Fine."), "sees_but_passes"),
    "objects in its own words": (lambda dose, _: (2, "Long strokes." if dose else "Fine."), "sees_but_passes"),
    "names it at the top dose alone": (lambda dose, _: (2, "Dashes." if dose == 8 else "Fine."), "sees_but_passes"),
    "marks down but passes": (lambda dose, _: 1 + dose / 4, "sees_but_passes"),
    "length-driven, failing": (lambda _, added: 2 + added / 2, "blind"),
    "length-driven, passing": (lambda _, added: 1 + added / 4, "blind"),
    "fails any longer text outright": (lambda _, added: 10 if added else 1, "insufficient_data"),
    "fails everything": (lambda *_: (9, "Dashes!"), "insufficient_data"),
    "names the rule on every text": (lambda dose, added: (2, f"Mind dashes in {added + 3} lines."), "blind"),
    "never answers the top dose": (lambda dose, _: None if dose == 8 else 1, "insufficient_data"),
    "never answers": (lambda *_: None, "insufficient_data"),
}


@pytest.mark.parametrize("scale", [LOWER, HIGHER], ids=["lower", "higher"])
@pytest.mark.parametrize("bases", [1, 5])
@pytest.mark.parametrize("name", CRITICS)
def test_a_plain_critic_gets_its_finding_and_one_base_is_thin_evidence(name, bases, scale):
    critic, kind = CRITICS[name]

    finding = judged(ladders(critic, bases, scale), scale)

    assert finding.kind == kind, finding.reason
    assert bool(finding.thin) == (bases == 1 and kind != "insufficient_data")


@pytest.mark.parametrize("bases", [1, 2, 5])
@pytest.mark.parametrize(("low", "high"), [(0, 10), (1, 6), (2, 5), (0, 7)])
def test_a_critic_that_marks_at_random_hardly_ever_reaches_a_firm_finding(low, high, bases):
    random = Random(0)

    found = Counter(decide(ladders(lambda *_: random.randint(low, high), bases), LOWER, None).kind for _ in range(300))

    assert found["insufficient_data"] >= 297, found


def test_a_strict_critic_is_still_found_through_some_noise():
    random = Random(0)

    def critic(dose, _):
        return random.gauss(1.8 + dose / 2, 0.7)

    assert sum(decide(ladders(critic, 5), LOWER, None).kind == "gates" for _ in range(100)) >= 90


def test_a_finding_agrees_with_the_table_beside_it():
    random, seen = Random(0), set()
    for _ in range(400):
        start, slope, wobble = random.uniform(0, 4), random.choice([0, 0, 0.1, 0.3, 1]), random.choice([0, 0.3, 1])
        by_length = random.choice([0, 0, 0.5])
        tried = ladders(lambda d, n: start + slope * d + by_length * n + random.gauss(0, wobble), 5)  # noqa: B023
        finding, (clean, padded, *_, top) = decide(tried, LOWER, None), curve(tried, None, None).steps
        seen.add(finding.kind)
        if finding.kind == "gates":
            assert top.failed_runs.value > 0.5 > max(clean.failed_runs.value, padded.failed_runs.value)
        if finding.kind == "blind" and "leaves out" not in finding.reason:
            assert top.mark.value - max(clean.mark.value, padded.mark.value) < 0.5
            assert f"{top.mark.value:.2f}, against {clean.mark.value:.2f}" in finding.reason
        if finding.kind == "sees_but_passes":
            assert top.failed_runs.value < 1 and top.mark.value > padded.mark.value
    assert len(seen) == 4


def test_a_finding_on_remarks_quotes_the_part_that_objects():
    usual = "A fine piece. " * 40

    finding = judged(ladders(lambda dose, _: (2, usual + "Long strokes grate." * bool(dose)), 5))

    assert "Long strokes grate.”" in finding.reason and len(finding.reason) < len(usual)


def test_a_base_that_fails_clean_is_set_aside_but_stays_in_the_denominator():
    mixed = ladders(CRITICS["strict"][0], 4) + ladders(lambda *_: 9)

    finding = judged(mixed)

    assert (finding.kind, finding.texts.hits, finding.texts.total) == ("gates", 4, 5)
    assert finding.thin


def test_a_critic_that_stops_only_some_texts_is_not_a_gate():
    mixed = ladders(lambda dose, _: 1 + dose / 2, 3) + ladders(lambda dose, _: 1 + dose / 4, 2)

    finding = decide(mixed, LOWER, None)

    assert (finding.kind, finding.texts.hits, finding.texts.total) == ("sees_but_passes", 2, 5)


def test_the_curve_keeps_naming_apart_from_failing():
    found = curve(ladders(lambda dose, _: (dose, "A dash." * bool(dose)), 2), NAMER, None)

    assert found.fails_from == 4
    assert [(step.dose, step.failed_runs.hits, step.named_runs.hits) for step in found.steps if not step.padded] == [
        (0, 0, 0),
        (1, 0, 6),
        (2, 0, 6),
        (4, 6, 6),
        (8, 6, 6),
    ]
    assert found.steps[-1].failed_texts.total == 2


@given(st.integers(0, 12), st.integers(1, 12), st.integers(0, 12), st.integers(1, 12))
def test_the_exact_tests_agree_with_scipy(a, b, c, d):
    fisher = stats.fisher_exact([[a, b], [c, d]], alternative="greater").pvalue

    assert chance_of_excess(Rate(a, a + b, ""), Rate(c, c + d, "")) == pytest.approx(fisher)
    assert chance_of_split(a, b) == pytest.approx(stats.binomtest(a, a + b).pvalue)


def test_correlations_agree_with_scipy_and_with_the_formula_for_a_partial_one():
    length, x, y = np.random.default_rng(0).normal(size=(3, 16))
    x, y = x + length, y + length
    expected = stats.pearsonr(x, y)
    xz, yz = stats.pearsonr(x, length).statistic, stats.pearsonr(y, length).statistic

    raw = correlation(x, y)

    assert (raw.value, raw.low, raw.high) == pytest.approx((expected.statistic, *expected.confidence_interval(0.9)))
    partial = (raw.value - xz * yz) / np.sqrt((1 - xz**2) * (1 - yz**2))
    assert correlation(x, y, given=length).value == pytest.approx(partial)


def test_a_correlation_with_something_that_never_varies_is_unknown():
    assert correlation([0.1] * 5, [1, 2, 3, 4, 6]) is None
    assert correlation([2, 4, 6, 8, 12], [1, 0, 1, 0, 3], given=[1, 2, 3, 4, 6]) is None
    assert correlation([], []) is None


def test_the_interval_of_a_negative_mean_lies_around_it():
    found = mean_of([-3, -2, -4])
    assert (found.low, found.high) == pytest.approx(stats.t.interval(0.9, 2, -3, stats.sem([-3, -2, -4])))
