import pytest
from jevcompat.mock import MockConfig, Running

from prober.records import Sample, Usage
from prober.run.launch import run_blocking
from prober.run.options import RunOptions
from prober.study.questions import Choice, Score, Text
from prober.targets.base import Fault
from prober.targets.registry import connect, prepare
from tests.support.commands import read_jsonl
from tests.support.targets import (
    CONDITIONAL,
    INTENT,
    KEY,
    ONE,
    QUESTIONS,
    STATE,
    asking,
    failure_of,
    refusal_of,
    remote,
    reply_of,
    study_of,
    systemone_reply,
    values,
)


@pytest.fixture
def answering(serve):
    return lambda reply, *questions, **options: study_of(
        remote("systemone", serve(lambda _: reply)), *questions, **options
    )


async def test_the_request_holds_the_study_as_written_and_nothing_about_labels(serve, monkeypatch):
    monkeypatch.setenv("K", f" {KEY}\n")
    server = serve(lambda _: systemone_reply())
    await reply_of(study_of(remote("systemone", server, api_key_env="K"), CONDITIONAL))

    [request] = server.requests
    assert request.path == "/v1/systemone"
    assert request.headers["authorization"] == f"Bearer {KEY}"
    assert request.headers["user-agent"].startswith("prober/")
    assert request.body.decode() == (
        '{"model":"jev-1.13.0","state":{"text":"记不清了","asked":"Did you move?"},"questions":{'
        '"intent":{"type":"choice","instructions":{"task":"What does `text` do?"},'
        '"criteria":{"stop":{"means":"Quits"},"answer":"Replies"}},'
        '"dated":{"type":"noul","instructions":"Does it name a year?","criteria":{"true":"A year appears"}}}}'
    )


async def test_each_type_of_answer_is_read(answering):
    reply = await reply_of(answering(systemone_reply()))

    assert reply.answers == {
        "intent": {"value": "answer", "confidence": 0.6, "probabilities": {"answer": 0.8, "stop": 0.2}},
        "warmth": {"value": 2, "score": 1.25, "confidence": 0.3, "probabilities": {"0": 0.2, "1": 0.35, "2": 0.45}},
        "dated": {"value": False, "probabilities": {"true": 0.07, "false": 0.93}},
    }
    assert (reply.model, reply.usage, reply.tool_calls) == ("jev-1.13.0", Usage(400, 60), 0)


@pytest.mark.parametrize(
    ("name", "given", "read"),
    [
        ("intent", {"choice": "stop"}, {"value": "stop"}),
        ("intent", {"choice": "stop", "confidence": 0, "probabilities": {}}, {"value": "stop"}),
        ("intent", {"choice": "stop", "confidence": 0}, {"value": "stop", "confidence": 0}),
        (
            "intent",
            {"choice": "stop", "probabilities": {"stop": 0.49, "answer": 0.5}},
            {"value": "stop", "probabilities": {"stop": 0.49, "answer": 0.5}},
        ),
        ("warmth", {"score": 1.6}, {"value": 2, "score": 1.6}),
        ("dated", {"noul": 0.5, "confidence": 0.9}, {"value": True, "probabilities": {"true": 0.5, "false": 0.5}}),
    ],
)
async def test_what_a_gateway_leaves_out_is_not_invented(answering, name, given, read):
    assert (await reply_of(answering(systemone_reply(**{name: given})))).answers[name] == read


@pytest.mark.parametrize(
    ("answers", "fault", "reason"),
    [
        ({"intent": {"choice": "dance"}}, Fault.INVALID, "outside_options"),
        ({"intent": {"type": "refusal"}}, Fault.SAMPLE, "refusal"),
        ({"intent": None}, Fault.TRANSIENT, "incomplete_reply"),
        ({"intent": {"choice": "stop", "confidence": 1.5}}, Fault.TRANSIENT, "broken_reply"),
        ({"intent": {"choice": "stop", "probabilities": {"stop": -0.1}}}, Fault.TRANSIENT, "broken_reply"),
        ({"intent": {"choice": "stop", "probabilities": {"stop": True}}}, Fault.TRANSIENT, "broken_reply"),
        ({"warmth": {"score": 2.5}}, Fault.TRANSIENT, "broken_reply"),
        ({"dated": {"noul": "0.2"}}, Fault.TRANSIENT, "broken_reply"),
        ({"dated": [1]}, Fault.TRANSIENT, "broken_reply"),
    ],
)
async def test_an_unusable_answer_fails_and_still_counts_its_tokens(answering, answers, fault, reason):
    failure = await failure_of(answering(systemone_reply(**answers)))
    assert (failure.fault, failure.reason, failure.usage) == (fault, reason, Usage(400, 60))


