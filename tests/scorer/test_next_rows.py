import numpy as np
import pytest

from benchmarks.simulated import World, draw, graded, label
from benchmarks.verdicts import fading
from prober.scorer.loading import GradedRun
from prober.scorer.score import score_run
from prober.scorer.verdict.next_rows import LabelQueue
from prober.store.chosen import ChosenLabel, write_chosen
from prober.store.folder import RunFolder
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
    goal = score_run(tmp_path).plans["old"].labels.outlook[0].labels
    assert [queue.update(in_turn(n)) or queue.progress.expected for n in (0, 1, 42)] == [goal, goal - 1, goal - 42]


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
