"""One candidate in front of its incumbent, at each confidence threshold."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from prober.report.render import figures
from prober.report.render.grid import Cell, Grid, GridRow, figure, rate_cell
from prober.scorer.metrics.results import Estimate
from prober.scorer.results import RunScore
from prober.scorer.verdict.results import Verdict
from prober.wording import Words


@dataclass(frozen=True)
class CascadeView:
    score: RunScore
    verdict: Verdict
    words: Words

    def promise(self) -> str:
        """θ and what it guarantees, or why there is none."""
        promise = self.verdict.deployment.promise
        return self.words.text(promise.text) if promise else ""

    def table(self, step: int) -> Grid:
        """Every `step` hundredths, and θ itself. A figure that no row has gets no column."""
        words, theta = self.words, self.verdict.threshold
        rows = [
            r for r in self.verdict.deployment.cascade if round(100 * r.threshold) % step == 0 or r.threshold == theta
        ]

        def rate(value: Estimate | None) -> Cell:
            return replace(rate_cell(value, words), note="")

        readers: dict[str, Callable[..., Cell]] = {
            **dict.fromkeys(("handled", "risk", "error_among_handled", "accuracy"), rate),
            "cost_per_1000": lambda cost: figure(figures.money(cost)),
            "p95_ms": lambda time: figure(figures.duration(time)),
        }
        keys = [key for key in readers if any(getattr(row, key) is not None for row in rows)]
        return Grid(
            [Cell(words(f"cascade.{key}", currency=self.score.currency)) for key in ("threshold", *keys)],
            [
                GridRow(
                    [
                        Cell("θ = " * (row.threshold == theta) + figures.decimal(row.threshold, 2)),
                        *(readers[key](getattr(row, key)) for key in keys),
                    ],
                    "chosen" if row.threshold == theta else "",
                )
                for row in rows
            ],
        )
