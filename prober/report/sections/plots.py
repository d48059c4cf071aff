"""The charts of a scored run."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_low

from markupsafe import Markup

from prober.report.render import figures
from prober.report.render.charts import Axis, ChartSeries, Mark, Tone, chart, share_axis
from prober.scorer.metrics.results import Estimate, TargetScore, Tick
from prober.scorer.results import RunScore
from prober.scorer.verdict.results import CascadeRow, Verdict
from prober.wording import Words

TONES: Sequence[Tone] = ("first", "second", "third", "good")
TIME_UNITS = (("hours", 3600), ("minutes", 60), ("seconds", 1))


@dataclass(frozen=True)
class Plots:
    score: RunScore
    targets: dict[str, TargetScore]
    words: Words

    def confidence(self, verdict: Verdict) -> Iterator[Markup]:
        """The candidate's own answers at each threshold."""
        words, deployment, curve = self.words, verdict.deployment, self.score.targets[verdict.candidate].curve
        if not curve:
            return
        x, theta = self._thresholds(verdict)
        accuracy = ChartSeries(
            words("plot.kept_accuracy"), [(p.threshold, p.accuracy.share) for p in curve if p.accuracy]
        )
        kept = ChartSeries(words("cascade.handled"), [(p.threshold, p.accepted.share) for p in curve], "second")
        yield self._chart(words("plot.confidence"), [accuracy, kept], x, share_axis(), theta)

        risk = ChartSeries(words("plot.observed"), [(p.threshold, p.risk.share) for p in curve])
        bound = ChartSeries(words("plot.upper_bound"), [(p.threshold, p.risk.high) for p in curve], style="dashed")
        marks = list(theta)
        if (limit := deployment.risk_limit) is not None:
            marks.append(Mark(words("plot.limit", limit=figures.round_percent(limit)), y=limit, tone="bad"))
        yield self._chart(words("plot.risk"), [risk, bound], x, share_axis(high=None), marks)

    def cascade(self, verdict: Verdict) -> Iterator[Markup]:
        words, deployment, incumbent = self.words, verdict.deployment, self.score.targets[verdict.incumbent]
        x, theta = self._thresholds(verdict)
        whole = _share(incumbent.record_accuracy)
        cost = Axis(self.score.currency, 0)
        figures_of: list[tuple[str, Callable[[CascadeRow], float | None], float | None, Axis]] = [
            ("handled", lambda row: row.handled.share, None, share_axis()),
            ("accuracy", lambda row: _share(row.accuracy), whole, share_axis(low=None, high=None)),
            ("cost", lambda row: row.cost_per_1000, incumbent.cost_per_1000, cost),
            ("p95", lambda row: row.p95_ms, incumbent.latency_ms.p95, Axis("ms", 0)),
        ]
        for key, read, alone, y in figures_of:
            if points := [(row.threshold, value) for row in deployment.cascade if (value := read(row)) is not None]:
                series = [ChartSeries(words("plot.cascade"), points)]
                if alone is not None:
                    name = words("plot.alone", name=verdict.incumbent)
                    series.append(ChartSeries(name, [(at, alone) for at, _ in points], "second", "dashed"))
                yield self._chart(words(f"plot.cascade_{key}"), series, x, y, theta)

    def _chart(self, title: str, series: list[ChartSeries], x: Axis, y: Axis, marks: Sequence[Mark] = ()) -> Markup:
        return chart(title, series, x, y, marks, language=self.words.language)

    def _thresholds(self, verdict: Verdict) -> tuple[Axis, list[Mark]]:
        theta = [] if verdict.threshold is None else [Mark(f"θ = {verdict.threshold:.2f}", x=verdict.threshold)]
        return Axis(self.words("cascade.axis"), 0, 1, "{:.1f}".format), theta

    def reliability(self, question: str) -> Iterator[Markup]:
        words = self.words
        found = {name: each for name, target in self.targets.items() if (each := target.calibration.get(question))}
        for batch in _batches(list(found)):
            series = [
                ChartSeries(
                    name,
                    [(b.stated, b.accuracy.share) for b in found[name].bins],
                    tone,
                    "line+dots",
                    whiskers=[(b.accuracy.low, b.accuracy.high) for b in found[name].bins],
                    notes=[f"{figures.percent(b.stated)} → {figures.rate(b.accuracy)}" for b in found[name].bins],
                )
                for name, tone in batch
            ]
            ideal = ChartSeries(words("plot.ideal"), [(0, 0), (1, 1)], "muted", "dashed")
            yield self._chart(
                question, [*series, ideal], share_axis(words("plot.stated")), share_axis(words("plot.right"))
            )

    def latency(self) -> Iterator[Markup]:
        """One histogram a target, on the same logarithmic axis."""
        found = {name: target for name, target in self.targets.items() if target.latency_histogram}
        edges = [_log(e) for target in found.values() for bar in target.latency_histogram for e in (bar.low, bar.high)]
        for name, target in found.items():
            bars, quantiles = target.latency_histogram, target.latency_ms
            points = [((_log(bar.low) + _log(bar.high)) / 2, bar.count) for bar in bars]
            notes = [f"{figures.duration(bar.low)} – {figures.duration(bar.high)}: {bar.count:,}" for bar in bars]
            p50, p95 = figures.duration(quantiles.p50), figures.duration(quantiles.p95)
            marks = [] if quantiles.p95 is None else [Mark("P95", x=_log(quantiles.p95))]
            series = ChartSeries(f"P50 {p50} · P95 {p95}", points, style="bars", notes=notes)
            title, y = self.words("plot.latency", name=name), Axis(self.words("plot.trials"), 0, whole=True)
            yield self._chart(title, [series], _log_axis(self.words("plot.log_ms"), min(edges), max(edges)), y, marks)

    def timeline(self) -> Iterator[Markup]:
        words = self.words
        for name, target in self.targets.items():
            if len(ticks := target.timeline) < 2:
                continue
            unit, size = next(each for each in TIME_UNITS if ticks[-1].seconds > 5 * each[1] or each[1] == 1)
            x, series = Axis(words(f"plot.{unit}"), 0), []
            for invocation in _invocations(ticks):
                series.append(
                    ChartSeries(words("plot.sent"), [(tick.seconds / size, tick.rate) for tick in invocation])
                )
                if limits := [
                    (tick.seconds / size, tick.limit_rps) for tick in invocation if tick.limit_rps is not None
                ]:
                    series.append(ChartSeries(words("plot.pace"), limits, "muted", "dashed"))
            throttled = [(tick.seconds / size, tick.throttled) for tick in ticks]
            seen = any(count for _, count in throttled)
            title = words("plot.rate" if seen else "plot.rate_no_429", name=name)
            yield self._chart(title, series, x, Axis(words("plot.per_second"), 0))
            if seen:
                bars = ChartSeries("HTTP 429", throttled, "bad", "bars")
                yield self._chart(
                    words("plot.throttled", name=name), [bars], x, Axis(words("plot.replies"), 0, whole=True)
                )


