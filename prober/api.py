"""The Python interface. The same names are importable from `prober` itself."""

from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from prober.run.options import RunOptions, RunResult
from prober.store.folder import RunFolder
from prober.study import load
from prober.study.study import Study
from prober.text import suggest
from prober.wording import say

if TYPE_CHECKING:
    import polars as pl

    from prober.scorer.results import RunScore

Place = str | PathLike[str]
Target = Callable[[Any], object] | Mapping[str, Any]


class ProbeOptions(TypedDict, total=False):
    """As the options of `prober run`."""

    fresh: bool
    targets: Iterable[str]
    repeats: int
    repeat_share: float
    limit: int | None
    retry_unavailable: bool
    early_stop: bool
    max_cost: float | None
    max_tokens: int | None
    max_seconds: float | None
    progress: bool  # bars on a terminal, JSON lines on any other stderr


def load_study(path: Place, *, targets: Mapping[str, Target] | None = None) -> Study:
    """Read and validate a study file. Raises InputError with every problem.

    `targets` adds targets to the file's, or keys to those that it has. Each is a function of a sample's state, sync or
    async, or a table as in the file: {"function": classify, "replaces": "llm", "context": "none"}.
    """
    if not isinstance(targets, Mapping | None):
        raise TypeError('targets go by name, as in targets={"mine": classify}')
    return load.load_study(Path(path), {name: _table(name, target) for name, target in (targets or {}).items()})


async def probe(study: Study | Place, out: Place | None = None, **options: Unpack[ProbeOptions]) -> RunResult:
    """Send what has not been asked yet. If it is cancelled, what finished is kept.

    Without `out` it reuses the study's earlier answers, except a function's, which may have changed unseen.
    """
    from prober.run.engine import run_study

    return await run_study(*_planned(study, out, options))


def probe_blocking(study: Study | Place, out: Place | None = None, **options: Unpack[ProbeOptions]) -> RunResult:
    """`probe` for code that is not async. It also works in a notebook."""
    from prober.run.launch import run_blocking

    result = run_blocking(*_planned(study, out, options))
    if result.exit_status == 130:
        raise KeyboardInterrupt(say("running.interrupted", folder=str(result.folder)))
    return result


def score(run: RunResult | Place) -> "RunScore":
    """Every figure and verdict of a run folder, offline."""
    from prober.scorer.score import score_run

    return score_run(_folder(run))


def write_report(run: RunResult | Place, language: Literal["en", "zh"] | None = None) -> Path:
    """Write report.html, report.md and thresholds.json into the run folder, and return the first one's path."""
    from prober.report import write
    from prober.scorer.score import score_run

    if language not in (None, "en", "zh"):
        raise ValueError(f'language is "en" or "zh", not {language!r}')
    return write.write_report(_folder(run), score_run(_folder(run), keep=True), language)


def trials(run: RunResult | Place, *, text: bool = True) -> "pl.DataFrame":
    """A row for each finished trial, with its labels and marks, as in `prober export`. Private sources are left out."""
    from prober.report.csv import Export

    return Export(RunFolder(_folder(run)), text=text).frame()


def _table(name: str, target: Target) -> Mapping[str, Any]:
    table = {"function": target} if callable(target) else target
    if not isinstance(table, Mapping):
        raise TypeError(f"target {name!r} must be a function or a dict, not {type(target).__name__}")
    return {"kind": "function", **table} if "function" in table else table


def _folder(run: RunResult | Place) -> Path:
    return run.folder if isinstance(run, RunResult) else Path(run)


def _planned(study: Study | Place, out: Place | None, options: ProbeOptions) -> tuple[Study, RunOptions]:
    if unknown := [name for name in options if name not in ProbeOptions.__annotations__]:
        raise TypeError(f"no option {unknown[0]!r}; {suggest(unknown[0], ProbeOptions.__annotations__)}")
    loaded = study if isinstance(study, Study) else load_study(study)
    rest: dict[str, Any] = dict(options)
    targets, shown = rest.pop("targets", ()), rest.pop("progress", False)
    planned = RunOptions(
        out=None if out is None else Path(out),
        targets=(targets,) if isinstance(targets, str) else tuple(targets),
        display="auto" if shown else "quiet",
        **rest,
    )
    return loaded, planned
