"""Failures by what they mean: the sample's, the target's, the account's, or ours."""

import asyncio
import random
import socket
from collections import Counter

import pytest

from benchmarks.allowance import Allowance
from benchmarks.simulation import Model
from prober.errors import InputError
from prober.targets.base import Failure, Fault
from prober.targets.http.systemone import SystemOne
from tests.support.commands import write_jsonl
from tests.support.runs import reply
from tests.support.server import Respond
from tests.support.simulation import simulate


def failing(bad, status):
    return lambda number, now: status if number in bad else None


def test_a_sample_gets_at_least_six_attempts_by_default(desk):
    tries = Counter()

    def script(number, now):
        tries[number] += 1
        return 500 if number == 5 and tries[number] < 6 else None

    desk.simulate({"a": {"script": script}})
    assert [(t["status"], t["attempts"]) for t in desk.trials() if t["sample"] == "s5"] == [("ok", 6)]


@pytest.mark.parametrize("status", [429, 529, 500])
@pytest.mark.parametrize("concurrency", [1, 64])
@pytest.mark.parametrize(("samples", "where"), [(2, 0), (2, -1), (12, 0), (12, 6), (12, -1)])
def test_a_failure_that_follows_one_sample_costs_that_sample_alone(desk, status, concurrency, samples, where):
    desk.resize(samples)
    bad = desk.order()[where]

    result = desk.simulate({"a": {"script": failing({bad}, status), "concurrency": concurrency}})

    assert result.exit_status == 0 and len(desk.trials()) == samples and list(desk.unavailable()) == [bad]
    assert 6 <= desk.unavailable()[bad]["attempts"] <= 12 and desk.seconds < 60
    assert len(desk.sent) - desk.unavailable()[bad]["attempts"] <= samples + 3  # the controls


@pytest.mark.parametrize("status", [429, 529, 500])
@pytest.mark.parametrize("count", [1, 10])
def test_a_resumed_run_with_only_bad_samples_left_finishes(desk, status, count):
    bad, targets = set(desk.order()[-count:]), {}
    targets["a"] = {"script": failing(bad, status)}
    desk.simulate(targets, limit=12 - count)

    assert desk.simulate(targets).exit_status == 0
    assert set(desk.unavailable()) == bad and desk.seconds < 120


@pytest.mark.parametrize("status", [429, 529, 500])
def test_a_few_bad_samples_at_the_very_start_do_not_hide_the_good_ones(desk, status):
    bad = set(desk.order()[:4])
    assert desk.simulate({"a": {"script": failing(bad, status), "concurrency": 1}}).exit_status == 0
    assert set(desk.unavailable()) == bad


@pytest.mark.parametrize("where", [0, -1])
def test_a_sample_that_always_times_out_does_not_stop_its_target(desk, where):
    bad = desk.order()[where]
    target = {"script": failing({bad}, "hang"), "concurrency": 1, "timeout_s": 5, "patience_s": 20}
    assert desk.simulate({"a": target}).exit_status == 0
    assert desk.unavailable()[bad]["reason"] == "timeout"


@pytest.mark.parametrize("seed", range(3))
def test_a_long_sample_under_an_unstated_token_limit_is_not_blamed_for_its_429s(seed):
    model = Model(tokens=Allowance({0: 30_000}, "sliding"), hint=None, seed=seed)
    assert len(simulate(model, 500, tokens=lambda n: 20_000 if n % 50 == 25 else 500).answered) == 500


def test_a_control_request_makes_no_trial_but_its_tokens_count(desk):
    desk.simulate({"a": {"script": failing({desk.order()[-1]}, 429)}})
    controls = desk.events("control.sent")
    assert len(controls) >= 2 and len(desk.trials()) == 12
    assert desk.score().targets["a"].input_tokens == 400 * (11 + len(controls))


@pytest.mark.parametrize("status", [429, 503, 500])
@pytest.mark.parametrize(("samples", "concurrency"), [(12, 1), (200, 64)])
def test_an_outage_costs_no_sample(desk, status, samples, concurrency):
    desk.resize(samples)
    target = {"script": lambda _, now: status if 0.5 < now < 90 else None, "concurrency": concurrency}
    assert desk.simulate({"a": target}).exit_status == 0
    assert not desk.unavailable() and sum(0.5 < now < 90 for now in desk.times) < 120


