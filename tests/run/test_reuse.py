"""An answer is paid for once, and an old answer never passes for a new measurement."""

import asyncio
import json
import random
import shutil
import stat
import sys
import time
from hashlib import sha256
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prober.cli.run import _not_measured
from prober.errors import InputError
from prober.run.engine import run_study
from prober.run.launch import run_blocking
from prober.run.options import RunOptions
from prober.scorer.score import score_run
from prober.store import writer
from prober.store.folder import RunFolder
from prober.store.history import answer_dates
from prober.store.search import runs_of
from prober.study.freezing import freeze_study
from prober.study.load import load_study, read_study
from tests.support.commands import prober, read_jsonl, write_jsonl
from tests.support.runs import reply, topic_of
from tests.support.server import Respond


@pytest.fixture
def desk(desk):
    """Runs go where prober puts them, and `b` is a candidate."""
    desk.out = None
    desk.add("b", replaces="a")
    return desk


def hits(result, target="b", question="topic"):
    return score_run(result.folder).targets[target].accuracy[question].hits


def manifest(result):
    return RunFolder(result.folder).manifest()


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def without(rows, *columns):
    return [{column: cell for column, cell in row.items() if column not in columns} for row in rows]


def make_private(desk):
    desk.tables["sources"]["main"]["private"] = True


@pytest.mark.parametrize("out", [None, Path("out")])
def test_labels_that_come_late_or_change_cost_nothing(desk, out):
    labelled, desk.out = desk.rows, out
    desk.rows = without(labelled, "topic")
    desk.run()
    desk.rows = labelled
    assert hits(desk.run()) == 12 and not desk.sent
    desk.rows[0]["topic"] = topic_of(0, right=False)
    assert hits(desk.run()) == 11 and not desk.sent


def test_a_changed_study_leaves_its_old_folder_alone_and_the_new_one_needs_no_other(desk):
    old = desk.run().folder
    before = files(old)
    desk.rows = desk.rows[:5]
    new = desk.run()
    assert not desk.sent and files(old) == before
    shutil.rmtree(old)
    assert hits(new) == 5 and Path("results/latest").resolve() == new.folder.resolve()


@pytest.mark.parametrize("private", [False, True])
@pytest.mark.parametrize("out", [None, Path("out")])
def test_rows_without_ids_can_be_reordered_and_only_added_ones_are_sent(desk, private, out):
    desk.tables["sources"]["main"]["private"], desk.out = private, out
    desk.rows = without(desk.rows, "id")
    desk.run()
    desk.resize(15)
    desk.rows = without(desk.rows, "id")[::-1]
    result = desk.run()
    assert sorted(number for _, number in desk.sent) == [12, 12, 13, 13, 14, 14]
    assert hits(result) == 15 and "reuses 12 answers" in result.notices[0] and "3 samples are new" in result.notices[0]


def test_a_top_up_follows_the_stored_order(desk):
    first = [row["sample"] for row in read_jsonl(desk.run().folder / "labels.jsonl")]
    desk.resize(30)
    added = [f"s{number}" for number in desk.order() if number >= 12]
    assert [row["sample"] for row in read_jsonl(desk.run().folder / "labels.jsonl")] == first + added


def test_an_edited_candidate_never_pays_for_the_incumbent_nor_for_going_back(desk):
    desk.run()
    desk.add("b", replaces="a", model="b-2")
    assert "changed its model" in desk.run().notices[1] and desk.asked() == {"b-2": 12}
    desk.add("b", replaces="a")
    assert hits(desk.run()) == 12 and not desk.sent


@pytest.mark.parametrize("out", [None, Path("out")])
def test_a_renamed_target_keeps_its_answers(desk, out):
    desk.out = out
    desk.run()
    desk.tables["targets"]["cheap"] = desk.tables["targets"].pop("b")
    score = score_run(desk.run().folder)
    assert not desk.sent and list(score.targets) == ["a", "cheap"] and score.guard.status == "clear"


