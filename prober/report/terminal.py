"""The summary that `prober run` and `prober score` print."""

from collections import defaultdict
from collections.abc import Iterator

from rich.console import Console, RenderableType
from rich.rule import Rule
from rich.text import Text

from prober.report.render.console import STYLES, cell, hanging, print_blocks, tables, text, width_of
from prober.report.sections import notices
from prober.report.sections.metrics import MetricTables
from prober.report.sections.plan import PlanView, plan_views
from prober.report.sections.provenance import RecordTables
from prober.report.sections.verdicts import VerdictView, verdict_views
from prober.scorer.results import RunScore
from prober.wording import Language, Words, chosen_language

BRIEF_ROWS = 24
MAX_STATEMENTS = 6
MAX_TARGETS_IN_FULL = 3


def print_summary(score: RunScore, console: Console | None = None, language: Language | None = None) -> None:
    console = console or Console()
    print_blocks(_blocks(score, Words(chosen_language(language, score.language), "report"), width_of(console)), console)


def _blocks(score: RunScore, words: Words, width: int) -> Iterator[list[RenderableType]]:
    metrics, record = MetricTables(score, words), RecordTables(score, words)
    yield [text(alert.text, f"bold {STYLES[alert.tone]}") for alert in notices.alerts(score, words)]
    yield [text(score.name, "bold") + text(f" · {record.headline()}")]
    for plan in plan_views(score, words):
        yield from _plan(plan, width)
    yield [text(note, "dim") for note in notices.provenance(score, words)]
    yield [Rule(style="dim"), hanging([(text(name, "bold"), text(record.describe(name))) for name in metrics.targets])]
    # Among many candidates the ranking has said it, and the report has the rest.
    if len(metrics.targets) <= MAX_TARGETS_IN_FULL or not score.plans:
        for table in tables(metrics.brief(BRIEF_ROWS), width):
            yield [table]
    for table in tables(metrics.corrected(), width):
        yield [text(words("corrected.title"), "bold"), table]
    notes = [*notices.target_notes(score, words), *notices.latency_notes(score, words)]
    yield [text(note, "yellow") for note in notes]
    yield _guard(record, words)
    views = verdict_views(score, words)
    measured = [view for view in views if view.measured]
    yield from (_aside(view) for view in views if measured and not view.measured)
    # Of each incumbent's candidates, the leading one is explained.
    leading = {view.verdict.incumbent: view for view in reversed(measured or views)}
    yield from (_verdict(view) for view in leading.values())
    if not score.verdicts:
        yield [text(words("verdict.none"))]


def _plan(view: PlanView, width: int) -> Iterator[list[RenderableType]]:
    points = [(text(title, "dim"), text(view.words.sentences(*sentences))) for title, sentences in view.points()]
    yield [text(view.instruction, "bold green" if view.tone == "good" else "bold"), *[hanging(points)] * bool(points)]
    for grid in (view.beside_today(), view.ranking(brief=True)) if view.compared else ():
        for table in tables(grid, width):
            yield [table]


def _guard(record: RecordTables, words: Words) -> list[RenderableType]:
    alike = defaultdict(list)
    for row in record.guard().rows:
        name, status, basis = row.cells[:3]
        alike[status, basis.text].append(name.text)
    lines = [
        (text(words.list(names)), cell(status) + text(words("semicolon") + basis))
        for (status, basis), names in alike.items()
    ]
    for finding in record.findings():
        told = cell(finding.status) + text(words("colon") + words.sentences(finding.reason, finding.next_step))
        lines.append((text(finding.about), Text("\n").join([told, *(text(e, "dim") for e in finding.evidence[:3])])))
    if lines and (difference := record.score.record.declared_difference):
        lines.append((text(""), text(words("guard.declared_difference") + words("colon") + difference)))
    if aside := len(record.set_aside().rows):
        lines.append((text(""), text(words("guard.set_aside_count", count=aside))))
    return [text(words("guard.title"), "bold"), hanging(lines)] if lines else []


def _aside(view: VerdictView) -> list[RenderableType]:
    title = text(f"{view.pair} ") + text(view.decision, STYLES[view.tone])
    return [title, hanging([(None, text(reason)) for reason in view.reasons()[:MAX_STATEMENTS]])]


def _verdict(view: VerdictView) -> list[RenderableType]:
    words = view.words
    parts = {
        "verdict.why": view.reasons(),
        "verdict.next": view.steps(),
        "terminal.note": view.notes() if view.measured else [],
    }
    lines = []
    for key, sentences in parts.items():
        if len(sentences) > MAX_STATEMENTS:
            sentences = [*sentences[:MAX_STATEMENTS], words("more_in_json", count=len(sentences) - MAX_STATEMENTS)]
        lines += [(text("" if n else words(key), "dim"), text(sentence)) for n, sentence in enumerate(sentences)]
    title = text(f"{words('verdict.title')}{words('colon')}{view.pair} ", "bold")
    badge = text(view.decision.upper(), f"bold reverse {STYLES[view.tone]}")
    return [title + (text(view.decision) if view.leads_cascade else badge), hanging(lines)]
