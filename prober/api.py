"""The Python interface. The same names are importable from `prober` itself."""

from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from prober.run.engine import run_study
from prober.run.launch import run_blocking
from prober.run.options import RunOptions, RunResult
from prober.store.folder import RunFolder
from prober.study import load
from prober.study.study import Study

if TYPE_CHECKING:
    import polars as pl

    from prober.scorer.results import RunScore

Place = str | PathLike[str]


class Options(TypedDict, total=False):
    """As the options of `prober run`."""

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


def load_study(path: Place, *, targets: Mapping[str, Callable[..., Any] | Mapping[str, Any]] | None = None) -> Study:
    """Read and validate a study file. Raises InputError with every problem.

    `targets` adds targets to the file's, or keys to those that it has. Each is a function of a sample's state, sync or
    async, or a table as in the file: {"function": classify, "replaces": "llm"}.
    """
    tables: dict[str, dict[str, Any]] = {
        name: {"function": t} if callable(t) else dict(t) for name, t in (targets or {}).items()
    }
    for table in tables.values():
        if "function" in table:
            table["kind"] = "function"
    return load.load_study(Path(path), tables)


async def probe(study: Study | Place, out: Place | None = None, **options: Unpack[Options]) -> RunResult:
    """Send what is missing. If it is cancelled, what finished is kept, and the same call resumes."""
    return await run_study(_loaded(study), _run_options(out, options))


def probe_blocking(study: Study | Place, out: Place | None = None, **options: Unpack[Options]) -> RunResult:
    """`probe` for code that is not async. It also works in a notebook."""
    result = run_blocking(_loaded(study), _run_options(out, options))
    if result.exit_status == 130:
        raise KeyboardInterrupt
    return result


def score(run: RunResult | Place) -> "RunScore":
    """Every figure and verdict of a run folder, offline."""
    from prober.scorer.score import score_run

    return score_run(_folder(run))


def write_report(run: RunResult | Place, language: Literal["en", "zh"] | None = None) -> Path:
    """Write report.html, report.md and thresholds.json into the run folder, and return the first one's path."""
    from prober.report import write

    return write.write_report(_folder(run), score(run), language)


def trials(run: RunResult | Place, *, text: bool = True) -> "pl.DataFrame":
    """A row for each finished trial, with its labels and marks, as in `prober export`. Private sources are left out."""
    from prober.report.export import Export

    return Export(RunFolder(_folder(run)), text=text).frame()


def _loaded(study: Study | Place) -> Study:
    return study if isinstance(study, Study) else load_study(study)


def _folder(run: RunResult | Place) -> Path:
    return run.folder if isinstance(run, RunResult) else Path(run)


def _run_options(out: Place | None, options: Options) -> RunOptions:
    rest: dict[str, Any] = dict(options)
    targets, shown = rest.pop("targets", ()), rest.pop("progress", False)
    return RunOptions(
        out=None if out is None else Path(out),
        targets=(targets,) if isinstance(targets, str) else tuple(targets),
        display="auto" if shown else "quiet",
        **rest,
    )
