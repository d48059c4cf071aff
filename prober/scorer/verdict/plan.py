"""One plan for each incumbent: the cheapest certified way to serve its traffic, and what to say about it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from prober.scorer.metrics.calibration import auroc
from prober.scorer.stats import ALPHA, count
from prober.scorer.verdict.forecast import FIRST_LABELS, Forecaster
from prober.scorer.verdict.judgement import Judgement
from prober.scorer.verdict.lost_labels import FEW_MISSES
from prober.scorer.verdict.obstacles import incomplete
from prober.scorer.verdict.options import PlanOptions
from prober.scorer.verdict.pairing import OUTRIGHT
from prober.scorer.verdict.priorities import in_order, rows_to_label
from prober.scorer.verdict.results import LabelAdvice, Option, Outlook, Plan, Ranked, Statement
from prober.scorer.verdict.statements import decimals, distinct, statement

MAX_RIVALS_NAMED = 2
MAX_LABELS_NAMED = 2
USEFUL_AUROC = 0.6
SLOWER = 1.1  # times the incumbent's P95


@dataclass(frozen=True)
class Contender:
    judgement: Judgement
    options: PlanOptions

    @property
    def name(self) -> str:
        return self.judgement.pairing.candidate.name

    @cached_property
    def alone(self) -> Option | None:
        return self.options.at(OUTRIGHT) if self.judgement.pairing.candidate.answered.any() else None

    @cached_property
    def certified(self) -> Option | None:
        return None if self.judgement.step is None else self.options.at(self.judgement.step)

    @cached_property
    def offer(self) -> Option | None:
        """What it is certified for, if that is worth the change."""
        return self.certified if self.certified and self.options.gains(self.certified) else None

    @cached_property
    def cut_short(self) -> Statement | None:
        """That its run is a pilot or unfinished, if the rest could give a plan. A reject can still lead a cascade."""
        judgement, candidate = self.judgement, self.judgement.pairing.candidate
        beyond_hope = candidate.stopped_early or (
            judgement.ruling.decision == "reject" and not candidate.has_confidence
        )
        if beyond_hope or not (self.alone or candidate.pending_trials):
            return None
        return next((why for why, _ in incomplete(judgement.pairing) if why.code in ("pilot", "unfinished")), None)

    def rank(self) -> tuple[float, ...]:
        if option := self.certified:
            return 0 if self.offer else 1, *self.options.order(option)
        quality = self.alone and (self.alone.accuracy or self.alone.agreement)
        return 2, self.alone is None, self.judgement.ruling.decision == "reject", -quality.share if quality else 0

    def beats(self, option: Option | None, best: "Contender | None") -> bool:
        if option is None or not self.options.gains(option):
            return False
        return not (best and best.offer) or self.options.order(option)[:2] < best.options.order(best.offer)[:2]


def plans_of(contenders: Iterable[Contender], forecaster: Forecaster, currency: str) -> dict[str, Plan]:
    rivals: dict[str, list[Contender]] = {}
    for each in contenders:
        rivals.setdefault(each.judgement.pairing.incumbent.name, []).append(each)
    return {incumbent: _plan(own, forecaster, currency) for incumbent, own in rivals.items()}


def _plan(contenders: list[Contender], forecaster: Forecaster, currency: str) -> Plan:
    ranked = sorted(contenders, key=Contender.rank)
    best = ranked[0]
    pairing, today = best.judgement.pairing, best.options.today
    option, margin = best.offer or today, pairing.limits.accuracy_margin
    rivals = [each for each in ranked if each.beats(each.alone, best)]
    advice, worst_case = _label_advice(rivals, best, forecaster), _worst_case(best)
    facts = {"incumbent": pairing.incumbent.name, "candidate": best.name, "currency": currency, "margin": margin}
    return Plan(
        **vars(option),
        incumbent=pairing.incumbent.name,
        today=today,
        monthly_volume=best.options.monthly_volume,
        margin=margin,
        worst_case=worst_case,
        samples=count(pairing.judged),
        instruction=instruction(option, facts) if best.offer else _why_keep(ranked, facts),
        saves=_saves(option, today, facts),
        risks=list(_risks(best, worst_case, facts)),
        assurance=_assurance(best, facts),
        would_change=distinct(_would_change(best, rivals, advice, facts)),
        ranking=[_ranked(each, each is best) for each in ranked],
        labels=advice,
    )


def instruction(option: Option, facts: dict[str, Any]) -> Statement:
    if option.action == "replace":
        return statement("deploy_outright", **facts)
    code = "deploy_cascade" if option.threshold else "deploy_at_any_confidence"
    return statement(code, threshold=option.threshold, handled=option.share, **facts)


def _why_keep(ranked: list[Contender], facts: dict[str, Any]) -> Statement:
    if cut_short := next(filter(None, (each.cut_short for each in ranked)), None):
        return statement(f"plan.{cut_short.code}", **cut_short.values, **facts)
    if option := ranked[0].certified:
        return statement("plan.keep_dearer" if option.action == "replace" else "plan.keep_cascade_dearer", **facts)
    rejected = all(each.judgement.ruling.decision == "reject" for each in ranked)
    return statement("plan.keep_worse" if rejected else "plan.keep_unproven", **facts)


def _why_not(contender: Contender) -> str:
    ruling = contender.judgement.ruling
    if contender.alone is None:
        return "not_run"
    if contender.cut_short:
        return "cut_short"
    if any(step.code == "label" for step in ruling.steps):
        return "needs_labels" if contender.judgement.pairing.candidate.has_confidence else "needs_labels_or_confidence"
    return ruling.decision


def _ranked(contender: Contender, first: bool) -> Ranked:
    decision, option = contender.judgement.ruling.decision, contender.certified
    if option is None:
        code = _why_not(contender)
    else:
        code = option.action if contender.offer else "dearer" if option.action == "replace" else "cascade_dearer"
    return Ranked(
        candidate=contender.name,
        decision=decision,
        alone=contender.alone,
        certified=option,
        chosen=first and contender.offer is not None,
        summary=statement(f"rank.{code}", share=option.share if option else None),
    )


def _worst_case(best: Contender) -> float | None:
    rule, step = best.judgement.rules[0], best.judgement.step
    if best.offer is None or step is None:
        return None
    pooled = (part for part in rule.parts if part.kind == "pooled")
    return min(part.evidence.interval(step, part.margin, rule.error_rate(part))[0] for part in pooled)


def _saves(option: Option, today: Option, facts: dict[str, Any]) -> Statement:
    facts = facts | {"cost": option.cost_per_1000, "incumbent_cost": today.cost_per_1000}
    if option.action == "keep":
        return statement("saves.nothing", **facts)
    if option.cost_per_1000 is None or today.cost_per_1000 is None:
        return statement("saves.unknown", share=option.share, **facts)
    if not option.saving:
        return statement("saves.same", **facts)
    if option.monthly_saving is None:
        return statement("saves.per_1000", saving=option.saving, **facts)
    monthly = {"monthly_saving": option.monthly_saving, "monthly_cost": today.monthly_cost}
    return statement("saves.monthly", saving=option.saving, **monthly, **facts)


def _risks(best: Contender, worst_case: float | None, facts: dict[str, Any]) -> Iterator[Statement]:
    option, today, pairing = best.offer, best.options.today, best.judgement.pairing
    if option is None or worst_case is None:
        yield statement("risk.none", **facts)
        return
    several = "_of_several" if len(pairing.candidate.marks) > 1 else ""
    loss = {"loss": worst_case, "decimals": decimals(-facts["margin"], [worst_case]), "questions": pairing.deciding[:3]}
    scope = "_on" if several and len(pairing.deciding) == 1 else several
    yield statement(f"risk.{'loss' if worst_case < 0 else 'no_loss'}{scope}", **loss, **facts)
    if option.accuracy and today.accuracy:
        accuracies = {"accuracy": option.accuracy.share, "incumbent_accuracy": today.accuracy.share}
        yield statement(f"risk.accuracy{several}", **accuracies, **facts)
    elif option.agreement:
        yield statement("risk.agreement", agreement=option.agreement.share, **facts)
        yield from _disputes(best.judgement, facts)
    yield from _fallen_labels(best.judgement)
    if option.action == "cascade" and _confidence_is_noise(best.judgement):
        yield statement("risk.noise", **facts)
    if option.p95_ms and today.p95_ms and option.p95_ms > SLOWER * today.p95_ms:
        yield statement("risk.slower", p95_ms=option.p95_ms, incumbent_p95_ms=today.p95_ms, **facts)


def _disputes(judgement: Judgement, facts: dict[str, Any]) -> Iterator[Statement]:
    """Why the worst case is smaller than the disagreement."""
    pairing, record, step = judgement.pairing, judgement.rules[0].record, judgement.step
    assert record and step is not None
    differing = pairing.judged & pairing.answered & record.differs & (pairing.reach > step)
    if len(known := record.low[differing & ~record.unknown]):
        tally = {"wins": count(known > 0), "losses": count(known < 0), "known": len(known)}
        yield statement("risk.disputes", total=count(differing), **tally, **facts)
        if len(known) < count(differing):
            yield statement("risk.disputes_partial")


def _fallen_labels(judgement: Judgement) -> Iterator[Statement]:
    """Those whose recall fell by the limit under the plan, although chance could explain it."""
    rule, step = judgement.rules[0], judgement.step
    assert step is not None
    fallen = [
        (net[at] / check.sizes[at], check.question, check.agreements(step)[at])
        for check, found in zip(rule.label_checks, rule.label_findings(step), strict=True)
        for net in [found.drops - found.gains]
        for at in np.flatnonzero(net >= np.maximum(FEW_MISSES, check.limit * check.sizes)).tolist()
    ]
    for _, question, known in sorted(fallen, key=lambda each: -each[0])[:MAX_LABELS_NAMED]:
        counts = {"missed": known.losses, "gained": known.wins, "total": known.same and known.same.total}
        yield statement("risk.label", question=question, label=known.label, **counts)


def _confidence_is_noise(judgement: Judgement) -> bool:
    """Whether it fails to rank the samples that the candidate may have lost below the rest."""
    pairing, record = judgement.pairing, judgement.rules[0].record
    rows = pairing.judged & pairing.answered & (pairing.reach > 0)
    found = auroc(pairing.candidate.confidence[rows], record.low[rows] >= 0) if record else None
    return found is not None and found < USEFUL_AUROC


def _assurance(best: Contender, facts: dict[str, Any]) -> Statement:
    pairing = best.judgement.pairing
    if best.certified:
        known = [each.labelled | each.known_right | each.known_wrong for each in pairing.candidate.marks.values()]
        samples, labelled = count(pairing.distinct), count(pairing.distinct & np.logical_or.reduce(known))
        code = "plan.assurance" + "_partly_labelled" * (0 < labelled < samples)
        return statement(code, samples=samples, labelled=labelled, error_rate=ALPHA, **facts)
    return statement("of_candidate", candidate=best.name, text=best.judgement.ruling.reasons[0].text)


def _would_change(
    best: Contender, rivals: list[Contender], advice: LabelAdvice | None, facts: dict[str, Any]
) -> Iterator[Statement]:
    outlooks = advice.outlook if advice else []
    for each in (outlooks[0], outlooks[-1]) if outlooks else ():
        yield _outlook(each, best.offer or best.options.today, facts)
    undecided = [each for each in rivals or [best] if each.judgement.ruling.steps]
    for rival in undecided[:MAX_RIVALS_NAMED]:
        if (step := rival.judgement.ruling.steps[0]).code != "label":
            yield statement("of_candidate", candidate=rival.name, text=step.text)
        elif advice and not outlooks:
            yield statement("change.samples", **facts)
    if best.offer:
        sides = {best.name: best.alone, facts["incumbent"]: best.options.today}
        if unpriced := [name for name, side in sides.items() if side and side.cost_per_1000 is None]:
            yield statement("change.price", targets=unpriced)
        yield statement("change.drift")
    elif best.certified:
        yield statement("change.cheaper", **facts)
    elif not undecided and not outlooks:
        routable = best.judgement.pairing.candidate.has_confidence
        yield statement("change.stronger" if routable else "change.confidence", **facts)


def _outlook(outlook: Outlook, now: Option, facts: dict[str, Any]) -> Statement:
    option = outlook.option
    facts = facts | {"candidate": option.candidate, "share": option.share}
    gain = statement(f"outlook.gain.{option.action}", **facts).text
    if option.monthly_saving is not None and (further := option.monthly_saving - (now.monthly_saving or 0)) > 0:
        gain = statement("outlook.gain.money", gain=gain, monthly_saving=further, **facts).text
    code = f"outlook.{option.action}" if outlook.labels else "outlook.perhaps"
    return statement(code, count=outlook.labels or FIRST_LABELS, gain=gain, **facts)


def _label_advice(rivals: list[Contender], best: Contender, forecaster: Forecaster) -> LabelAdvice | None:
    helped = {each.name: rows for each in rivals if len(rows := rows_to_label(each.judgement))}
    if not helped:
        return None
    hopes = [(hope, each, each.options.at(hope.step)) for each in rivals for hope in forecaster.hopes(each.judgement)]
    hopes.sort(key=lambda item: (not item[0].likely, item[0].labels, item[1].options.order(item[2])))
    found: list[Outlook] = []
    leader, option = best, best.offer
    for hope, each, hoped in hopes:
        better = option is None or each.options.order(hoped) < leader.options.order(option)
        if better and each.options.gains(hoped):
            found.append(Outlook(hope.labels if hope.likely else None, hoped))
            leader, option = each, hoped
    useful = len(in_order(np.concatenate(list(helped.values()))))
    # What is only possible is told when nothing is likely, and then only the most that could come.
    outlook = [each for each in found if each.labels] or found[-1:]
    return LabelAdvice(len({label.position for label in forecaster.chosen}), useful, outlook)
