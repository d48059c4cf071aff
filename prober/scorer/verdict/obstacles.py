"""What stands in the way of any verdict, whatever the gates say."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from prober.guard.findings import Finding
from prober.scorer.grading.answers import GradedAnswers
from prober.scorer.metrics.results import AnchorCheck
from prober.scorer.stats import Flags, count
from prober.scorer.verdict.pairing import Pairing
from prober.scorer.verdict.results import Statement
from prober.scorer.verdict.statements import decimals, statement

MAX_LABELS_NAMED = 3

# Why the verdict is not adopt, and the step that would remove that reason.
Obstacle = tuple[Statement, Statement]


def doubts(
    pairing: Pairing, objections: Iterable[tuple[str, Finding]], anchor: Iterable[AnchorCheck]
) -> list[Obstacle]:
    """Reasons to trust neither an adopt nor a reject."""
    found = [*_objections(objections), *(_gap(check, pairing) for check in anchor if check.status in ("gap", "outage"))]
    if pairing.shared.any() and not pairing.untouched(pairing.population.test).any():
        target = pairing.candidate.name
        found.append((statement("all_tuned", target=target), statement("add_unseen_samples", target=target)))
    return found


def incomplete(pairing: Pairing) -> list[Obstacle]:
    return [*_incomplete(pairing.candidate), *_incomplete(pairing.incumbent)]


def ask_again(side: GradedAnswers, missing: Flags) -> Statement:
    return statement("retry_unavailable" if (missing & ~side.pending).any() else "resume")


def _incomplete(side: GradedAnswers) -> Iterator[Obstacle]:
    target, passes = side.name, side.record.passes
    if side.status == "blocked":
        yield statement("blocked", target=target, why=side.record.blocked), statement("unblock")
    elif side.status == "not_run":
        yield statement("not_run", target=target), statement("resume")
    elif side.pending_trials:
        reason = statement("unfinished", target=target, pending=side.pending_trials, planned=sum(passes))
        yield reason, statement("resume")
    if side.pilot:
        yield statement("pilot", target=target, samples=passes[0], total=side.run_size), statement("run_all")


def _objections(objections: Iterable[tuple[str, Finding]]) -> Iterator[Obstacle]:
    """What the guard says of both sides alike is said once."""
    alike = defaultdict(list)
    for target, finding in objections:
        alike[finding.status, finding.code, finding.reason].append(target)
    for (status, code, why), targets in alike.items():
        facts = {"target": ", ".join(dict.fromkeys(targets)), "finding": code, "why": why}
        yield statement("void" if status == "void" else "unchecked", **facts), statement("fix_measurement")


def _gap(check: AnchorCheck, pairing: Pairing) -> Obstacle:
    if check.status == "outage":
        side = pairing.candidate if check.target == pairing.candidate.name else pairing.incumbent
        missing = side.planned & ~side.answered & (pairing.population.test | pairing.population.anchor)
        reason = statement("gap_from_outage", target=side.name, gap=check.gap, missing=count(missing))
        return reason, ask_again(side, missing)
    labels, limit = [each.label for each in check.labels[:MAX_LABELS_NAMED]], pairing.limits.anchor_gap
    facts = {"gap": check.gap, "gap_limit": limit, "decimals": decimals(limit, [abs(check.gap)]), "labels": labels}
    reason = statement("unrepresentative", target=check.target, question=check.question, **facts)
    return reason, statement("fix_corpus", labels=labels)
