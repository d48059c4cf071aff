from pathlib import Path
from typing import Annotated, Literal

import typer

from prober.cli.help import described
from prober.cli.score import not_reached
from prober.wording import say


@described("verdict.help.compare")
def compare(
    before: Annotated[Path, typer.Argument(help=say("verdict.help.before"))],
    after: Annotated[Path, typer.Argument(help=say("verdict.help.after"))],
    target: Annotated[list[str] | None, typer.Option(metavar="NAME|OLD=NEW", help=say("verdict.help.target"))] = None,
    as_json: Annotated[bool, typer.Option("--json", help=say("verdict.help.compare_json"))] = False,
    require: Annotated[
        Literal["adopt", "reject", "insufficient_data", "no_drift"] | None,
        typer.Option(help=say("verdict.help.compare_require")),
    ] = None,
) -> None:
    from prober.report.comparison import print_comparison
    from prober.scorer.compare import compare_runs
    from prober.scorer.results import json_bytes

    comparison = compare_runs(before, after, target)
    if as_json:
        typer.echo(json_bytes(comparison))
    else:
        print_comparison(comparison, require)
    if require and not comparison.reaches(require):
        raise not_reached(require)
