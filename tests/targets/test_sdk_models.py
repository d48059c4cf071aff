"""Our requests, and the replies that our other tests script, against the models in the vendors' own SDKs."""

import json

import anthropic
import jsonschema
import openai
import pytest
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from pydantic import TypeAdapter
from typesafe_sdk._schemas.models import SystemOneRequest, SystemOneResponse

from prober.study.questions import Number, Text
from tests.support.targets import (
    CONDITIONAL,
    KEY,
    QUESTIONS,
    VALUES,
    anthropic_reply,
    decisions_reply,
    openai_reply,
    remote,
    reply_of,
    study_of,
    systemone_reply,
    values,
)

PROTOCOLS = {
    "systemone": (SystemOneRequest, SystemOneResponse, systemone_reply()),
    "openai": (CompletionCreateParamsNonStreaming, openai.types.chat.ChatCompletion, openai_reply(json.dumps(VALUES))),
    "anthropic": (MessageCreateParamsNonStreaming, anthropic.types.Message, anthropic_reply(json.dumps(VALUES))),
    "decisions": (openai.types.DecisionCreateParams, openai.types.Decision, decisions_reply()),
}


def closed(schema):
    """The SDKs pass unknown fields through; the APIs reject them."""
    if isinstance(schema, list):
        return [closed(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    strict = {"additionalProperties": False} if schema.get("type") == "object" and "properties" in schema else {}
    return {key: closed(part) for key, part in schema.items()} | strict


def fits(document, model):
    return jsonschema.Draft202012Validator(closed(TypeAdapter(model).json_schema())).is_valid(document)


@pytest.mark.parametrize("kind", PROTOCOLS)
async def test_the_vendors_models_accept_every_field_of_our_request_and_reply(serve, kind):
    request_model, reply_model, reply = PROTOCOLS[kind]
    server = serve(lambda _: reply)

    assert values(await reply_of(study_of(remote(kind, server))))["intent"] == "answer"

    request = server.requests[0].json
    assert fits(request, request_model) and not fits(request | {"stray": 1}, request_model)
    assert fits(reply, reply_model)


async def test_anthropic_gets_the_route_and_headers_that_its_sdk_sends(serve, monkeypatch):
    monkeypatch.setenv("K", KEY)
    server = serve(lambda _: anthropic_reply(json.dumps(VALUES)))
    await reply_of(study_of(remote("anthropic", server, api_key_env="K")))
    with anthropic.Anthropic(api_key=KEY, base_url=server.url) as client:
        client.messages.create(**server.requests[0].json)

    ours, theirs = server.requests
    assert (ours.path, ours.json) == (theirs.path, theirs.json)
    for header in ("authorization", "anthropic-version", "content-type"):
        assert ours.headers[header] == theirs.headers[header]


async def test_the_schema_is_one_that_both_vendors_call_strict(serve):
    questions = QUESTIONS | CONDITIONAL | {"mark": Number(minimum=0, maximum=10), "why": Text()}
    answers = VALUES | {"dated": None, "mark": 7.5, "why": "so"}
    server = serve(lambda _: openai_reply(json.dumps(answers)))
    assert values(await reply_of(study_of(remote("openai", server, prompt="Mine."), questions))) == answers

    schema = server.requests[0].json["response_format"]["json_schema"]["schema"]
    jsonschema.validate(answers, schema)
    assert not jsonschema.Draft202012Validator(schema).is_valid(answers | {"intent": "dance"})
    copy = json.loads(json.dumps(schema))
    assert openai.lib._pydantic._ensure_strict_json_schema(copy, path=(), root=copy) == schema
    # Anthropic's SDK moves each keyword that the API lacks into a description.
    theirs = anthropic.transform_schema(schema)["properties"]
    assert [part.get("description") for part in theirs.values()] == [None, None, None, "From 0 to 10.", None]
