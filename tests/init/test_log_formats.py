import json

import pytest

from prober.errors import InputError
from tests.init import exports
from tests.init.exports import PROMPT, TEAMS, Started, batch_request, batch_result, litellm, pair, save, text
from tests.support.commands import write_jsonl

KINDS = [kind + packing for kind in ("jsonl", "json", "csv", "parquet") for packing in ("", ".gz")]
TIMED = {"latency_ms": 250}
PRICED = TIMED | {"cost": 0.002}
FORMATS = {
    exports.pair: {},
    exports.anthropic_pair: {},
    exports.responses_pair: {},
    exports.litellm: PRICED,
    exports.langfuse_api: PRICED,
    exports.langfuse_blob: PRICED,
    exports.langsmith: PRICED,
    exports.langchain: PRICED,
    exports.otel: TIMED,
}


def assert_whole(started, measures, count=12):
    assert "Skipped" not in started.told
    assert started.prompt == [{"role": "system", "content": PROMPT}, {"role": "user", "content": "{{text}}"}]
    assert len(started.samples) == started.unjudged == count / 2
    for name, state in started.samples.items():
        n = int(name[1:])
        usage = {"input_tokens": 100 + n, "output_tokens": 2, "cached_tokens": 64}
        answers = {"answer": {"value": TEAMS[n % 3]}}
        assert state == {"text": text(n)}
        assert started.recorded[name] == {"answers": answers, "model": "big-1", **usage, **measures}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("record", FORMATS, ids=lambda record: record.__name__)
def test_each_export_is_recognised_and_read_whole(tmp_path, record, kind):
    assert_whole(Started(tmp_path, save(tmp_path / f"log.{kind}", [record(n) for n in range(12)])), FORMATS[record])


@pytest.mark.parametrize("kind", KINDS)
def test_a_batch_is_joined_from_either_of_its_files(tmp_path, kind):
    requests = save(tmp_path / f"asked.{kind}", [batch_request(n) for n in range(12)])
    results = save(tmp_path / f"got.{kind}", [batch_result(n) for n in reversed(range(12))])
    assert_whole(Started(tmp_path, requests if kind.endswith(".gz") else results), {})


def test_a_batch_is_not_joined_by_guessing_and_its_loose_ends_are_counted(tmp_path):
    requests = write_jsonl(tmp_path / "asked.jsonl", [batch_request(n) for n in range(14)])
    results = write_jsonl(tmp_path / "got.jsonl", [batch_result(n) for n in (*range(12), 3, 99)])
    errors = write_jsonl(tmp_path / "errors.jsonl", [batch_result(12) | {"response": None, "error": {"code": "x"}}])
    with pytest.raises(InputError, match="name both"):
        Started(tmp_path, requests)
    told = Started(tmp_path, results, more_files=[requests, errors]).told
    for why in ("failed calls (asked.jsonl row 13)", "reply was not logged (asked.jsonl row 14)"):
        assert why in told
    for why in ("earlier record (got.jsonl row 13)", "request's text was not logged (got.jsonl row 14)"):
        assert why in told


def test_pages_wrappers_and_folders_of_files_are_opened(tmp_path):
    (tmp_path / "pages").mkdir()
    for page in (0, 1):
        data = [exports.langfuse_api(n) for n in range(6 * page, 6 * page + 6)]
        (tmp_path / f"pages/{page}.json").write_text(json.dumps({"data": data, "meta": {"page": page}}))
    assert_whole(Started(tmp_path, tmp_path / "pages"), PRICED)
    spans = {"resourceSpans": [exports.otel(n)["resourceSpans"][0] for n in range(12)]}
    (tmp_path / "spans.json").write_text(json.dumps(spans, indent=1))
    assert_whole(Started(tmp_path, tmp_path / "spans.json", "other"), TIMED)


def test_columns_that_pandas_flattened_are_put_together(tmp_path):
    def flat(record):
        return {f"{side}.{key}": value for side, body in record.items() for key, value in body.items()}

    assert_whole(Started(tmp_path, save(tmp_path / "log.csv", [flat(pair(n)) for n in range(12)])), {})


def test_every_record_that_is_no_sample_is_counted_and_named(tmp_path):
    image = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "x"}}]}]
    odd = [
        litellm(12) | {"status": "failure"},
        litellm(13) | {"cache_hit": "True"},
        litellm(0),
        litellm(15) | {"call_type": "aembedding"},
        litellm(16) | {"messages": image},
        litellm(17) | {"messages": [{"role": "user", "content": "redacted-by-litellm"}]},
        litellm(18) | {"messages": None},
        litellm(19) | {"response": None},
        litellm(20) | {"messages": json.loads("[" * 300 + "]" * 300)},
    ]
    file = write_jsonl(tmp_path / "log.jsonl", [*map(litellm, range(12)), *odd])
    file.write_bytes(file.read_bytes() + b'{"id": "cut sho')
    started = Started(tmp_path, file)
    whys = ["failed calls", "cache hits", "an earlier record", "a chat model", "tool turns", "redacted the text"]
    for row, why in enumerate([*whys, "text was not logged", "reply was not logged"], 13):
        assert f"{why} (row {row})" in started.told
    assert "Skipped 2 of 22 records: unreadable (row 21, row 22)" in started.told
    assert len(started.samples) + started.unjudged == 12


@pytest.mark.parametrize(
    ("record", "failure", "other"),
    [
        (exports.langfuse_blob, {"level": "ERROR"}, {"type": "SPAN"}),
        (exports.langsmith, {"error": "Timeout"}, {"run_type": "chain"}),
    ],
)
def test_failures_and_other_steps_of_a_trace_are_no_samples(tmp_path, record, failure, other):
    told = Started(tmp_path, [*map(record, range(6)), record(6) | failure, record(7) | other]).told
    assert "failed calls (row 7)" in told and "not a call to a chat model (row 8)" in told


def test_spans_without_their_messages_are_refused_with_the_reason(tmp_path):
    records = [exports.otel(n) for n in range(3)]
    for record in records:
        del record["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["attributes"][2:]
    with pytest.raises(InputError, match="3 of 3 records: the request's text was not logged"):
        Started(tmp_path, records)


def test_calls_that_share_an_id_are_not_duplicates(tmp_path):
    started = Started(tmp_path, [litellm(n) | {"id": "same"} for n in range(12)])
    assert len(started.samples) == 6 and "Skipped" not in started.told


def test_a_logged_cost_or_count_of_zero_is_unknown(tmp_path):
    unknown = {"response_cost": 0, "prompt_tokens": 0, "completion_tokens": 0}
    started = Started(tmp_path, [litellm(n) | unknown | {"response": TEAMS[n % 3]} for n in range(12)])
    assert {key for row in started.recorded.values() for key in row} == {"answers", "model", "latency_ms"}
