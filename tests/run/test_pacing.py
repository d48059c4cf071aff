"""Rate control, in simulated time: the real pool and controllers against modelled servers."""

import random
from itertools import pairwise
from statistics import mean, median

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.allowance import Allowance
from benchmarks.simulation import Model
from benchmarks.worlds import score, world
from prober.run.pacing.limit import LimitFinder
from prober.run.pacing.permit import Permit
from prober.run.pacing.window import Window
from prober.targets.base import Failure, Fault
from tests.support.simulation import simulate

each_algorithm = pytest.mark.parametrize("kind", ["bucket", "fixed", "sliding"])


def holds(model, samples, *, share, refusals, **settings):
    clients = simulate(model, samples, **settings)
    for client in clients if isinstance(clients, list) else [clients]:
        assert sorted(client.answered) == list(range(samples))
    assert model.share >= share
    assert model.refusals <= refusals
    return clients


@each_algorithm
@pytest.mark.parametrize("rate", [2, 100])
def test_a_stated_limit_is_used_and_never_crossed(kind, rate):
    model = Model(Allowance({0: rate}, kind))
    holds(model, 20 * rate, share=0.96, refusals=0, requests_per_minute=60 * rate)


def test_token_estimates_are_corrected_from_usage_and_long_samples_keep_their_place():
    def tokens(sample):
        return 20_000 if sample % 100 == 50 else random.Random(sample).randint(300, 1400)

    model = Model(tokens=Allowance({0: 100_000}))
    holds(model, 1500, share=0.93, refusals=0.01, tokens=tokens, tokens_per_second=100_000)
    order = list(dict.fromkeys(int(sample) for _, sample in model.arrivals))
    assert max(abs(place - sample) for place, sample in enumerate(order)) < 10


@each_algorithm
def test_an_unstated_limit_is_found(kind):
    holds(Model(Allowance({0: 100}, kind)), 2000, share=0.9, refusals=0.065)


def test_an_unstated_token_limit_is_found():
    model = Model(tokens=Allowance({0: 60_000}))
    holds(model, 1200, share=0.85, refusals=0.08, tokens=lambda sample: random.Random(sample).randint(500, 1400))


@each_algorithm
def test_a_limit_is_followed_down_and_back_up(kind):
    model = Model(Allowance({0: 80, 6: 20, 15: 80}, kind), hint=None)
    holds(model, 1800, share=0.85, refusals=0.045, requests_per_minute=4800)


@each_algorithm
def test_a_limit_of_a_few_requests_a_second_is_found(kind):
    holds(Model(Allowance({0: 5}, kind)), 300, share=0.85, refusals=0.08)


@each_algorithm
def test_a_short_run_that_starts_far_above_a_tiny_limit_comes_down_quickly(kind):
    holds(Model(Allowance({0: 3}, kind)), 60, share=0.8, refusals=0.25, requests_per_minute=6000)


@each_algorithm
@pytest.mark.parametrize("hint", ["seconds", None])
def test_a_minute_long_window_is_waited_out(kind, hint):
    holds(Model(Allowance({0: 2}, kind, window=60), hint=hint), 600, share=0.85, refusals=0.08)


@pytest.mark.parametrize(("rate", "kind", "window"), [(2, "sliding", 1), (0.7, "bucket", 10), (0.7, "fixed", 10)])
def test_a_limit_of_a_handful_of_requests_a_window_is_neither_forgotten_nor_underused(rate, kind, window):
    holds(Model(Allowance({0: rate}, kind, window), latency=2, hint="ms"), 600, share=0.93, refusals=0.07)


def test_one_error_after_a_minute_of_429s_is_not_taken_for_a_dead_server():
    def fail(now, _):
        return now < 90 and Failure(
            *((Fault.TRANSIENT, "http_500") if 40 < now < 60 else (Fault.THROTTLED, "http_429"))
        )

    assert len(simulate(Model(fail=fail), 50).answered) == 50


@each_algorithm
def test_rate_limit_headers_spare_the_429s(kind):
    holds(Model(Allowance({0: 20}, kind, window=10), headers=True), 900, share=0.9, refusals=0.01)


@each_algorithm
def test_a_slow_model_is_kept_busy(kind):
    holds(Model(Allowance({0: 10}, kind), latency=3), 1500, share=0.85, refusals=0.08)


@pytest.mark.parametrize("cap", [1, 4, 30])
def test_a_cap_on_requests_in_flight_is_found(cap):
    holds(Model(max_in_flight=cap), 100 + 60 * cap, share=0.83, refusals=0.08)


@pytest.mark.parametrize("seed", range(3))
def test_a_cap_that_is_enforced_with_503s_is_found(seed):
    model = Model(max_in_flight=16, over_cap=Fault.OUTAGE, hint=None, seed=seed)
    holds(model, 1000, share=0.85, refusals=0.08)


@each_algorithm
@pytest.mark.parametrize("stagger", [0.05, 2])
@pytest.mark.parametrize("stated", [3600, None])
def test_two_probers_on_one_quota_share_it(kind, stagger, stated):
    models = [Model(Allowance({0: 60}, kind), seed=seed) for seed in range(3)]
    for model in models:
        holds(model, 700, share=0.65, refusals=0.12, clients=2, stagger=stagger, requests_per_minute=stated)
    assert mean(model.share for model in models) >= 0.75 and mean(model.refusals for model in models) <= 0.08


