import json

import pytest

from prober.records import Usage
from prober.study.questions import Number, Score, Text
from prober.study.targets import Price
from prober.targets.base import Fault
from prober.targets.registry import connect
from tests.support.targets import (
    CONDITIONAL,
    INTENT,
    ONE,
    QUESTIONS,
    STATE,
    VALUES,
    anthropic_reply,
    asking,
    failure_of,
    openai_reply,
    refusal_of,
    remote,
    reply_of,
    study_of,
    values,
)

GOOD = json.dumps(VALUES)


@pytest.fixture
def chat(serve):
    """Asks an openai target that says `content`; returns its reply and the request."""

    async def ask(content=GOOD, questions=QUESTIONS, state=STATE, **keys):
        server = serve(lambda _: openai_reply(content))
        return await reply_of(study_of(remote("openai", server, **keys), questions), state=state), server.requests[
            0
        ].json

    return ask


async def test_the_derived_prompt_says_all_that_the_questions_say(chat):
    reply, request = await chat()

    system, user = (message["content"] for message in request["messages"])
    for part in ("What does `text` do?", '"stop": {"means":"Quits"}', "- 2: warm", "true: A year appears", "JSON"):
        assert part in system
    assert "has_year" not in system
    assert list(json.loads(user).items()) == list(STATE.items())
    assert reply.answers == {name: {"value": value, "confidence": None} for name, value in VALUES.items()}
    assert (reply.model, reply.usage) == ("m-1a", Usage(90, 40, cached_tokens=64, reasoning_tokens=32))


async def test_the_output_is_bounded_in_the_field_that_the_server_knows(chat):
    assert (await chat())[1]["max_tokens"] == 1024
    request = (await chat(model="gpt-5.6", max_tokens=70))[1]
    assert request["max_completion_tokens"] == 70 and not {"max_tokens", "temperature"} & request.keys()
    assert "max_tokens" not in (await chat(body={"max_completion_tokens": 9}))[1]


async def test_settings_and_extra_fields_are_sent(chat):
    _, request = await chat(response_format="json_object", temperature=0, body={"thinking": {"type": "disabled"}})
    assert request["response_format"] == {"type": "json_object"}
    assert (request["temperature"], request["thinking"]) == (0, {"type": "disabled"})


@pytest.mark.parametrize(
    "content",
    [
        f"```json\n{GOOD}\n```",
        f"Here it is: {GOOD} Hope that helps.",
        f'<think>Perhaps {{"intent": "stop"}}</think>\n{GOOD}',
        '{"Intent": " Answer", "warmth": "neutral", "dated": "no", "confidence": 0.9}',
        '{"intent": {"value": "answer", "confidence": 0.9}, "warmth": 1, "dated": false}',
    ],
)
async def test_answers_are_found_as_models_write_them_and_carry_no_confidence(chat, content):
    reply, _ = await chat(content)
    assert reply.answers == {name: {"value": value, "confidence": None} for name, value in VALUES.items()}


async def test_one_text_question_gets_its_instructions_and_its_plain_reply_is_the_answer(chat):
    reply, request = await chat(' {"not": "parsed"}\n', {"essay": Text(instructions="Write.")})
    assert values(reply) == {"essay": '{"not": "parsed"}'}
    assert request["messages"][0]["content"] == "Write." and "response_format" not in request


async def test_levels_that_are_figures_are_asked_and_read_as_themselves(chat):
    reply, request = await chat('{"stars": 3}', {"stars": Score(criteria=list("12345"))})
    assert request["response_format"]["json_schema"]["schema"]["properties"]["stars"]["enum"] == list("12345")
    assert values(reply) == {"stars": 2}


async def test_a_production_prompt_is_sent_as_written_and_may_answer_in_its_own_shape(chat):
    prompt = 'Reply like {"result": {"label": "stop"}}'
    content = '{"result": {"label": "stop"}}'
    reply, request = await chat(content, CONDITIONAL, prompt=prompt, fields={"intent": "result.label"})
    assert request["messages"][0]["content"] == prompt and "response_format" not in request
    assert values(reply) == {"intent": "stop", "dated": None}


async def test_a_template_is_filled_once_so_that_samples_stay_text(chat):
    state = {"text": "{{asked}}", "asked": "Q"}
    keys = {
        "prompt": "Pick from {{options.intent}}.",
        "user_message": "{asked} / {{ text }}",
        "response_format": "none",
    }
    reply, request = await chat("**Stop.**", ONE, state, **keys)
    assert [message["content"] for message in request["messages"]] == ["Pick from stop, answer.", "Q / {{asked}}"]
    assert values(reply) == {"intent": "stop"}


async def test_a_prompt_that_shows_the_sample_is_the_only_message(chat):
    _, request = await chat(prompt="Label {{text}}")
    assert request["messages"] == [{"role": "user", "content": "Label 记不清了"}]


