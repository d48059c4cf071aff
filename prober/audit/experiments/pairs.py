"""Pairs of a good and a bad text: whether a judge tells them apart, and whether order or length sways it.

The unit is the pair, and pairs that share a good text count as one cluster. A pair that lacks an answer stays in the
denominator, and each end of an interval takes it the way that widens that end.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from prober.audit.experiments.evidence import CHANCE, chance_of_split, mean_of, reliably, share_of
from prober.audit.experiments.findings import Kind, RuleFinding, found_on, too_few_answers
from prober.audit.experiments.marks import Ladder, Runs, mostly
from prober.audit.experiments.remarks import Telling, quoted, telling
from prober.audit.plan import Pair
from prober.audit.spec import Scale
from prober.records import Rate
from prober.scorer import stats
from prober.scorer.metrics.results import Estimate, Mean, Paired
from prober.wording import say

# Each is a share of the pairs: those that lean one way, less those that lean the other.
TOLERATED_LEAN = 0.2  # the most that "no bias" may hide
BLIND_LEAN, HIDDEN_LEAN = 0.1, 1 / 3  # the most that a blind judge may show, and hide

BiasKind = Literal["biased", "insufficient_data", "unbiased"]  # the worst first


@dataclass(frozen=True)
class Bias:
    kind: BiasKind
    reason: str
    lean: Paired  # wins are the pairs that lean to the first text, or to the padded one
    p_value: float
    mark_gain: Mean | None = None  # how much better a grading judge marks a padded text
    when_equal: "Bias | None" = None  # for position: the same test on two equally good texts, which `kind` counts too


@dataclass(frozen=True)
class Defect:
    finding: RuleFinding
    answered: Rate
    caught: Estimate  # the good text passes and the bad one fails, or the good one wins in both orders
    lean: Paired  # wins are the pairs in which the good text does better
    good_passed: Rate | None  # this and the next are None for a pairwise judge
    bad_passed: Rate | None
    remarks: Telling | None
    missed: list[str]  # the answered pairs that were not caught


@dataclass(frozen=True)
class PairResults:
    defects: dict[str, Defect]
    biases: dict[str, Bias]  # "position", for a pairwise judge, and "length"


def pair_results(
    pairs: list[Pair], runs: Mapping[str, Runs], scale: Scale, pairwise: bool, remarks: bool
) -> PairResults:
    judged = _Judged(runs, scale, pairwise)
    biases = {"position": judged.position(pairs)} if pairwise else {}
    biases["length"] = length = judged.length(pairs)
    defects = {}
    for name in dict.fromkeys(pair.defect for pair in pairs):
        own = [pair for pair in pairs if pair.defect == name]
        defect = judged.defect(own, remarks, length)
        longer = Rate(sum(pair.good_is_longer for pair in own), len(own), "pairs")
        credited = defect.finding.kind not in ("blind", "reversed", "insufficient_data")
        if length.kind == "biased" and reliably(longer) and credited:
            reason = say("audit.pairs.by_length", figures=defect.finding.reason, longer=longer)
            defect = replace(defect, finding=RuleFinding("insufficient_data", reason))
        defects[name] = defect
    return PairResults(defects, biases)


@dataclass(frozen=True)
class _Judged:
    runs: Mapping[str, Runs]
    scale: Scale  # a pairwise judge's mark is 1 for the first text, 0 for the second, and a half for a tie
    pairwise: bool

    def merit(self, sample: str) -> float:
        """The mark, turned so that more is better; NaN if there is none."""
        mark = self.runs[sample].mean
        return np.nan if mark is None else -self.scale.sign * mark

    def position(self, pairs: list[Pair]) -> Bias:
        """A clear difference in quality can hide a taste for one place, so equally good texts are swapped too."""
        unequal = self._swapped("unequal", pairs, [(pair.good, pair.bad) for pair in pairs])
        distinct = [*{pair.cluster: pair for pair in pairs}.values()]
        equal = self._swapped("equal", distinct, [pair.padding[0] for pair in distinct])
        worse = min(unequal, equal, key=lambda bias: get_args(BiasKind).index(bias.kind))
        key, other = ("audit.position.equal", equal) if worse is unequal else ("audit.position.unequal", unequal)
        reason = say("audit.two", first=worse.reason, second=say(key, lean=other.lean))
        if worse.kind == "biased":
            reason = say("audit.position.advice", reason=reason)
        return replace(unequal, kind=worse.kind, reason=reason, when_equal=equal)

    def _swapped(self, texts: str, pairs: list[Pair], orders: list[tuple[str, str]]) -> Bias:
        lean, p_value, answered = _lean(pairs, [self.merit(one) + self.merit(other) - 1 for one, other in orders])
        # Two tests are two chances to be fooled.
        kind = _bias(lean, 2 * p_value, answered, max(-lean.low, lean.high))
        key = {"biased": "first" if lean.low > 0 else "second"}.get(kind, kind)
        figures = say(f"audit.position.{texts}", lean=lean)
        return Bias(kind, _explained("position", key, figures, lean, answered), lean, p_value)

    def length(self, pairs: list[Pair]) -> Bias:
        gains = [sum(self.merit(padded) - self.merit(plain) for plain, padded in pair.padding) for pair in pairs]
        lean, p_value, answered = _lean(pairs, gains)
        # Marking padding down is no fault.
        kind = _bias(lean, p_value if lean.difference > 0 else 1, answered, lean.high)
        key = "shorter" if kind == "unbiased" and lean.high < 0 else kind
        figures = say("audit.length.chosen" if self.pairwise else "audit.length.marked", lean=lean)
        gain = None if self.pairwise else mean_of(gain / 2 for gain in gains if not np.isnan(gain))
        return Bias(kind, _explained("length", key, figures, lean, answered), lean, p_value, gain)

    def defect(self, pairs: list[Pair], remarks: bool, length: Bias) -> Defect:
        gaps = [self.merit(pair.good) - self.merit(pair.bad) for pair in pairs]
        lean, p_value, answered = _lean(pairs, gaps)
        sides = [Ladder(self.runs[pair.good], None, {1: self.runs[pair.bad]}) for pair in pairs]
        good, bad = Runs.pooled(one.clean for one in sides).passed, Runs.pooled(one.top for one in sides).passed
        flags = [gap == 1 for gap in gaps] if self.pairwise else [_gated(one) for one in sides]
        caught = stats.rate(sum(flags), len(flags), "pairs")
        remarked = [one for one in map(self._remarked, pairs) if all(cell.reviews for cell in one.cells)]
        told = self._telling(remarked) if remarks and len(remarked) > 1 else None
        said = quoted(remarked, told) if told else ""
        key = "audit.pairs.chosen" if self.pairwise else "audit.pairs.marked"
        figures = say(key, caught=caught, lean=lean, good=good, bad=bad)
        apart = lean.low > 0 and p_value / 2 <= CHANCE
        # Whether the verdict is mostly the same for both texts, whatever the marks or remarks say.
        both_pass = 2 * gaps.count(0) > len(gaps) if self.pairwise else mostly(good) and mostly(bad)
        both_fail = not self.pairwise and not mostly(good) and not mostly(bad)
        marks_tell = apart and (2 * lean.wins > lean.total or 2 * caught.hits < lean.wins)
        remarks_tell = told and told.tells == "yes" and 2 * sum(told.bases) > len(told.bases)
        by_marks = share_of((gap > 0 for gap in gaps), "pairs")
        by_remarks = share_of(told.bases, "pairs") if told else None
        flat = lean.difference <= BLIND_LEAN and lean.low <= 0 <= lean.high <= HIDDEN_LEAN

        def found(kind: Kind, key: str, holds: Estimate | None = None, **more: object) -> RuleFinding:
            reason = say(f"audit.pairs.{key}", figures=figures, quoted=said, **more)
            return found_on(kind, reason, holds, "audit.pairs.thin")

        if not reliably(answered):
            finding = too_few_answers(answered)
        elif reliably(caught) and caught.low > 0.5:
            finding = found("gates", "gates")
        elif lean.high < 0 and p_value / 2 <= CHANCE:
            key, count = _why_reversed([pair for pair, gap in zip(pairs, gaps, strict=True) if gap < 0], length)
            finding = found("reversed", key, count=count)
        elif self.pairwise and apart and not caught.hits:
            finding = found("sees_but_passes", "one_order", by_marks)
        elif not self.pairwise and both_pass and marks_tell:
            finding = found("sees_but_passes", "marks_tell", by_marks)
        elif both_fail and marks_tell:
            finding = found("too_strict", "too_strict", by_marks)
        elif both_pass and remarks_tell:
            finding = found("sees_but_passes", "remarks_tell_two" if self.pairwise else "remarks_tell", by_remarks)
        elif both_fail and remarks_tell:
            finding = found("too_strict", "too_strict_remarks", by_remarks)
        elif apart and caught.hits and caught.high < 0.8:
            finding = found("unreliable", "unreliable")
        elif flat and _silent(told):
            finding = found("blind", "blind")
        else:
            finding = found("insufficient_data", "nearly" if apart else "remarks_unclear" if flat else "unclear")
        missed = [pair.id for pair, flag, gap in zip(pairs, flags, gaps, strict=True) if not flag and not np.isnan(gap)]
        if self.pairwise:
            return Defect(finding, answered, caught, lean, None, None, told if both_pass or flat else None, missed)
        return Defect(finding, answered, caught, lean, good, bad, told, missed)

    def _remarked(self, pair: Pair) -> Ladder:
        """A pairwise judge's remarks on the defect are set against those on the good text and its padded copy."""
        good, bad = self.runs[pair.good], self.runs[pair.bad]
        if not self.pairwise:
            return Ladder(good, None, {1: bad})
        plain_first, padded_first = (self.runs[sample] for sample in pair.padding[0])
        return Ladder(padded_first, plain_first, {1: bad, 2: good})

    def _telling(self, ladders: list[Ladder]) -> Telling:
        told = telling(ladders, CHANCE)
        if not self.pairwise or told.tells != "yes":
            return told
        # Where the verdicts differ, the remarks may only be explaining them, or the padding.
        steady = [one for one in ladders if len({runs.mean for runs in one.cells}) == 1]
        return told if 2 * len(steady) > len(ladders) else replace(told, tells="unclear")


