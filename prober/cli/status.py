from pathlib import Path
from typing import Annotated

import typer

from prober.text import printable


def status(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")] = Path("results/latest"),
    as_json: Annotated[bool, typer.Option("--json", help="Print it as JSON.")] = False,
) -> None:
    """Show how far a run has got, also while it runs in another terminal.

    \b
    Examples:
      prober status
      watch prober status results/latest
    """
    import orjson

    from prober.run.progress.bars import describe
    from prober.run.progress.status import read_status
    from prober.store.folder import RunFolder

    found = read_status(RunFolder(folder))
    if as_json:
        typer.echo(orjson.dumps(found, option=orjson.OPT_INDENT_2))
        return
    typer.echo(f"{printable(found.study)}: {found.state}")
    for name, target in found.targets.items():
        if not target.planned:
            line = f"blocked: {target.blocked}" if target.blocked else "not selected"
        else:
            figures = describe(target.progress) if target.progress else f"{target.unavailable:,} unavailable"
            line = f"{target.done:,} of {target.planned:,} trials, {figures}"
            line += f"; stopped: {target.stopped}" if target.stopped else ""
        typer.echo(printable(f"  {name}: {line}", 1000))