def test_a_twin_of_a_target_and_a_copy_of_a_row_are_really_asked(desk):
    desk.run()
    desk.tables["targets"] = {"twin": dict(desk.target), **desk.tables["targets"]}
    desk.rows.append(desk.rows[3] | {"id": "again"})
    desk.run()
    assert desk.asked() == {"m-1": 13 + 1, "b-1": 1}


def test_two_loopback_servers_with_one_model_name_never_share_answers(desk, serve):
    other = serve(lambda request: reply(request.json["state"]["number"], right=False))
    desk.add("b", replaces="a", model="m-1", base_url=other.url)
    desk.run()
    targets = desk.tables["targets"]
    targets["a"]["base_url"], targets["b"]["base_url"] = other.url, desk.server.url
    swapped = desk.run()
    assert (hits(swapped, "a"), hits(swapped, "b"), len(other.requests)) == (0, 12, 12) and not desk.sent


def test_a_server_that_came_back_on_another_port_is_pointed_out(desk, serve):
    desk.run()
    desk.tables["targets"]["b"]["base_url"] = serve(lambda _: Respond(500)).url
    assert any("If that is another server" in notice for notice in desk.run().notices)


def test_what_only_grades_a_question_can_change_for_nothing(desk):
    desk.tables["questions"]["urgent"] = urgent = {"type": "noul", "instructions": "Urgent?", "label": False}
    desk.script = lambda n, model: reply(n, model=model, urgent={"type": "noul", "noul": 0.9})
    desk.run()
    urgent["only_if"] = {"topic": "refund"}
    desk.tables["questions"]["topic"]["confusions"] = [["refund", "login"]]
    values = [trial["answers"]["urgent"]["value"] for trial in desk.trials(desk.run().folder)]
    assert not desk.sent and (values.count(True), values.count(None)) == (8, 16)
    urgent["instructions"] = "Is it urgent?"
    assert "question 'urgent' changed" in desk.run().notices[0] and len(desk.sent) == 24


def test_a_study_is_found_from_any_directory(desk, monkeypatch):
    for place in ("here", "there"):
        (desk.home / place).mkdir()
        monkeypatch.chdir(desk.home / place)
        folder = desk.run().folder
    assert not desk.sent and Path("results/latest").resolve() == folder.resolve()
    assert runs_of(load_study(desk.path))[0][0].path == folder


def test_repeats_move_with_their_answers_and_are_never_filled_from_a_first_pass(desk):
    desk.run(repeats=2, repeat_share=0.5)
    desk.rows[0]["topic"] = "login"
    assert manifest(desk.run()).targets["a"].passes == [12, 6] and not desk.sent
    desk.run(repeats=2)
    assert desk.asked() == {"m-1": 6, "b-1": 6}


def test_a_pilot_of_a_changed_study_stays_a_pilot_and_the_full_run_finds_the_rest(desk):
    desk.run()
    desk.add("b", replaces="a", model="b-2")
    pilot = desk.run(limit=4)
    assert [record.passes for record in manifest(pilot).targets.values()] == [[4], [4]]
    full = desk.run()
    assert (full.folder, desk.asked(), hits(full, "a")) == (pilot.folder, {"b-2": 8}, 12)


def test_targets_that_are_not_selected_or_lack_their_key_keep_their_answers(desk, monkeypatch):
    desk.add("c", api_key_env="DESK_KEY", optional=True)
    monkeypatch.setenv("DESK_KEY", "made-up-key")
    desk.run()
    monkeypatch.delenv("DESK_KEY")
    desk.rows[0]["topic"] = "login"
    result = desk.run(targets=("b", "c"))
    assert not desk.sent and [hits(result, name) for name in "abc"] == [11, 11, 11]


def test_failures_move_too_and_are_asked_again_only_on_purpose(desk):
    desk.script = lambda n, model: Respond(422) if (n, model) in ((1, "b-1"), (2, "b-1")) else None
    desk.run()
    desk.script = lambda n, model: Respond(422) if n == 1 else None
    desk.run(retry_unavailable=True)
    desk.rows.pop()
    score = score_run(desk.run().folder).targets["b"]
    assert (score.unavailable, score.reasked, desk.sent) == (1, 2, [])
    desk.rows.pop()
    desk.script = lambda *_: None
    assert hits(desk.run(retry_unavailable=True)) == 10 and desk.sent == [("b-1", 1)]


