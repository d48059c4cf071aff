"""Running again sends only what is missing, and never mixes two measurements."""

import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prober.errors import InputError
from prober.report.write import write_report
from prober.store.folder import RunFolder
from tests.support.commands import write_jsonl
from tests.support.runs import topic_of
from tests.support.server import Respond


def keys_of(trials):
    return sorted((trial["target"], trial["sample"], trial["repeat"]) for trial in trials)


def test_a_finished_run_sends_nothing_even_under_new_limits(desk):
    desk.run()
    desk.target |= {"requests_per_minute": 6000, "concurrency": 3, "timeout_s": 9}
    assert desk.run().exit_status == 0 and not desk.sent and len(desk.trials()) == 12


def test_cut_at_any_byte_a_run_keeps_every_whole_line_and_asks_only_for_the_rest(desk):
    desk.resize(4)
    desk.add("b")
    desk.rows[0]["id"] = "记\u2028不清"
    desk.run(repeats=2)
    path = desk.out / "trials.jsonl"
    whole, keys = path.read_bytes(), keys_of(desk.trials())
    ends = [at + 1 for at, byte in enumerate(whole) if byte == ord("\n")]

    # Latencies change the file's length, so a cut is drawn as a line and a distance back from its end.
    @settings(max_examples=settings().max_examples // 3)
    @given(st.integers(0, 15), st.integers(0, 2) | st.integers(0, 500))
    def resumes(line, back):
        torn = whole[: max(0, ends[line] - back)]
        path.write_bytes(torn)
        assert desk.run(repeats=2).exit_status == 0
        assert path.read_bytes().startswith(torn[: torn.rfind(b"\n") + 1])
        assert keys_of(desk.trials()) == keys and len(desk.sent) == 16 - torn.count(b"\n")

    resumes()


def test_a_damaged_line_is_named_and_nothing_is_sent(desk):
    desk.run(limit=3)
    with (desk.out / "trials.jsonl").open("a") as trials:
        trials.write('{"target": "a", "source": "main", "sample": "other"}\n')
    with pytest.raises(InputError, match=r"trials\.jsonl: line 4: damaged"):
        desk.run()
    assert not desk.sent


def test_repeats_are_really_sent_and_later_ones_can_take_a_seeded_share(desk):
    desk.run()
    desk.run(repeats=3, repeat_share=0.25)
    assert sorted(number for _, number in desk.sent) == sorted(desk.order()[:3] * 2)
    desk.run(repeats=2)
    assert len(desk.sent) == 9 and desk.score().targets["a"].self_consistency.total == 12


def test_a_pilot_takes_the_start_of_the_order_and_the_full_run_adds_the_rest(desk):
    desk.run(limit=5)
    assert {number for _, number in desk.sent} == set(desk.order()[:5]) and desk.score().targets["a"].pilot
    desk.run()
    assert len(desk.sent) == 7 and not desk.score().targets["a"].pilot
    desk.run(limit=2)
    assert not desk.sent and desk.score().targets["a"].planned == 12


def test_what_an_earlier_larger_plan_left_pending_is_pointed_out(desk):
    desk.run(limit=1)
    desk.run(repeats=2, max_tokens=0)
    assert any("12 trials of an earlier plan" in notice for notice in desk.run().notices)


def test_only_the_named_target_is_probed_and_one_added_later_catches_up(desk):
    desk.add("b")
    desk.run(targets=("b",))
    assert desk.asked() == {"b-1": 12}
    desk.add("c")
    desk.run()
    assert desk.asked() == {"m-1": 12, "c-1": 12}


def test_a_target_that_was_removed_before_its_first_trial_leaves_the_record(desk):
    desk.add("b", api_key_env="DESK_KEY", optional=True)
    desk.run()
    del desk.tables["targets"]["b"]
    desk.run()
    assert list(desk.score().targets) == ["a"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"targets": ("aa",)}, "did you mean 'a'"),
        ({"repeat_share": 33}, "at most 1"),
        ({"max_cost": float("nan")}, "--max-cost"),
        ({"early_stop": True}, "no target is a candidate"),
    ],
)
def test_a_bad_option_is_refused_before_the_folder_is_made(desk, options, cause):
    with pytest.raises(InputError, match=cause):
        desk.run(**options)
    assert not desk.out.exists()


CHANGES = {
    "question 'topic' changed": lambda desk: desk.tables["questions"]["topic"].update(instructions="Which team?"),
    "samples of source 'main' were edited": lambda desk: desk.rows[3].update(text="other"),
    "target 'a' changed its model": lambda desk: desk.target.update(model="m-2"),
    "the seed changed": lambda desk: desk.tables.update(seed=1),
}
SENT = {"samples of source 'main' were edited": 1, "the seed changed": 0}


@pytest.mark.parametrize("what", CHANGES)
def test_a_change_makes_a_new_default_folder_and_an_explicit_one_is_refused(desk, what):
    old = desk.run(out=None).folder
    before = {path.name: path.read_bytes() for path in old.iterdir() if path.is_file()}
    CHANGES[what](desk)

    with pytest.raises(InputError, match=what):
        desk.run(out=old)
    assert not desk.sent

    new = desk.run(out=None)
    assert new.folder != old and len(desk.sent) == SENT.get(what, 12) and len(desk.trials(new.folder)) == 12
    assert (desk.home / "results/latest").resolve() == new.folder.resolve()
    assert {path.name: path.read_bytes() for path in old.iterdir() if path.is_file()} == before


