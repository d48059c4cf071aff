"""Builds whose writer and reviewer are called: chat models on loopback, and a command."""

import json
import re
import sys
from itertools import count

import pytest

from prober.errors import InputError, StoppedError
from tests.builder.conftest import OPENINGS, reading_of, reply_for
from tests.support.server import Respond


def completion(content, model):
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": content}}
    return {"model": model, "choices": [choice], "usage": {"prompt_tokens": 1000, "completion_tokens": 10}}


def last_message(request):
    return request.json["messages"][-1]["content"]


@pytest.fixture
def chat(project, serve):
    """Gives the project a writer and a reviewer, and returns their servers."""
    serial = count()

    def write(request):
        asked = last_message(request)
        kind = "refuse" if "declines" in asked else "agree_soon" if '"now"' in asked else "agree"
        return completion(reply_for(kind, str(next(serial))), "scribe-1")

    def review(request):
        opening = re.search("|".join(OPENINGS.values()), last_message(request))[0]
        return completion(json.dumps(reading_of(opening)), "judge-1")

    servers = {"writer": serve(write), "reviewer": serve(review)}
    for role, server in servers.items():
        target = {"kind": "openai", "base_url": f"{server.url}/v1", "model": role, "concurrency": 2}
        project.build[role]["target"] = target | {"price": {"input": 2, "output": 10}}
    return servers.values()


def test_the_card_names_each_model_and_its_cost(project, chat):
    assert len(project.finish()) == 40

    card = project.card()
    assert (card["writer"]["models"], card["reviewer"]["models"]) == (["scribe-1"], ["judge-1"])
    assert card["same_model"] is False
    assert card["writer"]["input_tokens"] == 40_000
    assert card["writer"]["cost"] == card["reviewer"]["cost"] == pytest.approx(40 * 0.0021)
    assert "Answer as a customer." in card["writer"]["prompt"]


def test_reviewer_requests_for_one_prompt_differ_in_the_text_alone(project, chat):
    _, reviewer = chat
    project.pool = project.pool[1:2]
    del project.build["strata"]["mail"]
    rows = project.finish()

    # The limit on output comes down as replies arrive, whatever they are about.
    texts = "|".join([r'"max_tokens":\d+', *(row["reply"] for row in rows)])
    masked = {
        (re.sub(texts, "TEXT", request.body.decode()), str(request.headers | {"content-length": ""}), request.path)
        for request in reviewer.requests
    }
    assert len({(row["stance"], row["pace"], row["persona"]) for row in rows}) > 5
    assert len(reviewer.requests) == 30
    assert len(masked) == 1


def test_a_cap_stops_the_build_and_resuming_pays_for_nothing_twice(project, chat):
    writer, reviewer = chat

    with pytest.raises(StoppedError, match="the writer stopped"):
        project.finish(max_tokens=10_000)
    assert 0 < len(writer.requests) < 40
    assert not reviewer.requests

    first = project.finish()
    assert project.finish() == first
    assert len(writer.requests) == len(reviewer.requests) == len(first) == 40


def test_one_cap_covers_the_writer_and_the_reviewer_together(project, chat):
    _, reviewer = chat

    with pytest.raises(StoppedError, match="the reviewer stopped"):
        project.finish(max_tokens=50_000)
    assert 0 < len(reviewer.requests) <= 12


def test_the_review_gains_replies_that_were_written_later(project, chat):
    writer, reviewer = chat
    willing = writer.handler
    refusal = Respond(400, {"error": {"code": "context_length_exceeded", "message": "too long"}})
    writer.handler = lambda request: refusal if request in writer.requests[19:20] else willing(request)

    first = project.finish()
    assert len(first) in (38, 39)  # two items may share the refused prompt
    writer.handler, sent = willing, len(writer.requests)
    assert len(project.finish(retry_unavailable=True)) == 40
    assert (len(writer.requests) - sent, len(reviewer.requests)) == (40 - len(first), 40)


def test_a_name_listed_later_removes_its_reply_without_a_new_call(project, chat):
    writer, reviewer = chat
    first = project.finish()
    (project.folder / "names.txt").write_text(first[0]["reply"].split()[-1], encoding="utf-8")
    project.build["names"] = "names.txt"

    assert project.finish() == first[1:]
    assert len(writer.requests) == len(reviewer.requests) == 40


def test_additions_pay_only_for_themselves_though_they_bring_a_kind_and_a_persona(project, chat):
    writer, reviewer = chat
    rows = project.finish()
    project.build["kinds"]["curt"] = {"labels": {"stance": "declines"}, "brief": "A word will do."}
    project.build["personas"]["busy"] = {"voice": "In a rush.", "fits": ["curt"]}

    for addition in ({"mail": {"curt": 2, "agree": 1}}, {"chat": {"agree": 1, "curt": 1}}):
        project.build.setdefault("additions", []).append(addition)
        before, rows = rows, project.finish()
        assert all(row in rows for row in before)
    assert len(rows) == len(writer.requests) == len(reviewer.requests) == 45

    project.build["kinds"]["curt"]["brief"] = "Two words will do."
    project.finish()
    assert len(writer.requests) == 48


def test_mended_instructions_get_new_replies(project, chat):
    first = project.finish()
    project.build["writer"]["instructions"] += " Be clearer."

    assert {row["reply"] for row in project.finish()}.isdisjoint(row["reply"] for row in first)


def test_a_reviewer_without_its_key_is_refused_before_the_writer_is_paid(project, chat):
    writer, _ = chat
    project.build["reviewer"]["target"]["api_key_env"] = "JUDGE_API_KEY"

    with pytest.raises(InputError, match="JUDGE_API_KEY"):
        project.finish()
    assert not writer.requests


def test_a_command_can_write(project):
    script = "import json, os; print(json.dumps({'answers': {'reply': f'never p{os.getpid() % 99999}'}}))"
    project.build["strata"] = {"mail": {"count": 3, "planned": 3, "quotas": {"refuse": 1}}}
    project.build["writer"]["target"] = {"kind": "command", "command": [sys.executable, "-S", "-c", script]}
    project.record_reviews()

    assert [row["stance"] for row in project.finish()] == ["declines"] * 3