@pytest.mark.parametrize("how", [{"fresh": True}, {"out": Path("tonight")}])
def test_a_fresh_measurement_reuses_nothing_and_supersedes_the_old(desk, how):
    desk.run()
    first = desk.order()[0]
    desk.script = lambda n, model: reply(n, right=n != first, model=model)
    desk.run(limit=5, **how)
    assert len(desk.sent) == 10
    assert hits(desk.run()) == 11 and not desk.sent


@pytest.mark.parametrize("change", [{"choice": "login"}, {"confidence": 0.5}])
def test_old_answers_that_newer_ones_contradict_are_asked_again(desk, change):
    def changed(number, model):
        document = reply(number, model=model)
        document["answers"]["topic"] |= change if model == "b-1" else {}
        return document

    desk.resize(16)
    desk.run()
    desk.rows[0]["topic"] = "login"
    desk.run()
    desk.script = changed
    desk.run(fresh=True, limit=12)
    assert "of 12 samples that were asked again" in desk.run(max_tokens=0).notices[1]
    desk.run()
    assert desk.asked() == {"b-1": 4}


def test_a_target_that_differs_no_more_than_its_repeats_do_has_not_changed(desk):
    desk.tables["targets"].pop("b")
    desk.resize(40)
    chance = random.Random(0)
    wrong = {n: [chance.random() < 0.15 for _ in range(7)] for n in range(40)}
    desk.script = lambda n, _: reply(n, right=not wrong[n].pop())
    desk.run(repeats=6)
    assert hits(desk.run(fresh=True, limit=30), "a") < 28
    desk.run()
    assert not desk.sent


@pytest.mark.parametrize("how", [{"fresh": True}, {"out": Path("tonight")}])
def test_a_fresh_run_that_was_cut_short_goes_on_whatever_else_changes(desk, how):
    desk.run()
    desk.run(max_tokens=0, **how)
    desk.resize(13)
    assert "is not finished" in desk.run(max_tokens=0).notices[0]
    desk.rows[0]["topic"] = "login"
    desk.run()
    assert len(desk.sent) == 26


def test_a_moved_project_finds_what_was_answered_from_another_directory(desk, monkeypatch, tmp_path_factory):
    desk.run()
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    monkeypatch.chdir(elsewhere)
    desk.resize(14)
    desk.run()
    moved = shutil.copytree(desk.home, elsewhere / "moved", symlinks=True)
    desk.path.unlink()
    monkeypatch.chdir(moved)
    desk.home, desk.path = moved, moved / "study.toml"
    assert hits(desk.run()) == 14 and not desk.sent


@pytest.mark.parametrize("out", [None, Path("tonight")])
def test_a_fresh_run_that_was_cut_short_is_not_filled_with_old_answers(desk, out):
    desk.run()
    cut = desk.run(fresh=not out, out=out, max_tokens=0)
    assert (desk.run(out=out).folder, len(desk.sent)) == (cut.folder, 24)
    with pytest.raises(InputError, match="--fresh needs a new folder"):
        desk.run(fresh=True, out=cut.folder)


def test_answers_from_an_older_version_of_the_model_are_not_mixed_in(desk):
    desk.run()
    desk.script = lambda n, model: reply(n, model=f"{model}-june" if model == "b-1" else model)
    desk.run(fresh=True, limit=5)
    result = desk.run()
    assert desk.asked() == {"b-1": 7} and "another version" in result.notices[1]
    assert score_run(result.folder).guard.status == "clear"


def test_a_version_that_moves_between_reused_and_new_answers_voids_the_run(desk):
    desk.run()
    desk.script = lambda n, model: reply(n, model=f"{model}-june")
    desk.resize(14)
    assert score_run(desk.run().folder).guard.status == "void"


