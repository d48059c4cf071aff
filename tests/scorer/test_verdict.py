"""Verdicts under the default gates."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import prober.scorer
from benchmarks.simulated import World, graded, judged, label
from prober.errors import InputError
from prober.scorer.score import score_run
from prober.scorer.verdict.error_rate import error_rate_of
from prober.scorer.verdict.judgement import judgements_of
from prober.store.history import History, Look
from prober.study.gates import Gates
from prober.wording import catalogue, figures
from tests.support.folders import sample, trial, write_folder
from tests.support.verdicts import codes, gate, ruling, unlabelled, write_pair

ADOPT = "adopt", ["gates_passed", "pooled_confirmed"]


@pytest.fixture
def study(tmp_path):
    return lambda new, old, **options: score_run(write_pair(tmp_path, new, old, **options))


def world(size, *questions, options=4, **extras):
    """For each question, the samples that the candidate gets wrong and those that the incumbent does."""
    truth = np.tile(np.arange(size) % options, (len(questions), 1))
    wrong = (np.array([np.isin(np.arange(size), list(q[side])) for q in questions]) for side in (0, 1))
    new, old = ((truth + flags) % options for flags in wrong)
    return World(truth, {"old": old, "new": new}, options, **extras)


def decided(*args, **options):
    found = judged(*args, **options)[0].ruling
    return found.decision, codes(found.reasons)


def test_a_better_candidate_is_adopted_however_sure_it_is_of_its_errors(study):
    score = study("w" * 40 + "r" * 360, "W" * 70 + "R" * 330)
    assert (ruling(score), score.verdicts["new"].caveats) == (ADOPT, [])


def test_every_question_must_be_established_unless_the_study_names_one():
    second_worse = world(1000, ((), ()), (range(35, 99), range(35)))
    assert decided(second_worse) == ("insufficient_data", ["pooled_unconfirmed"])
    assert decided(second_worse, pooled_question="q0") == ADOPT
    assert decided(world(1000, ((), ()), (range(80), ())), pooled_question="q0")[0] == "reject"


@pytest.mark.parametrize("labelled", [True, False])
def test_small_losses_on_many_questions_block_as_a_loss_of_whole_records(labelled):
    spread = world(1000, *((range(50 + k, 1000, 101), ()) for k in range(10)))
    assert decided(spread, labelled=labelled) == (
        ("reject", ["gate_refuted"]) if labelled else ("insufficient_data", ["needs_labels"])
    )
    assert decided(spread, labelled=labelled, whole_record=False)[0] == "adopt"


@pytest.mark.parametrize(
    ("lost", "gates", "expected"),
    [
        (2, {}, ADOPT),
        (7, {}, ("insufficient_data", ["part_worse"])),
        (14, {}, ("reject", ["gate_refuted"])),
        (14, {"strata": {"1": False}}, ADOPT),
        (2, {"strata": {"1": 0.03}}, ("insufficient_data", ["pooled_unconfirmed"])),
        (2, {"strata": {"1": 0.1}}, ADOPT),
        (0, {"strata": {"nowhere": 0.1}}, ("insufficient_data", ["no_samples"])),
    ],
    ids=["by chance", "shown worse", "refuted", "waived", "demanded", "with its own margin", "misnamed"],
)
def test_a_stratum_blocks_when_it_is_shown_to_be_worse(lost, gates, expected):
    strata = (np.arange(2000) < 100).astype(int)
    assert decided(world(2000, (range(lost), ()), strata=strata), **gates) == expected


def test_a_stratum_that_is_too_small_to_tell_is_named(study):
    score = study("W" + "R" * 899, "R" * 900, each=lambda n: {"stratum": "small" if n < 30 else "large"})
    assert [each.values["strata"] for each in score.verdicts["new"].caveats] == [["small"]]


def rare_label(missed):
    truth = np.where(np.arange(2000) % 50 == 49, 2, np.arange(2000) % 2)[None]
    new = truth.copy()
    new[0, 49::50][:missed] = 0
    return World(truth, {"old": truth, "new": new}, 3)


def test_a_rare_label_that_is_half_missed_rejects_and_is_named():
    (reason,) = judged(rare_label(20))[0].ruling.reasons
    assert (reason.code, reason.values["label"], reason.values["loss"]) == ("label_lost", "2", -0.5)
    assert decided(rare_label(7)) == decided(rare_label(20), labels={"q0": {"2": False}}) == ADOPT
    assert decided(rare_label(3), labels={"q0": {"2": 0.1}}) == ("insufficient_data", ["pooled_unconfirmed"])
    assert decided(rare_label(20), labelled=False) == ("insufficient_data", ["label_doubted"])


def test_a_tag_that_is_dropped_is_a_lost_label(tmp_path):
    questions = {"topics": {"type": "tags", "criteria": {"a": "A", "fraud": "F"}}}
    samples = [sample(n, topics=["a", "fraud"] if n < 15 else ["a"]) for n in range(2000)]
    trials = [trial(t, s, topics=s.labels["topics"] if t == "old" else ["a"]) for s in samples for t in ("new", "old")]
    (reason,) = score_run(write_folder(tmp_path, samples, trials, questions=questions).path).verdicts["new"].reasons
    assert (reason.code, reason.values["label"]) == ("label_lost", "fraud")


def test_a_gate_on_a_label_that_there_is_not_is_refused(study, tmp_path):
    study("R", "R")
    with pytest.raises(InputError, match=r"gates\.labels\.topic\.z: topic has no label 'z'"):
        score_run(tmp_path, Gates(labels={"topic": {"z": 0.1}}))


def test_evidence_that_is_enough_for_one_candidate_is_not_for_the_luckiest_of_eight(study):
    new, old = "R" * 46 + "W" * 54 + "R" * 900, "W" * 46 + "R" * 954
    assert ruling(study(new, old)) == ADOPT
    score = study(new, old, others={f"other{k}": "W" * 1000 for k in range(7)})
    assert (ruling(score)[0], gate(score, "pooled").error_rate) == ("insufficient_data", 0.035 / 8)


def test_all_the_looks_of_a_study_together_keep_to_five_percent():
    first, more_rows = (Look(candidates={"a": "a"}, rows_digest=rows) for rows in "12")
    more_candidates = Look(candidates={"a": "a", "b": "b", "c": "c"}, rows_digest="2")
    pilot = first.model_copy(update={"pilot": True, "rows_digest": "0"})

    def rate(name, *looks):
        return error_rate_of(name, History(earlier_looks=[*looks[:-1]], look=looks[-1]), 1)

    assert rate("a", pilot, first).tango == 0.035
    assert (rate("a", first, more_rows).tango, rate("a", first, more_rows).bet) == (0.0075, pytest.approx(0.025))
    assert rate("a", first, more_rows, more_candidates).tango == 0.0075
    assert rate("b", first, more_rows, more_candidates).tango == 0.0075 / 2 / 2
    looks = [Look(candidates={"a": "a"}, rows_digest=str(n)) for n in range(30)]
    assert sum(rate("a", *looks[: n + 1]).tango for n in range(30)) <= 0.05


def test_the_samples_asked_for_allow_for_the_next_look(study):
    step = study("R" * 378 + "W" * 22, "W" * 18 + "R" * 382).verdicts["new"].next_steps[0]
    assert step.code == "add_samples" and "more test samples" in step.text
    times, looks = step.values["needed"] // 400, [Look(candidates={"new": "x"}, rows_digest=rows) for rows in "12"]
    again = study(
        ("R" * 378 + "W" * 22) * times,
        ("W" * 18 + "R" * 382) * times,
        history={"earlier_looks": looks[:1], "look": looks[1]},
    )
    assert (ruling(again), codes(again.verdicts["new"].caveats)) == (ADOPT, ["later_look"])


def test_copies_add_no_evidence_but_count_in_the_figure(study):
    few = study("R" * 240, "R" * 240, history={"copies": [(n, n % 60) for n in range(60, 240)]})
    assert (ruling(few)[0], gate(few, "pooled").samples, gate(few, "pooled").paired.total) == (
        "insufficient_data",
        60,
        240,
    )
    common = {"history": {"copies": [(n, 800) for n in range(801, 1000)]}, "study": {"gates": {"lost_label": False}}}
    assert ruling(study("R" * 800 + "W" * 200, "R" * 1000, **common)) == ("insufficient_data", ["common_texts"])
    blind = study("R" * 800 + "W" * 200, "R" * 1000, each=unlabelled, **common)
    assert (ruling(blind), blind.plans["old"].labels.useful) == (("insufficient_data", ["needs_labels"]), 1)


def test_a_reworded_candidate_is_judged_on_unseen_samples_unless_declared_otherwise(study):
    new, old, tuned = "R" * 300 + "W" * 30 + "R" * 270, "W" * 60 + "R" * 540, {"tuned_on": {"new": list(range(300))}}
    score = study(new, old, history=tuned)
    verdict = score.verdicts["new"]
    assert (verdict.decision, verdict.differences["topic"].total, verdict.tuning["topic"].wins) == ("reject", 300, 60)
    declared = study(new, old, history=tuned, records={"new": {"declared_change": "a typo"}}).verdicts["new"]
    assert declared.decision == "adopt" and "a typo" in declared.caveats[0].text
    limited = {"new": {"passes": [300]}, "old": {"passes": [300]}}
    pilot = study("r" * 300 + " " * 300, "R" * 300, history=tuned, records=limited)
    assert ruling(pilot) == ("insufficient_data", ["pilot"])
    none_left = study("r" * 300, "R" * 300, history=tuned)
    assert (ruling(none_left), none_left.plans["old"].action) == (("insufficient_data", ["all_tuned"]), "keep")


@pytest.mark.parametrize(
    ("size", "expected"), [(400, ADOPT), (120, ("insufficient_data", ["rests_on_chance_matches"]))]
)
def test_the_verdict_must_hold_without_the_samples_that_the_guard_sets_aside(size, expected):
    run = graded(world(size, ((), ()), confidence=np.full(size, 0.9)))
    judgement = replace(judgements_of(run, run.graded_targets, Gates())["new"], set_aside=list(range(30)))
    assert (judgement.ruling.decision, codes(judgement.ruling.reasons)) == expected
    assert (judgement.step is None) == (expected != ADOPT)


def test_changed_labels_are_counted_with_whom_they_favour_and_whether_the_verdict_moved(study):
    changes = [{"position": n, "question": "topic", "first": "b", "now": "a"} for n in range(45)]
    score = study("R" * 40 + "W" * 2 + "R" * 358, "W" * 40 + "R" * 360, history={"label_changes": changes})
    effect, found = score.verdicts["new"].label_effect, score.label_changes
    assert (ruling(score), effect.for_candidate, effect.for_incumbent, effect.decision_before) == (
        ADOPT,
        40,
        2,
        "reject",
    )
    assert (found.changed, found.moved, codes(found.statements)) == (
        45,
        True,
        ["labels_changed", "labels_moved_verdict"],
    )
    assert study("R" * 400, "R" * 400, history={"late_labels": 400}).label_changes is None


def test_without_labels_there_is_agreement_and_no_accuracy(study):
    score = study(("R" * 199 + "W") * 5, "R" * 1000, each=unlabelled)
    agreement, pooled = score.verdicts["new"].agreement["topic"], gate(score, "pooled")
    assert ruling(score) == ("adopt", ["gates_passed", "bet_confirmed"])
    assert (agreement.same.hits, agreement.unknown, pooled.method, pooled.figure) == (995, 5, "bet", None)
    assert score.plans["old"].accuracy is None


def test_a_few_missing_labels_count_at_their_worst_unless_the_study_skips_them(study):
    options = {"each": lambda n: {"topic": None if n < 30 else "a"}}
    assert ruling(study("W" * 30 + "R" * 570, "R" * 600, **options)) == ("insufficient_data", ["needs_labels"])
    assert (
        ruling(study("W" * 30 + "R" * 570, "R" * 600, study={"gates": {"skip_unlabelled": True}}, **options)) == ADOPT
    )


def test_an_outage_is_named_in_place_of_advice_to_add_samples(study):
    score = study("W" * 108 + "R" * 292, "u" * 100 + "R" * 300)
    assert ruling(score) == ("insufficient_data", ["incumbent_outage"])
    assert score.verdicts["new"].next_steps[0].code == "retry_unavailable"


def test_a_gate_that_needs_labels_does_not_pass_without_them(study):
    score = study("r" * 400, "R" * 400, each=unlabelled, study={"gates": {"confident_errors": 0.03}})
    assert (ruling(score), score.plans["old"].action) == (("insufficient_data", ["no_labels"]), "keep")


def test_one_fact_has_one_figure_in_either_language(study):
    score = study("R" * 20 + "W" * 13 + "R" * 1967, "W" * 20 + "R" * 1980)
    verdict, pooled = score.verdicts["new"], gate(score, "pooled")
    counted, confirmed = verdict.reasons
    assert counted.values["count"] == sum(each.passed for each in verdict.gates)
    assert (verdict.differences["topic"].low, score.plans["old"].worst_case) == (pooled.low, pooled.low)
    for text in (confirmed.text, confirmed.text.to("zh")):
        assert figures.points(pooled.figure) in text and figures.points(pooled.low) in text


@pytest.mark.parametrize(("card", "expected"), [(None, []), ({"writer": {"models": ["m"]}}, ["no_anchor"])])
def test_only_model_written_samples_are_said_to_lack_real_traffic(study, card, expected):
    assert codes(study("R" * 200, "R" * 200, sources={"main": {"card": card}}).verdicts["new"].caveats) == expected


def test_every_statement_that_the_scorer_names_has_its_sentence():
    sources = (path.read_text("utf-8") for path in Path(prober.scorer.__file__).parent.rglob("*.py"))
    named = {code for source in sources for code in re.findall(r'statement\(\s*"([\w.]+)"', source)}
    assert len(named) > 50 and named - catalogue("en", "verdict").keys() == set()


def seldom_found(old_finds, new_finds):
    """Seven of 2,000 samples have the label 6. On the others the two differ on a tenth, and are equally good."""
    rows = np.arange(2000)
    truth = np.where(rows >= 1993, 6, rows % 6)
    old, new = (
        np.where(rows >= 1993 + finds, 0, np.where((rows % 20 == turn) & (rows < 1993), (truth + 1) % 6, truth))[None]
        for turn, finds in enumerate((old_finds, new_finds))
    )
    return World(truth[None], {"old": old, "new": new}, 7)


@pytest.mark.parametrize(
    ("old", "new", "held"), [(6, 0, True), (3, 0, True), (7, 2, True), (2, 0, False), (7, 4, False), (0, 6, False)]
)
def test_a_candidate_that_all_but_never_finds_a_rare_label_is_not_adopted(old, new, held):
    found = judged(seldom_found(old, new))[0].ruling
    assert found.decision == ("insufficient_data" if held else "adopt")
    assert (
        f"finds {new} of the 7 samples labelled “6”, and the incumbent finds {old}" in found.reasons[0].text
    ) == held
    assert decided(seldom_found(old, new), labels={"q0": {"6": False}}) == ADOPT


def test_without_labels_such_a_label_is_asked_about_first_and_still_holds_the_verdict():
    world = seldom_found(6, 0)
    assert [row.position for row in label(world, 0).rows(6)] == list(range(1993, 1999))
    assert label(world, 1000, 50).progress.candidates["new"].decision == "insufficient_data"
