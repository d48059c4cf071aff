from pathlib import Path
from typing import Annotated, Literal

import typer

from prober.cli.help import described
from prober.text import printable
from prober.wording import say


@described("cli.report")
def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help=say("cli.folder"))],
    lang: Annotated[Literal["en", "zh"] | None, typer.Option(help=say("cli.lang"))] = None,
    gates: Annotated[Path | None, typer.Option(metavar="STUDY", help=say("cli.gates"))] = None,
) -> None:
    from prober.report.write import write_report
    from prober.scorer.score import score_run
    from prober.study.gates import read_gates

    page = write_report(folder, score_run(folder, read_gates(gates) if gates else None, keep=True), lang)
    for path in (page, page.with_name("report.md"), page.with_name("thresholds.json")):
        typer.echo(printable(str(path), 2000))
