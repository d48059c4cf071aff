"""A run folder that is being written, torn or damaged is counted rightly or refused by line."""

import json

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from prober.errors import InputError
from prober.scorer.score import score_run
from prober.store import batches
from prober.store.frames import read_trials
from tests.support.folders import answer, sample, trial, write_folder, write_lines

SAMPLES = [sample(n, topic="a") for n in range(6)]
TRIALS = [trial("new", s, topic=answer("a", 0.5, probabilities={"a": 0.7, "b": 0.3})) for s in SAMPLES]
WHOLE = b"".join(orjson.dumps(row) + b"\n" for row in TRIALS)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "PIECE_BYTES", 500)  # several batches, as in a large run
    monkeypatch.setattr(batches, "PIECES_PER_BATCH", 2)
    return write_folder(tmp_path, SAMPLES, TRIALS)


def read(folder, content):
    folder.trials_path.write_bytes(content)
    return read_trials(folder, folder.manifest())


@given(cut=st.integers(0, len(WHOLE)))
def test_a_file_cut_anywhere_gives_its_finished_lines(folder, cut):
    assert read(folder, WHOLE[:cut])["position"].to_list() == list(range(WHOLE[:cut].count(b"\n")))


def test_other_line_ends_and_blank_lines_change_nothing(folder):
    assert read(folder, WHOLE.replace(b"\n", b"\r\n \r\n")).equals(read(folder, WHOLE))


def test_a_run_with_no_trials_file_yet_is_all_pending(folder):
    folder.trials_path.unlink()
    assert score_run(folder.path).targets["new"].pending == 6


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"sample": "s0"}, "the same trial as line 1"),
        ({"sample": "s99"}, "its sample is not in labels.jsonl"),
        ({"target": "other"}, "its target is not in manifest.json"),
        ({"status": "fine"}, "neither ok nor unavailable"),
        ({"repeat": None}, "it has no repeat"),
        ({"repeat": 0}, "repeat is out of range"),
        ({"answers": {"topic": {"valeu": "a"}}}, "no answer to topic"),
        ({"answers": None}, "there are no answers"),
        ({"answers": {"topic": answer("a secret")}}, "none of its options"),
        ({"answers": {"topic": answer("a", 80)}}, "confidence of topic is out of range"),
        ({"answers": {"topic": answer("a", probabilities={"a": -1})}}, "probability of topic is out of range"),
        ({"latency_ms": "a secret"}, "the wrong kind of value"),
        ({"input_tokens": 2**40}, "input_tokens is out of range"),
        ({"repeat": 1.5}, "repeat is not a whole number"),
    ],
)
def test_a_damaged_line_is_named_and_not_quoted(folder, change, cause):
    write_lines(folder.trials_path, [*TRIALS[:4], TRIALS[4] | change, TRIALS[5]])
    with pytest.raises(InputError, match=f"trials.jsonl: line 5: damaged: .*{cause}") as refusal:
        score_run(folder.path)
    assert "secret" not in str(refusal.value).replace(str(folder.path), "")


@given(place=st.integers(0, len(WHOLE) - 2), removed=st.integers(0, 30), added=st.binary(max_size=4))
def test_mangled_bytes_are_refused_or_read_as_a_json_parser_reads_them(folder, place, removed, added):
    content = WHOLE[:place] + added + WHOLE[place + removed :]
    try:
        found = read(folder, content)
    except InputError as refusal:
        assert refusal.problems[0].place.startswith("line ")
    else:
        # Two lines spliced into one repeat their keys; the first line's values are the ones read.
        lines = filter(bytes.strip, content.split(b"\n")[:-1])
        rows = [json.loads(line, object_pairs_hook=lambda pairs: dict(pairs[::-1])) for line in lines]
        assert [f"s{position}" for position in found["position"]] == [row["sample"] for row in rows]
        assert found["value:topic"].to_list() == [row["answers"]["topic"]["value"] for row in rows]


JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats() | st.sampled_from(["", "a", "ok", "中"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["topic", "value", "confidence", "probabilities", "a"]), inner, max_size=3)
    ),
    max_leaves=5,
)


@given(field=st.sampled_from([*TRIALS[0], "cost", "reason", "context", "cached_tokens"]), value=JSON)
def test_any_value_in_any_field_is_refused_by_line_or_leaves_the_count_right(folder, field, value):
    write_lines(folder.trials_path, [*TRIALS[:5], TRIALS[5] | {field: value}])
    try:
        found = score_run(folder.path).to_json()["targets"]["new"]
    except InputError as refusal:
        assert refusal.problems[0].place == "line 6"
    else:
        assert found["answered"] + found["unplanned"] == 6


def test_labels_that_lost_or_doubled_a_line_are_refused(folder):
    lines = folder.labels_path.read_bytes().splitlines(keepends=True)
    for kept, cause in ((lines[1:], "it has 5 samples"), ([*lines[:5], lines[1]], "the same sample as line 2")):
        folder.labels_path.write_bytes(b"".join(kept))
        with pytest.raises(InputError, match=cause):
            score_run(folder.path)
