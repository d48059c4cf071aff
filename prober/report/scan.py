"""A scan of past runs, in the terminal."""

from collections.abc import Sequence

from rich.console import Console

from prober.guard.history.saved_scans import Saved
from prober.guard.history.scan import CLEAR, RunStatus, Scan, SeriesTotals
from prober.guard.history.series import some
from prober.guard.selftest.history import SelfTest
from prober.report.render.console import print_blocks, tables, text, width_of
from prober.report.render.grid import Cell, Grid, GridRow, figure
from prober.text import printable
from prober.wording import say

MAX_SERIES = 100
MAX_LINES = 20
MAX_NAMES = 4


def print_scan(scan: Scan) -> None:
    _print_some([say("guard.scan.warning", text=warning) for warning in scan.warnings], "yellow")
    series = scan.series
    if len(series) > MAX_SERIES:
        series = sorted(series, key=lambda totals: (-totals.void, -totals.unchecked))[:MAX_SERIES]
    void, unchecked, clear = scan.void.hits, scan.unchecked.hits, scan.clear.hits
    total = say("guard.scan.total"), scan.void.total, void, unchecked, "", f"{clear:,}"
    _print_table(("series", "rows", "voided", "unchecked", "reason", "survivors"), [*map(_series_row, series), total])
    if len(series) < len(scan.series):
        _print(say("guard.scan.worst", shown=MAX_SERIES, total=len(scan.series)))
    _print(say("guard.scan.totals", void=void, total=scan.void.total, unchecked=unchecked, clear=clear), "bold")
    declared = (totals for totals in series if totals.declared_difference)
    _print_some([say("guard.scan.declared", series=each.series, text=each.declared_difference) for each in declared])
    _print_reasons(scan.findings)


def print_saved(saved: Saved) -> None:
    _print("")
    if saved.supersedes is None:
        _print(say("guard.saved.first", path=saved.path))
        return
    _print(say("guard.saved.again", count=len(saved.changes), path=saved.path), "bold")
    # All of them, since the old set is gone after this.
    for change in saved.changes:
        before = say(f"guard.status.{change.before or 'new'}") + (f" ({change.code_before})" * bool(change.code_before))
        after = say(f"guard.status.{change.after or 'not_scanned'}")
        outcome = say("guard.about", name=after, text=change.reason) if change.reason else after
        print(printable(f"  {change.id}: {before} -> {outcome}", 1000))


def print_self_test(result: SelfTest) -> None:
    rows = [(case.case, say(f"guard.self_test.{case.kind}"), case.flagged, case.total) for case in result.cases]
    _print_table(("case", "kind", "flagged", "tried"), rows)
    caught, wrong = result.caught, result.wrongly_flagged
    _print(
        say("guard.self_test.totals", caught=caught.hits, planted=caught.total, wrong=wrong.hits, controls=wrong.total),
        "bold",
    )


def _print_reasons(verdicts: Sequence[RunStatus]) -> None:
    alike: dict[tuple[str | None, str], list[RunStatus]] = {}
    for verdict in verdicts:
        if verdict.reason != CLEAR:
            alike.setdefault((verdict.series, verdict.reason), []).append(verdict)
    if not alike:
        return
    _print("")
    groups = sorted(alike.values(), key=lambda group: group[0].status != "void")
    for group in groups[:MAX_LINES]:
        status, runs = say(f"guard.status.{group[0].status}"), _some([verdict.id for verdict in group])
        _print(say("guard.scan.reason", status=status, runs=runs, reason=group[0].reason))
    _print_rest(len(groups))
    for code, step in {group[0].code: group[0].next_step for group in groups}.items():
        if code:
            _print(say("guard.scan.next", label=say(f"guard.{code}.label"), step=step))


def _series_row(totals: SeriesTotals) -> tuple[str | int, ...]:
    single = len(totals.reasons) == 1
    reasons = [say(f"guard.{code}.label") + ("" if single else f" ({n:,})") for code, n in totals.reasons.items()]
    survivors = f"{totals.clear:,}" + (f": {_some(totals.survivors)}" if totals.clear else "")
    return totals.series, totals.rows, totals.void, totals.unchecked, say("guard.all_of", names=reasons), survivors


def _print_table(columns: Sequence[str], rows: Sequence[Sequence[str | int]]) -> None:
    cells = ([figure(f"{cell:,}") if isinstance(cell, int) else Cell(cell) for cell in row] for row in rows)
    grid = Grid([Cell(say(f"guard.column.{name}")) for name in columns], [*map(GridRow, cells)])
    console = Console()
    console = console if console.is_terminal else Console(width=200)
    print_blocks([[table, text("")] for table in tables(grid, width_of(console))], console)


def _some(names: Sequence[str]) -> str:
    return some([printable(name, 60) for name in names[:MAX_NAMES]] + list(names[MAX_NAMES:]), MAX_NAMES)


def _print_some(lines: Sequence[str], style: str = "") -> None:
    for line in lines[:MAX_LINES]:
        _print(line, style)
    _print_rest(len(lines), style)


def _print_rest(count: int, style: str = "") -> None:
    if count > MAX_LINES:
        _print(say("guard.scan.more", count=count - MAX_LINES), style)


def _print(line: str, style: str = "") -> None:
    """Unwrapped, so that a path can be copied and a log searched."""
    Console().print(text(line, style), soft_wrap=True)
