import random

import orjson
import pytest
from pytest import approx

from prober.scorer.score import score_run
from tests.support.folders import (
    THREE_QUESTIONS,
    answer,
    sample,
    simulated_folder,
    trial,
    unavailable,
    write_folder,
    write_lines,
)


@pytest.fixture
def measure(tmp_path):
    def scored(samples, trials, record=None, **options):
        return score_run(
            write_folder(tmp_path, samples, trials, targets={"new": record or {}}, **options).path
        ).targets["new"]

    return scored


def of(rate):
    return rate and (rate.hits, rate.total)


def topics(size, **options):
    return [sample(n, topic="a", **options) for n in range(size)]


def test_unavailable_and_pending_trials_are_misses(measure):
    samples = topics(60)
    trials = [trial("new", s, topic=["b", None, "a"][min(n, 2)]) for n, s in enumerate(samples[:48])]

    found = measure(samples, trials + [unavailable("new", s) for s in samples[48:55]])

    assert (found.planned, found.answered, found.unavailable, found.pending) == (60, 48, 7, 5)
    assert of(found.accuracy["topic"]) == (46, 60)
    assert (found.status, found.unavailable_reasons) == ("unfinished", {"timeout": 7})


def test_a_target_that_never_ran_has_no_rates_rather_than_zeros(measure):
    found = measure(topics(5), [], {"passes": [], "blocked": "KEY is not set"})

    assert (found.status, found.planned, found.accuracy) == ("blocked", 0, {"topic": None})
    assert found.confident_errors is found.latency_ms.p50 is found.cost is found.input_tokens is None


def test_a_pilot_is_scored_on_its_plan_alone(measure):
    samples = topics(10)
    found = measure(samples, [trial("new", s) for s in samples[:5]], {"passes": [4]})
    assert (found.pilot, found.planned, found.unplanned, of(found.accuracy["topic"])) == (True, 4, 1, (4, 4))


def test_the_top_figures_cover_test_sources_with_strata_and_sources_beside_them(measure):
    samples = [
        sample(0, topic="a", stratum="x"),
        sample(1, topic="a"),
        sample(0, source="more", topic="b", stratum="x"),
        sample(0, source="edge", topic="a"),
    ]
    trials = [trial("new", s, topic="a", fields={"cost": 1.0}) for s in samples]

    found = measure(samples, trials, sources={"edge": {"role": "report"}})

    assert (of(found.accuracy["topic"]), found.cost, found.total_cost) == ((2, 3), 3, 4)
    assert {name: of(part.accuracy["topic"]) for name, part in found.strata.items()} == {"x": (1, 2), "(none)": (1, 1)}
    assert {name: part.answered for name, part in found.sources.items()} == {"main": 2, "more": 1, "edge": 1}
    assert of(found.source_strata["more"]["x"].accuracy["topic"]) == (0, 1)


def test_a_conditional_question_is_judged_where_the_label_calls_for_it(measure):
    samples = [sample(n, topic="a", reply="no") for n in range(3)] + [sample(3, topic="b")]
    trials = [
        trial("new", samples[0]),
        trial("new", samples[1], reply="unsure"),
        trial("new", samples[2], topic="b", reply=answer(None, raw_value="no")),
        trial("new", samples[3], reply=answer(None, raw_value="yes")),
    ]

    found = measure(samples, trials, {"kind": "openai"}, questions=THREE_QUESTIONS)

    assert (of(found.accuracy["reply"]), found.accuracy["urgent"], of(found.record_accuracy)) == ((1, 3), None, (2, 4))
    assert of(found.only_if_broken["reply"]) == (2, 4)
    (pair,) = found.confusions["reply"].pairs
    assert (pair.first_as_second, pair.second_as_first, of(pair.rate)) == (1, 0, (1, 3))
    assert {cell.answer: cell.count for cell in found.confusions["reply"].cells} == {"no": 1, "unsure": 1, None: 1}


def test_a_record_is_as_confident_as_its_least_confident_answer_in_use(measure):
    samples = [sample(n, topic="a", urgent=False) for n in range(5)]

    def wrong(n, confidence, yes):
        urgent = {"value": False, "probabilities": {"true": yes, "false": 1 - yes}}
        unused = answer(None, 0.1, raw_value="no")
        return trial("new", samples[n], topic=answer("b", confidence), reply=unused, urgent=urgent)

    trials = [wrong(0, 0.8, 0.1), wrong(1, 0.99, 0.3), wrong(2, 0.5, 0.0), unavailable("new", samples[3])]
    found = measure(samples, trials, questions=THREE_QUESTIONS)

    assert of(found.confident_errors) == (1, 5)
    assert of(found.low_confidence_coverage) == (1, 5)
    assert of(found.low_confidence_recall) == (1, 3)
    assert of(found.field_confidence["topic"].confident_errors) == (2, 5)
    assert (found.field_confidence["topic"].derived, found.field_confidence["urgent"].derived) == (False, True)


def test_repeats_are_compared_by_answer_and_an_outage_never_agrees(measure):
    samples = topics(7)
    answers = [("a", "a"), ("b", "b"), ("b", "c"), (None, None), ("a", None), ("a",), ("a",)]
    trials = [
        trial("new", s, repeat=repeat, topic=value) if value else unavailable("new", s, repeat=repeat)
        for s, values in zip(samples, answers, strict=True)
        for repeat, value in enumerate(values, 1)
    ]

    found = measure(samples, trials, {"passes": [7, 6]})

    assert (of(found.self_consistency), of(found.consistently_wrong)) == ((2, 6), (1, 6))
    assert [example.sample for example in found.consistently_wrong_examples] == ["s1"]
    assert (of(found.accuracy["topic"]), found.planned, found.pending) == ((4, 7), 13, 1)