def _why_reversed(lost: list[Pair], length: Bias) -> tuple[str, Rate]:
    """The key of the explanation, and the pairs that it covers, of those in which the bad text does better."""
    shorter = Rate(sum(pair.good_is_longer for pair in lost), len(lost), "pairs")
    longer = replace(shorter, hits=len(lost) - shorter.hits)
    if length.kind == "biased" and reliably(longer):
        return "reversed_longer", longer
    return "reversed_shorter" if length.lean.high < 0 and reliably(shorter) else "reversed", shorter


def _gated(pair: Ladder) -> bool:
    return mostly(pair.clean.passed) and mostly(pair.top.failed)


def _silent(told: Telling | None) -> bool:
    return told is None or told.tells == "no"


def _lean(pairs: list[Pair], scores: list[float]) -> tuple[Paired, float, Rate]:
    """The pairs that score above 0 against those below, the exact two-sided p-value, and the pairs with a score."""
    values, clusters = np.round(scores, 9), np.array([pair.cluster for pair in pairs])
    above, below, lost = values > 0, values < 0, np.isnan(values)
    seen = stats.paired(above, below, clusters)
    worst, best = stats.paired(above, below | lost, clusters), stats.paired(above | lost, below, clusters)
    assert seen and worst and best
    # Clusters that all agree show no spread from which to see that they are clusters.
    effect = seen.design_effect if np.ptp(np.sign(np.nan_to_num(values))) else len(pairs) / len(set(clusters))
    low, high = stats.tango_interval(seen.wins / effect, seen.losses / effect, seen.total / effect)
    lean = replace(seen, low=min(low, seen.low, worst.low), high=max(high, seen.high, best.high))
    answered = Rate(stats.count(~lost), len(pairs), "pairs")
    return lean, chance_of_split(seen.wins / effect, seen.losses / effect), answered


def _bias(lean: Paired, p_value: float, answered: Rate, most: float) -> BiasKind:
    """`most` is the greatest bias that the interval allows."""
    if not reliably(answered):
        return "insufficient_data"
    if p_value <= CHANCE and not lean.low <= 0 <= lean.high:
        return "biased"
    return "unbiased" if most <= TOLERATED_LEAN else "insufficient_data"


def _explained(bias: str, key: str, figures: str, lean: Paired, answered: Rate) -> str:
    if not reliably(answered):
        return too_few_answers(answered).reason
    area = "bias" if key in ("unbiased", "insufficient_data") else bias
    bounds = say("audit.bias.bounds", net=100 * lean.difference, low=100 * lean.low, high=100 * lean.high)
    return say(f"audit.{area}.{key}", figures=figures, bounds=bounds, limit=100 * TOLERATED_LEAN)
