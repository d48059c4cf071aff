"""Keys are written nowhere, and a private source's text stays out of the folder, the log and the output."""

import json
import sys
from base64 import b64encode, urlsafe_b64encode
from urllib.parse import quote

import pytest

from tests.support.commands import prober, write_jsonl
from tests.support.runs import reply
from tests.support.server import Respond

PRIVATE = "我的病历 confidential"


def spellings(key):
    once = json.dumps(key)[1:-1]
    return {key, once, json.dumps(once)[1:-1], once.replace("/", "\\/")}


@pytest.mark.parametrize("key", ["sk-made-up-0123456789", "k3y9z", 'sk-"made\\up/0123456789'])
def test_a_key_that_the_server_echoes_is_written_nowhere(desk, monkeypatch, capsys, key):
    monkeypatch.setenv("DESK_KEY", key)
    desk.target |= {"api_key_env": "DESK_KEY", "concurrency": 1}
    escaped = json.dumps({"key": key}).replace("/", "\\/")
    echoes = [
        Respond(200, reply(0, model=f"m-1 for {key}"), {"x-request-id": f"r-{key}"}),
        Respond(422, {"error": f"no good: {key}"}),
        Respond(400, f"upstream said {escaped}".encode()),
        Respond(401, {"error": f"{key} is wrong: {escaped}"}),
    ]
    script = dict(zip(desk.order(), echoes[:3], strict=False))
    desk.script = lambda n, _: script.get(n)
    desk.run(display="auto", limit=4)
    desk.script = lambda *_: echoes[3]

    result = desk.run(display="auto")

    assert len(desk.unavailable()) == 2 and "is wrong" in result.stops["a"].message
    printed = "".join(capsys.readouterr()) + result.stops["a"].message
    for spelling in spellings(key):
        assert spelling not in printed and desk.files_holding(spelling) == []


def test_no_long_part_of_a_key_is_written_in_any_case_or_usual_encoding(desk, monkeypatch, capsys):
    key = "mk-Qa7/Zr2+Wx9?Tb4~Ln6Vc8Hd3Jf5Gp1Ys0"
    monkeypatch.setenv("DESK_KEY", key)
    desk.target["api_key_env"] = "DESK_KEY"
    echoes = [key.upper(), key[:20], key[-14:], quote(key), quote(key, safe="").lower(), key.encode().hex()]
    echoes += [b64encode(f"{before}{key}".encode()).decode() for before in ("", "Bearer ", "user:")]
    echoes.append(urlsafe_b64encode(key.encode()).decode())
    said = " | ".join(echoes)
    desk.script = lambda n, _: (
        Respond(400, {"error": said}) if n == 5 else Respond(200, reply(n), {"x-request-id": said})
    )

    desk.run(display="auto")

    written = "".join(capsys.readouterr()) + "".join(path.read_text() for path in desk.out.glob("*.json*"))
    assert desk.unavailable()[5]["detail"].count(" | ") == len(echoes) - 1
    assert not [echo for echo in echoes for at in range(len(echo) - 13) if echo[at : at + 14] in written]


@pytest.mark.parametrize("key", ["12345678", "delivery", "m-1"])
def test_a_placeholder_key_damages_no_id_answer_or_figure(desk, monkeypatch, key):
    monkeypatch.setenv("DESK_KEY", key)
    desk.target["api_key_env"], desk.rows[0]["id"] = "DESK_KEY", "12345678"

    def script(number, _):
        (answer := reply(number))["answers"]["topic"]["confidence"] = 0.912345678
        return answer

    desk.script = script
    desk.run()
    score = desk.score().targets["a"]
    assert score.accuracy["topic"].hits == 12 and list(score.models) == ["m-1"]


def add_private_source(desk, **more):
    rows = [
        {"id": f"patient-{n}", "number": n, "text": f"{PRIVATE} {n}", "topic": "login", "who": PRIVATE, **more}
        for n in range(100, 106)
    ]
    desk.tables["sources"]["real"] = {"path": write_jsonl(desk.home / "real.jsonl", rows).name, "private": True}


def assert_no_private_text(desk, printed=""):
    for text in (*PRIVATE.split(), json.dumps(PRIVATE)[1:13]):
        assert text not in printed and desk.files_holding(text) == []


def test_a_number_too_large_to_be_exact_is_sent_from_any_source(desk):
    add_private_source(desk, amount=1.5e300)
    desk.tables["samples"]["state"].append("amount")
    for row in desk.rows:
        row["amount"] = 2.0**60
    desk.run()
    assert [trial["status"] for trial in desk.trials()] == ["ok"] * 18
    assert desk.score().targets["a"].unavailable == 0


def test_private_text_is_nowhere_even_when_errors_echo_it(desk):
    add_private_source(desk)
    desk.resize(3)
    desk.tables["samples"] |= {"cluster": "who", "tags": "who"}
    desk.target["concurrency"] = 1
    for row in desk.rows:
        row["who"] = "someone"
    outside = reply(0)
    outside["answers"]["topic"] |= {"choice": PRIVATE, "probabilities": {PRIVATE: 1}}
    *others, last = [number for number in desk.order() if number >= 100]
    errors = [Respond(422, {"detail": PRIVATE}), Respond(400, PRIVATE.encode()), Respond(403, b"<p>confidential")]
    script = dict(zip(others, errors, strict=False)) | {last: Respond(402, {"error": PRIVATE})}
    desk.script = lambda n, _: script[last] if ("m-1", last) in desk.sent else script.get(n)

    stopped = prober("run", desk.write(), "--out", desk.out, expect=3)
    script[last] = outside
    desk.script = lambda n, _: script.get(n)
    desk.run()

    assert sum(trial["status"] != "ok" for trial in desk.trials()) == 4 and "top it up" in stopped.stdout
    assert_no_private_text(desk, stopped.stdout + stopped.stderr)
    assert "patient" not in stopped.stdout + stopped.stderr
    assert set(desk.files_holding("patient")) == {"digests.jsonl", "labels.jsonl", "trials.jsonl"}


def test_private_free_text_is_graded_without_being_kept(desk):
    add_private_source(desk, quote=PRIVATE)
    del desk.tables["sources"]["main"]
    desk.tables["questions"] = {"quote": {"type": "text", "instructions": "Quote it."}}
    desk.target["kind"] = "openai"
    message = {"choices": [{"finish_reason": "stop", "message": {"content": PRIVATE.upper()}}]}
    desk.server.handler = lambda _: message
    desk.run()
    assert desk.score().targets["a"].accuracy["quote"].hits == 6
    assert_no_private_text(desk)
    assert desk.files_holding("CONFIDENTIAL") == []


def test_a_programs_last_words_about_a_private_sample_are_not_kept_with_a_public_one(desk):
    add_private_source(desk)
    desk.resize(2)
    answer, secret = json.dumps({"topic": "login"}), f"{PRIVATE[::-1]!r}[::-1]"
    program = f"import sys; print({answer!r}) if 'ticket' not in input() else sys.exit('before: ' + {secret})"
    desk.tables["targets"] = {"a": {"kind": "command", "command": [sys.executable, "-Sc", program], "attempts": 1}}
    desk.run()
    assert set(desk.unavailable()) == {0, 1}
    assert_no_private_text(desk)
