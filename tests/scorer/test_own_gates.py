"""Verdicts under the gates of the bundled study, which are also those of a format 1 run."""

import orjson
import pytest
from pytest import approx

from prober.errors import InputError
from prober.scorer.score import score_run
from prober.study.bundled import corpus_path
from prober.study.gates import Gates, format_1_gates, read_gates
from tests.support.verdicts import codes, gate, ruling, write_pair

STOPPED = {"stop": {"cause": "early_stop", "message": "worse"}}
GATES = format_1_gates({}, ["topic"])


@pytest.fixture
def study(tmp_path):
    def scored(new, old, gates=(), study=(), **options):
        return score_run(write_pair(tmp_path, new, old, study={"gates": GATES | dict(gates), **dict(study)}, **options))

    return scored


def test_the_bundled_study_writes_out_the_gates_that_it_was_frozen_with():
    frozen = orjson.loads((corpus_path() / "intent/study.lock").read_bytes().partition(b"\n")[0])["gates"]
    assert read_gates(corpus_path() / "intent/study.toml") == Gates(**format_1_gates(frozen, ["intent"]))


ADOPT = "adopt", ["gates_passed", "pooled_confirmed"]


def test_an_equal_candidate_is_adopted_with_a_threshold_and_its_cascade(study):
    score = study("r" * 360 + "l" * 20 + "r" * 19 + "u", "R" * 370 + "W" * 29 + "R")
    verdict = score.verdicts["new"]

    assert ruling(score) == ADOPT
    assert (verdict.threshold, verdict.deployment.recommendation) == (0.31, "replace")
    assert [step.code for step in verdict.next_steps] == ["deploy_outright", "keep_fallback"]
    row = verdict.deployment.at_threshold
    assert (row.handled.hits, row.risk.hits, row.accuracy.hits) == (379, 0, 390)
    assert (row.cost_per_1000, row.p95_ms) == (approx(1 + 10 * 21 / 400), approx(100.5))
    never = verdict.deployment.cascade[-1]
    assert (never.handled.hits, never.accuracy.hits, never.cost_per_1000, never.p95_ms) == (0, 371, approx(11), 110)
    assert score.reaches("adopt") and not score.reaches("reject")


@pytest.mark.parametrize(
    ("old", "weak", "doubted"),
    [("W" * 70, True, False), ("R" + "W" * 21, False, True), ("W" * 20, False, False)],
    ids=["clearly", "by chance", "as good"],
)
def test_a_fallback_that_is_weaker_than_the_candidate_is_pointed_out(study, old, weak, doubted):
    # It is not adopted, because its outages could all be losses.
    verdict = study("l" * 20 + "s" * 60 + "r" * 320 + "u" * 80, old.ljust(480, "R")).verdicts["new"]
    assert (verdict.threshold, verdict.deployment.recommendation, verdict.deployment.weak_fallback) == (
        0.31,
        "cascade",
        weak,
    )
    assert ("replace_fallback" in codes(verdict.next_steps)) == weak
    assert ("fallback_may_be_weaker" in codes(verdict.caveats)) == doubted


def test_a_threshold_of_zero_is_not_worded_as_a_fallback(study):
    verdict = study("r" * 200 + "u" * 20, "R" * 220).verdicts["new"]
    assert (verdict.threshold, verdict.next_steps[0].code) == (0, "deploy_at_any_confidence")


@pytest.mark.parametrize(("outages", "hidden"), [(0, False), (1, True)])
def test_an_adopt_says_when_outages_brought_confident_errors_under_their_limit(study, outages, hidden):
    verdict = study(("w" * 12 + "u" * outages).ljust(400, "r"), "W" * 40 + "R" * 360).verdicts["new"]
    assert (verdict.decision, "outage_hides_errors" in codes(verdict.caveats)) == ("adopt", hidden)


def test_a_candidate_without_confidence_replaces_outright(study):
    score = study("R" * 200, "R" * 200)
    verdict = score.verdicts["new"]
    assert (ruling(score), verdict.threshold, verdict.deployment.recommendation) == (ADOPT, None, "replace")
    assert gate(score, "confident_errors").passed is None