def test_targets_on_one_account_stay_under_its_limit_together():
    model = Model(Allowance({0: 60}, "sliding"))
    first, second = holds(model, 600, share=0.96, refusals=0, clients=2, shared=True, requests_per_minute=3600)
    assert first.ended == pytest.approx(second.ended, rel=0.05)


@pytest.mark.parametrize(
    ("server", "settings"),
    [({}, {}), ({"cold_start": 12}, {}), ({"latency": 0.1}, {"requests_per_minute": 6000})],
    ids=["default", "cold start", "high stated limit"],
)
def test_a_one_slot_server_is_not_piled_on_and_the_result_says_that_it_queued(server, settings):
    model = Model(**{"slots": 1, "latency": 2} | server)
    client = holds(model, 120, share=0.85, refusals=0, **settings)
    assert median(client.latencies.values()) <= 1.2 * model.latency
    assert client.throttle.window.notes == {"server_queue"}


@pytest.mark.parametrize("seed", range(4))
def test_a_slow_local_server_that_starts_cold_is_not_driven_into_timeouts(seed):
    model = Model(slots=1, latency=6, cold_start=20, seed=seed)
    client = simulate(model, 60)
    assert len(model.arrivals) == 60
    assert median(client.latencies.values()) <= 1.3 * model.latency


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("slots", "samples", "timed"), [(1, 30, 4), (1, 100, 50), (4, 200, 100)])
def test_a_model_that_loads_on_the_first_request_is_timed_without_the_load_or_its_queue(slots, samples, timed, seed):
    model = Model(slots=slots, latency=0.7, cold_start=12, seed=seed)
    latencies = simulate(model, samples).latencies.values()
    assert len(latencies) >= timed and median(latencies) <= 1.25 * model.latency and max(latencies) < 4


def test_a_run_of_thirty_reports_the_models_latency_and_not_its_queues():
    model = Model(slots=1, latency=0.3, spread=0)
    client = simulate(model, 30, requests_per_minute=6000)
    assert len(client.latencies) >= 15 and median(client.latencies.values()) == pytest.approx(model.latency, rel=0.02)
    assert client.throttle.window.notes == {"server_queue"}


@pytest.mark.parametrize("settings", [{}, {"requests_per_minute": 60_000}], ids=["default", "high stated limit"])
@pytest.mark.parametrize(("slots", "spread"), [(2, 0), (2, 0.3), (4, 0), (4, 0.3)])
def test_a_short_run_that_ends_before_its_queue_is_measured_reports_no_queued_latency(slots, spread, settings):
    for seed in range(5):
        model = Model(slots=slots, latency=1.5, spread=spread, cold_start=3 + 2 * seed, seed=seed)
        client = simulate(model, 30, **settings)
        assert all(seconds < 1.15 * model.service_s(sample) for sample, seconds in client.latencies.items())
        assert client.throttle.window.notes == {"server_queue"}


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("slots", [1, 2])
def test_the_order_in_which_a_load_releases_its_requests_does_not_add_slots(slots, seed):
    model = Model(slots=slots, latency=0.3, spread=0, cold_start=3, seed=seed)
    latencies = simulate(model, 400).latencies.values()
    assert len(latencies) >= 250 and median(latencies) == pytest.approx(model.latency, rel=0.02)


@pytest.mark.parametrize("trip", [0.05, 1])
def test_a_rejection_of_the_first_sample_is_not_taken_for_a_queue(trip):
    rejection = Failure(Fault.SAMPLE, "http_400")
    model = Model(latency=1.001 - trip, spread=0, round_trip=trip, fail=lambda _, n: n == 0 and rejection)
    client = simulate(model, 600)
    assert list(client.unavailable) == [0] and len(client.latencies) == 599
    assert not client.throttle.window.notes and model.arrivals[599][0] < 7


@pytest.mark.parametrize("seed", [60355, 62905])
def test_a_sample_that_keeps_losing_the_allowance_to_a_neighbour_is_not_blamed(seed):
    assert score(seed).lost == 0


def test_a_model_that_loads_without_queueing_loses_only_its_opening_latencies():
    model = Model(slots=1000, latency=1, cold_start=15)
    assert set(simulate(model, 40).latencies) == set(range(4, 40))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("slots", "spread"), [(4, 0.3), (16, 0.1)])
def test_every_slot_of_a_server_is_used(slots, spread, seed):
    model = Model(slots=slots, latency=1, spread=spread, seed=seed)
    client = holds(model, 800, share=0.85, refusals=0)
    assert median(client.latencies.values()) <= 1.15 * model.latency


@pytest.mark.parametrize("spread", [0.1, 0.3, 1])
def test_a_server_without_a_queue_has_its_slow_replies_timed_too(spread):
    clients = [simulate(Model(latency=10, spread=spread, seed=seed), 60) for seed in range(40)]
    assert all(len(client.latencies) == 60 and not client.throttle.window.notes for client in clients)


