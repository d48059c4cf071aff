"""Which feedback helps a rewrite. A cell that is not finished keeps its last version's hits, and its place."""

from collections import Counter
from dataclasses import dataclass
from itertools import combinations

from prober.audit.experiments.cells import RewriteCell
from prober.audit.experiments.evidence import ENOUGH_TEXTS, chance_of_split, mean_of, share_of
from prober.audit.plan import ARMS, Arm
from prober.records import Rate
from prober.scorer.metrics.results import Estimate, Mean
from prober.scorer.stats import ALPHA
from prober.wording import say


@dataclass(frozen=True)
class ArmResult:
    arm: Arm
    finished: Rate
    unavailable: int
    pending: int
    hits_by_round: list[int]  # summed over the drafts: before, then after each round
    change: Mean | None  # in hits, for a draft
    to_zero: Estimate | None
    new_rules: Estimate | None  # drafts that end with a rule that they did not break before
    introduced: dict[str, int]  # those rules, each with its number of drafts
    gutted: Rate  # replies that lost the draft; they keep its hits
    critic_passes: Estimate | None


@dataclass(frozen=True)
class Contrast:
    """Two arms on the same drafts."""

    first: Arm
    second: Arm
    only_first: int  # drafts that only this arm brought to zero
    only_second: int
    p_value: float
    hits_left: Mean | None  # the first's minus the second's, for a draft
    better: Arm | None


@dataclass(frozen=True)
class Rewrites:
    arms: list[ArmResult]
    contrasts: list[Contrast]
    blocked_arms: list[Arm]  # those that need remarks, for a critic that gives none
    thin: str | None


def rewrites(cells: list[RewriteCell], rounds: int) -> Rewrites:
    by_arm = {arm: own for arm in ARMS if (own := [cell for cell in cells if cell.arm == arm])}
    pairs = list(combinations(by_arm.values(), 2))
    arms = [_arm(own, rounds) for own in by_arm.values()]
    fewest = min(arm.finished.hits for arm in arms)
    thin = say("audit.rewrites.thin", count=fewest, enough=ENOUGH_TEXTS)
    return Rewrites(
        arms,
        [_contrast(first, second, ALPHA / len(pairs)) for first, second in pairs],
        [arm for arm in ARMS if arm not in by_arm],
        thin if fewest < ENOUGH_TEXTS else None,
    )


def _hits(cell: RewriteCell, round_: int | None = None) -> dict[str, int]:
    """After this round, or in the end."""
    version = cell.versions[: None if round_ is None else round_ + 1][-1]
    return cell.versions[0].hits if version.gutted else version.hits


def _left(cell: RewriteCell, round_: int | None = None) -> int:
    return sum(_hits(cell, round_).values())


def _arm(cells: list[RewriteCell], rounds: int) -> ArmResult:
    statuses = Counter(cell.status for cell in cells)
    introduced = [[rule for rule in _hits(cell) if rule not in cell.versions[0].hits] for cell in cells]
    reviews = [cell.versions[-1].review if len(cell.versions) > 1 else None for cell in cells]
    return ArmResult(
        arm=cells[0].arm,
        finished=Rate(statuses["finished"], len(cells), "drafts"),
        unavailable=statuses["unavailable"],
        pending=statuses["due"] + statuses["waiting"],
        hits_by_round=[sum(_left(cell, round_) for cell in cells) for round_ in range(rounds + 1)],
        change=mean_of(_left(cell) - _left(cell, 0) for cell in cells),
        to_zero=share_of((not _left(cell) for cell in cells), "drafts"),
        new_rules=share_of(map(bool, introduced), "drafts"),
        introduced=dict(Counter(rule for rules in introduced for rule in rules).most_common()),
        gutted=Rate(sum(cell.versions[-1].gutted for cell in cells), len(cells), "drafts"),
        critic_passes=share_of((bool(review and review.passed) for review in reviews), "drafts"),
    )


def _contrast(first: list[RewriteCell], second: list[RewriteCell], alpha: float) -> Contrast:
    pairs = list(zip(first, second, strict=True))
    only_first = sum(not _left(a) and _left(b) > 0 for a, b in pairs)
    only_second = sum(_left(a) > 0 and not _left(b) for a, b in pairs)
    leaders = [ours[0].arm for ours, theirs in ((first, second), (second, first)) if _beats(ours, theirs, alpha)]
    return Contrast(
        first[0].arm,
        second[0].arm,
        only_first,
        only_second,
        chance_of_split(only_first, only_second),
        mean_of(_left(a) - _left(b) for a, b in pairs),
        leaders[0] if leaders else None,
    )


def _beats(ours: list[RewriteCell], theirs: list[RewriteCell], alpha: float) -> bool:
    """Even if every unfinished cell of theirs would have reached zero: a spend limit must not pick the winner."""
    outcomes = [
        (a.status == "finished" and not _left(a), b.status != "finished" or not _left(b))
        for a, b in zip(ours, theirs, strict=True)
    ]
    wins, losses = outcomes.count((True, False)), outcomes.count((False, True))
    return wins > losses and chance_of_split(wins, losses) <= alpha
