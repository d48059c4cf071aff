from pathlib import Path
from typing import Annotated

import typer

from prober.records import Decision


def compare(
    before: Annotated[Path, typer.Argument(help="The earlier run folder.")],
    after: Annotated[Path, typer.Argument(help="The later run folder. Its accuracy gates apply.")],
    target: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME|OLD=NEW", help="Which to compare; by default every target that ran in both."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the comparison as JSON.")] = False,
    require: Annotated[
        Decision | None,
        typer.Option(help="Exit with status 1 unless every target gets this verdict."),
    ] = None,
) -> None:
    """Pair two runs on the same samples: what the later one fixes, and what it breaks.

    \b
    Examples:
      prober compare results/january results/latest
      prober compare results/a results/b --target jev=jev-next --require adopt
    """
    from prober.report.comparison import print_comparison
    from prober.scorer.compare import compare_runs
    from prober.scorer.results import json_bytes

    comparison = compare_runs(before, after, target)
    if as_json:
        typer.echo(json_bytes(comparison))
    else:
        print_comparison(comparison)
    if require and not comparison.reaches(require):
        typer.echo(f"The required verdict, {require}, was not reached.", err=True)
        raise typer.Exit(1)
