"""What real providers do: their routes, their usage, their allowances and their limits."""

import json
import re
import tomllib
from pathlib import Path

import anthropic
import jsonschema
import openai
import pytest
from openai.providers import bedrock

from prober.records import Sample, Usage
from prober.study.questions import Choice, Date, Number, Tags
from prober.targets.base import Failure, Fault
from prober.targets.registry import connect, prepare
from tests.support.server import Respond
from tests.support.targets import (
    KEY,
    ONE,
    anthropic_reply,
    asking,
    failure_of,
    identity_of,
    openai_reply,
    refusal_of,
    remote,
    reply_of,
    study_of,
    values,
)

MANUAL = (Path(__file__).parents[2] / "docs/targets.md").read_text("utf-8")
RECIPES = tomllib.loads(re.search(r"(?s)```toml\n(.*?)```", MANUAL)[1])["targets"]
# The client that each vendor documents, given the server's address and the recipe's base_url.
CLIENTS = {
    "azure": lambda _, url: openai.OpenAI(base_url=url, api_key=KEY),
    "azure-deployment": lambda host, _: openai.AzureOpenAI(azure_endpoint=host, api_key=KEY, api_version="2024-10-21"),
    "azure-claude": lambda _, url: anthropic.AnthropicFoundry(base_url=url, api_key=KEY),
    "bedrock": lambda _, url: openai.OpenAI(provider=bedrock(base_url=url, api_key=KEY)),
    "bedrock-claude": lambda _, url: anthropic.AnthropicBedrockMantle(base_url=url, api_key=KEY),
    "gemini": lambda _, url: openai.OpenAI(base_url=url, api_key=KEY),
    "dashscope": lambda _, url: openai.OpenAI(base_url=url, api_key=KEY),
    "ollama": lambda _, url: openai.OpenAI(base_url=url, api_key=KEY),
}
LLM = {"kind": "openai", "base_url": "https://llm.invalid/v1", "model": "m-1"}


@pytest.mark.parametrize("name", RECIPES)
async def test_the_manuals_recipe_sends_what_the_vendors_client_sends(serve, monkeypatch, name):
    recipe = RECIPES[name]
    claude = recipe["kind"] == "anthropic"
    assert prepare(study_of(recipe, ONE), "t").endpoint  # as written
    server = serve(lambda _: (anthropic_reply if claude else openai_reply)("stop"))
    url = re.sub(r"https?://[^/]+", server.url, recipe["base_url"])
    monkeypatch.setenv("K", KEY)
    assert values(await reply_of(study_of(recipe | {"base_url": url, "api_key_env": "K"}, ONE))) == {"intent": "stop"}

    body = server.requests[0].json
    extra = {key: body.pop(key) for key in recipe.get("body", {})}
    with CLIENTS[name](server.url, url) as client:
        (client.messages if claude else client.chat.completions).create(**body, extra_body=extra)
    ours, theirs = server.requests
    assert (ours.path, ours.json) == (theirs.path, theirs.json)
    [(header, value)] = [(header, value) for header, value in ours.headers.items() if KEY in value]
    assert theirs.headers[header] == value


async def test_headers_are_sent_and_their_secrets_come_from_the_environment(serve, monkeypatch):
    keys = {"headers": {"X-Title": "desk", "user-agent": "mine"}, "headers_env": {"Helicone-Auth": "H"}}
    server = serve(lambda _: Respond(400, {"error": {"message": f"no {KEY}"}}))
    study = study_of(remote("openai", server, **keys))
    assert prepare(study, "t").blocked == "H is not set"
    monkeypatch.setenv("H", f"Bearer {KEY}")

    assert KEY not in (await failure_of(study)).detail
    assert [server.requests[0].headers[name] for name in ("x-title", "user-agent", "helicone-auth")] == [
        "desk",
        "mine",
        f"Bearer {KEY}",
    ]
    assert KEY in prepare(study, "t").secrets and "desk" not in str(identity_of(study))
    assert identity_of(study_of(LLM | keys)) != identity_of(study_of(LLM))


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"headers": {"Authorization": KEY}}, "headers_env = { Authorization ="),
        ({"headers": {"x-api-key": KEY}}, "a secret does not belong"),
        ({"headers": {"X-Note": "a\r\nX-Other: b"}}, "line break"),
        ({"headers": {"Content-Length": "1"}}, "already set"),
        ({"api_key_env": "K", "headers_env": {"authorization": "H"}}, "already set"),
        ({"api_key_header": "api-key"}, "needs api_key_env"),
    ],
)
def test_a_header_that_cannot_be_right_is_refused_without_being_shown(keys, cause):
    assert cause in (said := refusal_of(study_of(LLM | keys))) and KEY not in said


@pytest.mark.parametrize(
    "variable", ["AZURE_OPENAI_API_KEY", "OPENAI_API_KEY_2", "openai_api_key", "ANTHROPIC_API_KEY"]
)
def test_a_variable_that_only_resembles_the_vendors_implies_no_host(variable):
    assert "base_url: this key is required" in refusal_of(
        study_of({"kind": "openai", "model": "m", "api_key_env": variable})
    )


