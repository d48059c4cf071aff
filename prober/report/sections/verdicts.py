"""Whether one candidate may replace its incumbent outright, in words."""

from dataclasses import dataclass

from prober.report.render.charts import Tone
from prober.report.render.grid import Cell, Grid, GridRow, heads, rate_cell, shortened
from prober.report.sections.cascade import CascadeView
from prober.report.sections.gates import GateTables
from prober.scorer.results import RunScore
from prober.scorer.verdict.results import Statement, Verdict
from prober.wording import Words

DECISION_TONES: dict[str, Tone] = {"adopt": "good", "reject": "bad", "insufficient_data": "warn"}


@dataclass(frozen=True)
class VerdictView:
    score: RunScore
    verdict: Verdict
    words: Words

    @property
    def tone(self) -> Tone:
        return "muted" if self.leads_cascade else DECISION_TONES[self.verdict.decision]

    @property
    def leads_cascade(self) -> bool:
        plan = self.score.plans[self.verdict.incumbent]
        return (plan.action, plan.candidate) == ("cascade", self.verdict.candidate)

    @property
    def decision(self) -> str:
        """A bare "Reject" would seem to contradict a plan that uses the candidate."""
        word = self.words(f"decision.{self.verdict.decision}")
        if not self.leads_cascade:
            return word
        return self.words(f"verdict.in_cascade.{self.verdict.decision}", word=word, incumbent=self.verdict.incumbent)

    @property
    def pair(self) -> str:
        return self.words("verdict.pair", candidate=self.verdict.candidate, incumbent=self.verdict.incumbent)

    @property
    def versus(self) -> str:
        return self.words("verdict.versus", candidate=self.verdict.candidate, incumbent=self.verdict.incumbent)

    @property
    def measured(self) -> bool:
        """Whether the candidate has answered at all; if not, there is a reason to give and nothing to show."""
        return self.score.targets[self.verdict.candidate].answered > 0

    @property
    def compared(self) -> bool:
        return self.measured and self.score.targets[self.verdict.incumbent].answered > 0

    @property
    def has_causes(self) -> bool:
        errors = self.verdict.portrait
        return errors.total > 0 and (len(errors.causes) > 1 or bool(errors.tags))

    @property
    def gates(self) -> GateTables:
        return GateTables(self.score, self.verdict, self.words)

    @property
    def cascade(self) -> CascadeView:
        return CascadeView(self.score, self.verdict, self.words)

    def reasons(self) -> list[str]:
        return self._said(self.verdict.reasons)

    def steps(self) -> list[str]:
        """What would settle an open verdict. How to deploy is the plan's to say, so that there is one instruction."""
        steps = [step for step in self.verdict.next_steps if not step.code.startswith(("deploy_", "keep_"))]
        return self._said(steps)

    def notes(self) -> list[str]:
        return self._said(self.verdict.caveats)

    def cause_table(self, limit: int) -> Grid:
        """Counts only: a pull request is read by more people than should see the samples."""
        causes = self.verdict.portrait.causes
        rows = [
            GridRow([Cell(self.words.name("cause", c.name)), rate_cell(c.rate, self.words)])
            for c in causes
            if len(causes) > 1
        ]
        return Grid(heads(self.words, "portrait.cause", "portrait.share"), shortened(rows, limit, self.words))

    def _said(self, statements: list[Statement]) -> list[str]:
        return [self.words.text(statement.text) for statement in statements]


def verdict_views(score: RunScore, words: Words) -> list[VerdictView]:
    """Those with a comparison behind them first, in the order of the plans' rankings."""
    names = (ranked.candidate for plan in score.plans.values() for ranked in plan.ranking)
    views = [VerdictView(score, score.verdicts[name], words) for name in dict.fromkeys([*names, *score.verdicts])]
    return sorted(views, key=lambda view: not view.compared)
