"""Whatever comes back, a reader gives answers that the questions accept, or a Failure."""

import json
from contextlib import suppress

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from prober.files.rows import Row
from prober.records import Usage
from prober.study.questions import Number, Score, Text
from prober.targets.base import Failure
from prober.targets.command.claude_stream import read_transcript
from prober.targets.http import headers
from prober.targets.http.faults import classify
from prober.targets.http.transport import Received
from prober.targets.recorded.parsing import RowError, RowReader
from prober.targets.registry import connect
from prober.targets.replies.reader import read_reply
from prober.targets.replies.text import read_text
from tests.support.targets import (
    KEY,
    QUESTIONS,
    VALUES,
    anthropic_reply,
    decisions_reply,
    openai_reply,
    study_of,
    systemone_reply,
)

WORDS = "value raw_value confidence probabilities score choice noul answers error code message detail loc stop true 0 2"
TEXT = st.sampled_from([*WORDS.split(), "false", "nan", "²", "~nobody/x", "\0", "{}"]) | st.text(max_size=8)
SCALAR = st.none() | st.booleans() | st.integers(-2, 2**63 - 1) | st.floats() | st.floats(0, 2) | TEXT
JSON = st.recursive(
    SCALAR, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=4), max_leaves=6
)
EVERY_TYPE = QUESTIONS | {"mark": Number(minimum=0, maximum=1), "why": Text(), "stars": Score(criteria=["1", "2"])}
ENTRIES = {
    "intent": {"value": "stop", "confidence": 0.5, "probabilities": {"stop": 0.75, "answer": 0.25}},
    "warmth": {"score": 1.5, "probabilities": {"1": 0.5, "2": 0.5}},
    "dated": {"value": True, "probabilities": {"true": 0.9, "false": 0.1}},
    "mark": 0.5,
    "why": {"value": "so"},
    "stars": {"value": 1, "score": 0.5, "probabilities": {"1": 0.5}},
}


@st.composite
def damaged(draw, document):
    """The document with one part, at any depth, replaced or removed."""
    if not isinstance(document, dict | list) or not document or draw(st.integers(0, 7)) == 7:
        return draw(JSON)
    copy = document.copy()
    key = draw(st.sampled_from(list(copy) if isinstance(copy, dict) else range(len(copy))))
    if draw(st.integers(0, 7)) == 7:
        del copy[key]
    else:
        copy[key] = draw(damaged(copy[key]))
    return copy


def assert_sound(answers, questions):
    assert answers.keys() == questions.keys()
    for name, answer in answers.items():
        assert questions[name].accepts(answer["value"])
        for share in (answer.get("confidence") or 0, *answer.get("probabilities", {}).values()):
            assert type(share) in (int, float) and 0 <= share <= 1
    assert orjson.loads(orjson.dumps(answers)) == answers


@pytest.mark.parametrize(
    ("kind", "reply"),
    [
        ("systemone", systemone_reply()),
        ("decisions", decisions_reply()),
        ("openai", openai_reply(json.dumps(VALUES))),
        ("anthropic", anthropic_reply(json.dumps(VALUES))),
    ],
)
def test_a_damaged_reply(kind, reply):
    target = connect(study_of({"kind": kind, "base_url": "http://127.0.0.1:9", "model": "m"}), "t")

    @given(damaged(reply))
    def read(document):
        with suppress(Failure):
            assert_sound(target.read(Received(200, {}, json.dumps(document).encode()), QUESTIONS).answers, QUESTIONS)

    read()


@given(damaged({"answers": ENTRIES, "tool_calls": 1, "usage": {"input_tokens": 1}, "cost": 1}))
def test_a_damaged_return_value(returned):
    with suppress(Failure):
        assert_sound(read_reply(EVERY_TYPE, returned).answers, EVERY_TYPE)


@given(
    st.lists(st.sampled_from(["{", "}", "```", "\n", '"', "[", "stop"]) | JSON.map(json.dumps)),
    st.sampled_from(list(EVERY_TYPE)),
)
def test_any_text_for_one_question(pieces, name):
    questions = {name: EVERY_TYPE[name]}
    with suppress(Failure):
        assert_sound(read_text(questions, "".join(pieces)), questions)


ERROR = {
    "error": {"message": "m", "code": 1, "details": {"error_code": "c"}},
    "detail": [{"loc": ["body"], "msg": "m"}],
}


@given(st.integers(200, 599), damaged(ERROR).map(lambda body: json.dumps(body).encode()) | st.binary())
def test_any_error_gets_a_fixed_reason_and_a_printable_detail(status, body):
    failure = classify(status, body, (KEY,))
    assert failure.reason.isidentifier() and not {"\n", "\x1b"} & set(failure.detail)


NAMES = [b"retry-after", b"retry-after-ms", b"date", b"server-timing", b"x-ratelimit-reset-tokens"]
DATES = st.datetimes().map(lambda moment: moment.isoformat().encode())
VALUES_OF_HEADERS = st.binary() | DATES | st.from_regex(rb"(dur=)?-?[\d.e]{1,6}(ms|s|m)?", fullmatch=True)


@given(st.dictionaries(st.sampled_from(NAMES), VALUES_OF_HEADERS))
def test_any_headers_give_finite_figures_or_none(found):
    found |= {b"x-ratelimit-limit-tokens": b"5", b"x-ratelimit-remaining-tokens": b"1"}
    resets = [quota.reset_s for quota in (headers.quotas(found) or {}).values()]
    for figure in (headers.retry_after_s(found), headers.server_ms(found), *resets):
        assert figure is None or 0 <= figure < float("inf")


STREAM = [
    {"type": "assistant", "message": {"model": "m", "content": [{"type": "tool_use", "id": "a", "name": "Read"}]}},
    {
        "type": "result",
        "subtype": "success",
        "result": "x",
        "api_error_status": 429,
        "modelUsage": {"m": {"inputTokens": 1}},
    },
]


@given(damaged(STREAM))
def test_a_damaged_agent_stream(events):
    if transcript := read_transcript(json.dumps(events).encode()):
        assert isinstance(transcript.text, str) and (transcript.tool_calls or 0) >= 0
        assert ((transcript.usage(True) or Usage()).input_tokens or 0) >= 0
        assert isinstance(transcript.failure(()), Failure | None)


@pytest.mark.parametrize(
    "columns",
    [
        {},
        {
            "answers": dict.fromkeys(("warmth", "mark", "why"), "flat.v")
            | {"dated": {"probabilities": "flat.p", "confidence": "flat.c"}}
        },
    ],
)
def test_a_damaged_recorded_row(columns):
    questions = {name: EVERY_TYPE[name] for name in columns.get("answers", EVERY_TYPE)}
    spec = study_of({"kind": "recorded", "path": "a.jsonl", "columns": columns}).spec.targets["t"]
    reader = RowReader(spec, questions, False)
    row = {"sample": "s1", "repeat": 1, "status": "ok", "answers": ENTRIES, "context": ["a"], "usage": {"cost": 1}}

    @given(
        damaged(row | {"flat": {"v": 1, "p": {"true": 0.5}, "c": 0.5}}).filter(lambda values: isinstance(values, dict))
    )
    def read(values):
        with suppress(RowError):
            record = reader.read(Row(1, orjson.loads(orjson.dumps(values))))
            if "reason" not in record:
                assert_sound(record["answers"], questions)

    read()
