"""parsed.zip saves time and nothing else: with it, every result is what the run's own files give."""

import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import prober
from prober.errors import InputError
from prober.scorer.score import score_run
from prober.store import batches, frames
from tests.support.folders import answer, sample, simulated_folder, trial, write_folder


@pytest.fixture(autouse=True)
def large(monkeypatch):
    monkeypatch.setattr(frames, "MIN_BYTES", 0)
    monkeypatch.setattr(batches, "PIECE_BYTES", 2000)
    monkeypatch.setattr(batches, "PIECES_PER_BATCH", 4)


@pytest.fixture
def run(tmp_path):
    score_run(simulated_folder(tmp_path / "run", 20, anchors=4).path, keep=True)
    return tmp_path / "run"


def results(run):
    frame = prober.trials(run)
    return score_run(run).to_json(), frame.schema, frame.rows()


def parsed_anew(run):
    (run / "parsed.zip").unlink()
    return results(run)


def edit(path, old, new):
    content = path.read_bytes()
    assert old in content
    path.write_bytes(content.replace(old, new, 1))


def test_stored_trials_are_not_parsed_again_even_in_a_copy_of_the_folder(run, tmp_path, monkeypatch):
    copy = shutil.copytree(run, tmp_path / "copy")
    expected = parsed_anew(run)
    monkeypatch.delattr(frames, "_answer_columns")
    assert results(copy) == expected


def test_every_kind_of_answer_comes_back_as_it_was(tmp_path):
    questions = {
        "free": {"type": "text"},
        "sum": {"type": "number"},
        "on": {"type": "tags", "criteria": {"x": "", "y": ""}},
    }
    samples = [sample(n, free=["搬家"], sum=n, on=["x"]) for n in range(4)]
    fields = {"context": ["notes.md"], "request_id": "r", "finished_at": None}
    trials = [trial("new", s, on=answer(["x", "y"], 0.5), fields=fields if s.id == "s1" else {}) for s in samples]
    score_run(write_folder(tmp_path, samples, trials, questions=questions).path, keep=True)
    assert prober.trials(tmp_path)["finished_utc"].is_null().to_list() == [False, True, False, False]
    assert results(tmp_path) == parsed_anew(tmp_path)


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("trials.jsonl", b'"value":"a"', b'"value":"b"'),
        ("trials.jsonl", b'"output_tokens":30', b'"output_tokens":31'),
        ("labels.jsonl", b'"topic":"b"', b'"topic":"c"'),
        ("labels.jsonl", b'"topic":"a"', b'"topic":null'),
        ("manifest.json", b'"a": "A",\n     "b": "B"', b'"b": "B",\n     "a": "A"'),
    ],
)
def test_the_smallest_edit_is_seen(run, file, old, new):
    before = results(run)
    edit(run / file, old, new)
    assert before != results(run) == parsed_anew(run)


def test_reordered_samples_and_lost_trials_are_seen(run):
    for name in ("labels.jsonl", "states.jsonl"):
        (run / name).write_bytes(b"".join((run / name).read_bytes().splitlines(keepends=True)[::-1]))
    (run / "trials.jsonl").write_bytes((run / "trials.jsonl").read_bytes()[:-3000])
    assert results(run) == parsed_anew(run)


def test_damage_to_the_trials_is_still_named(run):
    edit(run / "trials.jsonl", b'"status":"ok"', b'"status":"no"')
    with pytest.raises(InputError, match=r"trials\.jsonl: line 1: damaged"):
        score_run(run)


@settings(max_examples=15)
@given(place=st.floats(0, 1), removed=st.sampled_from([1, 10**6]))
def test_a_damaged_or_cut_store_is_passed_over(run, place, removed):
    whole, expected = (run / "parsed.zip").read_bytes(), parsed_anew(run)
    at = int(place * len(whole))
    (run / "parsed.zip").write_bytes(whole[:at] + b"\xa5" + whole[at + removed :])
    found = results(run)
    (run / "parsed.zip").write_bytes(whole)
    assert found == expected


def test_only_a_report_stores_them_and_as_privately_as_the_trials(run):
    (run / "trials.jsonl").chmod(0o600)
    parsed_anew(run)
    assert not (run / "parsed.zip").exists()
    prober.write_report(run)
    assert (run / "parsed.zip").stat().st_mode & 0o777 == 0o600
