"""One candidate's verdict in words and tables: its headline figures, gates, anchor check and cascade."""

from dataclasses import dataclass, replace
from functools import cached_property

from markupsafe import Markup

from prober.report import charts, figures
from prober.report.charts import Tone
from prober.report.grid import (
    Cell,
    Grid,
    Row,
    difference_cell,
    figure,
    group,
    heads,
    point_bounds,
    rate_cell,
    shortened,
)
from prober.report.thresholds import withheld
from prober.report.words import Words
from prober.scorer.results import CascadeRow, Estimate, Gate, RunScore, Statement, Verdict
from prober.scorer.wording import phrase

DECISION_TONES: dict[str, Tone] = {"adopt": "good", "reject": "bad", "insufficient_data": "warn"}
_EVIDENCE_TONES: dict[str, Tone] = {"confirmed": "good", "refuted": "bad", "inconclusive": "muted", "invalid": "warn"}
_ANCHOR_TONES: dict[str, Tone] = {"gap": "bad", "representative": "good"}
GATES_IN_VIEW = 16
LABELS_IN_VIEW = 8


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

    def say(self, statements: list[Statement]) -> list[str]:
        if self.words.language == "en":
            return [statement.text for statement in statements]
        return [phrase(each.code, each.values, self.words.section("statements")) for each in statements]

    def tiles(self) -> list[tuple[str, Cell]]:
        """The few figures that a decision turns on, each beside the incumbent's."""
        words, question = self.words, self.score.pooled_question or ""
        new, old = self.score.targets[self.verdict.candidate], self.score.targets[self.verdict.incumbent]

        def beside(cell: Cell, other: str) -> Cell:
            return replace(cell, note=f"{self.verdict.incumbent}: {other}")

        tiles = []
        if accuracy := new.accuracy.get(question):
            cell = beside(rate_cell(accuracy, words), figures.rate(old.accuracy.get(question)))
            tiles.append((words("gates.accuracy", question=question), cell))
        if difference := self.verdict.differences.get(question):
            tiles.append((words("gates.difference"), difference_cell(difference, words)))
        if new.confident_errors:
            tiles.append((words("metrics.confident_errors"), rate_cell(new.confident_errors, words)))
        if new.latency_ms.p95 is not None:
            cell = beside(figure(figures.duration(new.latency_ms.p95)), figures.duration(old.latency_ms.p95))
            tiles.append((words("metrics.p95"), cell))
        if new.cost_per_1000 is not None:
            cell = beside(figure(figures.money(new.cost_per_1000)), figures.money(old.cost_per_1000))
            tiles.append((words("metrics.cost_per_1000", currency=self.score.currency), cell))
        return tiles

    # Gates

    def gates_in_view(self) -> tuple[list[Gate], list[Gate]]:
        """Those to show at once, and the rest. Of many, the failed and the study-wide ones stay in view."""
        gates = self.verdict.gates
        if len(gates) <= GATES_IN_VIEW:
            return gates, []
        ranked = sorted(gates, key=lambda g: (g.kind == "accuracy", g.evidence != "refuted", g.passed is not False))
        return ranked[:GATES_IN_VIEW], ranked[GATES_IN_VIEW:]

    def gate_table(self, gates: list[Gate], limit: int, plots: bool = False) -> Grid:
        words = self.words
        head = [Cell(words("gates.gate")), Cell(self.verdict.candidate), Cell(self.verdict.incumbent)]
        head += heads(
            words, "gates.difference", "gates.rule", *["gates.plot"] * plots, "gates.result", "gates.evidence"
        )
        rows = [
            Row(
                [
                    self.gate_name(gate),
                    *(self._counted(gate, side) for side in ("candidate", "incumbent")),
                    difference_cell(gate.paired, words, _places(gate)) if gate.paired else figure(""),
                    self.rule(gate),
                    *([Cell("", plot=self._plot(gate))] if plots else []),
                    self.result(gate),
                    self.evidence(gate),
                ]
            )
            for gate in gates
        ]
        return Grid(head, shortened(rows, limit, words))

    def gate_name(self, gate: Gate) -> Cell:
        return Cell(self.words(f"gates.{gate.kind}", question=gate.question), gate.stratum or "")

    def rule(self, gate: Gate) -> Cell:
        if gate.kind not in ("pooled", "accuracy"):
            return figure(f"{'≤' if gate.at_most else '≥'} {figures.round_percent(gate.threshold)}")
        limit = self.words("points", points=_whole_points(gate.threshold))
        return figure(f"> {limit}", self.words("gates.lower_bound")) if gate.kind == "pooled" else figure(f"≥ {limit}")

    def result(self, gate: Gate) -> Cell:
        if gate.passed is None:
            return Cell(self.words("not_applicable"), tone="muted", style="badge")
        tone: Tone = "good" if gate.passed else "bad"
        return Cell(self.words("gates.pass" if gate.passed else "gates.fail"), tone=tone, style="badge")

    def evidence(self, gate: Gate) -> Cell:
        if gate.evidence is None:
            return Cell("")
        p_value = ""
        if gate.p_holm is not None and gate.passed is False:
            p_value = "Holm p < 0.001" if gate.p_holm < 0.001 else f"Holm p = {gate.p_holm:.3f}"
        needed = self.words("gates.needs", samples=gate.samples_needed) if gate.samples_needed else ""
        return Cell(self.words(f"evidence.{gate.evidence}"), p_value, needed, _EVIDENCE_TONES[gate.evidence])

    def _counted(self, gate: Gate, side: str) -> Cell:
        rate = getattr(gate, side)
        if rate is None:
            return figure("")
        # A paired gate is judged by the interval of its difference, so the two rates' own would mislead.
        cell = rate_cell(rate, self.words)
        return replace(cell, note="") if gate.paired else replace(cell, text=f"{rate.share:.{_places(gate)}%}")

    @cached_property
    def _difference_scale(self) -> charts.Scale:
        ends = [end for g in self.verdict.gates if g.paired for end in (g.paired.low, g.paired.high)]
        axis, margin = charts.Axis(format=_whole_points), self.score.gates.accuracy_margin
        # Far from the limit, the labels of 0 and the limit would overlap.
        near = max(map(abs, ends), default=0) < 5 * margin
        return charts.interval_scale(axis, [0, *ends], [-margin, 0] if near else [-margin])

    def _plot(self, gate: Gate) -> Markup | None:
        if gate.figure is None:
            return None
        bounds = None if gate.low is None or gate.high is None else (gate.low, gate.high)
        if gate.paired:
            scale, label = self._difference_scale, str(difference_cell(gate.paired, self.words))
        else:
            known = [0, gate.figure, *(bounds or ()), min(1, 1.5 * gate.threshold)]
            scale = charts.interval_scale(charts.share_axis(low=None, high=None), known, [gate.threshold])
            label = figures.rate(gate.candidate)
        allowed = (None, gate.threshold) if gate.at_most else (gate.threshold, None)
        tone: Tone = "first" if gate.passed else "bad"
        return charts.interval(scale, gate.figure, bounds, label=label, tone=tone, allowed=allowed)

    def early_stop(self) -> str:
        if (stop := self.verdict.early_stop) is None:
            return ""
        tally = self.words("won_lost", wins=stop.wins, losses=stop.losses)
        saved = figures.rate(stop.saved)
        return self.words("gates.early_stop", pairs=stop.pairs, tally=tally, wealth=stop.wealth, saved=saved)

    # Representativeness

    def anchor_table(self) -> Grid:
        words, rows = self.words, []
        for check in self.verdict.anchor:
            gap = figure(words("points", points=figures.points(check.gap)), point_bounds(check.low, check.high))
            status = Cell(words(f"anchor.{check.status}"), tone=_ANCHOR_TONES.get(check.status, "muted"), style="badge")
            rates = rate_cell(check.test, words), rate_cell(check.anchor, words)
            rows.append(Row([Cell(check.target, check.question), *rates, gap, status]))
        return Grid(heads(words, "target", "anchor.test", "anchor.anchor", "anchor.difference", "gates.result"), rows)

    def anchor_labels(self) -> Grid:
        words, rows = self.words, []
        for check in self.verdict.anchor:
            gaps = check.labels[:LABELS_IN_VIEW]
            own = [Row([Cell(g.label), rate_cell(g.test, words), rate_cell(g.anchor, words)]) for g in gaps]
            rows += group(check.target, own)
        return Grid(heads(words, "label", "anchor.test", "anchor.anchor"), rows)

    # Errors

    def cause_table(self, limit: int) -> Grid:
        """Counts only: a pull request is read by more people than should see the samples."""
        causes = self.verdict.portrait.causes
        rows = [
            Row([Cell(self.words.name("cause", c.name)), rate_cell(c.rate, self.words)])
            for c in causes
            if len(causes) > 1
        ]
        return Grid(heads(self.words, "portrait.cause", "portrait.share"), shortened(rows, limit, self.words))

    # Deployment

    @property
    def recommendation(self) -> str:
        verdict = self.verdict
        theta = figures.decimal(verdict.threshold, 2)
        key = f"deploy.{verdict.deployment.recommendation}"
        return self.words(key, candidate=verdict.candidate, incumbent=verdict.incumbent, theta=theta)

    def threshold(self) -> str:
        """θ and what it promises, or why there is none."""
        deployment, words = self.verdict.deployment, self.words
        limit, row = figures.round_percent(deployment.risk_limit), deployment.at_threshold
        if row is None:
            return words(f"no_threshold.{deployment.no_threshold}", limit=limit)
        return words.sentences(
            words("deploy.guarantee", theta=figures.decimal(row.threshold, 2), limit=limit),
            words("deploy.observed", handled=figures.rate(row.handled), risk=figures.rate(row.risk)),
            words("deploy.approximate") if deployment.approximate else "",
        )

    def deployment(self) -> list[str]:
        """What the next steps leave unsaid: after an adopt they already give the recommendation."""
        if self.verdict.decision == "adopt":
            return [self.threshold()]
        if self.verdict.threshold is None:
            return [self.recommendation, self.threshold()]
        return [self.recommendation, self.words("deploy.unreleased", theta=figures.decimal(self.verdict.threshold, 2))]

    def release(self) -> str:
        """What thresholds.json says of this candidate."""
        cause = withheld(self.score, self.verdict)
        return self.words(f"release.{cause}" if cause else "release.written")

    def cascade_table(self, step: int) -> Grid:
        """Every `step` hundredths, and θ itself."""
        chosen = self.verdict.threshold
        rows = [
            Row(self._cascade_cells(row), "chosen" if row.threshold == chosen else "")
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
            figure(figures.percent(row.risk.high)),
            plain(row.error_among_handled),
            plain(row.accuracy),
            figure(figures.money(row.cost_per_1000)),
            figure(figures.duration(row.p95_ms)),
        ]


def _places(gate: Gate) -> int:
    """Enough decimals that a figure near its limit is not shown as equal to it."""
    near = [100 * abs(each - gate.threshold) for each in (gate.figure, gate.low, gate.high) if each is not None]
    return next((places for places in (1, 2, 3) if all(d < 1e-9 or d > 0.5 * 10**-places for d in near)), 4)


def _whole_points(difference: float) -> str:
    return figures.round_percent(difference).removesuffix("%")


def verdict_views(score: RunScore, words: Words) -> list[VerdictView]:
    """Those with a comparison behind them first."""
    views = [VerdictView(score, verdict, words) for verdict in score.verdicts.values()]
    return sorted(views, key=lambda view: not view.compared)