@pytest.mark.parametrize("status", [429, 503, 500])
def test_past_its_patience_a_target_stops_and_the_rest_stay_pending(desk, status):
    desk.resize(100)
    state = {"down": True}
    targets = {"a": {"script": lambda _, now: status if state["down"] and now > 0.5 else None, "patience_s": 60}}

    result = desk.simulate(targets)

    assert (result.exit_status, result.stops["a"].cause) == (3, "patience") and 60 <= desk.seconds < 90
    assert not desk.unavailable() and desk.score().targets["a"].pending == 100 - len(desk.trials()) > 0
    state["down"] = False
    assert desk.simulate(targets).exit_status == 0 and len(desk.trials()) == 100


@pytest.mark.parametrize("status", [503, 500])
@pytest.mark.parametrize("samples", [1, 3, 100])
def test_a_target_that_never_answers_fails_in_seconds_with_nothing_unavailable(desk, status, samples):
    desk.resize(samples)
    result = desk.simulate({"a": {"script": lambda *_: status}})
    assert (result.exit_status, result.stops["a"].cause, desk.trials()) == (3, "unreachable", []) and desk.seconds < 20


def test_a_target_that_has_died_since_the_last_invocation_marks_nothing_unavailable(desk):
    state = {"status": None}
    targets = {"a": {"script": lambda *_: state["status"]}}
    desk.simulate(targets, limit=10)
    state["status"] = 500
    assert desk.simulate(targets).stops["a"].cause == "unreachable"
    assert not desk.unavailable() and desk.seconds < 20


def test_a_closed_port_is_named_as_the_cause(desk):
    with socket.socket() as unused:  # bound, so that it stays ours, but not listening
        unused.bind(("127.0.0.1", 0))
        desk.target |= {"base_url": f"http://127.0.0.1:{unused.getsockname()[1]}", "patience_s": 0.3}
        result = desk.run()
    assert result.exit_status == 3 and "cannot connect" in result.stops["a"].message and desk.trials() == []


@pytest.mark.parametrize(
    ("refusal", "cause"),
    [
        (Respond(401), "bad_key"),
        (Respond(402), "no_credit"),
        (Respond(429, {"error": {"code": "insufficient_quota"}}), "no_credit"),
        (Respond(451), "region"),
        (Respond(404, {"error": {"code": "model_not_found"}}), "unknown_model"),
    ],
)
def test_an_account_fault_stops_its_target_at_once_and_the_others_go_on(desk, refusal, cause):
    desk.add("b")
    desk.script = lambda _, model: refusal if model == "m-1" else None

    result = desk.run()

    assert result.exit_status == 3 and list(result.stops) == ["a"] and cause in result.stops["a"].message
    assert desk.asked()["m-1"] <= 6 and Counter(trial["target"] for trial in desk.trials()) == {"b": 12}


def test_answers_in_flight_at_an_account_fault_are_kept(desk):
    second = desk.order()[1]
    desk.script = lambda n, _: asyncio.sleep(0.2) if n == second else Respond(402)
    assert desk.run().exit_status == 3
    assert [trial["sample"] for trial in desk.trials()] == [f"s{second}"]


def test_a_request_that_is_rejected_for_every_sample_does_not_burn_the_corpus(desk):
    desk.resize(200)
    desk.script = lambda *_: Respond(400, {"error": "no"})
    result = desk.run()
    assert result.exit_status == 3 and "all rejected" in result.stops["a"].message and len(desk.sent) < 40
    assert desk.trials() == []


def refusing(fault, when, reason="http_error"):
    return Model(fail=lambda now, sample: when(now, sample) and Failure(fault, reason))


@pytest.mark.parametrize("fault", [Fault.SAMPLE, Fault.INVALID, Fault.ACCOUNT])
@pytest.mark.parametrize("concurrency", [1, 16])
@pytest.mark.parametrize("bad", [{0}, {0, 1}, {20}, set(range(15, 25)), {39}, {37, 38, 39}])
def test_whatever_an_error_says_it_is_the_samples_if_others_are_answered(fault, concurrency, bad):
    client = simulate(refusing(fault, lambda _, sample: sample in bad), 40, concurrency=concurrency)
    assert (set(client.unavailable), len(client.answered), client.pool.stop) == (bad, 40 - len(bad), None)


