"""The tables that set targets side by side."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from prober.report.render import figures
from prober.report.render.grid import Cell, Grid, GridRow, absent, figure, group, heads, rate_cell, shortened
from prober.scorer.grading.columns import graded
from prober.scorer.metrics.results import Estimate, Latency, Mean, Metrics, TargetScore
from prober.scorer.results import RunScore
from prober.study.targets import TRAITS
from prober.wording import Words

# Each stratum and source repeats the whole table, so their number is bounded by the cells that they take.
MAX_SLICE_CELLS = 12_000


@dataclass(frozen=True)
class MetricTables:
    score: RunScore
    words: Words

    @cached_property
    def targets(self) -> dict[str, TargetScore]:
        """Those that have trials planned, each candidate before its incumbent."""
        pairs = (name for verdict in self.score.verdicts.values() for name in (verdict.candidate, verdict.incumbent))
        ordered = {name: self.score.targets[name] for name in (*pairs, *self.score.targets)}
        return {name: target for name, target in ordered.items() if target.status not in ("blocked", "not_run")}

    @cached_property
    def questions(self) -> list[str]:
        return list(graded(self.score.questions))

    @property
    def labelled(self) -> bool:
        return any(target.record_accuracy for target in self.targets.values())

    def overall(self) -> Grid:
        return self._table(self.targets)

    def brief(self, limit: int, *, errors: bool = False) -> Grid:
        """What a terminal has room for. A pull request also gets the kinds of error."""
        columns = self.targets
        accuracy = self._accuracy(columns) + (self._kinds_of_error(columns) if errors else [])
        rows = [
            *group(self.words("metrics.accuracy"), shortened(accuracy, 3 * limit, self.words)),
            *self.by_part(limit).rows,
            *group(self.words("metrics.confidence"), self._confidence(columns)),
            *group(self.words("metrics.reliability"), self._reliability(columns)),
            *group(self.words("metrics.speed_cost"), self._speed_and_cost(columns)),
        ]
        return Grid(self._head(), rows)

    def by_part(self, limit: int) -> Grid:
        """Accuracy in each stratum and in each source, with `limit` rows for either."""
        parts = (shortened(self._accuracy_in(each), limit, self.words) for each in (self._strata(), self._sources()))
        return Grid(self._head(), [row for rows in parts for row in rows])

    def slices(self) -> tuple[list[tuple[str, Grid]], int]:
        """The whole table for each stratum and source, and how many did not fit."""
        parts = [*self._sources(), *self._strata(), *self._source_strata()]
        shown = parts[: MAX_SLICE_CELLS // ((len(self.questions) + 15) * (len(self.targets) + 1))]
        return [(title, self._table(columns)) for title, columns in shown], len(parts) - len(shown)

    def calibration(self) -> Grid:
        rows = [
            GridRow(
                [
                    Cell(question),
                    Cell(name),
                    Cell(self.words(f"calibration.from_{found.basis}")),
                    figure(figures.count(found.total)),
                    *(
                        figure(figures.decimal(each))
                        for each in (found.ece, found.noise_floor, found.brier, found.auroc)
                    ),
                ]
            )
            for question in self.questions
            for name, target in self.targets.items()
            if (found := target.calibration.get(question))
        ]
        keys = (f"calibration.{key}" for key in ("basis", "answers", "ece", "floor", "brier", "auroc"))
        return Grid(heads(self.words, "question", "target", *keys), rows)

    def field_confidence(self) -> Grid:
        rows = [
            GridRow(
                [
                    Cell(question, self.words("calibration.derived") if found.derived else ""),
                    Cell(name),
                    *(rate_cell(getattr(found, key), self.words) for key in _CONFIDENCE_RATES),
                ]
            )
            for question in self.questions
            for name, target in self.targets.items()
            if (found := target.field_confidence.get(question))
        ]
        return Grid([*heads(self.words, "question", "target"), *map(self._label, _CONFIDENCE_RATES)], rows)

    def corrected(self) -> Grid:
        """Each target's score under the frozen labels, and beside it under the corrected ones."""
        corrected, words = self.score.corrected, self.words
        if corrected is None:
            return Grid([], [])
        rows = []
        for name, target in self.targets.items():
            pairs = [(q, target.accuracy.get(q), corrected.accuracy.get(name, {}).get(q)) for q in self.questions]
            pairs.append(
                (words("metrics.confident_errors"), target.confident_errors, corrected.confident_errors.get(name))
            )
            own = [GridRow([Cell(label), rate_cell(a, words), rate_cell(b, words)]) for label, a, b in pairs if a or b]
            if verdict := self.score.verdicts.get(name):
                decisions = (figure(words(f"decision.{d}")) for d in (verdict.decision, corrected.decisions[name]))
                thresholds = (figure(figures.decimal(t, 2)) for t in (verdict.threshold, corrected.thresholds[name]))
                own += [GridRow([Cell(words("verdict.title")), *decisions]), GridRow([Cell("θ"), *thresholds])]
            rows += group(name, own)
        return Grid([Cell(""), *heads(words, "corrected.frozen", "corrected.corrected")], rows)

    def _strata(self) -> list[tuple[str, dict[str, Metrics | None]]]:
        names = dict.fromkeys(name for target in self.targets.values() for name in target.strata)
        return [(self.words("stratum_named", name=n), self._pick(lambda t: t.strata, n)) for n in names]

    def _sources(self) -> list[tuple[str, dict[str, Metrics | None]]]:
        return [(self._source_title(name), self._pick(lambda t: t.sources, name)) for name in self._other_sources()]

    def _other_sources(self) -> list[str]:
        """The only test source would repeat the overall figures."""
        sources = self.score.record.sources
        tested = [name for name, source in sources.items() if source.role == "test"]
        return [name for name in sources if [name] != tested]

    def _source_strata(self) -> Iterator[tuple[str, dict[str, Metrics | None]]]:
        for source in self._other_sources():
            for stratum in self.score.record.strata.get(source, {}):
                columns = {name: t.source_strata.get(source, {}).get(stratum) for name, t in self.targets.items()}
                if any(columns.values()):
                    yield f"{self._source_title(source)} · {self.words('stratum_named', name=stratum)}", columns

    def _source_title(self, name: str) -> str:
        return self.words("source_named", name=name, role=self.words(f"role.{self.score.record.sources[name].role}"))

    def _pick(self, parts: Callable[[TargetScore], dict[str, Metrics]], key: str) -> dict[str, Metrics | None]:
        return {name: parts(target).get(key) for name, target in self.targets.items()}

    def _head(self) -> list[Cell]:
        kinds = self.score.record.targets
        return [Cell("")] + [Cell(n, self.words("kind.local") * TRAITS[kinds[n].kind].trained) for n in self.targets]

    def _accuracy_in(self, parts: list[tuple[str, dict[str, Metrics | None]]]) -> list[GridRow]:
        rows = []
        for title, columns in parts:
            own = self._accuracy(columns, whole=False)
            rows += (
                group(title, own) if len(self.questions) > 1 else [GridRow([Cell(title), *r.cells[1:]]) for r in own]
            )
        return rows

    def _table(self, columns: Mapping[str, Metrics | None]) -> Grid:
        rows = [
            *group(self.words("metrics.accuracy"), self._accuracy(columns) + self._kinds_of_error(columns)),
            *group(self.words("metrics.confidence"), self._confidence(columns)),
            *group(self.words("metrics.reliability"), self._reliability(columns)),
            *group(self.words("metrics.speed_cost"), self._speed_and_cost(columns)),
        ]
        return Grid(self._head(), rows)

    def _label(self, key: str, **values: object) -> Cell:
        gates = self.score.gates
        values |= {"high": gates.high_confidence, "low": gates.low_confidence, "currency": self.score.currency}
        return Cell(self.words(f"metrics.{key}", **values), note=self.words(f"means.{key}", **values))

    def _row(
        self,
        label: Cell,
        columns: Mapping[str, Metrics | None],
        read: Callable[..., Cell | Estimate | None],
        *arguments: object,
        missing: str = "not_applicable",
    ) -> list[GridRow]:
        """No row at all when no target has the figure."""
        found = [read(metrics, *arguments) if metrics else None for metrics in columns.values()]
        cells = [rate_cell(each, self.words) if isinstance(each, Estimate) else each for each in found]
        return [GridRow([label, *(cell or absent(self.words, missing) for cell in cells)])] if any(cells) else []

    def _accuracy(self, columns: Mapping[str, Metrics | None], whole: bool = True) -> list[GridRow]:
        rows = [r for q in self.questions for r in self._row(Cell(q), columns, lambda m, q: m.accuracy.get(q), q)]
        if whole and len(rows) > 1:
            rows += self._row(self._label("record_accuracy"), columns, getattr, "record_accuracy")
        return rows

    def _kinds_of_error(self, columns: Mapping[str, Metrics | None]) -> list[GridRow]:
        rows = []
        for name in self.questions:
            label = self._label("mean_absolute_error", question=name)
            rows += self._row(label, columns, lambda m, q: self._mean(m.mean_absolute_error.get(q)), name)
            for place, (first, second) in enumerate(getattr(self.score.questions[name], "confusions", [])):
                label = self._label("pair", question=name, first=first, second=second)
                rows += self._row(label, columns, _pair_rate, name, place)
            label = self._label("only_if_broken", question=name)
            rows += self._row(label, columns, lambda m, q: m.only_if_broken.get(q), name)
        return rows

    def _confidence(self, columns: Mapping[str, Metrics | None]) -> list[GridRow]:
        return [row for key in _CONFIDENCE_RATES for row in self._row(self._label(key), columns, getattr, key)]

    def _reliability(self, columns: Mapping[str, Metrics | None]) -> list[GridRow]:
        rows = self._row(self._label("unavailable"), columns, getattr, "unavailable_rate")
        if any(metrics and metrics.pending for metrics in columns.values()):
            rows += self._row(self._label("pending"), columns, lambda m: figure(f"{m.pending:,}/{m.planned:,}"))
        if any(metrics and metrics.reasked for metrics in columns.values()):
            rows += self._row(self._label("reasked"), columns, lambda m: figure(figures.count(m.reasked)))
        for key in ("self_consistency", "consistently_wrong"):
            rows += self._row(self._label(key), columns, getattr, key, missing="not_repeated")
        return rows

    def _speed_and_cost(self, columns: Mapping[str, Metrics | None]) -> list[GridRow]:
        readers: dict[str, Callable[[Metrics], Cell | None]] = {
            "p50": lambda m: self._quantile(m.latency_ms, "p50", m.answered),
            "p95": lambda m: self._quantile(m.latency_ms, "p95", m.answered),
            "tokens_per_call": lambda m: _tokens(m.input_tokens_per_call, m.output_tokens_per_call),
            "tokens": lambda m: _tokens(m.input_tokens, m.output_tokens, self._lacking(m.answers_without_usage)),
            "cost_per_1000": lambda m: _money(
                m.cost_per_1000, note=self.words("metrics.per_call", cost=figures.money(m.cost_per_call))
            ),
            "cost": lambda m: _money(m.cost, self._lacking(m.answers_without_cost)),
        }
        return [
            r for key, read in readers.items() for r in self._row(self._label(key), columns, read, missing="unknown")
        ]

    def _lacking(self, answers: int) -> str:
        return self.words("metrics.lacking", count=answers) if answers else ""

    def _quantile(self, latency: Latency, name: str, answered: int) -> Cell | None:
        value, low, high = (getattr(latency, name + end) for end in ("", "_low", "_high"))
        if value is None:
            return None
        bounds = f"[{figures.duration(low)}, {figures.duration(high)}]" if low is not None else ""
        if latency.total < answered:  # the summary shows no notes, and a few replies must not pass for all
            return figure(figures.duration(value), f"n={latency.total:,}", bounds)
        return figure(figures.duration(value), note=f"{bounds} n={latency.total:,}".strip())

    def _mean(self, mean: Mean | None) -> Cell | None:
        if mean is None:
            return None
        bounds = f"[{figures.decimal(mean.low)}, {figures.decimal(mean.high)}]"
        return figure(figures.decimal(mean.value), f"n={mean.total:,}", bounds)


_CONFIDENCE_RATES = ("confident_errors", "low_confidence_coverage", "low_confidence_recall")


def _pair_rate(metrics: Metrics, question: str, place: int) -> Estimate | None:
    confusion = metrics.confusions.get(question)
    return confusion.pairs[place].rate if confusion and confusion.pairs else None


def _tokens(read: float | None, written: float | None, basis: str = "") -> Cell | None:
    if read is None and written is None:
        return None
    return figure(f"{figures.count(read)} / {figures.count(written)}", basis)


def _money(amount: float | None, basis: str = "", note: str = "") -> Cell | None:
    return None if amount is None else figure(figures.money(amount), basis, note)
