from pathlib import Path
from typing import Annotated

import typer

from prober.records import Decision


def score(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run folder, finished or not.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print every figure as JSON.")] = False,
    gates: Annotated[
        Path | None, typer.Option(metavar="STUDY", help="Judge by this study file's gates; marked as post hoc.")
    ] = None,
    require: Annotated[
        Decision | None,
        typer.Option(help="Exit with status 1 unless every candidate gets this verdict."),
    ] = None,
) -> None:
    """Score a run folder, offline. Nothing is sent or written.

    \b
    Examples:
      prober score results/latest
      prober score results/latest --json --require adopt
      prober score results/latest --gates stricter.toml
    """
    from prober.scorer.results import json_bytes
    from prober.scorer.score import score_run
    from prober.study.gates import read_gates

    scored = score_run(folder, read_gates(gates) if gates else None)
    if as_json:
        typer.echo(json_bytes(scored))
    else:
        from prober.report.terminal import print_summary

        print_summary(scored)
    if require and not scored.reaches(require):
        typer.echo(f"The required verdict, {require}, was not reached.", err=True)
        raise typer.Exit(1)