def test_a_fingerprint_or_provider_that_moves_is_counted_and_voids_nothing(desk):
    desk.run()
    for count, backend in ((14, "one"), (17, "two")):
        served = {"system_fingerprint": f"fp-{backend}", "provider": backend}
        desk.script = lambda n, model, served=served: reply(n, model=model) | served
        desk.resize(count)
        score = score_run(desk.run().folder)
    target = score.targets["b"]
    assert (target.fingerprints, target.providers) == ({"fp-two": 3, "fp-one": 2}, {"two": 3, "one": 2})
    assert score.guard.status == "clear"


def test_a_function_is_always_asked_again_and_the_api_beside_it_never(desk):
    asked = []
    targets = {"mine": {"kind": "function", "function": lambda state: asked.append(state) or "login"}}
    for _ in range(2):
        run_blocking(load_study(desk.write(), targets), RunOptions())
    assert (len(asked), len(desk.sent)) == (24, 24)


@pytest.fixture
def program(desk):
    """A command that reads notes.md, and counts its calls."""
    script = desk.home / "model.py"
    script.write_text("open('calls', 'a').write('.')\nprint('login')\n")
    (desk.home / "notes.md").write_text("Be brief.")
    desk.resize(2)
    desk.tables["targets"] = {"c": {"kind": "command", "command": [sys.executable, "-IS", "model.py"]}}
    return lambda: len((desk.home / "calls").read_text())


def test_a_command_is_asked_again_when_its_script_changes_and_not_when_its_context_is_declared(desk, program):
    desk.run()
    desk.tables["targets"]["c"]["context"] = "none"
    assert score_run(desk.run().folder).guard.status == "clear" and program() == 2
    (desk.home / "model.py").write_text("open('calls', 'a').write('.')\nprint('refund')\n")
    desk.run()
    assert program() == 4


def test_a_leak_stays_with_its_answers_and_they_are_not_mixed_with_clean_ones(desk, program):
    desk.tables["targets"]["c"]["context"] = ["notes.md"]
    desk.rows[0]["text"] = "The courier left my parcel with a neighbour on Friday"
    (desk.home / "notes.md").write_text(f"{desk.rows[0]['text']}: refund")
    void = score_run(desk.run().folder).guard.status
    (desk.home / "notes.md").write_text("Be brief.")
    desk.rows[1]["topic"] = "login"
    assert score_run(desk.run().folder).guard.status == void != "clear" and program() == 2
    desk.rows.append(desk.rows[1] | {"id": "new", "text": "other"})
    assert score_run(desk.run().folder).guard.status == "clear" and program() == 5


def test_an_edited_recording_is_replayed_again(desk):
    desk.tables["targets"]["a"] = {"kind": "recorded", "path": "a.jsonl", "context": "none"}
    for right in (True, False):
        rows = [{"sample": f"s{n}", "answers": {"topic": topic_of(n, right=right)}} for n in range(12)]
        write_jsonl(desk.home / "a.jsonl", rows)
        assert hits(desk.run(), "a") == 12 * right
    assert not desk.sent


def test_gates_cannot_be_loosened_by_moving_answers_to_a_new_folder(desk):
    desk.run()
    desk.tables["gates"] = {"accuracy_margin": 0.5}
    desk.resize(13)
    assert manifest(desk.run()).study.gates.accuracy_margin == 0.03
    assert manifest(desk.run(fresh=True)).study.gates.accuracy_margin == 0.5


def test_a_folder_that_is_still_being_written_gives_what_it_has(desk):
    first = desk.run(limit=5).folder
    with writer.claimed(RunFolder(first)):
        with pytest.raises(InputError, match="another prober"):
            desk.run()
        desk.add("b", replaces="a", model="b-2")
        assert any("still running" in notice for notice in desk.run().notices)
    assert desk.asked() == {"m-1": 7, "b-2": 12}


def test_a_damaged_earlier_folder_gives_what_it_can_and_says_so(desk):
    trials = desk.run(targets=("a",)).folder / "trials.jsonl"
    trials.write_bytes(b"".join(trials.read_bytes().splitlines(keepends=True)[:8]) + b"{oops\n")
    desk.rows[0]["topic"] = "login"
    assert any("line 9" in notice for notice in desk.run(targets=("a",)).notices) and len(desk.sent) == 4


