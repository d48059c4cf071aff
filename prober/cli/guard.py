"""`prober guard`."""

from pathlib import Path
from typing import Annotated

import typer


def guard(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="History files, run folders, or folders that hold them.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print one finding a run, as JSON.")] = False,
    save: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Save the verdicts. If FILE has earlier ones, list what changed first."),
    ] = None,
    self_test: Annotated[
        bool, typer.Option("--self-test", help="Plant faults in copies of these runs, and count what is caught.")
    ] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 unless every run is clear.")] = False,
) -> None:
    """Void the past runs that measured nothing: leaked answers, unequal conditions, drift.

    \b
    Examples:
      prober guard results history.jsonl
      prober guard results --save verdicts.json
      prober guard history.jsonl --self-test
    """
    import orjson

    from prober.guard.history import display
    from prober.guard.history.archive import Archive
    from prober.guard.history.saved_scans import save_verdicts
    from prober.guard.history.scan import scan
    from prober.guard.selftest import history as selftest

    if self_test and save:
        raise typer.BadParameter("the self-test gives no verdicts to save", param_hint="--save")
    archive = Archive.read(paths)
    if self_test:
        tested = selftest.self_test(archive)
        if as_json:
            typer.echo(orjson.dumps(tested))
        else:
            display.print_self_test(tested)
        raise typer.Exit(0 if tested.passed else 1)

    found = scan(archive)
    saved = save_verdicts(save, found.findings) if save else None
    if as_json:
        typer.echo(orjson.dumps({**vars(found), "saved": saved}))
    else:
        display.print_scan(found)
        if saved:
            display.print_saved(saved)
    if strict and not (found.findings and found.clear.hits == found.clear.total):
        raise typer.Exit(1)
