"""One candidate's gates with their evidence, and its check against real traffic."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from markupsafe import Markup

from prober.report.render import charts, figures
from prober.report.render.charts import Tone
from prober.report.render.grid import (
    Cell,
    Grid,
    GridRow,
    difference_cell,
    figure,
    group,
    heads,
    point_bounds,
    rate_cell,
    shortened,
)
from prober.scorer.results import RunScore
from prober.scorer.verdict.results import Gate, LabelAgreement, Verdict
from prober.wording import Words

_EVIDENCE_TONES: dict[str, Tone] = {"confirmed": "good", "refuted": "bad", "inconclusive": "muted", "invalid": "warn"}
_ANCHOR_TONES: dict[str, Tone] = {"gap": "bad", "outage": "warn", "representative": "good"}
_RATE_GATES = ("confident_errors", "low_confidence_recall")
GATES_IN_VIEW = 16
LABELS_IN_VIEW = 8


@dataclass(frozen=True)
class GateTables:
    score: RunScore
    verdict: Verdict
    words: Words

    def in_view(self) -> tuple[list[Gate], list[Gate]]:
        """Those to show at once, and the rest. Of many, the failed and the study-wide ones stay in view."""
        gates = self.verdict.gates
        if len(gates) <= GATES_IN_VIEW:
            return gates, []
        ranked = sorted(
            gates,
            key=lambda g: (g.kind != "pooled", g.evidence != "refuted", g.passed is not False, g.stratum is not None),
        )
        return ranked[:GATES_IN_VIEW], ranked[GATES_IN_VIEW:]

    def table(self, gates: list[Gate], limit: int, plots: bool = False) -> Grid:
        words = self.words
        head = [Cell(words("gates.gate")), Cell(self.verdict.candidate), Cell(self.verdict.incumbent)]
        head += heads(
            words, "gates.difference", "gates.rule", *["gates.plot"] * plots, "gates.result", "gates.evidence"
        )
        rows = [
            GridRow(
                [
                    Cell(words.text(gate.name)),
                    *(self._counted(gate, side) for side in ("candidate", "incumbent")),
                    self._difference(gate),
                    Cell(words.text(gate.rule)),
                    *([Cell("", plot=self._plot(gate))] if plots else []),
                    self._result(gate),
                    self._evidence(gate),
                ]
            )
            for gate in gates
        ]
        return Grid(head, shortened(rows, limit, words))

    def _difference(self, gate: Gate) -> Cell:
        """With the interval that the gate was judged by."""
        if gate.kind in _RATE_GATES:
            return figure("")
        if gate.agreement and gate.figure is None:
            return self._label_counts(gate, gate.agreement)
        points = "" if gate.figure is None else self.words("points", points=figures.points(gate.figure, gate.decimals))
        bounds = "" if gate.low is None or gate.high is None else point_bounds(gate.low, gate.high, gate.decimals)
        tally = self.words("won_lost", wins=gate.paired.wins, losses=gate.paired.losses) if gate.paired else ""
        return figure(points, bounds, tally)

    def _label_counts(self, gate: Gate, known: LabelAgreement) -> Cell:
        """Chosen labels give no recall, only counts and a bound."""
        counts = {"wins": known.wins, "losses": known.losses, "unknown": known.unknown, "samples": gate.samples}
        tally = self.words("gates.label_counts", **counts)
        if gate.high is None:
            return Cell(tally)
        return Cell(self.words("gates.at_best", points=figures.points(gate.high, gate.decimals)), tally)

    def _result(self, gate: Gate) -> Cell:
        if gate.passed is None:
            return Cell(self.words("not_applicable"), tone="muted", style="badge")
        if not gate.passed and gate.evidence == "inconclusive" and gate.test != "figure":
            return Cell(self.words("gates.open"), tone="warn", style="badge")
        tone: Tone = "good" if gate.passed else "bad"
        return Cell(self.words("gates.pass" if gate.passed else "gates.fail"), tone=tone, style="badge")

    def _evidence(self, gate: Gate) -> Cell:
        if gate.evidence is None:
            return Cell("")
        basis = ""
        if gate.p_holm is not None and gate.evidence == "refuted":
            basis = self.words("gates.p_small" if gate.p_holm < 0.001 else "gates.p", p=gate.p_holm)
        elif gate.passed is False and gate.unlabelled:
            basis = self.words("gates.unlabelled", count=gate.unlabelled)
        needed = self.words("gates.needs", samples=gate.samples_needed) if gate.samples_needed else ""
        return Cell(self.words(f"evidence.{gate.evidence}"), basis, needed, _EVIDENCE_TONES[gate.evidence])

    def _counted(self, gate: Gate, side: str) -> Cell:
        rate = getattr(gate, side)
        if rate is None:
            return figure("")
        # A paired gate is judged by the interval of its difference, so the two rates' own would mislead.
        cell = rate_cell(rate, self.words)
        return (
            replace(cell, note="")
            if gate.paired or gate.agreement
            else replace(cell, text=f"{rate.share:.{gate.decimals}%}")
        )

    @cached_property
    def _difference_scale(self) -> charts.ChartScale:
        ends = [
            end for g in self.verdict.gates if g.kind not in _RATE_GATES for end in (g.low, g.high) if end is not None
        ]
        axis, margin = charts.Axis(format=_whole_points), self.score.gates.accuracy_margin
        # Far from the limit, the labels of 0 and the limit would overlap.
        near = max(map(abs, ends), default=0) < 5 * margin
        return charts.interval_scale(axis, [0, *ends], [-margin, 0] if near else [-margin])

    def _plot(self, gate: Gate) -> Markup | None:
        if gate.figure is None:
            return None
        bounds = None if gate.low is None or gate.high is None else (gate.low, gate.high)
        if gate.kind not in _RATE_GATES:
            scale, label = self._difference_scale, str(self._difference(gate))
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

    def agreement_table(self) -> Grid:
        """Where labels are missing, this is what can be said in place of accuracy."""
        words, found = self.words, {name: each for name, each in self.verdict.agreement.items() if each}
        if (
            not any(each.unknown for each in found.values())
            and self.score.targets[self.verdict.candidate].record_accuracy
        ):
            return Grid([], [])
        counts = ("wins", "losses", "ties", "unknown")
        rows = [
            GridRow(
                [
                    Cell(name),
                    rate_cell(each.same, words),
                    *(figure(figures.count(getattr(each, key))) for key in counts),
                ]
            )
            for name, each in found.items()
        ]
        names = {"candidate": self.verdict.candidate, "incumbent": self.verdict.incumbent}
        return Grid(
            [Cell(words("question")), *(Cell(words(f"agreement.{key}", **names)) for key in ("same", *counts))], rows
        )

    def stretches(self) -> Iterator[str]:
        """How an interval follows from the counts, when it rests on fewer samples than the table has."""
        for gate in self.verdict.gates:
            if gate.stretches and gate.low is not None:
                low, high = gate.stretches
                yield self.words("gates.stretches", question=gate.question, low=low, high=high)

    def tuning_table(self) -> Grid:
        tuning = self.verdict.tuning.items()
        rows = [GridRow([Cell(name), difference_cell(paired, self.words)]) for name, paired in tuning if paired]
        return Grid(heads(self.words, "question", "gates.tuning"), rows)

    def anchor_table(self) -> Grid:
        words, rows = self.words, []
        for check in self.verdict.anchor:
            gap = figure(words("points", points=figures.points(check.gap)), point_bounds(check.low, check.high))
            status = Cell(words(f"anchor.{check.status}"), tone=_ANCHOR_TONES.get(check.status, "muted"), style="badge")
            rates = rate_cell(check.test, words), rate_cell(check.anchor, words)
            rows.append(GridRow([Cell(check.target, check.question), *rates, gap, status]))
        return Grid(heads(words, "target", "anchor.test", "anchor.anchor", "anchor.difference", "gates.result"), rows)

    def anchor_labels(self) -> Grid:
        words, rows = self.words, []
        for check in self.verdict.anchor:
            gaps = check.labels[:LABELS_IN_VIEW]
            own = [GridRow([Cell(g.label), rate_cell(g.test, words), rate_cell(g.anchor, words)]) for g in gaps]
            rows += group(check.target, own)
        return Grid(heads(words, "label", "anchor.test", "anchor.anchor"), rows)


def _whole_points(difference: float) -> str:
    return figures.round_percent(difference).removesuffix("%")
