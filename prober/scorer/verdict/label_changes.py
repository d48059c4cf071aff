"""What it did to the verdicts that labels were changed after answers had been seen."""

from prober.scorer.stats import count
from prober.scorer.verdict.judgement import Judgement
from prober.scorer.verdict.results import LabelChanges, LabelEffect, Statement
from prober.scorer.verdict.statements import statement


def label_effect(now: Judgement, before: Judgement) -> LabelEffect:
    ours = theirs = 0
    for question, bounds in now.rules[0].bounds.items():
        earlier = before.rules[0].bounds[question]
        moved = (bounds.low + bounds.high - earlier.low - earlier.high)[now.pairing.judged]
        ours, theirs = ours + count(moved > 0), theirs + count(moved < 0)
    return LabelEffect(ours, theirs, before.ruling.decision, before.threshold)


def effect_statement(now: Judgement, before: Judgement, effect: LabelEffect) -> Statement:
    facts = {
        "candidate": now.pairing.candidate.name,
        "incumbent": now.pairing.incumbent.name,
        "for_candidate": effect.for_candidate,
        "for_incumbent": effect.for_incumbent,
    }
    if before.ruling.decision != now.ruling.decision:
        return statement("labels_moved_verdict", decision=before.ruling.decision, **facts)
    return statement("labels_moved_threshold" if before.step != now.step else "labels_left_verdict", **facts)


def label_changes(changed: int, now: dict[str, Judgement], before: dict[str, Judgement]) -> LabelChanges | None:
    if not changed:
        return None
    compared = [(now[name], each) for name, each in before.items() if each.pairing.judged.any()]
    told = [effect_statement(*pair, label_effect(*pair)) for pair in compared]
    moved = any(each.code != "labels_left_verdict" for each in told)
    return LabelChanges(changed, moved, [statement("labels_changed", count=changed), *told])
