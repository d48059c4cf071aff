"""Progress bars, for a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

ShowProgress = Callable[[str, dict[str, Any]], None]


def clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return (
        f"{minutes // 60} h {minutes % 60} min" if minutes >= 60 else f"{minutes} min {rest} s".removeprefix("0 min ")
    )


def describe(progress: dict[str, Any]) -> str:
    """A progress event in words."""
    parts = [f"{progress['rate']:g}/s", f"{progress['throttled']} × 429", f"{progress['unavailable']} unavailable"]
    if progress["spend"] is not None:
        parts.append(f"spent {progress['spend']:.4f}")
    if progress["eta_s"]:
        parts.append(f"ETA {clock(progress['eta_s'])}")
    return ", ".join(parts)


@contextmanager
def progress_bars(*, shown: bool) -> Iterator[ShowProgress]:
    if not shown:
        yield lambda name, progress: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=16),
        MofNCompleteColumn(),
        TextColumn("{task.fields[figures]}", markup=False),
    )
    tasks: dict[str, TaskID] = {}
    console = Console(stderr=True)
    console.width -= 3  # room for an echoed ^C, which would wrap the line and leave a stale bar behind
    with Progress(*columns, console=console, auto_refresh=False) as bars:

        def show(name: str, progress: dict[str, Any]) -> None:
            if name not in tasks:
                tasks[name] = bars.add_task(name, figures="")
            figures = describe(progress)
            bars.update(
                tasks[name], completed=progress["done"], total=progress["planned"], figures=figures, refresh=True
            )

        yield show