@pytest.mark.parametrize("what", CHANGES)
def test_a_change_is_refused_also_when_the_earlier_trials_are_another_targets(desk, what):
    desk.add("b")
    desk.run(targets=("a",))
    CHANGES[what](desk)
    with pytest.raises(InputError, match=what):
        desk.run(targets=("b",))


@pytest.mark.parametrize("set_aside", [False, True])
def test_a_changed_model_is_refused_also_when_it_answered_nothing(desk, set_aside):
    desk.script = lambda number, _: Respond(422) if number == 0 else None
    desk.run()
    write_jsonl(desk.out / "trials.jsonl", [desk.unavailable()[0]])
    desk.run(retry_unavailable=set_aside, max_tokens=0)
    assert len(desk.trials()) == (not set_aside)
    desk.target["model"] = "m-2"
    with pytest.raises(InputError, match="changed its model"):
        desk.run()


def test_a_changed_model_is_noticed_while_its_key_is_not_set(desk, monkeypatch):
    desk.target |= {"api_key_env": "DESK_KEY", "optional": True}
    monkeypatch.setenv("DESK_KEY", "made-up-key")
    desk.run()
    monkeypatch.delenv("DESK_KEY")
    assert desk.run().exit_status == 0 and desk.score().targets["a"].answered == 12
    desk.target["model"] = "m-2"
    with pytest.raises(InputError, match="changed its model"):
        desk.run()


def test_a_mistyped_model_that_left_no_trial_can_be_put_right_in_the_same_folder(desk):
    desk.add("b", model="typo")
    desk.script = lambda _, model: Respond(404) if model == "typo" else None
    desk.run()
    desk.add("b")
    assert desk.run().exit_status == 0 and desk.asked() == {"b-1": 12}


def test_later_edits_to_labels_gates_and_prices_do_not_move_a_score(desk):
    desk.target["price"] = {"input": 1}
    desk.run()
    before = desk.score()
    desk.target["price"], desk.tables["gates"] = {"input": 9}, {"accuracy_margin": 0.5}
    assert sum("in force" in notice for notice in desk.run().notices) == 2
    write_jsonl(desk.home / "samples.jsonl", [row | {"topic": topic_of(0)} for row in desk.rows])
    after = desk.score()
    assert (after.gates, after.targets["a"].cost) == (before.gates, pytest.approx(12 * 400e-6))
    assert after.targets["a"].accuracy == before.targets["a"].accuracy


def test_a_folder_whose_labels_were_edited_is_not_resumed(desk):
    desk.run(limit=3)
    labels = desk.out / "labels.jsonl"
    labels.write_text(labels.read_text().replace("login", "refund"))
    with pytest.raises(InputError, match="edited since this run began"):
        desk.run()


@pytest.mark.parametrize("name", ["labels.jsonl", "trials.jsonl", "report.md"])
def test_a_file_of_the_users_is_never_written_over(desk, name):
    desk.out.mkdir()
    (desk.out / name).write_text("mine")
    with pytest.raises(InputError, match=f"it has a {name} but no manifest"):
        desk.run()
    assert [path.read_text() for path in desk.out.iterdir()] == ["mine"]


def test_an_out_that_cannot_be_a_folder_is_bad_input(desk):
    for out in (desk.path, desk.path / "below"):
        with pytest.raises(InputError):
            desk.run(out=out)


def test_a_folder_that_was_killed_while_being_set_up_is_taken_up_again(desk):
    folder = desk.run(out=None, max_tokens=0).folder
    for name in ("manifest.json", "trials.jsonl"):
        (folder / name).unlink()
    (folder / ".draft").mkdir()
    (folder / ".draft/states.jsonl").write_text("half")
    assert desk.run(out=None).folder == folder and not (folder / ".draft").exists()


def test_a_report_does_not_outlive_the_trials_that_it_describes(desk):
    desk.run(limit=6)
    write_report(desk.out, desk.score())
    desk.run(limit=6)
    assert all(path.exists() for path in RunFolder(desk.out).report_paths)
    desk.run(max_tokens=1000)
    assert not any(path.exists() for path in RunFolder(desk.out).report_paths)


@pytest.fixture
def with_three_unavailable(desk):
    desk.script = lambda n, _: Respond(422, {"usage": {"input_tokens": 7}}) if n < 3 else None
    desk.run()
    desk.script = lambda n, _: Respond(422) if n == 0 else None
    return desk


def assert_asked_again_once(desk):
    score = desk.score().targets["a"]
    tokens = (11 + len(desk.events("control.sent"))) * 400 + 3 * 7
    assert (len(desk.trials()), score.unavailable, score.reasked, score.input_tokens) == (12, 1, 3, tokens)


def test_unavailable_trials_are_asked_again_only_on_purpose_and_the_score_counts_them(with_three_unavailable):
    desk = with_three_unavailable
    desk.run()
    assert not desk.sent
    desk.run(retry_unavailable=True)
    assert {number for _, number in desk.sent} >= {0, 1, 2}
    assert len({number for _, number in desk.sent}) <= 4  # and one answered sample as a control
    assert_asked_again_once(desk)


@pytest.mark.parametrize("flag_again", [False, True])
@pytest.mark.parametrize("between_the_two_files", [False, True])
def test_a_kill_while_asking_again_counts_nothing_twice(with_three_unavailable, between_the_two_files, flag_again):
    desk = with_three_unavailable
    shutil.copy(desk.out / "trials.jsonl", desk.home / "before")
    desk.run(retry_unavailable=True, max_tokens=0)
    if between_the_two_files:
        shutil.copy(desk.home / "before", desk.out / "trials.jsonl")
    desk.run(retry_unavailable=flag_again)
    assert_asked_again_once(desk)
