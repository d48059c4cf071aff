"""One plan for each incumbent: the cheapest certified way to serve its traffic, and what to say about it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from prober.scorer.metrics.calibration import auroc
from prober.scorer.stats import ALPHA, count
from prober.scorer.verdict.judgement import Judgement
from prober.scorer.verdict.options import PlanOptions
from prober.scorer.verdict.pairing import OUTRIGHT
from prober.scorer.verdict.priorities import in_order, outlook, rows_to_label
from prober.scorer.verdict.results import LabelAdvice, Option, Outlook, Plan, Ranked, Statement
from prober.scorer.verdict.statements import decimals, distinct, statement
from prober.store.chosen import ChosenLabel

MAX_RIVALS_NAMED = 2
MAX_LABELS_NAMED = 2
FEW_MISSES = 3  # fewer say nothing of a label, whatever share of it they are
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

    def rank(self) -> tuple[float, ...]:
        if option := self.certified:
            return 0 if self.offer else 1, *self.options.order(option)
        quality = self.alone and (self.alone.accuracy or self.alone.agreement)
        return 2, self.alone is None, self.judgement.ruling.decision == "reject", -quality.share if quality else 0

    def beats(self, option: Option | None, best: "Contender | None") -> bool:
        if option is None or not self.options.gains(option):
            return False
        return not (best and best.offer) or self.options.order(option)[:2] < best.options.order(best.offer)[:2]


def plans_of(contenders: Iterable[Contender], chosen: list[ChosenLabel], currency: str) -> dict[str, Plan]:
    rivals: dict[str, list[Contender]] = {}
    for each in contenders:
        rivals.setdefault(each.judgement.pairing.incumbent.name, []).append(each)
    return {incumbent: _plan(own, chosen, currency) for incumbent, own in rivals.items()}


def _plan(contenders: list[Contender], chosen: list[ChosenLabel], currency: str) -> Plan:
    ranked = sorted(contenders, key=Contender.rank)
    best = ranked[0]
    pairing, today = best.judgement.pairing, best.options.today
    option, margin = best.offer or today, pairing.limits.accuracy_margin
    rivals = [each for each in ranked if each.beats(each.alone, best)]
    advice, worst_case = _label_advice(rivals, best, chosen), _worst_case(best)
    facts = {"incumbent": pairing.incumbent.name, "candidate": best.name, "currency": currency, "margin": margin}
    return Plan(
        **vars(option),
        incumbent=pairing.incumbent.name,
        today=today,
        monthly_volume=best.options.monthly_volume,
        margin=margin,
        worst_case=worst_case,
        samples=count(pairing.judged),
        instruction=instruction(option, facts) if best.offer else statement(_why_keep(ranked), **facts),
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


def _why_keep(ranked: list[Contender]) -> str:
    if ranked[0].certified:
        return "plan.keep_dearer" if ranked[0].certified.action == "replace" else "plan.keep_cascade_dearer"
    rejected = all(each.judgement.ruling.decision == "reject" for each in ranked)
    return "plan.keep_worse" if rejected else "plan.keep_unproven"


def _ranked(contender: Contender, first: bool) -> Ranked:
    decision, option = contender.judgement.ruling.decision, contender.certified
    if option is None:
        code: str = decision if contender.alone else "not_run"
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
    yield from _fallen_labels(best.judgement)
    if option.action == "cascade" and _confidence_is_noise(best.judgement):
        yield statement("risk.noise", **facts)
    if option.p95_ms and today.p95_ms and option.p95_ms > SLOWER * today.p95_ms:
        yield statement("risk.slower", p95_ms=option.p95_ms, incumbent_p95_ms=today.p95_ms, **facts)


def _fallen_labels(judgement: Judgement) -> Iterator[Statement]:
    """Those whose recall fell by the limit under the plan, although chance could explain it."""
    rule, step = judgement.rules[0], judgement.step
    assert step is not None
    fallen = [
        (int(net[at]), int(check.sizes[at]), check.question, check.labels[at])
        for check, found in zip(rule.label_checks, rule.label_findings(step), strict=True)
        for net in [found.drops - found.gains]
        for at in np.flatnonzero(net >= np.maximum(FEW_MISSES, check.limit * check.sizes)).tolist()
    ]
    for missed, total, question, label in sorted(fallen, key=lambda each: -each[0] / each[1])[:MAX_LABELS_NAMED]:
        yield statement("risk.label", question=question, label=label, missed=missed, total=total)


def _confidence_is_noise(judgement: Judgement) -> bool:
    """Whether it fails to rank the samples that the candidate may have lost below the rest."""
    pairing, record = judgement.pairing, judgement.rules[0].record
    rows = pairing.judged & pairing.answered & (pairing.reach > 0)
    found = auroc(pairing.candidate.confidence[rows], record.low[rows] >= 0) if record else None
    return found is not None and found < USEFUL_AUROC


def _assurance(best: Contender, facts: dict[str, Any]) -> Statement:
    pairing = best.judgement.pairing
    if best.certified:
        return statement("plan.assurance", samples=count(pairing.distinct), error_rate=ALPHA, **facts)
    return statement("of_candidate", candidate=best.name, text=best.judgement.ruling.reasons[0].text)


def _would_change(
    best: Contender, rivals: list[Contender], advice: LabelAdvice | None, facts: dict[str, Any]
) -> Iterator[Statement]:
    outlooks = advice.outlook if advice else []
    for each in (outlooks[0], outlooks[-1]) if outlooks else ():
        option = each.option
        yield statement(
            f"outlook.{option.action}", **facts | {"candidate": option.candidate}, count=each.labels, share=option.share
        )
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


def _label_advice(rivals: list[Contender], best: Contender, chosen: list[ChosenLabel]) -> LabelAdvice | None:
    helped = {each.name: rows for each in rivals if len(rows := rows_to_label(each.judgement))}
    if not helped:
        return None
    hopes = [
        (size, each, each.options.at(step))
        for each in rivals
        if each.name in helped
        for size, step in outlook(each.judgement, chosen)
    ]
    found: list[Outlook] = []
    leader, option = best, best.offer
    for size, each, hope in sorted(hopes, key=lambda item: (item[0], item[1].options.order(item[2]))):
        better = option is None or each.options.order(hope) < leader.options.order(option)
        if better and each.options.gains(hope):
            found.append(Outlook(size, hope))
            leader, option = each, hope
    useful = len(in_order(np.concatenate(list(helped.values()))))
    return LabelAdvice(len({label.position for label in chosen}), useful, found)
