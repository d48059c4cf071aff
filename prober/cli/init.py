import shlex
from pathlib import Path
from typing import Annotated, Any

import typer


def _column(meaning: str) -> Any:
    return typer.Option(metavar="COLUMN", help=meaning)


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write study.toml.")],
    file: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="Your labelled rows: CSV, TSV, XLSX, JSONL or JSON.")
    ] = None,
    label: Annotated[list[str] | None, _column("A column of labels. Repeat it for several questions.")] = None,
    ordered: Annotated[list[str] | None, _column("A column of labels that are figures on a scale.")] = None,
    state: Annotated[list[str] | None, _column("A column that targets see. Repeatable; by default inferred.")] = None,
    id: Annotated[str | None, _column("The samples' ids; by default `id`, else the row's position.")] = None,
    stratum: Annotated[str | None, _column("Groups in each of which accuracy is gated.")] = None,
    cluster: Annotated[str | None, _column("What samples share as an origin, such as a conversation.")] = None,
    sheet: Annotated[str | None, typer.Option(help="The workbook's sheet; by default the one with the labels.")] = None,
    encoding: Annotated[str | None, typer.Option(help="The file's encoding; by default detected.")] = None,
    private: Annotated[bool, typer.Option("--private", help="Keep the text out of run folders and reports.")] = False,
    example_share: Annotated[
        float, typer.Option(min=0.01, max=0.99, help="The share of rows that trains the local targets.")
    ] = 0.5,
    seed: Annotated[int, typer.Option(min=0, max=2**63 - 1, help="Fixes the split.")] = 0,
) -> None:
    """Write a study that runs as it is: the bundled one, or one for your own file. Nothing is sent or overwritten.

    \b
    Examples:
      prober init demo
      prober init mine --from tickets.xlsx --label category --label urgent
      prober init mine --from chats.jsonl --label meta.intent --state text --private
    """
    from prober.errors import ProberError
    from prober.init.create import copy_bundled, create_from_file
    from prober.init.options import InitOptions
    from prober.study.load import STUDY_FILE
    from prober.text import printable

    labels = list(dict.fromkeys([*(label or ()), *(ordered or ())]))
    if file is None and any((labels, state, id, stratum, cluster, sheet, encoding, private)):
        raise ProberError("these options describe your own file; name it with --from FILE")
    if file is None:
        told = copy_bundled(folder)
    else:
        request = InitOptions(
            file.expanduser(),
            labels,
            state=state or (),
            ordered=ordered or (),
            id=id,
            stratum=stratum,
            cluster=cluster,
            sheet=sheet,
            encoding=encoding,
            private=private,
            example_share=example_share,
            seed=seed,
        )
        told = create_from_file(folder, request)
    for line in (*told, f"Next: prober run {shlex.quote(str(folder / STUDY_FILE))}"):
        typer.echo(printable(line, 1000))
