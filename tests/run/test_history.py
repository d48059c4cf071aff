"""A folder knows what had been seen of its study before: earlier looks, wordings and labels."""

import shutil
from pathlib import Path

import pytest

from prober.store.folder import RunFolder
from prober.store.history import read_history
from prober.store.manifest import Stop
from prober.wording import say
from tests.support.commands import read_jsonl
from tests.support.server import Respond


@pytest.fixture
def desk(desk):
    desk.out = None
    desk.add("b", kind="openai", replaces="a", prompt="Route it.")
    return desk


def history(desk, **options):
    return read_history(RunFolder(desk.run(**options).folder))


def reword(desk, prompt, name="b"):
    desk.add(name, kind="openai", model="b-1", replaces="a", prompt=prompt)


def test_more_rows_or_candidates_are_a_later_look_and_nothing_else_is(desk):
    desk.add("c", replaces="a")
    history(desk, limit=3)
    assert history(desk, targets=("a", "b")).look_of("b") == (0, 2)
    desk.rows[0]["topic"] = "login"
    desk.rows.reverse()
    assert history(desk).look_of("c") == history(desk, fresh=True).look_of("c") == (0, 2)
    del desk.tables["targets"]["c"]
    assert history(desk).look_of("b") == (0, 2)
    desk.add("d", replaces="a")
    later = history(desk, out=Path("elsewhere"))
    assert (later.look_of("b"), later.look_of("d")[1]) == ((0, 2), 1) and later.look_of("d")[0] == 1
    desk.resize(13)
    assert history(desk).look_of("b") == (2, 2)


def test_a_candidate_that_never_answered_was_not_looked_at(desk):
    desk.script = lambda _, model: Respond(404) if model == "typo" else None
    desk.add("b", replaces="a", model="typo")
    desk.run()
    desk.add("b", replaces="a")
    assert history(desk).look_of("b") == (0, 1)


def test_another_set_of_samples_starts_a_history_of_its_own(desk):
    desk.run()
    desk.rows = [row | {"text": "other"} for row in desk.rows]
    reword(desk, "Pick the desk.")
    new = history(desk)
    assert (new.look_of("b"), new.tuned_on) == ((0, 1), {})


def test_a_reworded_candidate_is_tuned_on_what_earlier_wordings_answered(desk):
    desk.run(limit=3)
    reword(desk, "Pick the desk.")
    assert history(desk, limit=5).tuned_on == {"b": [0, 1, 2]}
    reword(desk, "Choose.", "renamed")
    del desk.tables["targets"]["b"]
    result = desk.run(fresh=True)
    assert read_history(RunFolder(result.folder)).tuned_on == {"renamed": [0, 1, 2, 3, 4]}
    assert any("rest on the other 7" in notice for notice in result.notices)

    for folder in set(Path("results").glob("desk-*")) - {result.folder}:
        shutil.rmtree(folder)
    first = read_jsonl(result.folder / "states.jsonl")[0]
    desk.rows.append({"id": "copy", "topic": "login", **first["state"]})
    assert history(desk).tuned_on == {"renamed": [0, 1, 2, 3, 4, 12]}


def test_wordings_tried_together_and_another_model_are_not_tuned(desk):
    reword(desk, "Pick the desk.", "c")
    desk.run()
    desk.add("d", kind="openai", replaces="a", prompt="Choose.")
    desk.resize(13)
    assert history(desk).tuned_on == {}


def test_another_setting_of_the_same_prompt_is_a_later_look_and_no_rewording(desk):
    desk.run()
    desk.tables["targets"]["b"]["temperature"] = 0
    now = history(desk)
    assert (now.tuned_on, now.look_of("b")) == ({}, (1, 1))


@pytest.mark.parametrize("declared", [{}, {"declared_change": "Fixed a typo."}])
def test_a_rewording_with_no_unseen_row_is_announced_unless_it_is_declared(desk, declared):
    desk.run()
    desk.tables["questions"]["topic"]["instructions"] = "Which team?"
    desk.tables["targets"]["b"] |= declared
    result = desk.run(max_tokens=0)
    assert any("can get no verdict" in notice for notice in result.notices) == (not declared)
    assert RunFolder(result.folder).manifest().targets["b"].declared_change == declared.get("declared_change")


@pytest.mark.parametrize("private", [False, True])
def test_copies_of_a_text_are_known(desk, private):
    desk.tables["sources"]["main"]["private"] = private
    desk.run()
    original = desk.order().index(4)
    desk.rows.append(desk.rows[4] | {"id": "again", "text": desk.rows[4]["text"].upper()})
    assert history(desk).copies == [(12, original)]


def test_the_first_label_of_an_answered_row_is_kept_through_every_change(desk):
    seen, unseen = (desk.rows[desk.order()[at]] for at in (0, -1))
    first, late = seen["topic"], desk.rows[desk.order()[1]]
    label = late.pop("topic")
    desk.run(limit=4)
    late["topic"], unseen["topic"] = label, None
    for label in ({"refund", "delivery", "login"} - {first}, [None]):
        for seen["topic"] in label:
            now = history(desk, limit=4)
            assert [tuple(dict(change).values()) for change in now.label_changes] == [
                (0, "topic", first, seen["topic"])
            ]
    seen["topic"] = first
    now = history(desk, limit=4)
    assert (now.label_changes, now.late_labels) == ([], 1)


def test_stored_sentences_are_english_and_come_back_with_their_chinese(desk, monkeypatch):
    folder = RunFolder(desk.run().folder)
    monkeypatch.setenv("PROBER_LANG", "zh")
    manifest, sentence = folder.manifest(), say("reuse.frozen_late")
    manifest.deviations, manifest.targets["a"].stop = [sentence], Stop(cause="cap", message=sentence)
    folder.save_manifest(manifest)
    folder.save_manifest(folder.manifest())

    assert f'"message": "{sentence.to("en")}"' in folder.manifest_path.read_text(encoding="utf-8")
    monkeypatch.delenv("PROBER_LANG")
    stored = folder.manifest()
    assert stored.deviations == [sentence.to("en")] and stored.targets["a"].stop.message.to("zh") == sentence
