"""The `prober` command. Each command's file imports its work only when it runs, so that --help is instant."""

import inspect
import io
import os
import sys
from pathlib import Path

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

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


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
    Exit status:
      0    done, whatever the verdict
      1    a required verdict or check was not reached
      2    bad input; nothing was sent
      3    stopped early; the same command resumes
      130  interrupted; the same command resumes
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
for name, group, example in (
    ("corpus", corpus.app, "prober corpus build build.toml"),
    ("audit", audit.app, "prober audit init style && prober audit run style/audit.toml"),
):
    app.add_typer(group, name=name, short_help=group.info.help, epilog=f"\b\nExample:\n  {example}")

# Left alone, a list of commands cuts each summary off at the line's end.
for entry in (*app.registered_commands, *corpus.app.registered_commands, *audit.app.registered_commands):
    entry.short_help = (inspect.getdoc(entry.callback) or "").partition("\n")[0]


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as on stderr, for what the terminal's encoding lacks
    try:
        _check_names()
        app(prog_name="prober")
    except ProberError as error:
        for line in str(error).split("\n"):
            typer.echo(f"error: {printable(line, 2000)}", err=True)
        sys.exit(error.exit_status)
    except OSError as error:
        file = f"{printable(os.fsdecode(error.filename))}: " if error.filename else ""
        typer.echo(f"error: {file}{error.strerror or error}", err=True)
        sys.exit(2)


def _check_names() -> None:
    """Paths end up in JSON and TOML, which cannot hold bytes that are not text."""
    for name in (*sys.argv[1:], str(Path.cwd())):
        try:
            name.encode()
        except UnicodeEncodeError:
            encoding = sys.getfilesystemencoding()
            raise ProberError(f"{name}: this name is not valid {encoding}; rename it, or change the locale") from None
