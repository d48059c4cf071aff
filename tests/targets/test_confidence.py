"""A chat model's confidence: from its tokens' probabilities, or as it states it."""

import json
import math

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from prober.study.questions import Choice, Text
from prober.targets.base import Failure, Fault
from prober.targets.registry import connect, prepare
from prober.targets.replies.logprobs import Outcomes
from tests.support.targets import (
    ONE,
    QUESTIONS,
    asking,
    failure_of,
    openai_reply,
    refusal_of,
    remote,
    reply_of,
    study_of,
)


def token(text, top=None):
    """`top` has the probabilities of the likeliest tokens at this place. Texts may be bytes."""

    def entry(text, probability):
        spelled = {"token": "?", "bytes": list(text)} if isinstance(text, bytes) else {"token": text, "bytes": None}
        return spelled | {"logprob": math.log(probability) if probability else -9999.0}

    top = {text: 1.0} if top is None else top
    return entry(text, top.get(text, 1e-6)) | {"top_logprobs": [entry(*pair) for pair in top.items()]}


def shares(options, value, *tokens):
    answer = {"value": value}
    outcomes = Outcomes(Choice(criteria=dict.fromkeys(options, "")), "team")
    outcomes.add_to(answer, [token(one) if isinstance(one, str) else one for one in tokens], alone=True)
    return answer.get("probabilities")


def test_tokens_that_the_schema_forbids_do_not_count_and_every_spelling_does():
    first = token("re", {"The": 0.9, "re": 0.044, "ref": 0.004, "R": 0.0015, "Other": 0.0005, "rest": 0.01})
    found = shares(
        ["refund", "other"],
        "refund",
        "```",
        "json",
        '\n{"',
        "team",
        '":',
        ' "',
        first,
        token("fund", {"ply": 0.9}),
        '"}',
        "",
    )
    assert found == pytest.approx({"refund": 0.99, "other": 0.01})


def test_options_that_begin_alike_are_told_apart_where_they_part():
    options = ["card_lost", "card_late", "card", "bill"]
    tokens = (
        token("card", {"card": 0.8, "bill": 0.2}),
        token("_", {"_": 0.75, '"': 0.25}),
        token("lost", {"lost": 0.5, "late": 0.5}),
    )
    assert shares(options, "card_lost", *tokens) == pytest.approx(
        {"card_lost": 0.3, "card_late": 0.3, "card": 0.2, "bill": 0.2}
    )
    assert shares(options, "card", tokens[0], token('"}', {'"}': 0.5, "_": 0.5}))["card"] == pytest.approx(0.4)


def test_a_share_that_several_rivals_own_counts_against_the_answer_but_goes_to_none():
    assert shares(["card_a", "card_b", "bill"], "bill", token("bill", {"bill": 0.6, "card": 0.4})) == {"bill": 0.6}


def test_a_rival_that_is_not_listed_gets_a_bound_and_never_zero():
    assert shares("ab", "a", token("a", {"The": 0.5, "a": 0.09, "I": 0.01})) == pytest.approx({"a": 0.9})
    assert shares("ab", "a", token("a", {"The": 0.5, "I": 0.01})) is None
    assert shares("ab", "a", token("a", {})) is None
    assert (
        shares("ab", "a", token("a", {"The": 0.5, " b": 0.01})) is None
    )  # as llama-server gives it, after its own space
    assert shares("ab", "a", token("a", {"a": 1.0, "b": 0})) == {"a": 1, "b": 0}


def test_the_answer_is_found_among_reasoning_quotes_and_split_characters():
    doubt = token(' "a', {' "a': 0.7, ' "b': 0.3})
    assert shares("ab", "a", "<think>team: a</think>", '{"team":', doubt, '", "why": "', "a", ' fits"}') == {
        "a": 0.7,
        "b": 0.3,
    }
    refund, goods = "退款".encode(), "退货".encode()
    parted = token(refund[3:5], {refund[3:5]: 0.9, goods[3:5]: 0.1})
    assert shares(["退款", "退货"], "退款", token(refund[:3]), parted, token(refund[5:])) == {"退款": 0.9, "退货": 0.1}


PIECES = st.sampled_from(["a", "b", "ab", "c", '"', " ", "", ":", "A"])


