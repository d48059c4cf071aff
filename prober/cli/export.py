from pathlib import Path
from typing import Annotated, Literal

import typer

from prober.cli.help import described
from prober.errors import InputError, Problem
from prober.text import printable
from prober.wording import say

EXCEL_ROWS = 2**20 - 1
SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t"}


@described("export.help.export")
def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help=say("cli.folder"))],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help=say("export.help.out"))] = None,
    separator: Annotated[
        Literal["comma", "semicolon", "tab"], typer.Option(help=say("export.help.separator"))
    ] = "comma",
    text: Annotated[bool, typer.Option(help=say("export.help.text"))] = True,
) -> None:
    from prober.files.text import replace_file
    from prober.report.csv import Export
    from prober.store.folder import RunFolder

    out = out or folder / "trials.csv"
    if str(out) != "-" and out.suffix.lower() not in (".csv", ".tsv", ".txt"):
        raise InputError(Problem(out, "", say("export.not_csv")))
    if not out.parent.is_dir() and folder.is_dir():
        raise InputError(Problem(out.parent, "", say("export.no_folder")))
    table = Export(RunFolder(folder), text=text)
    chunks = table.chunks(SEPARATORS[separator])
    if str(out) == "-":
        typer.get_binary_stream("stdout").writelines(chunks)
    else:
        replace_file(out, chunks)
        typer.echo(say("export.written", count=table.rows, path=printable(str(out), 2000)))
    if table.private_rows:
        typer.echo(say("export.private", count=table.private_rows), err=True)
    if table.rows > EXCEL_ROWS:
        typer.echo(say("export.too_long", count=EXCEL_ROWS), err=True)
