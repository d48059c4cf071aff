"""prober corpus: build a labelled corpus."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from prober.cli.help import described
from prober.cli.stage_options import MaxCost, MaxSeconds, MaxTokens, Retry, run_options
from prober.text import printable
from prober.wording import say

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    help=say("corpus.help.group"),
)

BuildFile = Annotated[Path, typer.Argument(metavar="BUILD", help=say("corpus.help.build_file"))]
Export = Annotated[Path | None, typer.Option(help=say("corpus.help.export"))]
Parts = Annotated[int, typer.Option(min=1, max=1000, help=say("corpus.help.parts"))]


Out = Annotated[Path | None, typer.Option(help=say("corpus.help.out"))]


def _say(lines: Iterable[str]) -> None:
    for line in lines:
        typer.echo(printable(line, 2000))


@app.command()
@described("corpus.help.plan")
def plan(build_file: BuildFile, export: Export = None, parts: Parts = 1) -> None:
    from prober.builder.preview import preview

    _say(preview(build_file, export, parts))


@app.command()
@described("corpus.help.write")
def write(
    build_file: BuildFile,
    export: Export = None,
    parts: Parts = 1,
    out: Out = None,
    retry_unavailable: Retry = False,
    max_cost: MaxCost = None,
    max_tokens: MaxTokens = None,
    max_seconds: MaxSeconds = None,
) -> None:
    from prober.builder import commands

    _say(
        commands.write(
            build_file, run_options(out, retry_unavailable, max_cost, max_tokens, max_seconds), export, parts
        )
    )


@app.command()
@described("corpus.help.review")
def review(
    build_file: BuildFile,
    export: Export = None,
    parts: Parts = 1,
    out: Out = None,
    retry_unavailable: Retry = False,
    max_cost: MaxCost = None,
    max_tokens: MaxTokens = None,
    max_seconds: MaxSeconds = None,
) -> None:
    from prober.builder import commands

    _say(
        commands.review(
            build_file, run_options(out, retry_unavailable, max_cost, max_tokens, max_seconds), export, parts
        )
    )


@app.command()
@described("corpus.help.build")
def build(
    build_file: BuildFile,
    accept_disputes: Annotated[
        bool, typer.Option("--accept-disputes", help=say("corpus.help.accept_disputes"))
    ] = False,
    accept_quotas: Annotated[bool, typer.Option("--accept-quotas", help=say("corpus.help.accept_quotas"))] = False,
    replace: Annotated[bool, typer.Option("--replace", help=say("corpus.help.replace"))] = False,
    out: Out = None,
    retry_unavailable: Retry = False,
    max_cost: MaxCost = None,
    max_tokens: MaxTokens = None,
    max_seconds: MaxSeconds = None,
) -> None:
    from prober.builder import commands

    options = run_options(out, retry_unavailable, max_cost, max_tokens, max_seconds)
    _say(
        commands.finish(
            build_file, options, accept_disputes=accept_disputes, accept_quotas=accept_quotas, replace=replace
        )
    )