def test_the_vendors_variable_implies_no_host_while_its_sdk_is_pointed_elsewhere(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "https://gateway.invalid/v1")
    assert "OPENAI_BASE_URL is set" in refusal_of(
        study_of({"kind": "openai", "model": "m", "api_key_env": "OPENAI_API_KEY"})
    )


async def test_one_target_knows_the_keys_of_all(monkeypatch, tmp_path):
    monkeypatch.setenv("GATEWAY_PAT", KEY)
    study = study_of({"kind": "command", "command": ["sh", "-c", "echo $GATEWAY_PAT; exit 1"]}, folder=tmp_path)
    study.spec.targets["other"] = study_of(LLM | {"api_key_env": "GATEWAY_PAT", "model": "broken-latest"}).spec.targets[
        "t"
    ]
    assert KEY in prepare(study, "t").secrets and (await failure_of(study)).detail.endswith("[redacted]")


COUNTS = {"prompt_tokens": 100, "completion_tokens": 8}


@pytest.mark.parametrize(
    ("reported", "usage"),
    [
        ({"total_tokens": 108}, Usage(100, 8)),
        ({"total_tokens": 908}, Usage(100, 808, reasoning_tokens=800)),
        (
            {"total_tokens": 908, "completion_tokens_details": {"reasoning_tokens": 800}},
            Usage(100, 808, reasoning_tokens=800),
        ),
        ({"total_tokens": 0, "cached_tokens": 64}, Usage(100, 8, 64)),
        ({"cost_in_usd_ticks": 25_000_000}, Usage(100, 8, cost=0.0025)),
        ({"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.5}}, Usage(100, 8, cost=0.75)),
        ({"cost": 0.5, "is_byok": False, "cost_details": {"upstream_inference_cost": 0.5}}, Usage(100, 8, cost=0.5)),
        ({"cost": 0, "is_byok": True}, Usage(100, 8)),
    ],
)
async def test_all_that_is_billed_is_counted_once_also_without_an_answer(serve, reported, usage):
    replies = (openai_reply(content) | {"usage": COUNTS | reported} for content in ("stop", "what?"))
    study = study_of(remote("openai", serve(lambda _: next(replies))), ONE)
    assert (await reply_of(study)).usage == usage
    failure = await failure_of(study)
    assert failure.usage == usage and "response_format" in failure.detail


async def test_who_answered_is_passed_on(serve):
    reply = openai_reply("stop") | {"system_fingerprint": "fp_1", "provider": "Groq"}
    answered = await reply_of(study_of(remote("openai", serve(lambda _: reply)), ONE))
    assert (answered.fingerprint, answered.provider) == ("fp_1", "Groq")


def needing(tokens_of, *, reasons, most=10**6):
    """A model that needs so many output tokens for each state."""

    def handle(request):
        limit, needed = request.json["max_tokens"], tokens_of(json.loads(request.json["messages"][-1]["content"]))
        if limit > most:
            return Respond(400, {"error": {"message": "Out of range"}})
        reply = openai_reply("stop") if needed <= limit else openai_reply("" if reasons else "Well, so", "length")
        return reply | {"usage": {"prompt_tokens": 9, "completion_tokens": min(needed, limit)}}

    return handle


async def limits_asked(server, needs, *, reserved=None, **keys):
    """The max_tokens of each attempt, and the failures; a sample is tried three times."""
    study, failures = study_of(remote("openai", server, **keys), ONE), []
    async with connect(study, "t") as target:
        for number, need in enumerate(needs):
            request = asking(study, f"s{number}", state={"text": need})
            request.max_output_tokens = reserved
            for _ in range(3):
                try:
                    await target.answer(request)
                    break
                except Failure as failure:
                    failures.append(failure)
    return [request.json["max_tokens"] for request in server.requests], failures


async def test_the_default_limit_falls_for_short_replies_and_loses_no_long_one(serve):
    server = serve(needing(lambda state: state["text"], reasons=False))
    assert (await limits_asked(server, [10] * 6 + [900, 10]))[0] == [1024] * 5 + [256, 256, 1024, 1024]


async def test_the_default_limit_rises_once_for_a_model_that_reasons(serve):
    limits, [failure] = await limits_asked(serve(needing(lambda _: 3000, reasons=True)), [0, 0])
    assert limits == [1024, 4096, 4096] and failure.max_output_tokens == 4096


@pytest.mark.parametrize(("reasons", "keys"), [(False, {}), (True, {"max_tokens": 1024}), (True, {"reserved": 1024})])
async def test_it_never_rises_for_rambling_nor_past_what_was_stated_or_reserved(serve, reasons, keys):
    limits, failures = await limits_asked(serve(needing(lambda _: 3000, reasons=reasons)), [0], **keys)
    assert limits == [1024] * 3 and "raise max_tokens from 1024" in failures[-1].detail


async def test_a_rise_that_the_server_refuses_is_taken_back(serve):
    server = serve(needing(lambda state: state["text"], reasons=True, most=2000))
    assert (await limits_asked(server, [3000, 10]))[0] == [1024, 4096, 1024, 1024]


@pytest.mark.parametrize(
    ("keys", "most"),
    [
        ({}, 4096),
        ({"max_tokens": 50}, 50),
        ({"body": {"max_completion_tokens": 9, "n": 3}}, 27),
        ({"kind": "decisions"}, 0),
    ],
)
def test_the_most_that_can_be_billed_is_known_before_the_run(keys, most):
    assert prepare(study_of(LLM | keys), "t").max_output_tokens == most


@pytest.mark.parametrize(("context", "cut"), [(2048, [1700, 6000, 1800]), (3000, [6000]), (10**6, [])])
async def test_a_prompt_that_the_server_cut_gives_no_answer(serve, context, cut):
    def handle(request):
        tokens = round(1.3 * sum(len(message["content"].split()) for message in request.json["messages"]))
        return openai_reply("stop") | {"usage": {"prompt_tokens": min(tokens, context), "completion_tokens": 1}}

    study, found = study_of(remote("openai", serve(handle)), ONE), []
    async with connect(study, "t") as target:
        for words in (10, 900, 1700, 1400, 6000, 1800, 10):
            try:
                await target.answer(asking(study, state={"text": "word " * words}))
            except Failure as failure:
                assert (failure.fault, failure.usage.input_tokens) == (
                    Fault.INVALID,
                    context,
                ) and "num_ctx" in failure.detail
                found.append(words)
    assert found == cut


@pytest.mark.parametrize(
    ("keys", "cached"),
    [
        ({}, True),
        ({"cache": False}, False),
        ({"prompt": "Short."}, False),
        ({"prompt": "{{text}} " * 400, "user_message": "{{text}}"}, False),
    ],
)
async def test_a_long_system_prompt_that_every_sample_shares_is_cached(serve, keys, cached):
    server = serve(lambda _: anthropic_reply("stop"))
    await reply_of(study_of(remote("anthropic", server, **{"prompt": "Rule. " * 900} | keys), ONE))
    body = server.requests[0].json
    assert (
        body["system"] == [{"type": "text", "text": "Rule. " * 900, "cache_control": {"type": "ephemeral"}}]
    ) is cached
    assert server.requests[0].body.count(b"cache_control") == cached


def options(count, length=4):
    return Choice(criteria={f"{number:0{length}}": "" for number in range(count)})


@pytest.mark.parametrize(
    ("questions", "cause"),
    [
        ({"a": options(600), "b": options(600)}, "1,200 options in all"),
        ({"a": options(300, 60)}, "18,000 characters"),
        ({"a": options(200, 700)}, "allow 120,000"),
        ({"a": Tags(criteria={'27" screen': ""})}, "no quote or line break"),
    ],
)
def test_a_schema_that_openai_would_refuse_is_refused_before_the_run(questions, cause):
    assert cause in refusal_of(study_of(LLM | {"model": "gpt-5.6"}, questions))
    prepare(study_of(LLM | {"model": "gpt-5.6", "response_format": "json_object"}, questions), "t")
    prepare(study_of(LLM, questions), "t")


def test_only_the_options_that_a_sample_offers_count_towards_the_schema():
    questions = {name: options(600).model_copy(update={"options_from": "o"}) for name in "ab"}
    samples = [Sample("main", "s1", {"text": "t"}, options={name: ["0001", "0002"] for name in "ab"})]
    prepare(study_of(LLM | {"model": "gpt-5.6"}, questions, samples=samples), "t")


OTHER_TYPES = {"topics": Tags(criteria={"a": "", "b": ""}), "sum": Number(), "day": Date()}
SAID = {"topics": ["b", "a"], "sum": 12.5, "day": "14 March 2026"}


@pytest.mark.parametrize("kind", ["openai", "anthropic", "command", "function"])
async def test_tags_numbers_and_dates_are_answered(serve, kind, tmp_path):
    server = serve(lambda _: (anthropic_reply if kind == "anthropic" else openai_reply)(json.dumps(SAID)))
    programs = {"command": {"command": ["echo", json.dumps(SAID)]}, "function": {"function": lambda _: SAID}}
    target = {"kind": kind, **programs[kind]} if kind in programs else remote(kind, server)
    assert values(await reply_of(study_of(target, OTHER_TYPES, folder=tmp_path))) == {
        "topics": ["a", "b"],
        "sum": 12.5,
        "day": "2026-03-14",
    }
    if kind == "anthropic":
        schema = server.requests[0].json["output_config"]["format"]["schema"]
        jsonschema.validate(SAID, schema)
        assert not jsonschema.Draft202012Validator(schema).is_valid(SAID | {"topics": ["c"]})


@pytest.mark.parametrize("kind", ["systemone", "decisions"])
def test_a_decision_api_refuses_them_before_the_run(kind):
    said = refusal_of(study_of({"kind": kind, "base_url": "https://llm.invalid", "model": "m"}, OTHER_TYPES))
    assert all(f"not {name}" in said for name in ("tags", "number", "date"))