def test_a_threshold_that_accepts_nothing_is_no_cascade(study):
    verdict = study("w" * 12 + "r" * 388, "W" * 12 + "R" * 388).verdicts["new"]
    assert (verdict.decision, verdict.threshold, verdict.deployment.recommendation) == ("adopt", 0.91, "replace")
    assert not verdict.deployment.certified


def test_exactly_three_points_passes_the_gate_and_proves_nothing(study):
    score = study("R" * 87 + "W" * 13, "R" * 90 + "W" * 10)
    assert (gate(score, "accuracy").passed, gate(score, "pooled").passed) == (True, False)
    assert ruling(score) == ("insufficient_data", ["pooled_unconfirmed"])
    assert score.verdicts["new"].next_steps[0].code == "too_close"


def test_the_samples_asked_for_do_settle_the_matter(study):
    new, old = "R" * 378 + "W" * 22, "W" * 18 + "R" * 382
    step = study(new, old).verdicts["new"].next_steps[0]
    assert (step.code, step.values["needed"], step.values["more"]) == ("add_samples", 1612, 1212)
    assert ruling(study(new * 4, old * 4)) == ADOPT


def test_a_gate_that_fails_by_chance_is_no_reject(study):
    score = study("W" * 2 + "R" * 898, "R" * 900, each=lambda n: {"stratum": "small" if n < 40 else "large"})
    assert (gate(score, "accuracy", "small").passed, gate(score, "accuracy", "large").evidence) == (False, "confirmed")
    assert ruling(score) == ("insufficient_data", ["gate_failed"])
    assert "topic in small differs by −5.0 points" in score.verdicts["new"].reasons[0].text
    assert codes(score.verdicts["new"].next_steps) == ["add_samples_to_refute", "shadow"]


def test_one_refuted_stratum_rejects_a_candidate_that_is_fine_overall(study):
    score = study("W" * 12 + "R" * 888, "R" * 900, each=lambda n: {"stratum": "small" if n < 40 else "large"})
    assert gate(score, "pooled").passed
    assert ruling(score) == ("reject", ["gate_refuted"])
    assert score.verdicts["new"].deployment.recommendation == "do_not_adopt"


def test_confident_errors_reject_an_equally_accurate_candidate(study):
    score = study("w" * 40 + "r" * 360, "W" * 40 + "R" * 360)
    assert ruling(score) == ("reject", ["gate_refuted"])
    assert "40 of 400" in score.verdicts["new"].reasons[0].text


def test_a_figure_just_past_its_limit_does_not_read_as_equal_to_it(study):
    (reason,) = study("w" * 28 + "r" * 902, "W" * 28 + "R" * 902).verdicts["new"].reasons
    assert "(3.01%), above 3%" in reason.text


def test_recall_gates_only_where_the_study_sets_it(study):
    new, old = "w" * 10 + "r" * 890, "W" * 10 + "R" * 890
    assert ruling(study(new, old)) == ADOPT
    score = study(new, old, {"low_confidence_recall": 0.6})
    assert ruling(score) == ("reject", ["gate_refuted"])
    assert "recall_is_not_calibration" in [caveat.code for caveat in score.verdicts["new"].caveats]
    assert ruling(study("r" * 900, old, {"low_confidence_recall": 0.6})) == ADOPT


@pytest.mark.parametrize(
    ("new", "old", "expected"),
    [
        ("u" * 100 + "R" * 300, "R" * 400, ("insufficient_data", ["candidate_outage"])),
        ("u" * 100 + "W" * 100 + "R" * 200, "R" * 400, ("reject", ["gate_refuted"])),
        ("W" * 100 + "R" * 300, "u" * 100 + "R" * 300, ("insufficient_data", ["incumbent_outage"])),
        ("R" * 400, "u" * 100 + "R" * 300, ADOPT),
        ("R" * 399, "R" * 400, ("insufficient_data", ["unfinished"])),
        ("R" * 100, "R" * 400, ("insufficient_data", ["unfinished"])),
    ],
    ids=range(6),
)
def test_no_verdict_rests_on_missing_answers(study, new, old, expected):
    assert ruling(study(new, old)) == expected