@pytest.mark.parametrize("null", [None, {"type": "noul", "noul": None}])
async def test_a_conditional_question_may_be_answered_with_null(answering, null):
    assert values(await reply_of(answering(systemone_reply(dated=null), CONDITIONAL)))["dated"] is None


async def test_each_sample_is_offered_its_own_options(serve):
    server = serve(
        lambda request: systemone_reply(intent={"choice": min(request.json["questions"]["intent"]["criteria"])})
    )
    study = study_of(remote("systemone", server), ONE)
    async with connect(study, "t") as target:
        # Each mapping dies at once, so a cache by bare id would hand its text to the next.
        for option in ["stop", "answer"] * 20:
            reply = await target.answer(asking(study, questions={"intent": INTENT.narrowed([option])}))
            assert values(reply) == {"intent": option}


@pytest.mark.parametrize(
    "gateway",
    [{"usage": {"input_tokens": 400, "cost": 0.002}}, {"provider_metadata": {"gateway": {"cost": "0.002"}}}],
)
@pytest.mark.parametrize(("currency", "cost"), [("USD", 0.002), ("CNY", None)])
async def test_a_gateways_cost_counts_only_in_dollars(answering, gateway, currency, cost):
    assert (await reply_of(answering(systemone_reply() | gateway, currency=currency))).usage.cost == cost


JEV = {"kind": "systemone", "base_url": "http://127.0.0.1:9", "model": "jev-1.13.0"}
WIDE = Choice(criteria={f"o{number}": "" for number in range(256)})


def test_what_jev_cannot_be_asked_is_named_together():
    questions = {"free": Text(), "wide": WIDE, "tall": Score(criteria=list("abcdefghijk"))}
    message = refusal_of(study_of(JEV, questions))
    assert "questions.free: target t takes only choice, score and noul" in message
    assert "questions.wide: target t takes 1 to 255 options, not 256" in message
    assert "questions.tall: target t takes at most 10 levels, not 11" in message


def test_the_limit_on_options_is_jevs_own_and_applies_after_narrowing():
    assert prepare(study_of(JEV | {"model": "other-1"}, {"wide": WIDE}), "t").model == "other-1"
    questions = {"wide": WIDE.model_copy(update={"options_from": "column"})}
    narrowed = Sample("main", "a", STATE, options={"wide": ["o1", "o2"]})
    assert not prepare(study_of(JEV, questions, samples=[narrowed]), "t").blocked
    assert "sample b of main has 256" in refusal_of(
        study_of(JEV, questions, samples=[narrowed, Sample("main", "b", STATE)])
    )


def test_samples_over_the_token_budget_are_named_without_their_text():
    samples = [Sample("main", "fits", {"text": "长" * 31_000}), Sample("main", "long", {"text": "长" * 33_000})]
    [notice] = prepare(study_of(JEV, samples=samples), "t").notices
    assert "1 of 2 samples" in notice and notice.endswith("main/long") and "长" not in notice


@pytest.mark.parametrize(
    ("key", "model", "reason"), [("wrong", "jev-1.13.0", "bad_key"), (KEY, "other-9", "unknown_model")]
)
async def test_an_independent_servers_refusals_stop_the_target(monkeypatch, key, model, reason):
    monkeypatch.setenv("K", key)
    with Running(MockConfig(key=KEY)) as mock:
        failure = await failure_of(study_of(remote("systemone", mock, model=model, api_key_env="K")))
    assert (failure.fault, failure.reason) == (Fault.ACCOUNT, reason)


def test_a_run_against_an_independent_server_answers_every_sample(tmp_path):
    samples = [Sample("main", f"s{number}", {"text": f"第{number}句"}) for number in range(20)]
    with Running(MockConfig(busy_every=15)) as mock:
        study = study_of(remote("systemone", mock), folder=tmp_path, samples=samples)
        result = run_blocking(study, RunOptions(out=tmp_path / "run"))

    trials = read_jsonl(result.folder / "trials.jsonl")
    assert sorted(trial["sample"] for trial in trials) == sorted(sample.id for sample in samples)
    assert {(trial["status"], trial["model"]) for trial in trials} == {("ok", "jevcompat-mock-0.1")}
    assert all(QUESTIONS[name].accepts(trial["answers"][name]["value"]) for trial in trials for name in QUESTIONS)