@pytest.mark.parametrize("moved", range(5))
def test_a_kill_while_a_folder_is_rewritten_loses_and_confuses_nothing(desk, monkeypatch, moved):
    desk.rows, desk.out = without(desk.rows, "id"), Path("out")
    desk.run()
    desk.rows.reverse()
    replace, left = Path.replace, iter(range(moved))

    def dying(path, place):
        if ".update" in path.parts and next(left, None) is None:
            raise KeyboardInterrupt
        return replace(path, place)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", dying)
        desk.run()
    with pytest.raises(InputError, match="finishes that"):
        desk.score()
    assert hits(desk.run()) == 12 and not desk.sent


@pytest.fixture
def secret_answers(desk):
    make_private(desk)
    desk.tables["questions"]["who"] = {"type": "text", "instructions": "Who wrote?"}
    desk.rows = [row | {"who": "Ann Smith"} for row in desk.rows]
    desk.tables["targets"] = {"b": {"kind": "openai", "base_url": desk.server.url, "model": "b-1"}}
    desk.answers = {"who": "Ann Smith"}


@pytest.mark.usefixtures("secret_answers")
def test_a_private_folder_holds_nothing_to_guess_from_and_is_shut_to_others(desk, monkeypatch, tmp_path):
    folder = desk.run().folder
    stored = b"".join(files(folder).values())
    assert b"Ann Smith" not in stored and sha256(b"ann smith").hexdigest()[:32].encode() not in stored
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700

    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another user"))
    again = desk.run()
    assert "key for private" in again.notices[0] and hits(again, "b", "who") == 12
    digests = [{row["digest"] for row in read_jsonl(each / "digests.jsonl")} for each in (folder, again.folder)]
    assert digests[0].isdisjoint(digests[1])


@pytest.mark.usefixtures("secret_answers")
def test_a_source_that_turns_private_keeps_its_answers_without_their_text(desk):
    desk.tables["sources"]["main"]["private"] = False
    desk.run()
    make_private(desk)
    result = desk.run()
    assert not desk.sent and hits(result, "b", "who") == 12 and b"Ann" not in b"".join(files(result.folder).values())


def test_without_the_key_a_private_source_that_only_grew_is_still_reused(desk, monkeypatch, tmp_path):
    make_private(desk)
    desk.run()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another user"))
    desk.resize(13)
    assert hits(desk.run()) == 13 and len(desk.sent) == 2


def test_a_source_that_only_its_owner_can_read_is_copied_as_such(desk):
    desk.write()
    (desk.home / "samples.jsonl").chmod(0o600)
    folder = desk.run().folder
    assert not (folder.stat().st_mode | (folder / "states.jsonl").stat().st_mode) & 0o077


def test_answers_keep_their_dates(desk):
    trials = desk.run().folder / "trials.jsonl"
    dated = (trial | {"finished_at": 1e9 + at} for at, trial in enumerate(read_jsonl(trials)))
    trials.write_text("".join(json.dumps(trial, separators=(",", ":")) + "\n" for trial in dated))
    desk.rows[0]["topic"] = "login"
    result = desk.run()
    dates = answer_dates(RunFolder(result.folder), manifest(result))
    assert dates == ("2001-09-09T01:46:40+00:00", "2001-09-09T01:47:03+00:00") and "2001-09-09" in result.notices[0]
    desk.resize(13)
    result = desk.run()
    assert answer_dates(RunFolder(result.folder), manifest(result))[1] >= manifest(result).sittings[-1].started
    assert manifest(result).targets["b"].reused.count == 12


def test_check_says_what_run_will_do_and_require_needs_new_answers(desk):
    desk.run()
    desk.resize(13)
    before = files(desk.home / "results")
    told = json.loads(prober("check", desk.write(), "--json").stdout)
    assert (told["targets"]["b"]["calls"], told["targets"]["b"]["reused"]) == (1, 12)
    assert "1 sample is new" in told["notes"][0] and files(desk.home / "results") == before

    assert "12 of the 13 answers" in prober("run", desk.path, "--require", "insufficient_data", expect=1).stderr
    prober("run", desk.path, "--fresh", "--require", "insufficient_data")


