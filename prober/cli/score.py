from pathlib import Path
from typing import Annotated, Literal

import typer

from prober.cli.help import described
from prober.wording import say

Requirement = Literal["adopt", "reject", "insufficient_data", "plan"]


@described("verdict.help.score")
def score(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help=say("verdict.help.folder"))],
    as_json: Annotated[bool, typer.Option("--json", help=say("verdict.help.json"))] = False,
    gates: Annotated[Path | None, typer.Option(metavar="STUDY", help=say("verdict.help.gates"))] = None,
    require: Annotated[Requirement | None, typer.Option(help=say("verdict.help.require"))] = None,
) -> None:
    from prober.scorer.results import json_bytes
    from prober.scorer.score import score_run
    from prober.study.gates import read_gates

    scored = score_run(folder, read_gates(gates) if gates else None, rows=False)
    if as_json:
        typer.echo(json_bytes(scored))
    else:
        from prober.report.terminal import print_summary

        print_summary(scored)
    if require and not scored.reaches(require):
        raise not_reached(require)


def not_reached(required: str) -> typer.Exit:
    """Says what was required, and gives the exit to raise."""
    code = required if required in ("plan", "no_drift") else "decision"
    typer.echo(say(f"verdict.required.{code}", decision=required), err=True)
    return typer.Exit(1)