def _share(rate: Estimate | None) -> float | None:
    return rate.share if rate else None


def _invocations(ticks: list[Tick]) -> Iterator[list[Tick]]:
    """A line is not drawn across the pause before a run was resumed."""
    pauses = [after.seconds - before.seconds for before, after in pairwise(ticks)]
    longest = 10 * max(1, median_low(pauses))
    starts = [place for place, pause in enumerate(pauses, 1) if pause > longest]
    return (ticks[start:end] for start, end in pairwise([0, *starts, len(ticks)]))


def _batches(names: list[str]) -> Iterator[Iterator[tuple[str, Tone]]]:
    """No more lines in one chart than there are colours to tell apart."""
    return (zip(names[start:], TONES, strict=False) for start in range(0, len(names), len(TONES)))


def _log(milliseconds: float) -> float:
    return math.log10(max(milliseconds, 1e-3))


def _log_axis(label: str, low: float, high: float) -> Axis:
    low, high = low - 0.05, high + 0.05
    factors = (1,) if high - low > 3 else (1, 3) if high - low > 1.8 else (1, 2, 5)
    ticks = [power + math.log10(factor) for power in range(math.floor(low), math.ceil(high)) for factor in factors]
    inside = [tick for tick in ticks if low <= tick <= high]
    return Axis(label, low, high, lambda tick: f"{float(f'{10**tick:.2g}'):,.9g}", inside if len(inside) > 1 else ())
