"""Progress bars, for a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

ShowProgress = Callable[[str, dict[str, Any]], None]


def describe(progress: dict[str, Any]) -> str:
    """A progress event in words."""
    parts = [f"{progress['rate']:g}/s", f"{progress['throttled']} × 429", f"{progress['unavailable']} unavailable"]
    if progress["spend"] is not None:
        parts.append(f"spent {progress['spend']:.4f}")
    if eta_s := progress["eta_s"]:
        parts.append(f"ETA {eta_s // 3600}:{eta_s // 60 % 60:02}:{eta_s % 60:02}".replace("ETA 0:", "ETA "))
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
    with Progress(*columns, console=Console(stderr=True), auto_refresh=False) as bars:

        def show(name: str, progress: dict[str, Any]) -> None:
            if name not in tasks:
                tasks[name] = bars.add_task(name, figures="")
            figures = describe(progress)
            bars.update(
                tasks[name], completed=progress["done"], total=progress["planned"], figures=figures, refresh=True
            )

        yield show
