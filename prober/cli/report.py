from pathlib import Path
from typing import Annotated, Literal

import typer

from prober.text import printable


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run folder, finished or not.")],
    lang: Annotated[Literal["en", "zh"] | None, typer.Option(help="By default the study's language.")] = None,
    gates: Annotated[
        Path | None, typer.Option(metavar="STUDY", help="Judge by this study file's gates; marked as post hoc.")
    ] = None,
) -> None:
    """Write report.html, report.md and thresholds.json into a run folder, offline.

    \b
    Examples:
      prober report results/latest
      prober report results/latest --lang zh
      prober report results/latest --gates stricter.toml
    """
    from prober.report.write import write_report
    from prober.scorer.score import score_run
    from prober.study.gates import read_gates

    page = write_report(folder, score_run(folder, read_gates(gates) if gates else None), lang)
    for path in (page, page.with_name("report.md"), page.with_name("thresholds.json")):
        typer.echo(printable(str(path), 2000))
