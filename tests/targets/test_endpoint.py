"""`prepare` sends nothing, so the vendors' names here are never looked up."""

import pytest

from prober.targets.registry import prepare
from tests.support.targets import KEY, identity_of, refusal_of, remote, reply_of, study_of, systemone_reply

LLM = {"kind": "openai", "base_url": "https://llm.invalid/v1", "model": "m-1"}


def test_every_missing_variable_is_named_and_each_one_that_is_set_is_used(monkeypatch):
    study = study_of({"kind": "openai", "base_url_env": "U", "model_env": "M", "api_key_env": "K"})
    monkeypatch.setenv("K", " \n")
    assert prepare(study, "t").blocked == "U, M and K are not set"
    monkeypatch.setenv("U", "https://llm.invalid/v1/")
    monkeypatch.setenv("M", "m-2\n")
    assert prepare(study, "t").blocked == "K is not set"
    monkeypatch.setenv("K", KEY + "\r\n")
    prepared = prepare(study, "t")
    assert (prepared.blocked, prepared.model, prepared.secrets) == (None, "m-2", (KEY,))
    assert prepared.endpoint == "https://llm.invalid/v1/chat/completions"


@pytest.mark.parametrize("key", [f"{KEY}\nX-Other: 1", f"Bearer {KEY}", f"{KEY}…"])
def test_a_key_that_cannot_go_in_a_header_is_refused_without_being_shown(monkeypatch, key):
    monkeypatch.setenv("K", key)
    message = refusal_of(study_of(LLM | {"api_key_env": "K"}))
    assert "K holds" in message and KEY not in message


@pytest.mark.parametrize(
    "model", ["jev-latest", "jev-preview", "~typesafe/jev-latest", "typesafe-ai/jev", "chat-latest"]
)
def test_a_moving_alias_is_refused(model):
    assert "name a version" in refusal_of(study_of(LLM | {"kind": "decisions", "model": model}))


@pytest.mark.parametrize(
    ("kind", "url", "message"),
    [
        ("systemone", "https://llm.invalid/v1/", "must not end in /v1,"),
        ("systemone", "https://llm.invalid/v1/systemone", "must not end in /v1/systemone"),
        ("anthropic", "https://llm.invalid/v1", "must not end in /v1,"),
        ("openai", "https://llm.invalid/v1/chat/completions", "must not end in /chat/completions"),
        ("openai", "https://api.openai.com", "it is https://api.openai.com/v1"),
        ("systemone", "http://api.typesafe.ai", "it is https://api.typesafe.ai"),
        ("openai", "localhost:8080/v1", "must begin with https:// or http://"),
        ("openai", "http://localhost:PORT/v1", "not a valid URL"),
        ("openai", "https://me:hunter2@llm.invalid/v1", "holds a user name or password"),
    ],
)
def test_a_slip_in_the_url_is_explained(kind, url, message):
    said = refusal_of(study_of(LLM | {"kind": kind, "base_url": url}))
    assert message in said and "hunter2" not in said


def test_only_the_vendors_own_key_implies_the_vendors_url():
    target = {"kind": "openai", "model": "m-1"}
    assert "api.openai.com" in prepare(study_of(target | {"api_key_env": "OPENAI_API_KEY"}), "t").endpoint
    assert "base_url: this key is required" in refusal_of(study_of(target | {"api_key_env": "DEEPSEEK_API_KEY"}))


async def test_a_query_is_sent_but_never_stored(serve):
    server = serve(lambda _: systemone_reply())
    study = study_of(remote("systemone", server, base_url=f"{server.url}/x?version=seven&key={KEY}"))
    await reply_of(study)
    prepared = prepare(study, "t")
    assert server.requests[0].path == f"/x/v1/systemone?version=seven&key={KEY}"
    assert prepared.secrets == (KEY,)
    assert not any(part in f"{prepared.identity}{prepared.endpoint}" for part in (KEY, "seven"))


@pytest.mark.parametrize(
    "change",
    [
        {"model": "m-2"},
        {"base_url": "https://other.invalid/v1"},
        {"base_url": "https://llm.invalid/v1?api-version=2"},
        {"prompt": "Mine."},
        {"user_message": "{{text}}"},
        {"temperature": 0},
        {"max_tokens": 5},
        {"body": {"seed": 1}},
        {"response_format": "none"},
    ],
)
def test_whatever_can_move_an_answer_changes_the_identity(change):
    assert identity_of(study_of(LLM | change)) != identity_of(study_of(LLM))


def test_limits_prices_and_a_new_loopback_port_do_not():
    operational = {"concurrency": 2, "timeout_s": 1, "price": {"input": 1}, "api_key_env": "K"}
    before, after = LLM | {"base_url": "http://127.0.0.1:8/v1"}, LLM | {"base_url": "http://localhost:9/v1"}
    assert identity_of(study_of(before)) == identity_of(study_of(after | operational))


def test_a_prompt_file_counts_by_its_text_and_not_by_its_place(tmp_path):
    def identity(folder, text):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "prompt.txt").write_text(text)
        return identity_of(study_of(LLM | {"prompt_file": "prompt.txt"}, folder=tmp_path / folder))

    assert identity("a", "One.") == identity("b", "One.") != identity("c", "Two.")
