"""The record of a run: what was asked of whom and when, and what the guard made of it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from prober.files.problems import first_few
from prober.guard.findings import Evidence, Finding
from prober.report.render import figures
from prober.report.render.charts import Tone
from prober.report.render.grid import Cell, Grid, GridRow, figure, heads, shortened
from prober.scorer.results import RunScore
from prober.study.targets import Price
from prober.text import printable
from prober.wording import Words

GUARD_TONES: dict[str, Tone] = {"clear": "good", "void": "bad", "unchecked": "warn"}
MAX_ROWS = 200
MAX_NAMES = 12


@dataclass(frozen=True)
class ShownFinding:
    about: str
    status: Cell
    reason: str
    next_step: str
    evidence: list[str]


@dataclass(frozen=True)
class RecordTables:
    score: RunScore
    words: Words

    def headline(self) -> str:
        record = self.score.record
        tested = sum(source.count for source in record.sources.values() if source.role == "test")
        return self.words("header.about", samples=tested, when=figures.period(*record.answered))

    def describe(self, name: str) -> str:
        """What a target is, which model answered, and where."""
        record, answered = self.score.record.targets[name], self.score.targets[name].named_models
        model = self.words.list(answered[:3]) or record.model
        return " · ".join(filter(None, (self.words(f"kind.{record.kind}"), model, record.endpoint)))

    def targets(self) -> Grid:
        words, rows = self.words, []
        for name, record in self.score.record.targets.items():
            target = self.score.targets[name]
            models = [f"{model} × {count:,}" for model, count in list(target.models.items())[:MAX_NAMES]]
            asked = words("record.asked_for", model=record.model) if record.model not in (None, *target.models) else ""
            price = record.price and self._price(record.price)
            cells = [
                Cell(name, words(f"kind.{record.kind}")),
                Cell(record.endpoint, style="code") if record.endpoint else Cell(figures.UNKNOWN),
                Cell(words.list(models) or figures.UNKNOWN, asked),
                Cell(words(f"status.{target.status}"), words.text(record.blocked or "")),
                figure(" + ".join(map(figures.count, record.passes)) or figures.UNKNOWN),
                figure(figures.money(target.total_cost, self.score.currency), note=price or ""),
            ]
            rows.append(GridRow(cells))
        keys = (f"record.{key}" for key in ("endpoint", "models", "status", "planned", "spent"))
        return Grid(heads(words, "target", *keys), rows)

    def sources(self) -> Grid:
        words, rows = self.words, []
        for name, source in self.score.record.sources.items():
            strata = [f"{stratum} {count:,}" for stratum, count in self.score.record.strata.get(name, {}).items()]
            cells = [
                Cell(name, words("record.private") if source.private else ""),
                Cell(words(f"role.{source.role}")),
                Cell(figures.count(source.count), words.list(first_few(strata, MAX_NAMES))),
                Cell(source.labels_sha256, style="code"),
                Cell(source.states_sha256, style="code"),
            ]
            rows.append(GridRow(cells))
        return Grid(heads(words, "source", "record.role", "record.samples", "record.labels", "record.states"), rows)

    def facts(self) -> Iterator[tuple[str, Cell]]:
        record, words = self.score.record, self.words
        yield "labels.jsonl sha256", Cell(record.labels_sha256, style="code")
        yield words("record.frozen"), Cell(words("record.is_frozen" if record.frozen else "record.not_frozen"))
        if record.late_labels:
            yield words("record.frozen"), Cell(words("record.late_labels", count=record.late_labels))
        yield words("record.gates"), Cell(words("record.post_hoc" if self.score.post_hoc else "record.stored"))
        yield words("record.seed"), Cell(str(record.seed))
        for invocation in record.sittings[-MAX_NAMES:]:
            end = _time(invocation.finished) if invocation.finished else words("record.no_end")
            versions = f"prober {invocation.prober}, Python {invocation.python}"
            yield words("record.invocation"), Cell(f"{_time(invocation.started)} → {end}", versions)
        if record.declared_difference:
            yield words("guard.declared_difference"), Cell(record.declared_difference)
        for deviation in record.deviations or [words("none")]:
            yield words("record.deviation"), Cell(words.text(deviation))

    def corrections(self) -> Grid:
        corrections = self.score.corrected.corrections if self.score.corrected else []
        rows = [
            GridRow(
                [Cell(c.sample, c.source), *(Cell(as_text(v)) for v in (c.question, c.frozen, c.corrected, c.reason))]
            )
            for c in corrections
        ]
        head = heads(self.words, "sample", "question", "corrected.frozen", "corrected.corrected", "reason")
        return Grid(head, shortened(rows, MAX_ROWS, self.words))

    def guard(self) -> Grid:
        words, rows = self.words, []
        for name, found in self.score.guard.targets.items():
            if found.clear.total:
                counted = (figure(figures.counts(rate)) for rate in (found.clear, found.void, found.unchecked))
                basis = Cell(words(f"basis.{found.basis}"))
                rows.append(GridRow([Cell(name), self._status(found.status), basis, *counted]))
        keys = ("gates.result", "guard.basis", "guard.clear", "guard.void", "guard.unchecked")
        return Grid(heads(words, "target", *keys), rows)

    def findings(self) -> list[ShownFinding]:
        guard = self.score.guard
        found = [(name, finding) for name, target in guard.targets.items() for finding in target.findings]
        found += [
            (f"{name} / {c.incumbent}", finding) for name, c in guard.comparisons.items() for finding in c.findings
        ]
        alike = defaultdict(list)
        for about, finding in found:
            alike[finding].append(about)
        return [self._finding(self.words.list(names), finding) for finding, names in alike.items()]

    def set_aside(self) -> Grid:
        found = self.score.guard.targets.items()
        rows = [GridRow([Cell(name), Cell(self._place(each))]) for name, own in found for each in own.chance_matches]
        return Grid(heads(self.words, "target", "sample"), shortened(rows, MAX_ROWS, self.words))

    def context_files(self) -> Grid:
        rows = [
            GridRow(
                [Cell(name), Cell(file.path, style="code"), Cell(file.sha256 or self.words("unknown"), style="code")]
            )
            for name, target in self.score.guard.targets.items()
            for file in target.context
        ]
        return Grid([*heads(self.words, "target", "guard.file"), Cell("sha256")], shortened(rows, MAX_ROWS, self.words))

    def _finding(self, about: str, finding: Finding) -> ShownFinding:
        touched = self.words("guard.touches", trials=figures.counts(finding.trials)) if finding.trials else ""
        reason, step = (self._sentence(text) for text in (finding.reason, finding.next_step))
        evidence = [place for place in map(self._place, finding.evidence) if place not in reason]
        return ShownFinding(about, self._status(finding.status), self.words.sentences(reason, touched), step, evidence)

    def _sentence(self, clause: str) -> str:
        text = self.words.text(clause)
        return self.words("sentence", clause=text[:1].upper() + text[1:].rstrip(".。"))

    def _place(self, evidence: Evidence) -> str:
        where = self.words.text(evidence.where) + f":{evidence.line}" * bool(evidence.line)
        sample = "/".join(filter(None, (evidence.source, evidence.sample)))
        return " · ".join(filter(None, (where, sample, evidence.question, evidence.match and f"“{evidence.match}”")))

    def _price(self, price: Price) -> str:
        output = self.words("plan.unknown") if price.output is None else f"{price.output:g}"
        return self.words("record.list_price" if price.listed else "record.price", input=price.input, output=output)

    def _status(self, status: str) -> Cell:
        return Cell(self.words(f"guard.{status}"), tone=GUARD_TONES[status], style="badge")


def as_text(value: object) -> str:
    """A label or an answer, spelt as in the study file."""
    if isinstance(value, list):
        return printable(" | ".join(value))
    return (
        figures.UNKNOWN if value is None else str(value).lower() if isinstance(value, bool) else printable(str(value))
    )


def _time(stamp: str) -> str:
    return f"{stamp[:19].replace('T', ' ')} UTC"