def test_no_threshold_is_certified_while_trials_are_pending(study):
    verdict = study("r" * 300, "R" * 400).verdicts["new"]
    assert (verdict.threshold, verdict.deployment.no_threshold) == (None, "unfinished")


def test_a_blocked_incumbent_and_a_pilot_get_no_adopt(study):
    blocked = study("r" * 400, "", records={"old": {"passes": [], "blocked": "KEY is not set"}})
    assert ruling(blocked) == ("insufficient_data", ["blocked"])
    assert blocked.verdicts["new"].deployment.cascade[0].accuracy is None

    limited = {"passes": [300]}
    pilot = study("R" * 300 + " " * 100, "R" * 300, records={"new": limited, "old": limited})
    assert ruling(pilot) == ("insufficient_data", ["pilot"])


def test_a_blocked_candidate_does_not_reach_a_required_adopt(study):
    assert not study("", "R" * 400, records={"new": {"passes": [], "blocked": "KEY is not set"}}).reaches("adopt")


@pytest.mark.parametrize(
    ("anchors", "wrong", "status", "decision"),
    [
        (30, 3, "no_gap_detected", "adopt"),
        (30, 4, "gap", "insufficient_data"),
        (29, 20, "too_few", "adopt"),
        (200, 2, "representative", "adopt"),
    ],
)
def test_a_gap_over_ten_points_from_real_traffic_downgrades(study, anchors, wrong, status, decision):
    verdict = study(
        "R" * (400 + anchors),
        "R" * (400 + anchors),
        each=lambda n: {"source": "real" if n < anchors else "main", "topic": "c" if n < wrong else "a"},
        sources={"real": {"role": "anchor"}},
    ).verdicts["new"]

    assert (verdict.anchor[0].status, verdict.decision) == (status, decision)
    assert [each.label for each in verdict.anchor[0].labels] == ["c"]


@pytest.mark.parametrize(
    ("real", "reason", "step"),
    [
        ("u" * 10 + "R" * 20, "gap_from_outage", "retry_unavailable"),
        ("u" * 30, "gap_from_outage", "retry_unavailable"),
        (" " * 10 + "R" * 20, "gap_from_outage", "resume"),
        ("u" * 10 + "W" * 10 + "R" * 10, "unrepresentative", "fix_corpus"),
    ],
    ids=range(4),
)
def test_a_gap_that_missing_answers_made_is_not_blamed_on_the_corpus(study, real, reason, step):
    verdict = study(
        real + "R" * 400,
        "R" * 430,
        each=lambda n: {"source": "real" if n < 30 else "main"},
        sources={"real": {"role": "anchor"}},
    ).verdicts["new"]
    assert (verdict.decision, verdict.reasons[0].code, codes(verdict.next_steps)) == (
        "insufficient_data",
        reason,
        [step, "shadow"],
    )


def test_too_few_clusters_ask_for_new_clusters_and_enough_samples_to_settle_it(study):
    add, spread, _ = study("R" * 900, "R" * 900, each=lambda n: {"cluster": str(n % 2)}).verdicts["new"].next_steps
    size = add.values["needed"]
    assert spread.code == "add_clusters"
    assert ruling(study("R" * size, "R" * size, each=lambda n: {"cluster": str(n % 2)})) == ADOPT


