"""What goes on the wire, and what is kept of the reply."""

import asyncio
import time
from collections import Counter
from unittest.mock import ANY

import pytest

from tests.support.runs import TOPIC, reply
from tests.support.server import DROP, Respond

URGENT = {"type": "noul", "instructions": "Is it urgent?"}


def test_one_request_a_sample_carries_every_question_in_order_and_no_label(desk):
    desk.tables["samples"]["state"] = ["text", "number"]
    desk.tables["questions"] = {"urgent": URGENT | {"label": "secret_label"}, "topic": TOPIC}
    desk.rows[0]["secret_label"] = desk.rows[1]["secret_label"] = True  # the others have none
    desk.script = lambda n, _: reply(n, urgent={"type": "noul", "noul": 0.2})

    assert desk.run().exit_status == 0

    bodies = [request.json for request in desk.server.requests]
    assert sorted(body["state"]["number"] for body in bodies) == list(range(12))
    for body in bodies:
        assert list(body) == ["model", "state", "questions"] and list(body["state"]) == ["text", "number"]
        assert list(body["questions"].items()) == [("urgent", URGENT), ("topic", TOPIC)]
        assert list(body["questions"]["topic"]["criteria"]) == ["refund", "delivery", "login"]


def test_only_if_is_always_asked_and_then_enforced_in_code(desk):
    desk.tables["questions"]["urgent"] = URGENT | {"only_if": {"topic": "refund"}}
    for row in desk.rows[::3]:
        row["urgent"] = True
    desk.script = lambda n, _: reply(n, urgent={"type": "noul", "noul": 0.9})

    desk.run()

    assert all(request.json["questions"]["urgent"] == URGENT for request in desk.server.requests)
    answers = {trial["sample"]: trial["answers"]["urgent"] for trial in desk.trials()}
    assert answers["s0"]["value"] is True
    assert (answers["s1"]["value"], answers["s1"]["raw_value"]) == (None, True)


def test_a_sample_narrows_its_own_options(desk):
    desk.tables["questions"]["topic"]["options_from"] = "offered"
    desk.rows[0]["offered"] = ["refund", "login"]
    desk.run()
    offered = {r.json["state"]["number"]: list(r.json["questions"]["topic"]["criteria"]) for r in desk.server.requests}
    assert offered[0] == ["refund", "login"] and len(offered[1]) == 3


def test_samples_go_in_a_seeded_shuffle_whatever_the_order_of_the_rows(desk):
    desk.target["concurrency"] = 1
    desk.run()
    first = desk.sent.copy()
    desk.rows.reverse()
    desk.run(out=desk.home / "again")
    assert desk.sent == first != sorted(first)


def test_a_trial_has_the_model_tokens_ids_and_times_of_its_reply(desk):
    desk.script = lambda n, _: Respond(200, reply(n, model="m-1-0613"), {"x-request-id": f"r{n}"})
    desk.run()
    trial = next(trial for trial in desk.trials() if trial["sample"] == "s4")
    expected = {"target": "a", "source": "main", "repeat": 1, "status": "ok", "model": "m-1-0613", "request_id": "r4"}
    expected |= {"attempts": 1, "input_tokens": 400, "output_tokens": 10, "tool_calls": 0, "server_ms": None}
    assert {name: trial[name] for name in expected} == expected
    assert trial["answers"]["topic"]["confidence"] == 0.85 and trial["latency_ms"] > 0


def test_no_trial_keeps_a_latency_that_it_spent_in_a_servers_queue(desk):
    slot, waited = asyncio.Lock(), set()

    async def one_at_a_time(state):
        arrived = asyncio.get_running_loop().time()
        async with slot:
            if asyncio.get_running_loop().time() > arrived + 1:
                waited.add(f"s{state['number']}")
            await asyncio.sleep(2)
        return {"topic": "refund"}

    desk.resize(30)
    desk.simulate({"a": {"kind": "function", "function": one_at_a_time, "context": "none"}})

    untimed = {trial["sample"] for trial in desk.trials() if trial["latency_ms"] is None}
    assert len(desk.trials()) == 30 and not desk.unavailable()
    assert untimed == waited and 3 <= len(waited) <= 15


