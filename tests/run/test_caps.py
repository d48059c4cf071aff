"""Caps stop an invocation cleanly, and the same command goes on from there."""

import asyncio

import pytest

from prober.report.sections.notices import target_notes
from prober.wording import Words
from tests.support.runs import reply


@pytest.mark.parametrize("cap", [{"max_cost": 0.0165}, {"max_tokens": 16_500}])
def test_a_cap_holds_over_all_targets_with_many_requests_in_flight(desk, cap):
    desk.resize(60)
    targets = {name: {"price": {"input": 1}} for name in "ab"}

    result = desk.simulate(targets, **cap)

    assert result.exit_status == 3 and {stop.cause for stop in result.stops.values()} == {"cap"}
    assert 36 <= len(desk.sent) == len(desk.trials()) <= 41 and not desk.unavailable()
    kept = len(desk.trials())
    assert desk.simulate(targets).exit_status == 0 and len(desk.sent) == 120 - kept


def test_a_cap_that_is_not_reached_changes_nothing(desk):
    result = desk.simulate({"a": {"price": {"input": 1}}}, max_cost=1, max_tokens=10**6, max_seconds=1000)
    assert (result.exit_status, result.spent_tokens) == (0, 12 * 400) and desk.seconds < 5


def test_after_the_time_cap_nothing_is_sent_and_answers_in_flight_are_kept(desk):
    desk.resize(200)
    result = desk.simulate({"a": {"requests_per_minute": 600, "latency": 2}}, max_seconds=5)
    assert result.stops["a"].cause == "cap" and max(desk.times) <= 5 and len(desk.trials()) == len(desk.sent) > 10


def test_a_cost_cap_on_a_target_of_unknown_cost_stops_it_and_says_why(desk):
    result = desk.run(max_cost=5)
    assert "no price" in result.stops["a"].message and len(desk.sent) == 1


@pytest.mark.parametrize(("cost", "answered"), [(0.1, 5), (0, 12)])
def test_a_gateways_own_cost_counts_towards_the_cap(desk, cost, answered):
    desk.target["concurrency"] = 1
    desk.script = lambda n, _: reply(n) | {"usage": {"input_tokens": 1, "cost": cost}}
    desk.run(max_cost=0.55)
    assert len(desk.trials()) == answered


def chat(desk, output_tokens, **keys):
    """A chat model that bills 100 input tokens and `output_tokens(call)` for each call, at 1 and 10 a million."""
    desk.target |= {"kind": "openai", "price": {"input": 1, "output": 10}, "max_tokens": 1000} | keys
    bills, in_flight = [], [0]

    async def handler(_):
        output = output_tokens(len(bills))
        bills.append((100 + 10 * (output or 1000)) / 1e6)
        in_flight.append(in_flight[-1] + 1)
        await asyncio.sleep(0.02 + output / 10**4 if output else 5)
        in_flight.append(in_flight[-1] - 1)
        choice = {"finish_reason": "stop", "message": {"content": '{"topic": "login"}'}}
        return {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": output}}

    desk.server.handler = handler
    return bills, in_flight


def test_a_cap_holds_when_late_replies_cost_a_hundred_times_more_and_most_of_it_is_used(desk):
    desk.resize(200)
    bills, _ = chat(desk, lambda call: 1000 if call > 30 else 10)
    result = desk.run(max_cost=0.1)
    assert 0.085 <= sum(bills) <= 0.1 and result.spent_cost == pytest.approx(sum(bills))


def test_a_request_that_timed_out_counts_at_the_most_that_it_could_cost(desk):
    bills, _ = chat(desk, lambda call: None if call else 10, timeout_s=0.3)
    assert desk.run(max_cost=0.05).stops["a"].cause == "cap" and sum(bills) <= 0.05


def test_the_summary_says_how_many_bills_are_unknown(desk):
    chat(desk, lambda call: None if call in (3, 4) else 10, timeout_s=0.3)
    assert desk.run().exit_status == 0
    assert sum(trial.get("unmetered_attempts", 0) for trial in desk.trials()) == 2
    assert "such as timeouts: 2." in " ".join(target_notes(desk.score(), Words("en", "report")))


def test_a_cap_too_small_for_one_request_sends_nothing_and_says_what_one_could_cost(desk):
    bills, _ = chat(desk, lambda _: 10)
    message = desk.run(max_cost=0.005).stops["a"].message
    assert not bills and "could cost up to 0.01" in message and "max_tokens" in message


def test_a_generous_cap_leaves_many_requests_in_flight(desk):
    desk.resize(60)
    _, in_flight = chat(desk, lambda _: 1000)
    assert desk.run(max_cost=5).exit_status == 0 and max(in_flight) >= 12


def test_with_no_cap_a_target_that_costs_far_more_than_its_estimate_stops_and_a_cap_lets_it_go_on(desk):
    desk.resize(40)
    bills, _ = chat(desk, lambda _: 200, concurrency=2, price={"input": 1, "output": 500})
    assert "far past its estimate" in desk.run().stops["a"].message and 20 <= len(bills) <= 26
    assert desk.run(max_cost=5).exit_status == 0 and len(bills) == 40


def test_the_stop_for_overspending_counts_the_requests_in_flight(desk):
    desk.resize(1000)

    async def dear(state):
        await asyncio.sleep(8 + state["number"] % 7)
        return {"answers": {"topic": "login"}, "input_tokens": 100, "output_tokens": 3000}

    target = {"kind": "function", "function": dear, "context": "none", "price": {"input": 2, "output": 10}}
    result = desk.simulate({"a": target})
    assert "far past its estimate" in result.stops["a"].message and 2 <= 0.0302 * len(desk.trials()) <= 2.6


@pytest.mark.parametrize(("cap", "said"), [(0.05, "was reached"), (0.02, "was passed: 0.0301 is spent")])
def test_a_provider_that_bills_beyond_max_tokens_is_found_out_by_one_request(desk, cap, said):
    bills, _ = chat(desk, lambda _: 3000)
    message = desk.run(max_cost=cap).stops["a"].message
    assert len(bills) == 1 and said in message and "max_tokens" not in message
