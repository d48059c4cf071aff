"""`prober guard`."""

from pathlib import Path
from typing import Annotated

import typer

from prober.cli.help import described
from prober.wording import say


@described("guard.help.command")
def guard(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help=say("guard.help.paths"))],
    as_json: Annotated[bool, typer.Option("--json", help=say("guard.help.json"))] = False,
    save: Annotated[Path | None, typer.Option(metavar="FILE", help=say("guard.help.save"))] = None,
    record: Annotated[Path | None, typer.Option(metavar="FILE", help=say("guard.help.record"))] = None,
    self_test: Annotated[bool, typer.Option("--self-test", help=say("guard.help.self_test"))] = False,
    strict: Annotated[bool, typer.Option("--strict", help=say("guard.help.strict"))] = False,
) -> None:
    import orjson

    from prober.guard.context.recording import record_context
    from prober.guard.history.archive import Archive
    from prober.guard.history.saved_scans import SavedScan
    from prober.guard.history.scan import scan
    from prober.guard.selftest import history as selftest
    from prober.report import scan as display
    from prober.text import printable

    if record:
        if as_json or save or self_test or strict:
            raise typer.BadParameter(say("guard.record.alone"), param_hint="--record")
        documents = record_context(record, paths)
        typer.echo(printable(say("guard.record.done", count=len(documents), path=str(record)), 1000))
        return
    if self_test and save:
        raise typer.BadParameter(say("guard.self_test.no_save"), param_hint="--save")
    earlier = SavedScan(save) if save else None
    archive = Archive.read(paths, earlier.recall if earlier else None)
    if self_test:
        tested = selftest.self_test(archive)
        if as_json:
            typer.echo(orjson.dumps(tested))
        else:
            display.print_self_test(tested)
        raise typer.Exit(0 if tested.passed else 1)

    found = scan(archive)
    saved = earlier.save(found.findings, archive.runs) if earlier else None
    if as_json:
        typer.echo(orjson.dumps({**vars(found), "saved": saved}))
    else:
        display.print_scan(found)
        if saved:
            display.print_saved(saved)
    if strict and not (found.findings and found.clear.hits == found.clear.total):
        raise typer.Exit(1)
