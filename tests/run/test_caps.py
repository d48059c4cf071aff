"""Caps stop a sitting cleanly, and the same command goes on from there."""

import pytest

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
    assert "no price" in result.stops["a"].message and len(desk.sent) <= 2


@pytest.mark.parametrize(("cost", "answered"), [(0.1, 5), (0, 12)])
def test_a_gateways_own_cost_counts_towards_the_cap(desk, cost, answered):
    desk.target["concurrency"] = 1
    desk.script = lambda n, _: reply(n) | {"usage": {"input_tokens": 1, "cost": cost}}
    desk.run(max_cost=0.55)
    assert len(desk.trials()) == answered