async def test_prompt_and_schema_offer_only_the_samples_options(serve):
    server = serve(lambda _: openai_reply(GOOD))
    failure = await failure_of(study_of(remote("openai", server), ONE), questions={"intent": INTENT.narrowed(["stop"])})
    assert failure.reason == "outside_options" and b"Replies" not in server.requests[0].body
    assert server.requests[0].json["response_format"]["json_schema"]["schema"]["properties"]["intent"]["enum"] == [
        "stop"
    ]


@pytest.mark.parametrize(
    ("kind", "reply", "fault", "reason"),
    [
        ("openai", openai_reply(GOOD[:20], "length"), Fault.INVALID, "cut_off"),
        ("openai", openai_reply(None, refusal="I cannot"), Fault.SAMPLE, "refusal"),
        ("openai", openai_reply("", "content_filter: PROHIBITED_CONTENT"), Fault.SAMPLE, "refusal"),
        ("openai", openai_reply("", "sensitive"), Fault.SAMPLE, "refusal"),
        ("openai", openai_reply("", "length", reasoning_content=GOOD), Fault.INVALID, "cut_off"),
        ("openai", openai_reply("", "content_filter"), Fault.SAMPLE, "refusal"),
        ("openai", openai_reply(GOOD, "insufficient_system_resource"), Fault.TRANSIENT, "incomplete_reply"),
        ("openai", openai_reply(""), Fault.INVALID, "no_answer"),
        ("openai", openai_reply("") | {"choices": []}, Fault.TRANSIENT, "broken_reply"),
        ("openai", openai_reply("No idea."), Fault.INVALID, "no_answer"),
        ("openai", openai_reply(json.dumps(VALUES | {"intent": None})), Fault.INVALID, "no_answer"),
        ("openai", openai_reply(json.dumps(VALUES | {"warmth": 3})), Fault.INVALID, "outside_options"),
        ("anthropic", anthropic_reply(GOOD[:-3], "max_tokens"), Fault.INVALID, "cut_off"),
        ("anthropic", anthropic_reply("", "refusal"), Fault.SAMPLE, "refusal"),
        ("anthropic", anthropic_reply("", "model_context_window_exceeded"), Fault.SAMPLE, "too_long"),
        ("anthropic", anthropic_reply("", "schema_enforcement_failed"), Fault.INVALID, "no_answer"),
    ],
)
async def test_a_200_without_an_answer_fails_and_still_counts_its_tokens(serve, kind, reply, fault, reason):
    failure = await failure_of(study_of(remote(kind, serve(lambda _: reply))))
    assert (failure.fault, failure.reason) == (fault, reason)
    assert failure.usage.output_tokens == {"openai": 40, "anthropic": 11}[kind]


@pytest.mark.parametrize(
    ("content", "questions"), [('{"intent": "stop"}', CONDITIONAL), ('{"n": 11}', {"n": Number(minimum=0, maximum=10)})]
)
async def test_the_derived_prompt_must_be_answered_in_full_and_in_range(serve, content, questions):
    study = study_of(remote("openai", serve(lambda _: openai_reply(content))), questions)
    assert (await failure_of(study)).fault is Fault.INVALID


async def test_anthropics_three_input_counts_are_summed_and_each_priced(serve):
    server = serve(lambda _: anthropic_reply(GOOD))
    reply = await reply_of(study_of(remote("anthropic", server, body={"output_config": {"effort": "low"}})))

    assert reply.usage == Usage(1000, 11, cached_tokens=900, cache_write_tokens=80, reasoning_tokens=4)
    price = Price(input=3, output=15, cached_input=0.3, cache_write=3.75)
    assert price.of(reply.usage) == pytest.approx((20 * 3 + 900 * 0.3 + 80 * 3.75 + 11 * 15) / 1e6)
    assert server.requests[0].json["output_config"].keys() == {"format", "effort"}


async def test_deepseeks_blank_lines_and_cache_count_are_understood(serve):
    reply = openai_reply(GOOD) | {"usage": {"prompt_tokens": 90, "prompt_cache_hit_tokens": 64}}
    study = study_of(remote("openai", serve(lambda _: b"\n\n\n" + json.dumps(reply).encode())))
    async with connect(study, "t") as target:
        assert (await target.answer(asking(study))).usage == Usage(90, cached_tokens=64)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"prompt": "Label {{txt}}"}, "prompt: {{txt}} is not in samples.state"),
        ({"user_message": "{{text}} is {{intent}}"}, "{{intent}} is not in samples.state"),
        ({"user_message": "Label it."}, "would never see the sample"),
        ({"prompt": "Label {txt}"}, "{txt} is not in samples.state, so it would stay unfilled (did you mean 'text'?)"),
        ({"prompt": " "}, "the prompt is empty"),
        ({"prompt_file": "gone.txt"}, "gone.txt: No such file"),
        ({"prompt": "Label it.", "response_format": "json_object"}, 'needs the word "JSON"'),
        ({"prompt": "Label it.", "fields": {"intnet": "x"}}, "did you mean 'intent'?"),
        ({"body": {"stream": True}}, "body.stream"),
    ],
)
def test_a_prompt_that_cannot_work_is_refused(keys, message):
    assert message in refusal_of(study_of({"kind": "openai", "base_url": "http://127.0.0.1:9", "model": "m", **keys}))