def test_retry_after_is_honoured_and_the_wait_is_no_part_of_the_latency(desk):
    arrivals = []

    def script(number, _):
        if number == 3:
            arrivals.append(time.monotonic())
            return Respond(429, {}, {"retry-after-ms": "700"}) if len(arrivals) == 1 else None
        return None

    desk.script = script
    desk.run()

    trial = next(trial for trial in desk.trials() if trial["sample"] == "s3")
    assert arrivals[1] - arrivals[0] >= 0.7
    assert trial["attempts"] == 2 and trial["backoff_ms"] >= 700
    assert trial["latency_ms"] <= 1000 * (time.monotonic() - arrivals[0]) - 700


def test_every_kind_of_broken_reply_is_tried_again_and_its_tokens_count(desk):
    incomplete = {"usage": {"input_tokens": 400, "output_tokens": 1}, "answers": {}}
    faults = [Respond(500), Respond(502, b"<html>"), Respond(200, b"{cut"), incomplete, DROP, Respond(529)]
    desk.resize(24)
    first_tries = dict(zip(desk.order()[3::4], faults, strict=True))
    broken = set(first_tries)
    desk.script = lambda n, _: first_tries.pop(n, None)

    assert desk.run().exit_status == 0

    assert {int(t["sample"][1:]) for t in desk.trials() if t["attempts"] == 2} == broken and not desk.unavailable()
    assert desk.score().targets["a"].input_tokens == 25 * 400


def test_a_reply_that_never_ends_meets_its_deadline(desk):
    desk.target |= {"timeout_s": 1, "attempts": 1}
    stuck = desk.order()[3]
    desk.script = lambda n, _: asyncio.sleep(60) if n == stuck else None
    desk.run()
    assert desk.unavailable()[stuck]["reason"] == "timeout"


def test_a_sample_that_cannot_be_answered_is_unavailable_with_its_reason_and_stays_in_the_denominator(desk):
    outside = reply(0)
    outside["answers"]["topic"] |= {"choice": "sales", "probabilities": {"sales": 1}}
    too_long = Respond(400, {"error": {"message": "the input is too long"}})
    faults = {1: too_long, 2: Respond(422, {"detail": []}), 3: Respond(403, b"<html>blocked</html>"), 4: outside}
    order = desk.order()  # far apart: a failure next to another is tried once more
    faults = {order[3 * place - 3]: fault for place, fault in faults.items()}
    desk.script = lambda n, _: faults.get(n)

    assert desk.run().exit_status == 0

    reasons = {trial["reason"]: trial["attempts"] for trial in desk.unavailable().values()}
    assert reasons == {"too_long": 8, "http_422": 8, "firewall": 8, "outside_options": ANY}
    assert reasons["outside_options"] in (3, 4)
    accuracy = desk.score().targets["a"].accuracy["topic"]
    assert (accuracy.hits, accuracy.total) == (8, 12)


def test_requests_in_flight_never_pass_the_stated_concurrency(desk):
    load = Counter()

    async def script(*_):
        load["now"] += 1
        load["peak"] = max(load["peak"], load["now"])
        await asyncio.sleep(0.02)
        load["now"] -= 1

    desk.resize(40)
    desk.script, desk.target["concurrency"] = script, 3
    desk.run()
    assert load["peak"] == 3


@pytest.mark.parametrize(("account", "seconds"), [({}, 10), ({"account": "ours"}, 20)])
def test_targets_run_side_by_side_and_share_a_limit_only_on_one_account(desk, account, seconds):
    desk.resize(100)
    desk.simulate({name: {"requests_per_minute": 600, **account} for name in "ab"})
    assert desk.seconds == pytest.approx(seconds, rel=0.06)
    assert {name for name, _ in desk.sent[:10]} == {"a", "b"}
