"""A scan in the terminal."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from prober.guard.history.saved_scans import Saved
from prober.guard.history.scan import CLEAR, RunStatus, Scan, SeriesTotals
from prober.guard.rules import WORDING
from prober.guard.selftest.history import SelfTest
from prober.records import Rate
from prober.text import printable

MAX_SERIES = 100
MAX_LINES = 20
MAX_SURVIVORS = 4


def print_scan(scan: Scan) -> None:
    _say_some([f"warning: {warning}" for warning in scan.warnings], "yellow")
    series = scan.series
    if len(series) > MAX_SERIES:
        series = sorted(series, key=lambda totals: (-totals.void, -totals.unchecked))[:MAX_SERIES]
    total = "Total", scan.void.total, scan.void.hits, scan.unchecked.hits, "", f"{scan.clear.hits:,}"
    _table(("Series", "Rows", "Voided", "Unchecked", "Reason", "Survivors"), [*map(_series_row, series), total])
    if len(series) < len(scan.series):
        _say(f"The table has the {MAX_SERIES} worst of {len(scan.series):,} series; --json has them all.")
    _say(f"Void: {_counted(scan.void)}. Unchecked: {scan.unchecked.hits:,}. Clear: {scan.clear.hits:,}.", "bold")
    _say_some([f"{s.series}: declared difference: {s.declared_difference}" for s in series if s.declared_difference])
    _print_reasons(scan.findings)


def print_saved(saved: Saved) -> None:
    _say("")
    if saved.supersedes is None:
        _say(f"Saved the verdicts to {saved.path}.")
        return
    _say(f"Verdicts changed: {len(saved.changes):,}. This scan supersedes the set that was in {saved.path}.", "bold")
    # All of them, since the old set is gone after this.
    for change in saved.changes:
        why = f": {change.reason}" if change.reason else ""
        before = (change.before or "new") + (f" ({change.code_before})" if change.code_before else "")
        print(printable(f"  {change.id}: {before} -> {change.after or 'not scanned'}{why}", 1000))


def print_self_test(result: SelfTest) -> None:
    _table(("Case", "Kind", "Flagged", "Tried"), [(c.case, c.kind, c.flagged, c.total) for c in result.cases])
    _say(f"Caught {_counted(result.caught)}. Wrongly flagged {_counted(result.wrongly_flagged)}.", "bold")


def _print_reasons(verdicts: Sequence[RunStatus]) -> None:
    alike: dict[tuple[str | None, str], list[RunStatus]] = {}
    for verdict in verdicts:
        if verdict.reason != CLEAR:
            alike.setdefault((verdict.series, verdict.reason), []).append(verdict)
    if not alike:
        return
    _say("")
    groups = sorted(alike.values(), key=lambda group: group[0].status != "void")
    _say_some([f"{group[0].status}: {_some([v.id for v in group])}: {group[0].reason}" for group in groups])
    for code, step in {group[0].code: group[0].next_step for group in groups}.items():
        if code:
            _say(f"Next, for {WORDING[code].label}: {step}.")


def _series_row(totals: SeriesTotals) -> tuple[str | int, ...]:
    single = len(totals.reasons) == 1
    reasons = ", ".join(WORDING[code].label + ("" if single else f" ({n:,})") for code, n in totals.reasons.items())
    survivors = f"{totals.clear:,}" + (f": {_some(totals.survivors)}" if totals.clear else "")
    return totals.series, totals.rows, totals.void, totals.unchecked, reasons, survivors


def _table(header: Sequence[str], rows: Sequence[Sequence[str | int]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for name, cell in zip(header, rows[0], strict=True):
        table.add_column(name, justify="right" if isinstance(cell, int) else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(f"{cell:,}" if isinstance(cell, int) else printable(cell)) for cell in row))
    console = Console()
    (console if console.is_terminal else Console(width=200)).print(table)


def _some(names: Sequence[str]) -> str:
    more = len(names) - MAX_SURVIVORS
    return ", ".join(printable(name, 60) for name in names[:MAX_SURVIVORS]) + (f" and {more:,} more" * (more > 0))


def _counted(rate: Rate) -> str:
    return f"{rate.hits:,} of {rate.total:,} {rate.of}"


def _say_some(lines: Sequence[str], style: str = "") -> None:
    for line in lines[:MAX_LINES]:
        _say(line, style)
    if len(lines) > MAX_LINES:
        _say(f"… and {len(lines) - MAX_LINES:,} more; --json has them all.", style)


def _say(line: str, style: str = "") -> None:
    Console().print(Text(printable(line, 1000), style), soft_wrap=True)
