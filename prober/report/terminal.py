"""The summary that `prober run` and `prober score` print. Like the rest of the command line, it is in English."""

from collections.abc import Iterator

from rich.console import Console, RenderableType
from rich.text import Text

from prober.report import notices
from prober.report.console import STYLES, cell, hanging, print_blocks, tables, text, width_of
from prober.report.metrics import MetricTables
from prober.report.record import RecordTables
from prober.report.verdicts import VerdictView, verdict_views
from prober.report.words import Words
from prober.scorer.results import RunScore

BRIEF_ROWS = 24
MAX_STATEMENTS = 6


def print_summary(score: RunScore, console: Console | None = None) -> None:
    console = console or Console()
    print_blocks(_blocks(score, Words("en"), width_of(console)), console)


def _blocks(score: RunScore, words: Words, width: int) -> Iterator[list[RenderableType]]:
    metrics, record = MetricTables(score, words), RecordTables(score, words)
    yield [text(alert.text, f"bold {STYLES[alert.tone]}") for alert in notices.alerts(score, words)]
    described = [(text(name, "bold"), text(record.describe(name))) for name in metrics.targets]
    yield [text(score.name, "bold") + text(f" · {record.headline()}"), hanging(described)]
    for table in tables(metrics.brief(BRIEF_ROWS), width):
        yield [table]
    for table in tables(metrics.corrected(), width):
        yield [text(words("corrected.title"), "bold"), table]
    notes = [*notices.target_notes(score, words), *notices.latency_notes(score, words)]
    yield [text(note, "yellow") for note in notes]
    yield _guard(record, words)
    # The verdict that has a comparison behind it comes last, where the eye rests.
    yield from (_verdict(view) for view in sorted(verdict_views(score, words), key=lambda view: view.compared))
    if not score.verdicts:
        yield [text(words("verdict.none"))]


def _guard(record: RecordTables, words: Words) -> list[RenderableType]:
    lines = []
    for row in record.guard().rows:
        name, status, basis, clear = row.cells[:4]
        detail = words("terminal.guard", clear=clear.text, basis=basis.text)
        lines.append((text(name.text), cell(status) + text(detail)))
    for finding in record.findings():
        told = cell(finding.status) + text(f": {finding.reason} {finding.next_step}")
        lines.append((text(finding.about), Text("\n").join([told, *(text(e, "dim") for e in finding.evidence[:3])])))
    if lines and (difference := record.score.record.declared_difference):
        lines.append((text(""), text(f"{words('guard.declared_difference')}: {difference}")))
    return [text(words("guard.title"), "bold"), hanging(lines)] if lines else []


def _verdict(view: VerdictView) -> list[RenderableType]:
    words, verdict = view.words, view.verdict
    parts = {"verdict.why": view.say(verdict.reasons), "verdict.next": view.say(verdict.next_steps)}
    if view.measured:
        parts["terminal.deploy"] = view.deployment.brief()
        parts["terminal.note"] = [*view.say(verdict.caveats), *filter(None, [view.local_note])]
    lines = []
    for key, sentences in parts.items():
        if len(sentences) > MAX_STATEMENTS:
            sentences = [*sentences[:MAX_STATEMENTS], words("more_in_json", count=len(sentences) - MAX_STATEMENTS)]
        lines += [(text("" if n else words(key), "dim"), text(sentence)) for n, sentence in enumerate(sentences)]
    title = text(f"{view.pair} ", "bold") + text(view.decision.upper(), f"bold {STYLES[view.tone]}")
    return [title, hanging(lines)]
