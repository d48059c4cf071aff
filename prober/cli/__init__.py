"""The `prober` command. Each command's file imports its work only when it runs, so that --help is instant."""

import atexit
import gc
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
    label,
    report,
    run,
    schema,
    score,
    serve,
    status,
)
from prober.cli.help import described
from prober.cli.streams import ignore_closed_pipes
from prober.errors import ProberError
from prober.text import printable
from prober.wording import say

# Between searches for cycles. At Python's 700, imports and rows that hold none are searched again and again.
GC_ALLOCATIONS = 50_000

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
@described("cli.root")
def _root(
    context: typer.Context,
    version: bool = typer.Option(False, "--version", callback=_show_version, is_eager=True, help=say("cli.version")),
) -> None:
    # A pool of BLAS threads spins as numpy is imported. These need none, and start no program that would inherit this.
    if context.invoked_subcommand in ("score", "report", "compare", "export"):
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


for command in (
    init.init,
    check.check,
    run.run,
    label.label,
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
    app.add_typer(group, name=name, short_help=group.info.help, epilog=say("cli.example", command=example))

# Left alone, a list of commands cuts each summary off at the line's end.
for entry in (*app.registered_commands, *corpus.app.registered_commands, *audit.app.registered_commands):
    entry.short_help = (inspect.getdoc(entry.callback) or "").partition("\n")[0]


def main() -> None:
    gc.set_threshold(GC_ALLOCATIONS)
    atexit.register(gc.freeze)  # or the last search would walk every module
    ignore_closed_pipes()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as on stderr, for what the terminal's encoding lacks
    try:
        _check_names()
        app(prog_name="prober")
    except ProberError as error:
        for line in str(error).split("\n"):
            typer.echo(say("cli.error", message=printable(line, 2000)), err=True)
        sys.exit(error.exit_status)
    except OSError as error:
        file = f"{printable(os.fsdecode(error.filename))}: " if error.filename else ""
        typer.echo(say("cli.error", message=f"{file}{error.strerror or error}"), err=True)
        sys.exit(2)


def _check_names() -> None:
    """Paths end up in JSON and TOML, which cannot hold bytes that are not text."""
    for name in (*sys.argv[1:], str(Path.cwd())):
        try:
            name.encode()
        except UnicodeEncodeError:
            encoding = sys.getfilesystemencoding()
            raise ProberError(say("cli.bad_name", name=name, encoding=encoding)) from None
