from pathlib import Path
from typing import Annotated, Literal

import typer

from prober.errors import InputError, Problem
from prober.text import printable

EXCEL_ROWS = 2**20 - 1
SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t"}


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run folder, finished or not.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="By default DIR/trials.csv; - for standard output.")
    ] = None,
    separator: Annotated[
        Literal["comma", "semicolon", "tab"], typer.Option(help="Excel wants semicolons where decimals have a comma.")
    ] = "comma",
    text: Annotated[bool, typer.Option(help="Include each sample's text.")] = True,
) -> None:
    """Write a run's trials as CSV, with labels and marks. Private sources are left out.

    \b
    Examples:
      prober export results/latest
      prober export results/latest --out - --no-text | head
    """
    from prober.files.text import replace_file
    from prober.report.csv import Export
    from prober.store.folder import RunFolder

    out = out or folder / "trials.csv"
    if str(out) != "-" and out.suffix.lower() not in (".csv", ".tsv", ".txt"):
        raise InputError(Problem(out, "", "the export is CSV, so give a name that ends in .csv, .tsv or .txt"))
    if not out.parent.is_dir() and folder.is_dir():
        raise InputError(Problem(out.parent, "", "no such folder"))
    table = Export(RunFolder(folder), text=text)
    chunks = table.chunks(SEPARATORS[separator])
    if str(out) == "-":
        typer.get_binary_stream("stdout").writelines(chunks)
    else:
        replace_file(out, chunks)
        typer.echo(f"{table.rows:,} trials: {printable(str(out), 2000)}")
    if table.private_rows:
        typer.echo(f"{table.private_rows:,} trials of private sources are left out.", err=True)
    if table.rows > EXCEL_ROWS:
        typer.echo(f"Excel opens only the first {EXCEL_ROWS:,} rows.", err=True)