def test_a_lone_billed_refusal_among_answers_costs_no_second_try_and_no_control():
    model = refusing(Fault.SAMPLE, lambda _, sample: sample % 10 == 3, "refusal")
    assert len(simulate(model, 200).unavailable) == 20 and len(model.arrivals) == 200


def test_once_a_free_rejection_has_proved_to_last_the_next_ones_are_repeated_once():
    model = refusing(Fault.SAMPLE, lambda _, sample: sample % 10 == 3)
    client = simulate(model, 200, concurrency=1)
    assert [job.attempts for job in client.unavailable.values()] == [8] + [2] * 19


@pytest.mark.parametrize("concurrency", [1, 64])
@pytest.mark.parametrize("seed", range(5))
def test_a_gateway_that_rejects_at_random_costs_only_the_sample_that_it_always_rejects(concurrency, seed):
    draw = random.Random(seed)
    model = refusing(Fault.SAMPLE, lambda _, sample: sample == 50 or draw.random() < 0.3)
    client = simulate(model, 100, concurrency=concurrency)
    assert (list(client.unavailable), len(client.answered), client.pool.stop) == ([50], 99, None)


def test_one_unusable_answer_after_two_server_errors_is_no_failure_that_repeats():
    faults = [Failure(fault, "error") for fault in (Fault.INVALID, Fault.TRANSIENT, Fault.TRANSIENT)]
    model = Model(fail=lambda _, sample: sample == 5 and bool(faults) and faults.pop())
    assert len(simulate(model, 200, concurrency=1).answered) == 200


def test_credit_that_is_too_low_for_some_requests_leaves_them_pending_also_on_a_resume(desk):
    costly = set(desk.order()[3::4])
    desk.script = lambda n, _: Respond(402) if n in costly else None
    for _ in range(2):
        result = desk.run()
        assert result.exit_status == 3 and "no_credit" in result.stops["a"].message
        assert len(desk.trials()) == 9 and not desk.unavailable()
    desk.script = lambda *_: None
    assert desk.run().exit_status == 0 and len(desk.sent) == 3


def test_a_prompt_that_was_cut_before_the_limit_was_known_is_no_answer_and_stops_nothing(desk):
    desk.target |= {"kind": "openai", "concurrency": 1}
    first, *others = long = desk.order()[2::3]
    desk.rows[first]["text"] = "parcels " * 400
    for number in others:
        desk.rows[number]["text"] = "box " * 790

    def script(number, _):
        choice = {"finish_reason": "stop", "message": {"content": '{"topic": "login"}'}}
        return {"choices": [choice], "usage": {"prompt_tokens": 700 if number in long else 100, "completion_tokens": 5}}

    desk.script = script

    assert desk.run().exit_status == 0 and desk.events("answers.withdrawn")[0]["count"] == 1
    assert {n: trial["reason"] for n, trial in desk.unavailable().items()} == dict.fromkeys(long, "prompt_cut")
    assert desk.score().targets["a"].unavailable == 4 and len(desk.sent) <= 16


def test_what_was_paid_for_trials_that_stay_pending_is_in_the_total_also_after_a_resume(desk):
    desk.target |= {"price": {"input": 1}, "patience_s": 0.2}
    good = desk.order()[:2]
    desk.script = lambda n, _: reply(n) if n in good and len(desk.sent) < 5 else reply(n) | {"answers": {}}
    assert desk.run().exit_status == 3
    paid, score = len(desk.sent), desk.score().targets["a"]
    assert score.pending == 10 and score.cost == pytest.approx(paid * 400e-6)

    desk.script = lambda *_: None
    desk.run()

    score = desk.score().targets["a"]
    assert (score.cost, score.cost_per_call) == pytest.approx(((paid + 10) * 400e-6, 400e-6)) and not score.reasked


def test_the_rows_that_a_recording_lacks_get_one_warning(desk):
    write_jsonl(desk.home / "a.jsonl", [{"id": "s0", "answers": {"topic": "login"}}])
    desk.tables["targets"]["a"] = {"kind": "recorded", "path": "a.jsonl", "context": "none"}
    desk.run()
    assert len(desk.unavailable()) == 11 and len(desk.events("trial.unavailable")) == 1


