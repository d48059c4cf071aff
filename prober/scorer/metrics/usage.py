"""What one target's trials took in time, tokens and money, over every repeat."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from prober.records import LEFT_PENDING, Usage
from prober.scorer.metrics.results import UNNAMED, Bar, Latency
from prober.scorer.stats import Floats, quantile_interval
from prober.store.frames import TOKENS
from prober.store.manifest import TargetRecord
from prober.study.targets import TRAITS

HISTOGRAM_BARS = 30


@dataclass(frozen=True)
class TargetUsage:
    """A row for each trial that finished, was set aside to be asked again, or was paid for but left pending."""

    rows: pl.DataFrame

    @classmethod
    def of(cls, name: str, record: TargetRecord, trials: pl.DataFrame, superseded: pl.DataFrame) -> Self:
        reach = pl.col("repeat").replace_strict(dict(enumerate(record.passes, 1)), default=0, return_dtype=pl.Int64)

        listed = bool(record.price and record.price.listed)

        def own(frame: pl.DataFrame, reasked: bool) -> pl.LazyFrame:
            answered = (pl.col("status") == "ok") & (not reasked)
            return (
                frame.lazy()
                .filter(pl.col("target") == name, pl.col("position") < reach)
                .select(
                    "position",
                    "model",
                    "fingerprint",
                    "provider",
                    "reason",
                    "input_tokens",
                    "output_tokens",
                    "cached_tokens",
                    "reasoning_tokens",
                    "unmetered_attempts",
                    first=(pl.col("repeat") == 1) & (not reasked),
                    answered=answered,
                    reasked=pl.lit(reasked),
                    latency_ms=pl.when(answered).then("latency_ms"),
                    cost=pl.coalesce("cost", priced(record)),
                    list_priced=pl.col("cost").is_null() & priced(record).is_not_null() & listed,
                )
            )

        return cls(pl.concat([own(trials, False), own(superseded, True)]).collect())

    @property
    def list_priced(self) -> bool:
        return bool(self.rows["list_priced"].any())

    def first_repeat(self, column: str, size: int) -> Floats:
        """A column by sample; NaN where it is unknown."""
        first = self.rows.select("position", column, "first").filter("first")
        figures = np.full(size, np.nan)
        figures[first["position"].to_numpy()] = first[column].to_numpy()
        return figures

    def models(self) -> dict[str, int]:
        return self._tally("model", pl.col("answered"))

    def reported(self, column: str) -> dict[str, int]:
        return self._tally(column, pl.col("answered") & pl.col(column).is_not_null())

    def reasons(self) -> dict[str, int]:
        return self._tally("reason", ~pl.col("answered") & ~pl.col("reasked"))

    def _tally(self, column: str, among: pl.Expr) -> dict[str, int]:
        counts = self.rows.select(pl.col(column).filter(among)).to_series().value_counts()
        return dict(sorted(((key or UNNAMED, count) for key, count in counts.rows()), key=lambda kv: (-kv[1], kv[0])))

    def latencies(self) -> Floats:
        return self.rows["latency_ms"].drop_nulls().to_numpy()

    def figures(self) -> dict[str, Any]:
        """The fields of `Metrics` that come from here."""
        rows, answered = self.rows, self.rows["answered"]
        no_usage = rows["input_tokens"].is_null() & rows["output_tokens"].is_null()
        calls = rows.select("input_tokens", "output_tokens", "cost", "reasked").filter(
            rows["reason"].ne_missing(LEFT_PENDING)
        )
        cost_per_call = per_call(calls["cost"])
        return {
            "answered": answered.sum(),
            "unavailable": (~answered & ~rows["reasked"]).sum(),
            "reasked": calls["reasked"].sum(),
            "latency_ms": latency(self.latencies()),
            **{name: total(rows[name].cast(pl.Int64)) for name in TOKENS if name in rows},
            "answers_without_usage": (answered & no_usage).sum(),
            "answers_without_cost": (answered & rows["cost"].is_null()).sum(),
            "unmetered_attempts": rows["unmetered_attempts"].sum(),
            "input_tokens_per_call": per_call(calls["input_tokens"]),
            "output_tokens_per_call": per_call(calls["output_tokens"]),
            "cost": total(rows["cost"]),
            "cost_per_call": cost_per_call,
            "cost_per_1000": None if cost_per_call is None else 1000 * cost_per_call,
        }


def total(values: pl.Series) -> Any:
    return values.sum() if values.count() else None


def per_call(values: pl.Series) -> Any:
    """Over the calls that reported a figure."""
    return values.mean()


def priced(record: TargetRecord) -> pl.Expr:
    """A trial's cost by its tokens; null where they or their price are unknown. A local model costs nothing."""
    if record.kind in TRAITS and TRAITS[record.kind].trained:
        return pl.lit(0.0)
    if (price := record.price) is None:
        return pl.lit(None, pl.Float64)
    # A price is linear in the counts, so the cost of one token of each kind prices a whole column.
    unit = {name: price.of(Usage(**{"input_tokens": 0, name: 1})) for name in TOKENS}
    known = pl.col("input_tokens").is_not_null() | pl.col("output_tokens").is_not_null()
    if price.output is None:
        known &= pl.col("output_tokens").fill_null(0) == 0
    return pl.when(known).then(pl.sum_horizontal(pl.col(name) * float(unit[name] or 0) for name in TOKENS))


def latency(values: Floats) -> Latency:
    if not len(values):
        return Latency(0)
    ordered = np.sort(values)
    p50, p95, p99 = map(float, np.quantile(ordered, [0.5, 0.95, 0.99]))
    medians, tails = quantile_interval(ordered, 0.5), quantile_interval(ordered, 0.95)
    return Latency(len(ordered), p50, p95, p99, *medians, *tails, mean=float(ordered.mean()))


def histograms(latencies: dict[str, Floats]) -> dict[str, list[Bar]]:
    """On shared edges, so that targets can be laid over each other."""
    floor_ms = 0.01  # a logarithmic scale has no place for 0
    timed = {name: np.maximum(values, floor_ms) for name, values in latencies.items() if len(values)}
    if not timed:
        return {}
    least, most = min(map(np.min, timed.values())), max(map(np.max, timed.values()))
    edges = np.geomspace(least, max(most, 1.1 * least), HISTOGRAM_BARS + 1)
    return {
        name: list(map(Bar, edges[:-1].tolist(), edges[1:].tolist(), np.histogram(values, edges)[0].tolist()))
        for name, values in timed.items()
    }