def test_every_question_type_is_graded_in_its_own_way_or_not_at_all(measure):
    questions = {
        "level": {"type": "score", "criteria": ["low", "mid", "high"]},
        "city": {"type": "text"},
        "mark": {"type": "number", "minimum": 0, "maximum": 10, "label": False},
        "aside": {"type": "noul", "instructions": "?", "label": False},
    }
    samples = [sample(n, level=0, city=["Tbilisi", "Тбилиси"]) for n in range(2)]
    trials = [
        trial("new", samples[0], city="тбилиси.", mark=1.5, aside=True),
        trial("new", samples[0], repeat=2, city="Тбилиси", mark=1.5, aside=True),
        trial("new", samples[1], level=2, city="Batumi", mark=2, aside=False),
    ]

    found = measure(samples, trials, {"passes": [2, 1]}, questions=questions)

    assert {name: of(rate) for name, rate in found.accuracy.items()} == {"level": (1, 2), "city": (1, 2)}
    assert (found.mean_absolute_error["level"].value, of(found.self_consistency)) == (1, (1, 1))


def test_calibration_uses_the_top_probability_in_bins_closed_on_the_right(measure):
    samples = topics(3)
    given = [("a", {"a": 0.6, "b": 0.4}), ("b", {"a": 0.2, "b": 0.55, "c": 0.25}), ("a", {"a": 1.0})]
    trials = [
        trial("new", s, topic=answer(value, 0.1, probabilities=chances))
        for s, (value, chances) in zip(samples, given, strict=True)
    ]

    found = measure(samples, trials).calibration["topic"]

    assert [(each.high, each.accuracy.total) for each in found.bins] == [(0.6, 2), (1.0, 1)]
    assert (found.basis, found.ece, found.auroc) == ("probabilities", approx(0.15 / 3), 1)
    assert found.brier == approx((0.32 + 1.005 + 0) / 3)


def test_a_calibrated_model_has_an_ece_near_its_noise_floor(measure):
    rng = random.Random(0)
    samples = topics(400)
    stated = [rng.uniform(0.2, 1) for _ in samples]
    runs = [
        measure(
            samples,
            [
                trial("new", s, topic=answer("a" if rng.random() < p else "b", p))
                for s, p in zip(samples, stated, strict=True)
            ],
        ).calibration["topic"]
        for _ in range(15)
    ]
    assert runs[0].basis == "confidence"
    assert sum(run.ece for run in runs) / len(runs) == approx(runs[0].noise_floor, rel=0.2)


def test_usage_adds_what_was_reported_and_what_was_asked_again(tmp_path):
    samples = topics(4)
    usages = [
        {"input_tokens": 1000, "cached_tokens": 400, "output_tokens": 10, "latency_ms": 100},
        {"input_tokens": 1000, "cost": 0.5, "latency_ms": 200},
        {"latency_ms": 400},
    ]
    trials = [trial("new", s, fields=usage) for s, usage in zip(samples, usages, strict=False)]
    trials.append(unavailable("new", samples[3], fields={"latency_ms": 9000}))
    price = {"input": 10, "cached_input": 1, "output": 100}
    folder = write_folder(tmp_path, samples, trials, targets={"new": {"price": price}})
    write_lines(folder.superseded_path, [unavailable("new", samples[0], fields={"input_tokens": 100})] * 2)

    found = score_run(tmp_path).targets["new"]

    assert (found.input_tokens, found.output_tokens, found.reasked, found.unavailable) == (2200, 10, 2, 1)
    assert found.cost == approx((6000 + 400 + 1000 + 2000) / 1e6 + 0.5)
    assert (found.answers_without_usage, found.answers_without_cost) == (1, 1)
    assert (found.latency_ms.p50, found.latency_ms.p95, found.latency_ms.mean) == approx((200, 380, 700 / 3))
    assert sum(bar.count for bar in found.latency_histogram) == 3


def test_the_timeline_survives_a_torn_log_and_a_second_invocation(tmp_path):
    folder = write_folder(tmp_path, topics(1), [])
    line = {"event": "progress", "target": "new", "rate": 5.0, "limit_rps": None}
    lines = [line | {"timestamp": f"2027-01-01T00:00:0{n}Z", "throttled": so_far} for n, so_far in enumerate([1, 4, 2])]
    folder.log_path.write_bytes(b"\n".join([*map(orjson.dumps, lines), b'["progress"]', b'{"event": "progress", "ti']))

    assert [(t.seconds, t.throttled) for t in score_run(tmp_path).targets["new"].timeline] == [(0, 1), (1, 3), (2, 2)]


def test_scoring_writes_nothing_and_does_not_depend_on_the_order_of_lines(tmp_path):
    folder = simulated_folder(tmp_path, 200)
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    first = score_run(tmp_path)
    assert before == {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}

    write_lines(folder.trials_path, list(folder.trials())[::-1])
    second = score_run(tmp_path)

    assert first.verdicts == second.verdicts
    assert first.targets["new"].calibration == second.targets["new"].calibration