@pytest.mark.parametrize("fault", Fault)
@pytest.mark.parametrize("seed", range(8))
def test_whatever_an_error_says_it_blames_no_sample_while_everything_fails(fault, seed):
    draw = random.Random(seed)
    samples, concurrency = draw.choice([3, 30, 100]), draw.choice([1, 4, 64])
    began, lasted = draw.choice([0, draw.uniform(0, 0.2 * samples / concurrency + 0.3)]), draw.choice([3, 1e9])
    model = refusing(fault, lambda now, _: began <= now < began + lasted)

    client = simulate(model, samples, concurrency=concurrency, patience_s=60)

    assert not client.unavailable and (len(client.answered) == samples) != bool(client.pool.stop)
    assert client.ended < began + 100


@pytest.mark.parametrize("answered", [0, 100])
def test_a_target_whose_answers_are_all_unusable_stops_within_a_few_dozen_calls(answered):
    failure = Failure(Fault.INVALID, "cut_off", "raise max_tokens")
    model = Model(fail=lambda *_: model.counts["answered"] >= answered and failure)
    client = simulate(model, 1000, concurrency=8)
    assert model.counts["failed"] <= 36 and not client.unavailable
    assert client.pool.stop.message == "its answers are all unusable; cut_off: raise max_tokens"


def test_a_blocked_optional_target_is_named_and_once_its_key_is_set_only_it_is_probed(desk, monkeypatch):
    desk.add("b", api_key_env="DESK_KEY", optional=True)
    first = desk.run(out=None)
    assert (first.exit_status, first.blocked, desk.asked()) == (0, {"b": "DESK_KEY is not set"}, {"m-1": 12})

    monkeypatch.setenv("DESK_KEY", " made-up-key\n")
    second = desk.run(out=None)
    assert (second.folder, second.blocked, desk.asked()) == (first.folder, {}, {"b-1": 12})
    assert desk.server.requests[-1].headers["authorization"] == "Bearer made-up-key"


def test_a_missing_key_that_is_not_optional_is_bad_input(desk):
    desk.add("b", api_key_env="DESK_KEY")
    with pytest.raises(InputError, match="DESK_KEY is not set"):
        desk.run()
    assert not desk.sent and not desk.out.exists()


def test_a_bug_in_one_target_loses_nothing_and_stops_no_other(desk, monkeypatch):
    desk.add("b")
    desk.target["concurrency"] = 1
    bad, encode = desk.order()[5], SystemOne.encode

    def buggy(self, request):  # no reply can cause a bug, so this one test reaches inside
        body = encode(self, request)
        if request.sample == f"s{bad}" and b'"m-1"' in body:
            raise KeyError(request.state["text"])
        return body

    with monkeypatch.context() as patch:
        patch.setattr(SystemOne, "encode", buggy)
        result = desk.run()

    assert result.exit_status == 3 and "a bug: KeyError at test_failures.py" in result.stops["a"].message
    assert Counter(trial["target"] for trial in desk.trials()) == {"a": 5, "b": 12}
    assert desk.files_holding("ticket") == ["states.jsonl"] and desk.events("target.crashed")
    assert desk.run().exit_status == 0 and desk.asked() == {"m-1": 7}


def test_a_later_request_that_reached_the_server_first_does_not_put_an_empty_account_on_a_sample():
    model = refusing(Fault.ACCOUNT, lambda _, sample: len(model.arrivals) not in (*range(50), 51))
    model.spread = 0  # so that the two leave together
    model.round_trip = 0.05
    client = simulate(model, 100, concurrency=8)
    assert not client.unavailable and client.pool.stop.cause == "account"


@pytest.mark.parametrize(("seconds", "warnings"), [(50, 0), (200, 1)])
def test_429s_that_outlast_a_minutes_limit_are_logged_in_the_servers_words(desk, seconds, warnings):
    desk.resize(100)
    result = desk.simulate({"a": {"script": lambda _, now: 429 if 0.3 < now < seconds else None}})
    assert result.exit_status == 0 and len(desk.events("outage.began")) == len(desk.events("outage.ended")) == warnings
    assert all("429" in event["message"] and event["level"] == "warning" for event in desk.events("outage.began"))


def test_a_wait_beyond_the_targets_patience_is_named_as_the_cause(desk):
    desk.script = lambda *_: Respond(429, {}, {"retry-after": "7200"})
    assert "a wait of 7,200 s" in desk.run().stops["a"].message
