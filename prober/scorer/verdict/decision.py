"""Whether a candidate may replace its incumbent outright: adopt, reject or insufficient data, and why."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from prober.records import Decision
from prober.scorer.stats import count, estimate
from prober.scorer.verdict.betting import BettingTest
from prober.scorer.verdict.gates import confidence_gates_pass, judge_gates
from prober.scorer.verdict.obstacles import Obstacle, ask_again, incomplete
from prober.scorer.verdict.pairing import OUTRIGHT
from prober.scorer.verdict.results import EarlyStop, Gate, Statement
from prober.scorer.verdict.rule import VerdictRule
from prober.scorer.verdict.statements import about, distinct, statement

MAX_GATES_NAMED = 6


@dataclass(frozen=True)
class Ruling:
    decision: Decision
    reasons: list[Statement]
    steps: list[Statement]  # that would settle insufficient data
    gates: list[Gate]
    early_stop: EarlyStop | None


def decide(rule: VerdictRule, doubts: list[Obstacle], *, intervals: bool = True) -> Ruling:
    pairing = rule.pairing
    gates, unfinished = judge_gates(rule, intervals=intervals), incomplete(pairing)
    early_stop = _replay_bets(rule) if pairing.candidate.stopped_early else None

    def insufficient(obstacles: list[Obstacle], *further: Statement) -> Ruling:
        reasons, steps = zip(*obstacles, strict=True)
        return Ruling("insufficient_data", distinct(reasons), distinct((*steps, *further)), gates, early_stop)

    if doubts:
        return insufficient(doubts + unfinished)
    if early_stop:
        bets = {name: getattr(early_stop, name) for name in ("question", "pairs", "wins", "losses", "wealth")}
        if early_stop.worse:
            reason = statement("early_stop", margin=pairing.limits.accuracy_margin, **bets)
            return Ruling("reject", [reason], [], gates, early_stop)
        reason = statement("early_stop_unconfirmed", target=pairing.candidate.name, **bets)
        return insufficient([(reason, statement("resume"))])
    if refuted := [gate for gate in gates if gate.evidence == "refuted"]:
        return Ruling("reject", [_refuted(gate) for gate in _worst(refuted)], [], gates, None)
    if unfinished:
        return insufficient(unfinished)
    if not pairing.deciding:
        return insufficient([(statement("nothing_graded"), statement("grade_a_question"))])
    if failed := [gate for gate in gates if gate.passed is False]:
        outages = list(_outages(rule))
        # More samples are no advice while answers are missing, but labels still are.
        unmet = [*outages, *(_unmet(gate, rule) for gate in _worst(failed) if gate.unlabelled or not outages)]
        more = any(step.code.startswith("add_samples") for _, step in unmet) and clusters_of(rule)
        return insufficient(unmet, *[statement("add_clusters")] * bool(more))
    passed = statement("gates_passed", count=sum(bool(gate.passed) for gate in gates))
    pooled = sorted((gate for gate in gates if gate.kind == "pooled"), key=lambda gate: gate.low or 0)
    return Ruling("adopt", [passed, *map(_confirmed, pooled[:MAX_GATES_NAMED])], [], gates, None)


def clusters_of(rule: VerdictRule) -> int | None:
    """How many clusters the first deciding question rests on; None when its samples are independent."""
    if not rule.parts:
        return None
    evidence = rule.parts[0].evidence
    return evidence.tally(evidence.low, evidence.kept(OUTRIGHT)).clusters


def _worst(gates: list[Gate]) -> list[Gate]:
    """The few worth a sentence: the deciding questions, then the most clearly failing."""
    # Without strata, a deciding question's own figure would say the same thing again.
    pooled = {gate.question for gate in gates if gate.kind == "pooled"}
    others = [gate for gate in gates if (gate.kind, gate.stratum) != ("accuracy", None) or gate.question not in pooled]
    return sorted(others, key=lambda gate: (gate.kind != "pooled", gate.p_failing or 0))[:MAX_GATES_NAMED]


def _figure(gate: Gate) -> str:
    """What a gate saw, as the start of a sentence."""
    facts = about(gate)
    if known := gate.agreement:
        if gate.candidate and gate.incumbent:
            return statement("figure.recall", found=gate.candidate.hits, today=gate.incumbent.hits, **facts).text
        return statement("figure.misses", wins=known.wins, losses=known.losses, **facts).text
    if "hits" in facts:
        return statement(f"figure.{gate.kind}", **facts).text
    return statement("figure.unlabelled" if gate.figure is None else "figure.difference", **facts).text


def _confirmed(gate: Gate) -> Statement:
    return statement("pooled_confirmed" if gate.figure is not None else "bet_confirmed", **about(gate))


def _refuted(gate: Gate) -> Statement:
    if gate.agreement:
        return statement("label_lost", p=gate.p_holm, loss=gate.figure, figure=_figure(gate), **about(gate))
    return statement("gate_refuted", p=gate.p_holm, figure=_figure(gate), **about(gate))


def _outages(rule: VerdictRule) -> Iterator[Obstacle]:
    """Each side's missing answers, when they take up half the margin, or the other samples would pass."""
    pairing = rule.pairing
    if pairing.answered[pairing.judged].all() or not confidence_gates_pass(pairing):
        return
    many = count(pairing.judged & ~pairing.answered) >= pairing.limits.accuracy_margin / 2 * count(pairing.judged)
    if many or VerdictRule(replace(pairing, left_out=~(pairing.answered & pairing.judged))).passes(OUTRIGHT):
        for side, code in ((pairing.candidate, "candidate_outage"), (pairing.incumbent, "incumbent_outage")):
            if (missing := pairing.judged & ~side.answered).any():
                reason = statement(code, target=side.name, missing=count(missing), total=count(pairing.judged))
                yield reason, ask_again(side, missing)


