"""How to deploy one candidate: θ, and the cascade."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from prober.report.render import figures
from prober.report.render.grid import Cell, Grid, GridRow, beside, figure, heads, rate_cell
from prober.report.thresholds import withheld
from prober.scorer.metrics.results import Estimate
from prober.scorer.results import RunScore
from prober.scorer.verdict.results import CascadeRow, Verdict
from prober.wording import Words


@dataclass(frozen=True)
class DeploymentView:
    score: RunScore
    verdict: Verdict
    words: Words

    def promise(self) -> str:
        """θ and what it guarantees, or why there is none."""
        return self.words.text(self.verdict.deployment.promise.text)

    def threshold(self) -> str:
        """The promise, and what this run saw at θ."""
        deployment, words = self.verdict.deployment, self.words
        if (row := deployment.at_threshold) is None:
            return self.promise()
        return words.sentences(
            self.promise(),
            words("deploy.observed", handled=figures.rate(row.handled), risk=figures.rate(row.risk)),
            words("deploy.approximate") if deployment.approximate else "",
        )

    def cascade_tiles(self) -> Iterator[tuple[str, Cell]]:
        words, old, row = self.words, self.score.targets[self.verdict.incumbent], self.verdict.deployment.at_threshold
        if row is None:
            return
        yield words("cascade.handled"), rate_cell(row.handled, words)
        if row.accuracy:
            accuracy = rate_cell(row.accuracy, words)
            yield (
                words("metrics.record_accuracy"),
                beside(self.verdict.incumbent, accuracy, figures.rate(old.record_accuracy)),
            )
        if row.cost_per_1000 is not None:
            cost = beside(
                self.verdict.incumbent, figure(figures.money(row.cost_per_1000)), figures.money(old.cost_per_1000)
            )
            yield words("cascade.cost", currency=self.score.currency), cost
        if row.p95_ms is not None:
            p95 = figure(figures.duration(row.p95_ms))
            yield words("metrics.p95"), beside(self.verdict.incumbent, p95, figures.duration(old.latency_ms.p95))

    def release(self) -> str:
        """What thresholds.json says of this candidate."""
        cause = withheld(self.score, self.verdict)
        return self.words(f"release.{cause}" if cause else "release.written")

    def cascade_table(self, step: int) -> Grid:
        """Every `step` hundredths, and θ itself."""
        chosen = self.verdict.threshold
        rows = [
            GridRow(self._cascade_cells(row), "chosen" if row.threshold == chosen else "")
            for row in self.verdict.deployment.cascade
            if round(100 * row.threshold) % step == 0 or row.threshold == chosen
        ]
        head = heads(
            self.words, *(f"cascade.{key}" for key in ("threshold", "handled", "risk", "bound", "error", "accuracy"))
        )
        cost = Cell(self.words("cascade.cost", currency=self.score.currency))
        return Grid([*head, cost, Cell(self.words("metrics.p95"))], rows)

    def _cascade_cells(self, row: CascadeRow) -> list[Cell]:
        def plain(rate: Estimate | None) -> Cell:
            return replace(rate_cell(rate, self.words), note="")

        return [
            Cell(("θ = " if row.threshold == self.verdict.threshold else "") + figures.decimal(row.threshold, 2)),
            plain(row.handled),
            plain(row.risk),
            figure(figures.percent(row.risk.high if row.risk else None)),
            plain(row.error_among_handled),
            plain(row.accuracy),
            figure(figures.money(row.cost_per_1000)),
            figure(figures.duration(row.p95_ms)),
        ]
