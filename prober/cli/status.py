import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from prober.cli.help import described
from prober.text import printable
from prober.wording import say

if TYPE_CHECKING:
    from prober.run.progress.status import TargetStatus


@described("run.status.help")
def status(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help=say("run.status.folder"))] = Path("results/latest"),
    as_json: Annotated[bool, typer.Option("--json", help=say("run.status.json"))] = False,
    follow: Annotated[bool, typer.Option("--follow", help=say("run.status.follow"))] = False,
) -> None:
    import orjson

    from prober.run.progress.status import follow_log, read_status
    from prober.store.folder import RunFolder

    if follow:
        _print_until_unread(follow_log(RunFolder(folder)))
        return
    found = read_status(RunFolder(folder))
    if as_json:
        typer.echo(orjson.dumps(found, option=orjson.OPT_INDENT_2))
        return
    typer.echo(say(f"run.status.{found.state}", study=printable(found.study)))
    for name, target in found.targets.items():
        typer.echo(printable(f"  {_line(name, target)}", 1000))


def _line(name: str, target: "TargetStatus") -> str:
    from prober.run.progress.bars import describe

    if not target.planned:
        key = "run.status.target_blocked" if target.blocked else "run.status.target_not_selected"
        return say(key, name=name, cause=target.blocked)
    figures = (
        describe(target.progress) if target.progress else say("run.progress.unavailable", count=target.unavailable)
    )
    key = "run.status.target_stopped" if target.stopped else "run.status.target"
    return say(key, name=name, done=target.done, planned=target.planned, figures=figures, cause=target.stopped)


def _print_until_unread(lines: Iterable[bytes]) -> None:
    # Not through sys.stdout, which ignores a closed pipe: this would then never end.
    with suppress(BrokenPipeError), open(sys.stdout.fileno(), "wb", buffering=0, closefd=False) as out:
        out.writelines(lines)