def _unmet(gate: Gate, rule: VerdictRule) -> Obstacle:
    facts = about(gate)
    if not gate.samples:
        named = gate.stratum is not None or gate.label is not None
        return statement("no_samples" if named else "no_labels", **facts), statement(
            "add_samples_of" if named else "add_labels", **facts
        )
    if gate.agreement and (not gate.unlabelled or rule.seldom_finds(gate.question, gate.agreement.label)):
        return statement("label_seldom_found", figure=_figure(gate), **facts), statement("add_label_samples", **facts)
    if gate.unlabelled:
        code = "label_doubted" if gate.agreement else "needs_labels"
        askable = len(rule.to_label(OUTRIGHT))
        return statement(code, unlabelled=gate.unlabelled, **facts), statement("label" if askable else "label_unclear")
    if gate.kind == "every_row":
        return statement("common_texts", **facts), statement("check_common_texts")
    if gate.test == "bound" and clusters_of(rule) == 1:
        return statement("one_cluster"), statement("add_clusters")
    if gate.test == "bound":
        reason = statement("pooled_unconfirmed" if gate.figure is not None else "bet_unconfirmed", **facts)
    else:
        reason = statement("gate_failed" if gate.test == "figure" else "part_worse", figure=_figure(gate), **facts)
    if gate.samples_needed is None:
        return reason, statement("too_close", **facts)
    sizes = {"needed": gate.samples_needed, "more": gate.samples_needed - count(rule.pairing.judged)}
    code = "add_samples" if _hopeful(gate, rule) else "add_samples_to_refute"
    return reason, statement(code, **sizes, **facts)


def _hopeful(gate: Gate, rule: VerdictRule) -> bool:
    """Whether the figure, with missing answers at their worst, is on the passing side."""
    place = gate.kind, gate.test, gate.question, gate.stratum, gate.label
    parts = (part for part in rule.parts if (part.kind, part.test, part.question, part.stratum, part.label) == place)
    return any(part.figure_within(part.evidence.least(OUTRIGHT), part.evidence.total) for part in parts)


def _replay_bets(rule: VerdictRule) -> EarlyStop:
    """The evidence is found again from the trials, not taken from the manifest's word."""
    pairing = rule.pairing
    candidate, bounds = pairing.candidate, {question: rule.bounds[question] for question in pairing.deciding}
    test = BettingTest(pairing.limits.accuracy_margin, bounds)
    # Pairs past the first gap finished out of turn, and failures finish last, so they are no fair sample.
    in_turn = ~np.logical_or.accumulate(pairing.shared & (candidate.pending | pairing.incumbent.pending))
    for row in np.flatnonzero(pairing.distinct & pairing.answered & in_turn).tolist():
        test.feed({question: int(each.high[row]) for question, each in bounds.items() if each.labelled[row]})
        if test.worse:
            break
    saved = estimate(candidate.pending_trials, sum(candidate.record.passes), "planned trials")
    question = test.question
    return EarlyStop(test.pairs, test.wealth, test.worse, test.wins[question], test.losses[question], saved, question)
