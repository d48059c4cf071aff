from pathlib import Path
from typing import Annotated

import typer

from prober.errors import StoppedError
from prober.records import Decision
from prober.text import printable

StudyPath = Annotated[Path, typer.Argument(metavar="STUDY", help="The study file, or its folder.")]
Repeats = Annotated[int, typer.Option(min=1, max=1000, help="Ask each sample this many times.")]
RepeatShare = Annotated[float, typer.Option(help="Repeat only this share of the samples, such as 0.33.")]
Targets = Annotated[list[str] | None, typer.Option("--target", metavar="NAME", help="Only this target. Repeatable.")]
Limit = Annotated[int | None, typer.Option(min=1, help="A pilot: only the first N samples of the seeded order.")]


def run(
    study: StudyPath,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The run folder; by default under results/.")] = None,
    repeats: Repeats = 1,
    repeat_share: RepeatShare = 1.0,
    target: Targets = None,
    limit: Limit = None,
    retry_unavailable: Annotated[
        bool, typer.Option("--retry-unavailable", help="Ask unavailable trials again.")
    ] = False,
    early_stop: Annotated[bool, typer.Option("--early-stop", help="Abandon a clearly worse candidate.")] = False,
    max_cost: Annotated[float | None, typer.Option(min=0, help="Stop before this invocation costs more.")] = None,
    max_tokens: Annotated[int | None, typer.Option(min=0, help="Stop before this invocation uses more tokens.")] = None,
    max_seconds: Annotated[float | None, typer.Option(min=0, help="Send nothing after this long.")] = None,
    require: Annotated[
        Decision | None,
        typer.Option(help="Exit with status 1 unless every candidate gets this verdict."),
    ] = None,
) -> None:
    """Probe the targets, or resume, then print the summary and write the report.

    \b
    Examples:
      prober run study.toml
      prober run study.toml --limit 50 --target jev
      prober run study.toml --repeats 2 --max-cost 5
    """
    from prober.run.options import RunOptions
    from prober.run.signals import exit_at_once, on_stop_signals

    options = RunOptions(
        out=out,
        targets=tuple(target or ()),
        repeats=repeats,
        repeat_share=repeat_share,
        limit=limit,
        retry_unavailable=retry_unavailable,
        early_stop=early_stop,
        max_cost=max_cost,
        max_tokens=max_tokens,
        max_seconds=max_seconds,
        link_latest=True,
        display="auto",
    )
    with on_stop_signals(exit_at_once):
        from prober.run.launch import run_blocking
        from prober.study.load import load_study

        result = run_blocking(load_study(study), options)
        reached = False
        if result.exit_status != 130 and all(stop.cause != "disk" for stop in result.stops.values()):
            reached = _summarise(result.folder, require)
    if result.exit_status:
        typer.echo()
        for name, stop in result.stops.items():
            typer.echo(printable(f"{name} stopped: {stop.message}", 1000))
        typer.echo(f"What finished is kept in {printable(str(result.folder))}; the same command resumes.")
    raise typer.Exit(result.exit_status or int(not reached))


def _summarise(folder: Path, require: Decision | None) -> bool:
    """Whether the required verdict, if any, was reached."""
    from prober.report.terminal import print_summary
    from prober.report.write import write_report
    from prober.scorer.score import score_run

    score = score_run(folder)
    try:
        report = write_report(folder, score)  # first, since printing ends at a closed pipe
    except OSError as error:
        raise StoppedError(
            f"{folder}: the trials are kept, but the report cannot be written: {error.strerror}"
        ) from None
    print_summary(score)
    typer.echo(f"Report: {printable(str(report))}")
    return require is None or score.reaches(require)
