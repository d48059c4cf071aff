from prober.records import Sample, Usage
from prober.targets.base import Fault
from tests.support.targets import (
    INTENT,
    QUESTIONS,
    STATE,
    VALUES,
    decisions_reply,
    failure_of,
    refusal_of,
    remote,
    reply_of,
    study_of,
    values,
)


async def test_answers_are_matched_by_name_or_else_by_place(serve):
    server = serve(lambda _: decisions_reply())
    reply = await reply_of(study_of(remote("decisions", server)))

    assert reply.answers == {
        "intent": {"value": "answer", "confidence": 0.8, "probabilities": {"stop": 0.1, "answer": 0.9}},
        "warmth": {"value": 1, "score": 1.1, "confidence": 0.5, "probabilities": {"0": 0.1, "1": 0.7, "2": 0.2}},
        "dated": {"value": False, "probabilities": {"true": 0.04, "false": 0.96}},
    }
    assert reply.usage == Usage(210, 0, cached_tokens=128, cache_write_tokens=16, reasoning_tokens=0)
    request = server.requests[0].json
    assert request["input"][0]["content"] == [{"type": "input_json", "data": STATE}]
    assert request["questions"][2]["instructions"] == "Does it name a year?\nTrue means: A year appears"


async def test_one_refused_question_makes_the_sample_unavailable(serve):
    reply = decisions_reply()
    reply["answers"][1] = {"type": "refusal", "name": "warmth"}
    failure = await failure_of(study_of(remote("decisions", serve(lambda _: reply))))
    assert (failure.fault, failure.reason, failure.usage.input_tokens) == (Fault.SAMPLE, "refusal", 210)


async def test_a_choice_narrowed_to_one_option_is_not_sent(serve):
    reply = decisions_reply()
    del reply["answers"][0]
    server = serve(lambda _: reply)
    study = study_of(remote("decisions", server))

    answered = await reply_of(study, questions=QUESTIONS | {"intent": INTENT.narrowed(["stop"])})

    assert values(answered) == VALUES | {"intent": "stop"}
    assert [question["name"] for question in server.requests[0].json["questions"]] == ["warmth", "dated"]


def test_a_sample_that_leaves_nothing_to_ask_is_named(serve):
    questions = {"intent": INTENT.model_copy(update={"options_from": "column"})}
    samples = [Sample("main", "bare", STATE, options={"intent": ["stop"]})]
    assert "sample bare of main" in refusal_of(study_of(remote("decisions", serve(None)), questions, samples=samples))


async def test_a_state_too_large_for_a_json_part_goes_as_text(serve):
    server = serve(lambda _: decisions_reply())
    await reply_of(study_of(remote("decisions", server)), state={"text": "x" * 300_000})
    assert server.requests[0].json["input"][0]["content"][0]["type"] == "input_text"
