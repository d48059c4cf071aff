"""Adopt, reject or insufficient data: the rule, its reasons, and what would settle the matter."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from prober.guard.findings import Finding
from prober.records import Decision
from prober.scorer.grading.answers import GradedAnswers
from prober.scorer.metrics.results import AnchorCheck
from prober.scorer.stats import Flags, count, estimate
from prober.scorer.verdict.betting import BettingTest
from prober.scorer.verdict.gates import Pairing, judge_gates
from prober.scorer.verdict.results import EarlyStop, Gate, Statement
from prober.scorer.wording import say

MAX_GATES_NAMED = 6
MAX_LABELS_NAMED = 3

# Why the verdict is not adopt, and the step that would remove that reason.
Obstacle = tuple[Statement, Statement]


@dataclass(frozen=True)
class Ruling:
    decision: Decision
    reasons: list[Statement]
    steps: list[Statement]
    gates: list[Gate]
    early_stop: EarlyStop | None


def decide(pairing: Pairing, objections: Iterable[tuple[str, Finding]], anchor: Iterable[AnchorCheck] = ()) -> Ruling:
    gates = judge_gates(pairing)
    early_stop = _replay_bets(pairing) if pairing.candidate.stopped_early else None

    def insufficient(obstacles: list[Obstacle], *further: Statement) -> Ruling:
        reasons, steps = zip(*obstacles, strict=True)
        return Ruling("insufficient_data", _distinct(reasons), _distinct((*steps, *further)), gates, early_stop)

    def reject(reasons: list[Statement]) -> Ruling:
        step = say("keep_incumbent", candidate=pairing.candidate.name, incumbent=pairing.incumbent.name)
        return Ruling("reject", reasons, [step], gates, early_stop)

    incomplete = [*_incomplete(pairing.candidate), *_incomplete(pairing.incumbent)]
    gaps = [_gap(check, pairing) for check in anchor if check.status in ("gap", "outage")]
    if doubts := [*_objections(objections), *gaps]:
        return insufficient(doubts + incomplete)
    if early_stop:
        bets = {name: getattr(early_stop, name) for name in ("pairs", "wins", "losses", "wealth")}
        if early_stop.worse:
            return reject([say("early_stop", question=pairing.question, margin=pairing.limits.accuracy_margin, **bets)])
        return insufficient([(say("early_stop_unconfirmed", target=pairing.candidate.name, **bets), say("resume"))])
    if _refuted(gates):
        if standing := _refuted(_crediting(pairing, pairing.candidate, gates)):
            names = {(gate.kind, gate.question, gate.stratum) for gate in standing}
            named = [gate for gate in gates if (gate.kind, gate.question, gate.stratum) in names]
            return reject([say("gate_refuted", p=gate.p_holm, **_facts(gate)) for gate in _worst(named)])
        return insufficient([*incomplete, _outage(pairing, pairing.candidate)])
    if incomplete:
        return insufficient(incomplete)
    if unmet := list(_unmet(gates)):
        return insufficient(unmet, *[say("add_clusters")] * bool(clusters_of(gates)))
    if any(_unmet(_crediting(pairing, pairing.incumbent, gates))):
        return insufficient([_outage(pairing, pairing.incumbent)])
    passed = say("gates_passed", count=sum(bool(gate.passed) for gate in gates[1:]))
    return Ruling("adopt", [passed, say("pooled_confirmed", bound=gates[0].low, **_facts(gates[0]))], [], gates, None)


def clusters_of(gates: list[Gate]) -> int | None:
    """How many clusters the pooled test rests on; None when its samples are independent."""
    return gates[0].paired.clusters if gates and gates[0].paired else None


def _distinct(statements: Iterable[Statement]) -> list[Statement]:
    return list({each.text: each for each in statements}.values())


def _refuted(gates: list[Gate]) -> list[Gate]:
    return [gate for gate in gates if gate.evidence == "refuted"]


def _crediting(pairing: Pairing, side: GradedAnswers, gates: list[Gate]) -> list[Gate]:
    """The gates as they would stand had this side been right on every sample that it left unanswered."""
    return judge_gates(replace(pairing, credited=side)) if (pairing.shared & ~side.answered).any() else gates


def _outage(pairing: Pairing, side: GradedAnswers) -> Obstacle:
    missing = pairing.shared & ~side.answered
    reason = say(
        "candidate_outage" if side is pairing.candidate else "incumbent_outage",
        target=side.name,
        missing=count(missing),
        total=count(pairing.shared),
    )
    return reason, _ask_again(side, missing)


def _ask_again(side: GradedAnswers, missing: Flags) -> Statement:
    return say("retry_unavailable" if (missing & ~side.pending).any() else "resume")


def _incomplete(target_answers: GradedAnswers) -> Iterator[Obstacle]:
    target, passes = target_answers.name, target_answers.record.passes
    if target_answers.status == "blocked":
        yield say("blocked", target=target, why=target_answers.record.blocked), say("unblock")
    elif target_answers.status == "not_run":
        yield say("not_run", target=target), say("resume")
    elif target_answers.pending_trials:
        yield (
            say("unfinished", target=target, pending=target_answers.pending_trials, planned=sum(passes)),
            say("resume"),
        )
    if target_answers.pilot:
        yield say("pilot", target=target, samples=passes[0], total=target_answers.run_size), say("run_all")


def _objections(objections: Iterable[tuple[str, Finding]]) -> Iterator[Obstacle]:
    """What the guard says of both sides alike is said once."""
    alike = defaultdict(list)
    for target, finding in objections:
        alike[finding.status, finding.code, finding.reason].append(target)
    for (status, code, why), targets in alike.items():
        facts = {"target": ", ".join(dict.fromkeys(targets)), "finding": code, "why": why}
        yield say("void" if status == "void" else "unchecked", **facts), say("fix_measurement")


def _gap(check: AnchorCheck, pairing: Pairing) -> Obstacle:
    if check.status == "outage":
        side = pairing.candidate if check.target == pairing.candidate.name else pairing.incumbent
        missing = side.planned & ~side.answered & (pairing.population.test | pairing.population.anchor)
        return say("gap_from_outage", target=side.name, gap=check.gap, missing=count(missing)), _ask_again(
            side, missing
        )
    labels = [each.label for each in check.labels[:MAX_LABELS_NAMED]]
    limit = pairing.limits.anchor_gap
    reason = say("unrepresentative", target=check.target, gap=check.gap, gap_limit=limit, labels=labels)
    return reason, say("fix_corpus", labels=labels)


def _unmet(gates: list[Gate]) -> Iterator[Obstacle]:
    pooled = next((gate for gate in gates if gate.kind == "pooled"), None)
    if pooled is None or pooled.paired is None:
        yield say("no_labels"), say("add_labels")
        return
    for gate in _worst([gate for gate in gates if gate.passed is False]):
        if gate is pooled and pooled.paired.clusters == 1:
            yield say("one_cluster"), say("add_clusters")
        elif gate is pooled:
            yield say("pooled_unconfirmed", bound=gate.low, **_facts(gate)), _settle(gate)
        else:
            yield say("gate_failed", **_facts(gate)), _settle(gate)


def _worst(gates: list[Gate]) -> list[Gate]:
    """The few worth a sentence: the pooled test, then the most clearly failing."""
    # Without strata, the pooled question's own gate would say the same thing again.
    pooled = [(gate.question, None) for gate in gates if gate.kind == "pooled"]
    others = [gate for gate in gates if gate.kind == "pooled" or (gate.question, gate.stratum) not in pooled]
    return sorted(others, key=lambda gate: (gate.kind != "pooled", gate.p_failing))[:MAX_GATES_NAMED]


def _settle(gate: Gate) -> Statement:
    which = {"kind": gate.kind, "question": gate.question, "stratum": gate.stratum}
    if gate.samples_needed is None or gate.samples is None:
        return say("too_close", **which)
    sizes = {"needed": gate.samples_needed, "more": gate.samples_needed - gate.samples}
    # Only the pooled test can fail with its figure on the passing side.
    hopeful = gate.kind == "pooled" and gate.figure is not None and gate.figure > gate.threshold
    return say("add_samples" if hopeful else "add_samples_to_refute", **sizes, **which)


def _facts(gate: Gate) -> dict[str, Any]:
    assert gate.candidate
    facts = {"kind": gate.kind, "question": gate.question, "stratum": gate.stratum, "total": gate.candidate.total}
    if gate.paired:
        return {**facts, "difference": gate.figure, "margin": -gate.threshold}
    return {**facts, "hits": gate.candidate.hits, "share": gate.figure, "limit": gate.threshold}


def _replay_bets(pairing: Pairing) -> EarlyStop:
    """The evidence is found again from the trials, not taken from the manifest's word."""
    candidate, incumbent = pairing.candidate, pairing.incumbent
    test = BettingTest(pairing.limits.accuracy_margin)
    differences = np.empty(0, np.int8)
    if pairing.question is not None:
        rows, ours, theirs = pairing.sides(pairing.question, np.flatnonzero(pairing.shared))
        # Pairs past the first gap finished out of turn, and failures finish last, so they are no fair sample.
        in_turn = ~np.logical_or.accumulate((candidate.pending | incumbent.pending)[rows])
        differences = (ours.astype(np.int8) - theirs)[in_turn & (candidate.answered & incumbent.answered)[rows]]
    for difference in differences.tolist():
        test.feed(difference)
    fed = differences[: test.pairs]
    saved = estimate(candidate.pending_trials, sum(candidate.record.passes), "planned trials")
    return EarlyStop(test.pairs, test.wealth, test.worse, count(fed > 0), count(fed < 0), saved)
