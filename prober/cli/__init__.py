"""The `prober` command. Each command's file imports its work only when it runs, so that --help is instant."""

import os
import sys

import typer

from prober import __version__
from prober.cli import (
    audit,
    check,
    compare,
    corpus,
    export,
    freeze,
    guard,
    init,
    report,
    run,
    schema,
    score,
    serve,
    status,
)
from prober.errors import ProberError
from prober.text import printable

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"prober {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: bool = typer.Option(False, "--version", callback=_show_version, is_eager=True, help="Show the version."),
) -> None:
    """Can a cheaper model replace the one you use, on your data, and can you trust the measurement?

    \b
    Examples:
      prober init demo && prober run demo/study.toml
      prober init mine --from tickets.xlsx --label category
      prober report results/latest

    \b
    Exit status: 0 done; 1 a required verdict was not reached; 2 bad input, nothing sent;
    3 stopped early, resumable; 130 interrupted, resumable.
    """


for command in (
    init.init,
    check.check,
    run.run,
    status.status,
    score.score,
    report.report,
    compare.compare,
    export.export,
    freeze.freeze,
    guard.guard,
    serve.serve,
    schema.schema,
):
    app.command()(command)
app.add_typer(corpus.app, name="corpus")
app.add_typer(audit.app, name="audit")


def main() -> None:
    try:
        app(prog_name="prober")
    except ProberError as error:
        for line in str(error).split("\n"):
            typer.echo(f"error: {printable(line, 2000)}", err=True)
        sys.exit(error.exit_status)
    except OSError as error:
        typer.echo(f"error: {printable(os.fsdecode(error.filename or ''))}: {error.strerror or error}", err=True)
        sys.exit(2)
