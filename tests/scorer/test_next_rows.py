import numpy as np
import pytest

from benchmarks.simulated import World, draw, graded, label, truth_of
from benchmarks.verdicts import fading
from prober.scorer.loading import GradedRun
from prober.scorer.score import score_run
from prober.scorer.verdict.next_rows import LabelQueue
from prober.store.chosen import ChosenLabel, write_chosen
from prober.store.folder import RunFolder
from tests.support.folders import answer, sample, trial, write_folder
from tests.support.verdicts import ruling, unlabelled, write_pair

EVERY_TENTH = ("R" * 9 + "W") * 150


@pytest.fixture
def queue(tmp_path):
    return LabelQueue(GradedRun.read(write_pair(tmp_path, EVERY_TENTH, "R" * 1500, each=unlabelled)))


def in_turn(count):
    return [ChosenLabel(9 + 10 * n, "topic", ["ba"[n % 2]], complete=True) for n in range(count)]


def test_it_asks_for_the_earliest_disagreements_and_hides_who_said_what(queue):
    assert [(row.position, row.disputed) for row in queue.rows(2)] == [(n, {"topic": ["a", "b"]}) for n in (9, 19)]
    progress = queue.progress
    assert (progress.open, progress.settled) == (150, False) and 60 < progress.expected < 110


def test_the_goal_is_the_plans_and_falls_as_labels_come(queue, tmp_path):
    assert "do not show how many" in queue.progress.summary
    chosen = [ChosenLabel(9 + 10 * n, "topic", ["babab"[n % 5]], complete=True) for n in range(25)]
    write_chosen(RunFolder(tmp_path), chosen[:20])
    goal = score_run(tmp_path).plans["old"].labels.outlook[0].labels
    assert [queue.update(chosen[:n]) or queue.progress.expected for n in (20, 21, 25)] == [goal, goal - 1, goal - 5]
    assert f"About {goal - 5} more labels" in queue.progress.summary


def test_it_is_settled_exactly_when_the_scorer_adopts_and_a_label_can_be_undone(queue, tmp_path):
    count = next(n for n in range(70, 150) if queue.update(in_turn(n)) or queue.progress.settled)
    assert (queue.rows(5), queue.progress.candidates["new"].action) == ([], "replace")
    for given, decision in ((count, "adopt"), (count - 1, "insufficient_data")):
        write_chosen(RunFolder(tmp_path), in_turn(given))
        queue.update(in_turn(given))
        score = score_run(tmp_path)
        assert queue.progress.candidates["new"].decision == ruling(score)[0] == decision
        agreement = score.verdicts["new"].agreement["topic"]
        assert (agreement.wins + agreement.losses, score.targets["new"].accuracy["topic"]) == (given, None)


def test_a_row_that_nobody_could_tell_is_not_asked_again_and_never_helps(queue):
    queue.update([ChosenLabel(9 + 10 * n, "topic") for n in range(150)])
    progress = queue.progress
    assert (queue.rows(1), progress.candidates["new"].decision) == ([], "insufficient_data")


def test_a_worse_candidate_is_rejected_after_a_few_labels():
    progress = label(draw(np.random.default_rng(0), 3000, [-0.12], 0.14), 1000, 5).progress
    assert progress.candidates["new"].decision == "reject" and progress.labelled <= 40


def test_labels_widen_a_cascade():
    world = fading(np.random.default_rng(0), 3000)
    none, some = (label(world, most, 50).progress.candidates["new"].share for most in (0, 250))
    assert 0.4 < none < some


@pytest.mark.parametrize(("incumbent_right", "decision"), [(True, "reject"), (False, "adopt")])
def test_an_answer_that_the_candidate_drops_is_asked_about_first_until_labels_tell(incumbent_right, decision):
    new = (np.arange(3000) % 2)[None]
    old = np.where(np.arange(3000) >= 2950, 2, new)
    new = np.where(np.arange(3000) % 200 == 100, 1, new)
    world = World(old if incumbent_right else new, {"old": old, "new": new}, 3)
    assert LabelQueue(graded(world, labelled=False)).rows(1)[0].position == 2950
    progress = label(world, 1000).progress
    assert (progress.candidates["new"].decision, progress.labelled) == (decision, 10)


def test_no_label_is_asked_for_a_candidate_that_a_cheaper_one_has_outdone(tmp_path):
    options = {"each": unlabelled, "others": {"twin": "R" * 1500}}
    for cost, settled in ((0.0001, True), (0.005, False)):
        write_pair(tmp_path, EVERY_TENTH, "R" * 1500, costs={"twin": cost}, **options)
        assert LabelQueue(GradedRun.read(tmp_path)).progress.settled == settled


def test_no_label_is_asked_for_a_candidate_that_could_not_save_what_a_cascade_already_does(tmp_path):
    options = {"others": {"free": ("r" * 8 + "ll") * 150}, "costs": {"new": 0.005, "free": 0}, "each": unlabelled}
    write_pair(tmp_path, "W" * 3 + ("R" * 9 + "W") * 149, "R" * 1500, **options)
    assert 0 not in {row.position for row in LabelQueue(GradedRun.read(tmp_path)).rows(1500)}


@pytest.mark.parametrize(("volume", "asked"), [(1000, False), (10_000_000, True)])
def test_a_small_gain_is_worth_labels_only_where_it_is_real_money(tmp_path, volume, asked):
    samples = [sample(n) for n in range(3000)]
    # It agrees on 90% of the samples. It is as good on the next 5%, and wrong on those that it has no confidence in.
    confidence = [0.9 if n % 100 < 90 else 0.5 if n % 100 < 95 else None for n in range(3000)]
    new = ["a" if sure == 0.9 else "b" for sure in confidence]
    trials = [
        trial("new", s, topic=answer(*given), fields={"cost": 0})
        for s, *given in zip(samples, new, confidence, strict=True)
    ]
    trials += [trial("old", s, topic="a", fields={"cost": 0.01}) for s in samples]
    folder = write_folder(tmp_path, samples, trials, study={"monthly_volume": volume})
    truth = {n: "a" if sure is None else "ab"[n % 2] for n, sure in enumerate(confidence) if sure != 0.9}
    known = (n for n in truth if confidence[n] is None or n >= 2200)
    write_chosen(folder, [ChosenLabel(n, "topic", [truth[n]], complete=True) for n in known])
    plan = score_run(tmp_path).plans["old"]
    assert (plan.share, bool(plan.labels.outlook)) == (0.9, asked)
    assert ("saves another 5,000.00 USD a month" in plan.would_change[0].text) == asked


def test_a_number_of_labels_is_forecast_only_where_it_usually_suffices():
    rng, kept = np.random.default_rng(0), []
    for difference in (0.01, 0, -0.015, -0.03) * 4:
        world = draw(rng, 3000, [difference])
        queue = LabelQueue(graded(world, labelled=False))
        chosen = truth_of(world, queue.rows(3000))
        queue.update(chosen[:40])
        if "would probably let" in (progress := queue.progress).summary:
            queue.update(chosen[: 40 + progress.expected])
            kept.append(queue.progress.candidates["new"].decision == "adopt")
    assert len(kept) >= 2 and np.mean(kept) >= 2 / 3
