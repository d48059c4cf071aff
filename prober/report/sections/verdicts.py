"""One candidate's verdict in words, with its headline figures."""

from dataclasses import dataclass

from prober.report.render import figures
from prober.report.render.charts import Tone
from prober.report.render.grid import Cell, Grid, GridRow, beside, difference_cell, figure, heads, rate_cell, shortened
from prober.report.sections.deployment import DeploymentView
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
        return DECISION_TONES[self.verdict.decision]

    @property
    def decision(self) -> str:
        return self.words(f"decision.{self.verdict.decision}")

    @property
    def pair(self) -> str:
        return self.words("verdict.pair", candidate=self.verdict.candidate, incumbent=self.verdict.incumbent)

    @property
    def versus(self) -> str:
        return self.words("verdict.versus", candidate=self.verdict.candidate, incumbent=self.verdict.incumbent)

    @property
    def local_note(self) -> str:
        sides = (self.verdict.candidate, self.verdict.incumbent)
        local = [name for name in sides if self.score.record.targets[name].kind == "local"]
        return self.words("notice.local", names=self.words.list(local)) if local else ""

    @property
    def measured(self) -> bool:
        """Whether the candidate has answered at all; if not, there is a reason to give and nothing to show."""
        return self.score.targets[self.verdict.candidate].answered > 0

    @property
    def compared(self) -> bool:
        return self.measured and self.score.targets[self.verdict.incumbent].answered > 0

    @property
    def gates(self) -> GateTables:
        return GateTables(self.score, self.verdict, self.words)

    @property
    def deployment(self) -> DeploymentView:
        return DeploymentView(self.score, self.verdict, self.words)

    def say(self, statements: list[Statement]) -> list[str]:
        return [self.words.text(statement.text) for statement in statements]

    def reasons(self) -> list[str]:
        return self.say(self.verdict.reasons)

    def steps(self) -> list[str]:
        """What to do next. Of a candidate that has answered, they always say how to deploy it."""
        return self.say(self.verdict.next_steps)

    def advice(self) -> list[str]:
        """The recommendation alone."""
        verdict = self.verdict
        if verdict.decision == "insufficient_data":
            return [self.words("deploy.shadow", candidate=verdict.candidate, incumbent=verdict.incumbent)]
        return self.say([step for step in verdict.next_steps if step.code != "keep_fallback"])

    def notes(self) -> list[str]:
        """What to bear in mind; after an adopt, first what θ promises."""
        if not self.measured:
            return []
        adopted = self.verdict.decision == "adopt" and self.verdict.deployment.recommendation != "replace"
        return [*[self.deployment.promise()] * adopted, *self.say(self.verdict.caveats)]

    def tiles(self) -> list[tuple[str, Cell]]:
        """The few figures that a decision turns on, each beside the incumbent's."""
        words, question = self.words, self.score.pooled_question or ""
        new, old = self.score.targets[self.verdict.candidate], self.score.targets[self.verdict.incumbent]

        tiles, incumbent = [], self.verdict.incumbent
        if accuracy := new.accuracy.get(question):
            cell = beside(incumbent, rate_cell(accuracy, words), figures.rate(old.accuracy.get(question)))
            tiles.append((words("gates.accuracy", question=question), cell))
        if difference := self.verdict.differences.get(question):
            tiles.append((words("gates.difference"), difference_cell(difference, words)))
        if new.confident_errors:
            tiles.append((words("metrics.confident_errors"), rate_cell(new.confident_errors, words)))
        if new.latency_ms.p95 is not None:
            cell = beside(incumbent, figure(figures.duration(new.latency_ms.p95)), figures.duration(old.latency_ms.p95))
            tiles.append((words("metrics.p95"), cell))
        if new.cost_per_1000 is not None:
            cell = beside(incumbent, figure(figures.money(new.cost_per_1000)), figures.money(old.cost_per_1000))
            tiles.append((words("metrics.cost_per_1000", currency=self.score.currency), cell))
        return tiles

    def cause_table(self, limit: int) -> Grid:
        """Counts only: a pull request is read by more people than should see the samples."""
        causes = self.verdict.portrait.causes
        rows = [
            GridRow([Cell(self.words.name("cause", c.name)), rate_cell(c.rate, self.words)])
            for c in causes
            if len(causes) > 1
        ]
        return Grid(heads(self.words, "portrait.cause", "portrait.share"), shortened(rows, limit, self.words))


def verdict_views(score: RunScore, words: Words) -> list[VerdictView]:
    """Those with a comparison behind them first."""
    views = [VerdictView(score, verdict, words) for verdict in score.verdicts.values()]
    return sorted(views, key=lambda view: not view.compared)