@given(st.lists(st.tuples(PIECES, st.dictionaries(PIECES, st.floats(0, 0.25), max_size=4)), max_size=5))
def test_any_tokens_give_shares_that_sum_to_at_most_one(drawn):
    found = shares(["a", "ab", "abc", "b", "c c"], "ab", *(token(*pair) for pair in drawn)) or {}
    assert all(share >= 0 for share in found.values()) and sum(found.values()) <= 1 + 1e-9


def with_logprobs(*tokens):
    tokens = [token(one) if isinstance(one, str) else one for one in tokens]
    reply = openai_reply("".join(one["token"] for one in tokens))
    reply["choices"][0]["logprobs"] = {"content": tokens}
    return reply


async def test_each_question_gets_its_own_probabilities(serve):
    intent, level = token("stop", {"stop": 0.6, "ans": 0.2}), token("1", {"1": 0.5, "2": 0.25, "0": 0.25})
    dated = token(" false", {" false": 0.9, " true": 0.1})
    server = serve(lambda _: with_logprobs('{"intent": "', intent, '", "warmth": ', level, ', "dated":', dated, "}"))
    reply = await reply_of(study_of(remote("openai", server, confidence="logprobs")))

    assert [answer["confidence"] for answer in reply.answers.values()] == pytest.approx([0.75, 0.5, 0.9])
    assert reply.answers["dated"]["probabilities"] == {"true": 0.1, "false": 0.9}
    assert (server.requests[0].json["logprobs"], server.requests[0].json["top_logprobs"]) == (True, 20)


async def test_a_server_without_logprobs_is_named_at_the_first_reply_and_a_later_gap_costs_no_answer(serve):
    replies = iter([openai_reply("stop"), with_logprobs("stop"), openai_reply("stop")])
    study = study_of(remote("openai", serve(lambda _: next(replies)), confidence="logprobs"), ONE)
    failure = await failure_of(study)
    assert (failure.fault, failure.usage.output_tokens) == (Fault.ACCOUNT, 40) and "no logprobs" in failure.detail
    async with connect(study, "t") as target:
        assert [(await target.answer(asking(study))).answers["intent"]["confidence"] for _ in "12"] == [1, None]


def test_logprobs_are_refused_where_they_cannot_work():
    target = {"kind": "openai", "base_url": "http://127.0.0.1:9", "model": "m", "confidence": "logprobs"}
    why = {"why": Text(instructions="Why?")}
    assert 'use "stated"' in refusal_of(study_of(target | {"kind": "anthropic"}))
    assert 'use "stated"' in refusal_of(
        study_of({"kind": "command", "command": ["cat"], "input": "prompt", "confidence": "logprobs"})
    )
    assert 'use "stated"' in refusal_of(study_of(target, why))
    assert "no confidence for why" in prepare(study_of(target, ONE | why), "t").notices[0]


@pytest.mark.parametrize(
    ("questions", "said"),
    [
        (ONE, {"intent": "stop", "confidence": 0.7}),
        (
            QUESTIONS,
            {name: {"value": v, "confidence": 0.7} for name, v in zip(QUESTIONS, ("stop", 1, True), strict=True)},
        ),
    ],
)
async def test_a_stated_confidence_is_asked_for_and_kept(serve, questions, said):
    server = serve(lambda _: openai_reply(json.dumps(said)))
    reply = await reply_of(study_of(remote("openai", server, confidence="stated"), questions))

    assert {answer["confidence"] for answer in reply.answers.values()} == {0.7}
    request = server.requests[0].json
    jsonschema.validate(said, request["response_format"]["json_schema"]["schema"])
    assert '"confidence"' in request["messages"][0]["content"]


async def test_a_production_prompt_states_its_confidence_where_it_likes(serve):
    server = serve(lambda _: openai_reply('{"r": {"label": "stop", "p": 70}}'))
    keys = {"prompt": "Mine.", "confidence": "stated", "fields": {"intent": "r.label", "confidence": "r.p"}}
    assert (await reply_of(study_of(remote("openai", server, **keys), ONE))).answers["intent"]["confidence"] == 0.7


async def test_a_prompt_that_never_states_one_is_stopped(serve):
    study = study_of(remote("openai", serve(lambda _: openai_reply("stop")), confidence="stated"), ONE)
    async with connect(study, "t") as target:
        assert (await target.answer(asking(study))).answers["intent"] == {"value": "stop", "confidence": None}
        with pytest.raises(Failure, match="no_confidence"):
            for _ in range(4):
                await target.answer(asking(study))
