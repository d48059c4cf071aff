"""Progress bars and notes, for a terminal."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from prober.text import printable
from prober.wording import say

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID


def clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return say("run.time.hours", hours=minutes // 60, minutes=minutes % 60)
    return say("run.time.minutes", minutes=minutes, seconds=rest) if minutes else say("run.time.seconds", seconds=rest)


def describe(progress: dict[str, Any]) -> str:
    """A progress event in words."""
    figures = [
        say("run.progress.rate", rate=progress["rate"]),
        say("run.progress.throttled", count=progress["throttled"]),
        say("run.progress.unavailable", count=progress["unavailable"]),
    ]
    if progress["spend"] is not None:
        figures.append(say("run.progress.spent", amount=progress["spend"]))
    if progress["eta_s"]:
        figures.append(say("run.progress.eta", time=clock(progress["eta_s"])))
    return say("run.progress.figures", figures=figures)


class Display:
    """Shows nothing if it has no bars. A terminal that has been closed must not cost the answers in flight."""

    def __init__(self, bars: "Progress | None" = None) -> None:
        self._bars = bars
        self._tasks: dict[str, TaskID] = {}

    def progress(self, name: str, progress: dict[str, Any]) -> None:
        if self._bars is None:
            return
        with suppress(OSError):
            if name not in self._tasks:
                self._tasks[name] = self._bars.add_task(name, figures="")
            done, planned, figures = progress["done"], progress["planned"], describe(progress)
            self._bars.update(self._tasks[name], completed=done, total=planned, figures=figures, refresh=True)

    def note(self, text: str) -> None:
        if self._bars is not None:
            with suppress(OSError):
                self._bars.console.out(printable(text, 1000), highlight=False)


@contextmanager
def progress_bars(*, shown: bool) -> Iterator[Display]:
    if not shown:
        yield Display()
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=16),
        MofNCompleteColumn(),
        TextColumn("{task.fields[figures]}", markup=False),
    )
    console = Console(stderr=True)
    console.width -= 3  # room for an echoed ^C, which would wrap the line and leave a stale bar behind
    bars = Progress(*columns, console=console, auto_refresh=False)
    bars.start()
    try:
        yield Display(bars)
    finally:
        with suppress(OSError):
            bars.stop()