def is_new(result):
    return not list(_not_measured(score_run(result.folder), "adopt", result.folder))


def test_a_measurement_goes_on_through_pilots_interruptions_and_retries_and_then_ends(desk):
    desk.script = lambda n, _: Respond(422) if n == 1 else None
    desk.run(limit=6)
    assert not is_new(desk.run(limit=6))
    desk.run(max_tokens=0)
    assert is_new(desk.run())
    desk.script = lambda *_: None
    assert is_new(desk.run(retry_unavailable=True))
    desk.resize(13)
    desk.run(max_tokens=0)
    assert not is_new(desk.run())


@pytest.mark.parametrize(("limit", "new"), [(1, True), (2, False)])
def test_only_a_tenth_of_the_answers_may_be_from_a_pilot_of_days_ago(desk, monkeypatch, limit, new):
    earlier = time.time() - 25 * 3600
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: earlier)
        desk.run(limit=limit)
    assert is_new(desk.run()) == new


def test_a_new_candidate_is_measured_beside_the_incumbents_old_answers(desk):
    desk.run()
    desk.add("b", replaces="a", model="b-2")
    assert is_new(desk.run())


STEP = st.tuples(
    st.lists(st.integers(0, 7), min_size=1, max_size=8),  # the rows, by number; a number can come twice
    st.sampled_from(["b-1", "b-2"]),
    st.fixed_dictionaries({"fresh": st.sampled_from([False] * 3 + [True]), "limit": st.sampled_from([None, None, 3])}),
)


def test_whatever_the_edits_each_row_has_the_newest_answer_to_its_request_and_none_is_bought_twice(desk):
    @settings(max_examples=settings().max_examples // 5)
    @given(st.lists(STEP, min_size=2, max_size=4), st.booleans(), st.booleans())
    def holds(steps, ids, private):
        shutil.rmtree("results", ignore_errors=True)
        desk.tables["sources"]["main"]["private"], bought = private, {}
        for step, (numbers, model, options) in enumerate(steps):
            desk.rows = [
                {"id": f"s{at}", "number": n, "text": "ticket", "topic": "login"} for at, n in enumerate(numbers)
            ]
            desk.rows = desk.rows if ids else without(desk.rows, "id")
            desk.add("b", replaces="a", model=model)
            # The token count tells which request an answer is to, and when it was given.
            desk.script = lambda n, model, step=step: reply(n, model=model) | {"usage": {"input_tokens": 10 * step + n}}
            trials = desk.trials(desk.run(**options).folder)

            single = {n for n in range(8) if all(rows.count(n) <= 1 for rows, _, _ in steps)}
            assert options["fresh"] or not [key for key in desk.sent if key in bought and key[1] in single]
            bought |= dict.fromkeys(desk.sent, step)
            assert len(trials) >= 2 * min(len(numbers), options["limit"] or 8)
            for trial in trials:
                number = numbers[int(trial["sample"].lstrip("s")) - (not ids)]
                assert trial["model"] == {"a": "m-1", "b": model}[trial["target"]]
                assert trial["input_tokens"] % 10 == number
                assert number not in single or trial["input_tokens"] // 10 == bought[trial["model"], number]

    holds()


async def test_two_calls_with_a_function_can_run_side_by_side(desk):
    study = load_study(desk.write(), {"mine": {"kind": "function", "function": lambda _: "login"}})
    first, second = await asyncio.gather(*(run_study(study, RunOptions()) for _ in range(2)))
    assert first.folder != second.folder and hits(first, "mine") == hits(second, "mine") == 4


def test_a_freeze_that_came_after_the_answers_stays_on_the_record(desk):
    desk.run()
    freeze_study(read_study(desk.path))
    for row in desk.rows[:2]:
        row["text"] = "edited"
        assert "frozen after some of these answers" in manifest(desk.run()).deviations[-1]


def test_a_blocked_target_that_is_not_selected_is_not_run(desk):
    desk.add("c", replaces="a", api_key_env="DESK_KEY", optional=True)
    assert score_run(desk.run(targets=("a", "b")).folder).targets["c"].status == "not_run"
