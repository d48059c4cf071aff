"""The finding for one rule and one critic.

Two questions are kept apart. Runs say whether what happened on these texts could be the critic's own noise, and
decide the finding. Texts say how far it carries to others, and decide the warning that the evidence is thin.
"""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from math import sqrt
from statistics import fmean, variance
from typing import Literal

from scipy.special import stdtrit

from prober.audit.experiments.doses import Ladder, named
from prober.audit.experiments.evidence import chance_of_excess, share_of
from prober.audit.experiments.marks import Runs, mostly
from prober.audit.experiments.naming import Namer
from prober.audit.spec import Scale
from prober.records import Rate
from prober.scorer.metrics.results import Estimate

Kind = Literal["gates", "sees_but_passes", "blind", "insufficient_data"]

RELIABLY = Fraction(4, 5)  # of the planned runs
CHANCE = 0.02  # well under 5%, since an audit makes a finding for every rule
# As shares of the scale: the least move of the mark that counts, and the most that "no move" may hide.
LEAST_MOVE, HIDDEN_MOVE = 0.05, 0.15
ENOUGH_BASES = 5  # the fewest that can put the lower bound above one half


@dataclass(frozen=True)
class RuleFinding:
    kind: Kind
    reason: str
    texts: Estimate | None = None  # the bases that behave as the finding says
    thin: str | None = None


def undecided(reason: str) -> RuleFinding:
    return RuleFinding("insufficient_data", reason)


def decide(ladders: list[Ladder], scale: Scale, namer: Namer | None) -> RuleFinding:
    """`namer` is None for a critic that gives no remarks."""
    answered = Runs.pooled(cell for ladder in ladders for cell in ladder.cells).answered
    if not _reliably(answered):
        return undecided(f"Only {_of(answered)} runs have an answer. Resume, with --retry-unavailable if they failed.")
    usable = [ladder for ladder in ladders if mostly(ladder.clean.passed) and all(c.reviews for c in ladder.cells)]
    if 2 * len(usable) <= len(ladders) or not _reliably(Runs.pooled(ladder.clean for ladder in usable).passed):
        clean = Runs.pooled(ladder.clean for ladder in ladders)
        if _reliably(clean.failed):
            return undecided(f"It fails the clean text too ({_of(clean.failed)} runs), so its failures gate nothing.")
        return undecided(
            f"Only {_of(clean.passed)} runs pass the clean text, or some dose has no answer, so a failure says little."
        )
    case = _Case(usable, len(ladders), scale, namer)
    return case.gating() or case.passing() or case.length_driven() or case.unclear()


