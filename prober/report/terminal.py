"""The summary that `prober run` and `prober score` print. Like the rest of the command line, it is in English."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from prober.report import notices
from prober.report.grid import Cell, Grid
from prober.report.metrics import MetricTables
from prober.report.record import RecordTables
from prober.report.verdicts import VerdictView, verdict_views
from prober.report.words import Words
from prober.scorer.results import RunScore
from prober.text import printable

MAX_WIDTH = 110
BRIEF_ROWS = 24
MAX_STATEMENTS = 6
LABEL_WIDTH = 26
GAP = 2
_STYLES = {"good": "green", "bad": "red", "warn": "yellow", "muted": "dim"}


def print_summary(score: RunScore, console: Console | None = None) -> None:
    console = console or Console()
    width = min(console.width, MAX_WIDTH)
    blocks = [block for block in _blocks(score, Words("en"), width) if block]
    # Rich pads a table's lines with spaces, which a pipe or a log has no use for.
    for number, block in enumerate(blocks):
        lines = [line for part in block for line in console.render_lines(part, console.options.update(width=width))]
        texts = [Text.assemble(*((piece.text, piece.style or "") for piece in line)) for line in lines]
        for text in texts:
            text.rstrip()
        console.print(Text("\n" if number else "") + Text("\n").join(texts), soft_wrap=True)


def _blocks(score: RunScore, words: Words, width: int) -> Iterator[list[RenderableType]]:
    metrics, record = MetricTables(score, words), RecordTables(score, words)
    yield [_text(alert.text, f"bold {_STYLES[alert.tone]}") for alert in notices.alerts(score, words)]
    described = [(_text(name, "bold"), _text(record.describe(name))) for name in metrics.targets]
    yield [_text(score.name, "bold") + _text(f" · {record.headline()}"), _hanging(described)]
    yield from ([table] for table in _tables(metrics.brief(BRIEF_ROWS), width))
    yield from ([_text(words("corrected.title"), "bold"), table] for table in _tables(metrics.corrected(), width))
    notes = [*notices.target_notes(score, words), *notices.latency_notes(score, words)]
    yield [_text(note, "yellow") for note in notes]
    yield _guard(record, words)
    # The verdict that has a comparison behind it comes last, where the eye rests.
    yield from (_verdict(view) for view in sorted(verdict_views(score, words), key=lambda view: view.compared))
    if not score.verdicts:
        yield [_text(words("verdict.none"))]


def _guard(record: RecordTables, words: Words) -> list[RenderableType]:
    lines = []
    for row in record.guard().rows:
        name, status, basis, clear = row.cells[:4]
        detail = words("terminal.guard", clear=clear.text, basis=basis.text)
        lines.append((_text(name.text), _cell(status) + _text(detail)))
    for finding in record.findings():
        told = _cell(finding.status) + _text(f": {finding.reason} {finding.next_step}")
        lines.append((_text(finding.about), Text("\n").join([told, *(_text(e, "dim") for e in finding.evidence[:3])])))
    if lines and (difference := record.score.record.declared_difference):
        lines.append((_text(""), _text(f"{words('guard.declared_difference')}: {difference}")))
    return [_text(words("guard.title"), "bold"), _hanging(lines)] if lines else []


def _verdict(view: VerdictView) -> list[RenderableType]:
    words, verdict = view.words, view.verdict
    parts = {"verdict.why": view.say(verdict.reasons), "verdict.next": view.say(verdict.next_steps)}
    if view.compared:
        local = notices.local_note(view.score, words, verdict.candidate, verdict.incumbent)
        parts["terminal.deploy"] = [view.recommendation, view.threshold()]
        parts["terminal.note"] = [*view.say(verdict.caveats), *filter(None, [local])]
    lines = []
    for key, sentences in parts.items():
        if len(sentences) > MAX_STATEMENTS:
            sentences = [*sentences[:MAX_STATEMENTS], words("more_in_json", count=len(sentences) - MAX_STATEMENTS)]
        lines += [(_text("" if n else words(key), "dim"), _text(sentence)) for n, sentence in enumerate(sentences)]
    title = _text(f"{view.pair} ", "bold") + _text(view.decision.upper(), f"bold {_STYLES[view.tone]}")
    return [title, _hanging(lines)]


def _tables(grid: Grid, width: int) -> Iterator[Table]:
    """As many targets side by side as fit, so that no figure is ever cut."""
    figures = [row.cells for row in grid.rows if row.style != "group"]
    widths = {n: max(cell_len(str(cells[n])) for cells in figures) for n in range(1, len(grid.head) if figures else 0)}
    batches: list[list[int]] = []
    room = 0
    for column, widest in widths.items():
        needed = GAP + max(widest, min(cell_len(grid.head[column].text), LABEL_WIDTH))
        if needed > room:
            batches.append([])
            room = width - LABEL_WIDTH
        batches[-1].append(column)
        room -= needed
    for shown in batches:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
        table.add_column(overflow="fold")
        for column in shown:
            table.add_column(_text(grid.head[column].text), justify="right", overflow="fold", min_width=widths[column])
        for row in grid.rows:
            if row.style == "group":
                table.add_row(_text(row.cells[0].text, "bold"))
            else:
                table.add_row(_hanging([(None, _text(row.cells[0].text))]), *(_cell(row.cells[c]) for c in shown))
        yield table


def _hanging(lines: Sequence[tuple[Text | None, Text]]) -> Table:
    table = Table.grid(padding=(0, 0, 0, GAP), pad_edge=True)
    for label, text in lines:
        table.add_row(*([] if label is None else [label]), text)
    for column in table.columns:
        column.overflow = "fold"
    return table


def _cell(cell: Cell) -> Text:
    return _text(cell.text, _STYLES.get(cell.tone or "", "")) + _text(f" ({cell.basis})" if cell.basis else "", "dim")


def _text(text: str, style: str = "") -> Text:
    return Text.assemble((printable(text, 1000), style))
