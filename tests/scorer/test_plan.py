import numpy as np
import pytest
from pytest import approx

from prober.scorer.score import score_run
from prober.store.chosen import ChosenLabel, write_chosen
from prober.store.folder import RunFolder
from tests.support.folders import answer, sample, trial, write_folder
from tests.support.verdicts import codes, unlabelled, write_pair

# Ten points worse, but only where it is unsure.
UNSURE = ("r" * 8 + "sl") * 100
SURE = "R" * 1000


@pytest.fixture
def study(tmp_path):
    return lambda new, old=SURE, **options: score_run(write_pair(tmp_path, new, old, **options))


def test_a_rejected_candidate_leads_a_cascade_whose_figures_are_its_own(study):
    score = study(UNSURE, study={"monthly_volume": 2_000_000})
    plan, verdict = score.plans["old"], score.verdicts["new"]

    assert (verdict.decision, plan.action, plan.candidate, plan.threshold) == ("reject", "cascade", "new", 0.31)
    assert (plan.share, plan.accuracy.hits, plan.cost_per_1000, plan.p95_ms) == (0.8, 1000, approx(3), 110)
    assert (plan.today.cost_per_1000, plan.today.p95_ms, plan.today.accuracy.hits) == (approx(10), 100, 1000)
    assert (plan.saving, plan.monthly_saving) == (approx(0.7), approx(14_000))
    assert plan.saves.text == "It saves 14,000.00 USD a month, which is 70.0% of today's 20,000.00 USD."
    assert codes(verdict.next_steps) == ["deploy_cascade", "keep_fallback"]
    assert score.reaches("plan") and not score.reaches("adopt")
    said = [plan.instruction, plan.saves, *plan.risks, plan.assurance, *plan.would_change, verdict.deployment.promise]
    assert all(each.text.to("zh") != each.text for each in said)


def test_the_cheapest_certified_way_wins_and_all_are_ranked(study):
    others = {"unsure": UNSURE, "dear": SURE, "bad": "W" * 1000, "cheap": SURE}
    costs = {"new": 0.005, "unsure": 0.0001, "dear": 0.09, "bad": 0, "cheap": 0.002}
    score = study(SURE, others=others, costs=costs)
    plan = score.plans["old"]

    assert (plan.action, plan.candidate, plan.share, plan.monthly_saving) == ("replace", "cheap", 1, None)
    assert [(each.candidate, each.summary.code) for each in plan.ranking if not each.chosen] == [
        ("unsure", "rank.cascade"),
        ("new", "rank.replace"),
        ("dear", "rank.dearer"),
        ("bad", "rank.reject"),
    ]
    assert [score.verdicts[name].next_steps[0].code for name in ("new", "unsure", "dear")] == [
        "not_cheapest",
        "not_cheapest_cascade",
        "no_saving.replace",
    ]
    assert "accurate enough" not in score.verdicts["unsure"].next_steps[0].text


@pytest.mark.parametrize(
    ("new", "cost", "why"),
    [(SURE, 0.09, "plan.keep_dearer"), (UNSURE, 0.009, "plan.keep_cascade_dearer")],
    ids=["outright", "with its fallback"],
)
def test_what_costs_more_is_not_recommended(study, new, cost, why):
    score = study(new, costs={"new": cost})
    plan = score.plans["old"]
    assert (plan.action, plan.candidate, plan.share, plan.instruction.code) == ("keep", None, 0, why)
    assert (score.verdicts["new"].deployment.recommendation, score.reaches("plan")) == ("do_not_adopt", False)


def test_with_costs_unknown_the_plan_leaves_the_incumbent_least_and_says_so(study):
    plan = study(UNSURE, others={"whole": SURE}, costs={"old": None}).plans["old"]
    assert (plan.candidate, plan.cost_per_1000, plan.saving, plan.saves.code) == ("whole", None, None, "saves.unknown")
    assert plan.would_change[0].values["targets"] == ["whole", "old"]


def test_a_cascade_stops_at_the_first_step_that_fails(study):
    score = study("w" * 80 + "s" * 920, "R" * 80 + "W" * 100 + "R" * 820)
    assert (score.verdicts["new"].threshold, score.verdicts["new"].deployment.no_threshold) == (None, "too_risky")
    assert study("r" * 50, "R" * 50).verdicts["new"].deployment.no_threshold == "too_few_samples"


def test_gates_that_the_study_sets_bind_a_cascade_too(study):
    assert study(UNSURE, study={"gates": {"low_confidence_recall": 0.6}}).plans["old"].action == "cascade"
    blind = {"gates": {"low_confidence_recall": 0.6, "low_confidence": 0.2}}
    assert study(UNSURE, study=blind).plans["old"].action == "keep"


@pytest.mark.parametrize("record", [{"kind": "command"}, {"passes": [900]}], ids=["unchecked", "a pilot"])
def test_no_cascade_rests_on_a_measurement_in_doubt(study, record):
    plan = study(UNSURE, records={"new": record}).plans["old"]
    assert (plan.action, plan.worst_case, plan.labels) == ("keep", None, None) and plan.would_change