def test_losses_that_share_a_cluster_are_weaker_evidence(study):
    new, old = "W" * 40 + "R" * 360, "R" * 400
    assert ruling(study(new, old))[0] == "reject"
    clustered = study(new, old, each=lambda n: {"cluster": str(n // 40)})
    assert ruling(clustered)[0] == "insufficient_data"
    assert clustered.verdicts["new"].deployment.approximate
    assert ruling(study(old, old, each=lambda n: {"cluster": "one"})) == ("insufficient_data", ["one_cluster"])


def test_an_early_stop_is_rejected_on_the_bets_and_its_bounds_are_withheld(study):
    score = study("lu" * 8 + "r", "R" * 400, records={"new": STOPPED})
    verdict = score.verdicts["new"]

    assert (ruling(score), score.targets["new"].status) == (("reject", ["early_stop"]), "early_stop")
    assert (verdict.early_stop.pairs, verdict.early_stop.saved.hits, verdict.threshold) == (8, 383, None)
    assert (gate(score, "pooled").evidence, gate(score, "pooled").low) == ("invalid", None)


def test_an_early_stop_that_the_trials_do_not_bear_out_is_no_reject(study):
    score = study("lll " + "l" * 20, "R" * 400, records={"new": STOPPED})
    assert ruling(score) == ("insufficient_data", ["early_stop_unconfirmed"])


def test_a_measurement_that_the_guard_cannot_vouch_for_gets_no_verdict(study):
    score = study("r" * 400, "R" * 400, records={"new": {"kind": "command"}})
    assert ruling(score)[0] == "insufficient_data" and "unchecked" in ruling(score)[1]
    assert score.verdicts["new"].threshold is None


def test_labels_rewritten_after_the_run_void_it(study, tmp_path):
    assert ruling(study("W" * 400, "R" * 400))[0] == "reject"
    labels = tmp_path / "labels.jsonl"
    labels.write_bytes(labels.read_bytes().replace(b'"a"', b'"b"'))
    assert ruling(score_run(tmp_path)) == ("insufficient_data", ["void"])


def test_other_gates_are_marked_as_post_hoc(study, tmp_path):
    assert not study("W" * 40 + "R" * 360, "R" * 400).post_hoc
    assert not score_run(tmp_path, Gates(**GATES)).post_hoc

    lenient = score_run(tmp_path, Gates(accuracy_margin=0.2))

    assert (lenient.post_hoc, ruling(lenient), lenient.verdicts["new"].caveats[0].code) == (True, ADOPT, "post_hoc")
    with pytest.raises(InputError, match="did you mean 'topic'"):
        score_run(tmp_path, Gates(pooled_question="topics"))


def test_corrected_labels_are_scored_beside_the_frozen_ones_which_decide(study):
    rows = [
        {"source": "main", "sample": f"s{n}", "question": "topic", "frozen": "a", "reason": "misread"}
        | {"corrected": "b" if n else None}
        for n in range(40)
    ]
    score = study("W" * 40 + "R" * 360, "R" * 400, corrections=rows)

    assert (ruling(score)[0], score.targets["new"].accuracy["topic"].hits) == ("reject", 360)
    corrected = score.corrected.accuracy["new"]["topic"]
    assert (score.corrected.decisions, corrected.hits, corrected.total) == ({"new": "adopt"}, 399, 399)
    assert score.verdicts["new"].caveats[0].code == "corrections_change_verdict"


def test_the_portrait_is_ordered_grouped_bounded_and_keeps_private_samples_out(study):
    def each(n):
        return {
            "source": "real" if n % 2 else "main",
            "tags": ["slang"] if n < 10 else [],
            "text": f"{n} " + "长" * 9000,
        }

    correction = {"source": "real", "sample": "s1", "question": "topic", "frozen": "a", "corrected": "b"}
    score = study(
        "l" * 600 + "w" * 4 + "uul",
        "R" * 606 + "W",
        each=each,
        sources={"real": {"private": True}},
        study={"report": {"causes": {"colloquial": ["slang"], "literal": ["negation"]}}},
        corrections=[correction | {"reason": "a secret"}],
    )
    portrait = score.verdicts["new"].portrait

    assert (portrait.total, portrait.private, len(portrait.examples)) == (604, 302, 200)
    assert [example.state["text"].split()[0] for example in portrait.examples[:4]] == ["600", "602", "0", "2"]
    assert len(portrait.examples[0].state["text"]) < 4000
    causes = [(cause.name, cause.rate.hits, len(cause.examples)) for cause in portrait.causes]
    assert causes == [("colloquial", 5, 3), ("literal", 0, 0), ("other", 297, 3)]
    everything = orjson.dumps(score.to_json()).decode()
    assert "secret" not in everything and not any(f'"s{n}"' in everything for n in range(1, 607, 2))