class _Case:
    """The bases that the critic passes when they are clean."""

    def __init__(self, ladders: list[Ladder], bases: int, scale: Scale, namer: Namer | None) -> None:
        self.ladders, self.bases, self.scale, self.namer = ladders, bases, scale, namer
        self.doses = {dose: Runs.pooled(ladder.doses[dose] for ladder in ladders) for dose in ladders[0].doses}
        self.dose = max(self.doses)
        self.top, self.planted = self.doses[self.dose], Runs.pooled(self.doses.values())
        self.control = Runs.pooled(ladder.control or ladder.clean for ladder in ladders)
        self.unplanted = Runs.pooled(runs for ladder in ladders for runs in ladder.unplanted)
        self.move = fmean(map(self._move, ladders))

    def gating(self) -> RuleFinding | None:
        if not _reliably(self.top.failed) or not _reliably(self.control.passed):
            return None
        # The step from passing to failing may be at any dose, and each place tried is one more chance to be fooled.
        if min(map(self._chance_of_step, self.doses)) * len(self.doses) > CHANCE:
            return None
        reason = self._failures()
        if passing := [dose for dose, runs in self.doses.items() if mostly(runs.passed)]:
            reason += f" A text with {max(passing)} still passes."
        return self._found(
            "gates",
            reason,
            lambda ladder: mostly(ladder.top.failed) and all(mostly(r.passed) for r in ladder.unplanted),
        )

    def passing(self) -> RuleFinding | None:
        nearly_always = mostly(self.top.passed) and _reliably(self.planted.passed)
        # A critic that stops some texts and steadily passes others is no gate either.
        steadily_passed = sum(ladder.top.passed.hits == ladder.top.planned for ladder in self.ladders)
        on_some_texts = steadily_passed > 1 and not _reliably(self.top.failed) and _reliably(self.control.passed)
        if not nearly_always and not on_some_texts:
            return None
        passes = f"With {self.dose} planted it passes {_of(self.top.passed)} runs"
        if namer := self._names_it():
            counts = f"{_of(named(self.top, namer))}, against {_of(named(self.unplanted, namer))} with none"
            return self._found(
                "sees_but_passes",
                f"{passes}, though its remarks name the rule in {counts}.",
                lambda ladder: mostly(ladder.top.passed) and mostly(named(ladder.top, namer)),
            )
        if self._mark_moves():
            return self._found(
                "sees_but_passes",
                f"{passes}, though its mark is {self.move:.2g} worse than for a clean text as long.",
                lambda ladder: mostly(ladder.top.passed) and self._move(ladder) >= LEAST_MOVE * self.scale.width,
            )
        if nearly_always and _reliably(self.top.passed) and self._shows_nothing():
            return self._blind(f"{passes}, and its mark is about that of a clean text as long, or better.")
        return None

    def length_driven(self) -> RuleFinding | None:
        lowest = min(self.doses)
        # At the bad end of the scale a mark has no room left to show anything.
        floored = any(mark == self.scale.worst for mark in self.control.marks)
        if (
            mostly(self.control.failed)
            and _reliably(self.doses[lowest].passed)
            and not floored
            and self._shows_nothing()
        ):
            return self._blind(
                f"Its mark follows length: it fails {_of(self.top.failed)} runs with {self.dose} planted, but also "
                f"{_of(self.control.failed)} on a clean text as long, with as bad a mark."
            )
        return None

    def unclear(self) -> RuleFinding:
        if not _reliably(self.control.passed) and mostly(self.top.failed):
            return undecided(
                f"It also fails a clean text padded to the same length ({_of(self.control.failed)} runs), so the "
                "length or the filler may be what it dislikes. Use a shorter base, or plant by edits."
            )
        if self.namer and mostly(on_clean := named(self.unplanted, self.namer)):
            return undecided(
                f"Its remarks name the rule on clean texts too ({_of(on_clean)} runs), so they show nothing, and the "
                "marks do not settle it. Narrow the rule's `names`."
            )
        return undecided(f"{self._failures()} Its marks vary too much between runs or texts: add bases or repeats.")

    def _failures(self) -> str:
        planted, unplanted = _of(self.top.failed), _of(self.unplanted.failed)
        return f"With {self.dose} planted it fails {planted} runs, against {unplanted} with none."

    def _chance_of_step(self, at: int) -> float:
        above = Runs.pooled(runs for dose, runs in self.doses.items() if dose >= at)
        below = Runs.pooled([self.unplanted, *(runs for dose, runs in self.doses.items() if dose < at)])
        return chance_of_excess(above.failed, below.failed)

    def _names_it(self) -> Namer | None:
        if not self.namer or not mostly(top := named(self.top, self.namer)):
            return None
        clean = named(self.unplanted, self.namer)
        chance = min(chance_of_excess(top, clean), chance_of_excess(named(self.planted, self.namer), clean))
        return self.namer if chance <= CHANCE and not mostly(clean) else None

    def _move(self, ladder: Ladder) -> float:
        """How much worse the top dose's mark is than the worse of the clean and the padded text's."""
        sign = self.scale.sign
        return sign * fmean(ladder.top.marks) - max(sign * fmean(runs.marks) for runs in ladder.unplanted)

    def _noise(self, level: float) -> float:
        """How far `move` could be off through the critic's wobble on one text, at this one-sided level."""
        repeated = [cell.marks for ladder in self.ladders for cell in ladder.cells if len(cell.reviews) > 1]
        spare = sum(len(marks) - 1 for marks in repeated)
        pooled = sum(variance(marks) * (len(marks) - 1) for marks in repeated) / spare
        error = sqrt(pooled * (1 / len(self.top.reviews) + 1 / len(self.control.reviews)))
        return float(stdtrit(spare, 1 - level)) * error

    def _mark_moves(self) -> bool:
        moved = sum(self._move(ladder) > 0 for ladder in self.ladders)
        least = max(LEAST_MOVE * self.scale.width, self._noise(CHANCE / 2))
        return self.move >= least and 2 * moved > len(self.ladders)

    def _shows_nothing(self) -> bool:
        flat = self.move < LEAST_MOVE * self.scale.width and self._noise(CHANCE) < HIDDEN_MOVE * self.scale.width
        if not flat or not self.namer:
            return flat
        # Remarks that are word for word those on a clean text are boilerplate, whatever they name.
        usual = {review.remarks for review in self.unplanted.reviews}
        fresh = Runs(self.top.planned, [review for review in self.top.reviews if review.remarks not in usual])
        return named(fresh, self.namer).hits <= (1 - RELIABLY) * fresh.planned

    def _blind(self, reason: str) -> RuleFinding:
        namer = self.namer
        remarks = " Its remarks do not pick the rule out." if namer else " It gives no remarks, so only marks count."
        return self._found(
            "blind", reason + remarks, lambda ladder: self._move(ladder) < HIDDEN_MOVE * self.scale.width
        )

    def _found(self, kind: Kind, reason: str, holds: Callable[[Ladder], bool]) -> RuleFinding:
        set_aside = self.bases - len(self.ladders)
        if set_aside:
            reason += f" That leaves out {set_aside} of {self.bases} bases, which did not pass clean or lack answers."
        texts = share_of([*map(holds, self.ladders), *[False] * set_aside], "base texts")
        assert texts
        thin = (
            f"Thin evidence: this holds on {_of(texts)} base texts, which shows it for as little as {texts.low:.0%} of "
            f"such texts. Repeats do not count as texts; use {max(ENOUGH_BASES, 2 * self.bases)} bases or more."
        )
        return RuleFinding(kind, reason, texts, thin if texts.low <= 0.5 else None)


def _reliably(rate: Rate) -> bool:
    return rate.hits >= RELIABLY * rate.total


def _of(rate: Rate) -> str:
    return f"{rate.hits} of {rate.total}"