def test_without_labels_it_certifies_what_it_can_and_forecasts_no_number(study):
    plan = study(UNSURE * 2, SURE * 2, each=unlabelled).plans["old"]
    hope = plan.labels.outlook[-1]
    assert (plan.action, plan.share, plan.agreement.hits, plan.labels.useful) == ("cascade", 0.8, 2000, 200)
    assert (hope.option.action, hope.option.cost_per_1000) == ("replace", approx(1)) and hope.labels is None
    assert plan.would_change[0].code == "outlook.perhaps" and "prober label" in plan.would_change[0].text


def test_labels_are_not_promised_to_settle_what_has_too_few_samples(study):
    score = study(("R" * 9 + "W") * 20, "R" * 200, each=unlabelled)
    plan = score.plans["old"]
    assert score.verdicts["new"].next_steps[0].code == "change.samples"
    assert (plan.labels.outlook, codes(plan.would_change)) == ([], ["change.samples"])


@pytest.mark.parametrize(("own_cost", "noted"), [(None, True), (0.001, False)])
def test_a_list_price_is_noted_only_where_it_gave_the_cost(tmp_path, own_cost, noted):
    samples, usage = [sample(n, topic="a") for n in range(200)], {"input_tokens": 10, "cost": own_cost}
    trials = [trial(name, s, fields=usage if name == "new" else None) for s in samples for name in ("new", "old")]
    targets = {"new": {"replaces": "old", "price": {"input": 1, "output": 1, "listed": True}}, "old": {}}
    score = score_run(write_folder(tmp_path, samples, trials, targets=targets).path)
    assert score.targets["new"].list_priced == ("list_price" in codes(score.verdicts["new"].caveats)) == noted


def rare_label_plan(path, missed, having=17):
    """Of the samples labelled "c", the candidate misses the first `missed`, each a little less sure than the last."""
    samples = [sample(n, topic="c" if n < having else "a") for n in range(1000)]
    new = [
        trial("new", s, topic=answer("a", (90 - n) / 100) if n < missed else answer(s.labels["topic"], 0.95))
        for n, s in enumerate(samples)
    ]
    return score_run(write_folder(path, samples, new + [trial("old", s) for s in samples]).path).plans["old"]


def test_a_cascade_stops_before_a_lost_label_falls_by_the_limit(tmp_path):
    assert rare_label_plan(tmp_path, 17).threshold == 0.88


def test_a_fall_in_recall_that_chance_could_explain_is_named_among_the_risks(tmp_path):
    plan = rare_label_plan(tmp_path, 4)
    assert (plan.action, plan.risks[-1].values) == (
        "replace",
        {"question": "topic", "label": "c", "missed": 4, "gained": 0, "total": 17},
    )


@pytest.mark.parametrize(
    ("new", "noise"), [(UNSURE, False), (("r" * 9 + "w" + "sssssssssl" * 9) * 10, True)], ids=range(2)
)
def test_a_cascade_says_when_the_confidence_is_noise(study, new, noise):
    plan = study(new, costs={"new": 0.0001}).plans["old"]
    assert (plan.action, "risk.noise" in codes(plan.risks)) == ("cascade", noise)


def test_the_p95_of_every_cascade_is_that_of_its_calls_in_turn(tmp_path):
    rng, samples = np.random.default_rng(0), [sample(n, topic="a") for n in range(333)]
    confidence, first, second = rng.random(333).round(2), rng.exponential(100, 333), rng.exponential(30, 333)
    trials = [
        trial("new", s, topic=answer("a", confidence[n].item()), fields={"latency_ms": first[n].item()})
        for n, s in enumerate(samples)
    ]
    trials += [trial("old", s, fields={"latency_ms": second[n].item()}) for n, s in enumerate(samples)]
    rows = score_run(write_folder(tmp_path, samples, trials).path).verdicts["new"].deployment.cascade
    assert [row.p95_ms for row in rows] == approx(
        [np.quantile(first + second * (confidence < row.threshold), 0.95) for row in rows]
    )


def test_no_plan_hands_a_label_to_a_candidate_that_never_finds_it(tmp_path):
    plan = rare_label_plan(tmp_path, 4, having=4)
    assert (plan.action, plan.threshold) == ("cascade", 0.91)
    assert "add_label_samples" in codes(score_run(tmp_path).verdicts["new"].next_steps)


@pytest.mark.parametrize("new", [UNSURE[:300], "r" * 300], ids=["rejected", "undecided"])
def test_a_pilot_says_to_finish_the_run_and_nothing_about_the_traffic(study, new):
    score = study(new, records={"new": {"passes": [300]}})
    plan = score.plans["old"]
    assert (plan.action, plan.instruction.code) == ("keep", "plan.pilot") and "Keep" not in plan.instruction.text
    assert "shadow" not in codes(score.verdicts["new"].next_steps)


def test_the_plan_says_how_many_samples_have_a_label_and_who_won_the_labelled_differences(tmp_path):
    write_pair(tmp_path, ("R" * 99 + "W") * 20, SURE * 2, each=unlabelled)
    write_chosen(RunFolder(tmp_path), [ChosenLabel(99 + 100 * n, "topic", ["bba"[n]], complete=True) for n in range(3)])
    plan = score_run(tmp_path).plans["old"]
    assert "2,000 different samples, 3 of them labelled" in plan.assurance.text
    assert "of the 20 that differ, 3 have a label, which shows the plan right on 2 and old on 1" in plan.risks[2].text
