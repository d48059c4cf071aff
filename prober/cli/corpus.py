"""prober corpus: build a labelled corpus."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from prober.cli.stage_options import MaxCost, MaxSeconds, MaxTokens, Retry, run_options
from prober.text import printable

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    help="Build a corpus label-first, with a blind review. Each step runs or resumes the ones before it.",
)

BuildFile = Annotated[Path, typer.Argument(metavar="BUILD", help="The build file.")]
Export = Annotated[
    Path | None, typer.Option(help="Save the prompts: a sheet to read, or requests if it ends in .jsonl.")
]
Parts = Annotated[int, typer.Option(min=1, max=1000, help="Split the export into this many files.")]


Out = Annotated[
    Path | None, typer.Option(help="The folder for the writer's and reviewer's runs; by default under results/.")
]


def _say(lines: Iterable[str]) -> None:
    for line in lines:
        typer.echo(printable(line, 2000))


@app.command()
def plan(build_file: BuildFile, export: Export = None, parts: Parts = 1) -> None:
    """Check a build file, and fix every label, persona and length. Sends nothing.

    \b
    Examples:
      prober corpus plan build.toml
      prober corpus plan build.toml --export plan.md --parts 4
    """
    from prober.builder.preview import preview

    _say(preview(build_file, export, parts))


@app.command()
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
    """Have the replies written, and screen them.

    --export saves the items that still lack an accepted reply.

    \b
    Examples:
      prober corpus write build.toml --max-cost 5
      prober corpus write build.toml --export again.md
    """
    from prober.builder import commands

    _say(
        commands.write(
            build_file, run_options(out, retry_unavailable, max_cost, max_tokens, max_seconds), export, parts
        )
    )


@app.command()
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
    """Have the screened replies labelled blind, and show the disputes.

    --export asks no reviewer: it saves the replies that have no recorded review, without their labels.

    \b
    Examples:
      prober corpus review build.toml --max-cost 5
      prober corpus review build.toml --export review.md
    """
    from prober.builder import commands

    _say(
        commands.review(
            build_file, run_options(out, retry_unavailable, max_cost, max_tokens, max_seconds), export, parts
        )
    )


@app.command()
def build(
    build_file: BuildFile,
    accept_disputes: Annotated[
        bool, typer.Option("--accept-disputes", help="Go on above 15% disputed, as a recorded deviation.")
    ] = False,
    accept_quotas: Annotated[
        bool, typer.Option("--accept-quotas", help="Go on over 20% off a quota, as a recorded deviation.")
    ] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Write over a corpus that is frozen or was edited.")
    ] = False,
    out: Out = None,
    retry_unavailable: Retry = False,
    max_cost: MaxCost = None,
    max_tokens: MaxTokens = None,
    max_seconds: MaxSeconds = None,
) -> None:
    """Write, screen and review, then save the corpus, its disputes and its card.

    Exit status 1 means that it failed a limit, and no corpus was saved.

    \b
    Examples:
      prober corpus build build.toml
      prober corpus build build.toml --accept-disputes
    """
    from prober.builder import commands

    options = run_options(out, retry_unavailable, max_cost, max_tokens, max_seconds)
    _say(
        commands.finish(
            build_file, options, accept_disputes=accept_disputes, accept_quotas=accept_quotas, replace=replace
        )
    )
