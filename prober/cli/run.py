from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from prober.cli.help import described
from prober.cli.score import Requirement, not_reached
from prober.errors import StoppedError
from prober.text import printable
from prober.wording import say

if TYPE_CHECKING:
    from prober.scorer.results import RunScore

MAX_OLD_SHARE = 0.1  # so that a small pilot of last week does not fail the full run

StudyPath = Annotated[Path, typer.Argument(metavar="STUDY", help=say("running.help.study"))]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help=say("running.help.out"))]
Fresh = Annotated[bool, typer.Option("--fresh", help=say("running.help.fresh"))]
Repeats = Annotated[int, typer.Option(min=1, max=1000, help=say("running.help.repeats"))]
RepeatShare = Annotated[float, typer.Option(help=say("running.help.repeat_share"))]
Targets = Annotated[list[str] | None, typer.Option("--target", metavar="NAME", help=say("running.help.target"))]
Limit = Annotated[int | None, typer.Option(min=1, help=say("running.help.limit"))]
Retry = Annotated[bool, typer.Option("--retry-unavailable", help=say("running.help.retry"))]
MaxCost = Annotated[float | None, typer.Option(min=0, help=say("running.help.max_cost"))]
MaxTokens = Annotated[int | None, typer.Option(min=0, help=say("running.help.max_tokens"))]
MaxSeconds = Annotated[float | None, typer.Option(min=0, help=say("running.help.max_seconds"))]


@described("running.help.run")
def run(
    study: StudyPath,
    out: Out = None,
    fresh: Fresh = False,
    repeats: Repeats = 1,
    repeat_share: RepeatShare = 1.0,
    target: Targets = None,
    limit: Limit = None,
    retry_unavailable: Retry = False,
    early_stop: Annotated[bool, typer.Option("--early-stop", help=say("running.help.early_stop"))] = False,
    max_cost: MaxCost = None,
    max_tokens: MaxTokens = None,
    max_seconds: MaxSeconds = None,
    require: Annotated[Requirement | None, typer.Option(help=say("running.help.require"))] = None,
) -> None:
    from prober.run.options import RunOptions
    from prober.run.signals import exit_at_once, on_stop_signals

    options = RunOptions(
        out=out,
        fresh=fresh,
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
        score = None
        if result.exit_status != 130 and all(stop.cause != "disk" for stop in result.stops.values()):
            score = _summarise(result.folder)
        if result.exit_status:
            typer.echo()
            for name, stop in result.stops.items():
                typer.echo(printable(say("running.stopped", name=name, why=stop.message), 1000))
            if result.folder.exists():
                typer.echo(
                    printable(say("running.kept_fresh" if fresh else "running.kept", folder=result.folder), 1000)
                )
            raise typer.Exit(result.exit_status)
    if require and score:
        stale = list(_not_measured(score, require, result.folder))
        for line in stale:
            typer.echo(printable(line, 1000), err=True)
        if not score.reaches(require):
            raise not_reached(require)
        raise typer.Exit(int(bool(stale)))


def _summarise(folder: Path) -> "RunScore":
    from prober.report.terminal import print_summary
    from prober.report.write import write_report
    from prober.scorer.score import score_run

    score = score_run(folder, keep=True)
    try:
        report = write_report(folder, score)
    except OSError as error:
        raise StoppedError(say("running.no_report", folder=folder, cause=error.strerror)) from None
    print_summary(score)
    typer.echo(printable(say("running.report", path=report), 1000))
    return score


def _not_measured(score: "RunScore", require: Requirement, folder: Path) -> Iterator[str]:
    """Old answers say nothing of a model that may have changed since, so they meet no requirement of a run."""
    from prober.store.manifest import MEASUREMENT_HOURS
    from prober.study.targets import TRAITS

    live = {name: record for name, record in score.record.targets.items() if TRAITS[record.kind].live}
    answers = {name: sum(score.targets[name].models.values()) for name in live}
    for name, record in live.items():
        if record.replaces and (reused := record.reused):
            advice = {"name": name, "folder": folder, "require": require}
            if answers[name] <= reused.count:
                yield say("running.asked_nothing", date=reused.last[:10], **advice)
            elif reused.old > MAX_OLD_SHARE * answers[name]:
                rule = {"share": MAX_OLD_SHARE, "hours": MEASUREMENT_HOURS}
                yield say("running.too_old", old=reused.old, total=answers[name], **rule, **advice)