def test_a_hosted_model_that_thinks_for_twenty_seconds_is_asked_many_things_at_once():
    model = Model(latency=20, spread=0.5)
    client = simulate(model, 1000)
    assert model.peak == 256
    assert client.ended < 15 * model.latency


def test_a_model_that_merely_gets_slower_is_not_taken_for_a_queue():
    model = Model(Allowance({0: 100}), slowdown=lambda now: 4 if 8 < now < 20 else 1)
    client = holds(model, 3000, share=0.85, refusals=0, requests_per_minute=6000)
    assert not client.throttle.window.notes


@given(
    st.lists(st.tuples(st.sampled_from([0, 0, 0.001, 0.05, 3]), st.integers(1, 40)), max_size=12), st.integers(1, 300)
)
def test_the_window_stays_between_one_and_its_ceiling_whatever_the_latencies(stretches, ceiling):
    window, now = Window(ceiling, 2, timeout_s=10), 0.0
    latencies = [seconds for seconds, count in stretches for _ in range(count)]
    for turn, seconds in enumerate(latencies, 1):
        window.replied(Permit(now, turn, 1, 1, turn, turn, window.size - 1, latency_s=seconds))
        now += seconds + 0.001
        assert 1 <= window.size <= ceiling


def test_the_window_shrinks_while_the_client_itself_lags():
    window = simulate(Model(), 600, concurrency=100).throttle.window
    assert window.size == 100
    window.lagged(0.001)
    assert (window.size, window.notes) == (100, set())
    window.lagged(0.1)
    assert window.size < 100
    assert window.notes == {"client_lag"}


@pytest.mark.parametrize("fault", [Fault.OUTAGE, Fault.TRANSIENT, Fault.THROTTLED])
@pytest.mark.parametrize("seconds", [10, 300])
def test_an_outage_is_probed_gently_and_costs_no_sample(fault, seconds):
    model = Model(fail=lambda now, _: 2 < now < 2 + seconds and Failure(fault, "http_error"))
    client = simulate(model, 800, requests_per_minute=6000)
    assert len(client.answered) == 800
    assert model.counts["failed"] <= 100
    assert client.ended < 1.15 * seconds + 17


def test_a_flaky_target_that_also_fails_a_control_does_not_drag_the_last_bad_samples_out():
    def fail(_, sample):
        return (sample >= 97 or random.random() < 0.15) and Failure(Fault.TRANSIENT, "http_500")

    clients = [simulate(Model(latency=0.02, fail=fail, seed=seed), 100, requests_per_minute=6000) for seed in range(40)]
    assert all(sorted(client.unavailable) == [97, 98, 99] for client in clients)
    assert max(client.ended for client in clients) < 40


def test_a_long_retry_after_holds_the_whole_target():
    model = Model(fail=lambda now, _: 1 < now < 1.05 and Failure(Fault.THROTTLED, "http_429", retry_after_s=5))
    simulate(model, 200, requests_per_minute=6000)
    assert max(later - earlier for (earlier, _), (later, _) in pairwise(model.arrivals)) >= 5


def test_429s_that_fall_at_random_do_not_drive_the_rate_to_nothing():
    model = Model(fail=lambda *_: random.random() < 0.1 and Failure(Fault.THROTTLED, "http_429"))
    client = simulate(model, 2000, requests_per_minute=6000)
    assert len(client.answered) == 2000
    assert client.ended < 3 * 22  # the stated limit allows 22 s, retries included


@pytest.mark.parametrize("fault", [Fault.OUTAGE, Fault.TRANSIENT, Fault.THROTTLED])
def test_a_failure_that_follows_some_samples_costs_only_those(fault):
    model = Model(fail=lambda _, sample: sample % 50 == 7 and Failure(fault, "http_error"))
    client = simulate(model, 1000, requests_per_minute=6000)
    assert sorted(client.unavailable) == list(range(7, 1000, 50))
    assert len(client.answered) == 980
    assert all(6 <= job.attempts <= 20 for job in client.unavailable.values())
    assert client.ended < 45


def test_a_slice_of_the_simulated_worlds_loses_no_sample_and_beats_the_plain_loop_where_there_is_no_limit():
    scores = [score(seed) for seed in range(10_000, 10_080) if len(world(seed).sizes) <= 500]
    unlimited = [found.over_plain for found in scores if found.kind == "none" and found.over_plain]
    assert len({found.kind for found in scores}) >= 6 and not any(found.lost for found in scores)
    assert max(unlimited) <= 1.2 and mean(unlimited) <= 0.9
    assert median(found.over_best for found in scores) <= 1.15


@pytest.mark.parametrize(("refused", "limited"), [((20, 110, 230), False), ((228, 229, 230), True)])
def test_refusals_that_come_back_together_are_a_limit_only_if_they_were_sent_together(refused, limited):
    finder, burst = LimitFinder(), [Permit(number / 1000, number, 1, 1, number) for number in range(256)]
    for permit in burst:
        finder.sent(permit)
    for number in refused:
        finder.refused(burst[number], 0.3, None)
    assert (finder.hold is not None) == limited
