"""The finding for one rule and one critic.

Two questions are kept apart. Runs say whether what happened on these texts could be the critic's own noise, and
decide the finding. Texts say how far it carries to others, and decide the warning that the evidence is thin.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import sqrt
from statistics import fmean, variance
from typing import Literal

from scipy.special import stdtrit

from prober.audit.experiments.doses import named
from prober.audit.experiments.evidence import CHANCE, RELIABLY, chance_of_excess, reliably
from prober.audit.experiments.marks import Ladder, Runs, mostly
from prober.audit.experiments.naming import Namer
from prober.audit.experiments.remarks import Telling, quoted, telling
from prober.audit.spec import Scale
from prober.records import Rate
from prober.scorer.metrics.results import Estimate
from prober.scorer.stats import estimate
from prober.wording import say

Kind = Literal["gates", "sees_but_passes", "too_strict", "unreliable", "blind", "reversed", "insufficient_data"]

# As shares of the scale: the least move of the mark that counts, and the most that "no move" may hide.
LEAST_MOVE, HIDDEN_MOVE = 0.05, 0.15
ENOUGH_BASES = 5  # the fewest that can put the lower bound above one half
FEW_BASES = 2  # with no more, a rule's names are counted by runs, since the texts are too few to shuffle


@dataclass(frozen=True)
class RuleFinding:
    kind: Kind
    reason: str
    texts: Estimate | None = None  # the bases that behave as the finding says
    thin: str | None = None


def undecided(reason: str) -> RuleFinding:
    return RuleFinding("insufficient_data", reason)


def too_few_answers(answered: Rate) -> RuleFinding:
    return undecided(say("audit.finding.unanswered", answered=answered))


def found_on(kind: Kind, reason: str, texts: Estimate | None, thin: str = "audit.finding.thin") -> RuleFinding:
    """`thin` is the key of the warning, for a finding that may hold on no more than half of such texts."""
    if not texts or texts.low > 0.5:
        return RuleFinding(kind, reason, texts)
    return RuleFinding(kind, reason, texts, say(thin, texts=texts, more=max(ENOUGH_BASES, 2 * texts.total)))


def remarks_tell(ladders: list[Ladder], namer: Namer) -> Telling | None:
    """Over the bases whose every text has a review; None if there is none."""
    if not (whole := [ladder for ladder in ladders if all(cell.reviews for cell in ladder.cells)]):
        return None
    told = telling(whole, CHANCE)
    top = named(Runs.pooled(ladder.top for ladder in whole), namer)
    planted = named(Runs.pooled(runs for ladder in whole for runs in ladder.doses.values()), namer)
    clean = named(Runs.pooled(runs for ladder in whole for runs in ladder.unplanted), namer)
    if told.tells == "yes" or top.hits / top.total - clean.hits / clean.total <= 1 - RELIABLY:
        return told
    chance = min(chance_of_excess(top, clean), chance_of_excess(planted, clean))
    if len(whole) <= FEW_BASES and mostly(top) and not mostly(clean) and chance <= CHANCE:
        return Telling("yes", None, [mostly(named(ladder.top, namer)) for ladder in whole], [])
    return replace(told, tells="unclear")


def decide(ladders: list[Ladder], scale: Scale, told: Telling | None) -> RuleFinding:
    """`told` is None for a critic that gives no remarks."""
    answered = Runs.pooled(cell for ladder in ladders for cell in ladder.cells).answered
    if not reliably(answered):
        return too_few_answers(answered)
    usable = [ladder for ladder in ladders if mostly(ladder.clean.passed) and all(c.reviews for c in ladder.cells)]
    if 2 * len(usable) <= len(ladders) or not reliably(Runs.pooled(ladder.clean for ladder in usable).passed):
        clean = Runs.pooled(ladder.clean for ladder in ladders)
        if reliably(clean.failed):
            return undecided(say("audit.finding.fails_clean", failed=clean.failed))
        if reliably(clean.passed):
            return too_few_answers(answered)
        return undecided(say("audit.finding.clean_unsteady", passed=clean.passed))
    case = _Case(usable, len(ladders), scale, told)
    return case.gating() or case.passing() or case.length_driven() or case.unclear()


class _Case:
    """The bases that the critic passes when they are clean."""

    def __init__(self, ladders: list[Ladder], bases: int, scale: Scale, told: Telling | None) -> None:
        self.ladders, self.bases, self.scale, self.told = ladders, bases, scale, told
        self.doses = {dose: Runs.pooled(ladder.doses[dose] for ladder in ladders) for dose in ladders[0].doses}
        self.dose = max(self.doses)
        self.top, self.planted = self.doses[self.dose], Runs.pooled(self.doses.values())
        self.control = Runs.pooled(ladder.control or ladder.clean for ladder in ladders)
        self.unplanted = Runs.pooled(runs for ladder in ladders for runs in ladder.unplanted)
        # The means that the report's table shows: at the top dose, clean and padded.
        columns = zip(*((one.top, one.clean, one.control or one.clean) for one in ladders), strict=True)
        self.means = [fmean(fmean(runs.marks) for runs in column) for column in columns]
        self.move = min(scale.sign * (self.means[0] - mean) for mean in self.means[1:])

    def gating(self) -> RuleFinding | None:
        if not reliably(self.top.failed) or not reliably(self.control.passed):
            return None
        # The step from passing to failing may be at any dose, and each place tried is one more chance to be fooled.
        if min(map(self._chance_of_step, self.doses)) * len(self.doses) > CHANCE:
            return None
        reason = self._failures()
        if passing := [dose for dose, runs in self.doses.items() if mostly(runs.passed)]:
            reason = say("audit.finding.still_passes", reason=reason, dose=max(passing))
        return self._found(
            "gates",
            reason,
            lambda ladder: mostly(ladder.top.failed) and all(mostly(r.passed) for r in ladder.unplanted),
        )

    def passing(self) -> RuleFinding | None:
        nearly_always = mostly(self.top.passed) and reliably(self.planted.passed)
        # A critic that stops some texts and steadily passes others is no gate either.
        steadily_passed = sum(ladder.top.passed.hits == ladder.top.planned for ladder in self.ladders)
        on_some_texts = steadily_passed > 1 and not reliably(self.top.failed) and reliably(self.control.passed)
        if not nearly_always and not on_some_texts:
            return None
        key = "audit.finding.passes" if mostly(self.top.passed) else "audit.finding.passes_some"
        passes = say(key, dose=self.dose, passed=self.top.passed)
        if self.told and self.told.tells == "yes":
            reason = say("audit.finding.remarks_tell", passes=passes, quoted=quoted(self.ladders, self.told))
            passing = sum(mostly(ladder.top.passed) for ladder in self.ladders)
            # At least this many bases both pass and are told apart.
            both = max(0, passing - self.told.bases.count(False))
            return self._counted("sees_but_passes", reason, both)
        if self._mark_moves():
            return self._found(
                "sees_but_passes",
                say("audit.finding.mark_moves", passes=passes, marks=self._marks()),
                lambda ladder: mostly(ladder.top.passed) and self._move(ladder) >= LEAST_MOVE * self.scale.width,
            )
        if nearly_always and reliably(self.top.passed) and self._shows_nothing():
            return self._blind(say("audit.finding.flat", passes=passes, marks=self._marks(), least=LEAST_MOVE))
        return None

    def length_driven(self) -> RuleFinding | None:
        lowest = min(self.doses)
        # At the bad end of the scale a mark has no room left to show anything.
        floored = any(mark == self.scale.worst for mark in self.control.marks)
        if (
            mostly(self.control.failed)
            and reliably(self.doses[lowest].passed)
            and not floored
            and self._shows_nothing()
        ):
            failed = {"failed": self.top.failed, "padded": self.control.failed}
            return self._blind(say("audit.finding.length", dose=self.dose, marks=self._marks(), **failed))
        return None

    def unclear(self) -> RuleFinding:
        if not reliably(self.control.passed) and mostly(self.top.failed):
            return undecided(say("audit.finding.fails_padded", failed=self.control.failed))
        if self.told and self.told.tells == "unclear" and reliably(self.top.passed):
            said = quoted(self.ladders, self.told)
            return undecided(say("audit.finding.remarks_unclear", failures=self._failures(), quoted=said))
        return undecided(say("audit.finding.unsettled", failures=self._failures(), marks=self._marks()))

    def _failures(self) -> str:
        return say("audit.finding.failures", dose=self.dose, planted=self.top.failed, clean=self.unplanted.failed)

    def _marks(self) -> str:
        top, clean, padded = self.means
        return say("audit.finding.marks", top=top, clean=clean, padded=padded)

    def _chance_of_step(self, at: int) -> float:
        above = Runs.pooled(runs for dose, runs in self.doses.items() if dose >= at)
        below = Runs.pooled([self.unplanted, *(runs for dose, runs in self.doses.items() if dose < at)])
        return chance_of_excess(above.failed, below.failed)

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
        # A mark that worsens at a lower dose alone has shown something too.
        usual = max(self.scale.sign * fmean(runs.marks) for runs in (self.control, self.unplanted))
        worst = max(self.scale.sign * fmean(runs.marks) for runs in self.doses.values())
        return flat and worst - usual < HIDDEN_MOVE * self.scale.width and (not self.told or self.told.tells == "no")

    def _blind(self, reason: str) -> RuleFinding:
        reason = say("audit.finding.remarks_silent" if self.told else "audit.finding.no_remarks", reason=reason)
        return self._found("blind", reason, lambda ladder: self._move(ladder) < HIDDEN_MOVE * self.scale.width)

    def _found(self, kind: Kind, reason: str, holds: Callable[[Ladder], bool]) -> RuleFinding:
        return self._counted(kind, reason, sum(map(holds, self.ladders)))

    def _counted(self, kind: Kind, reason: str, holding: int) -> RuleFinding:
        if set_aside := self.bases - len(self.ladders):
            reason = say("audit.finding.set_aside", reason=reason, count=set_aside, bases=self.bases)
        if not holding:
            return undecided(say("audit.finding.on_no_base", reason=reason))
        return found_on(kind, reason, estimate(holding, self.bases, "base texts"))
