from pathlib import Path
from typing import Annotated

import typer

from prober.cli.help import described
from prober.cli.run import StudyPath
from prober.text import printable
from prober.wording import say


@described("freeze.help.command")
def freeze(
    study: StudyPath = Path("study.toml"),
    amend: Annotated[str | None, typer.Option(metavar="REASON", help=say("freeze.help.amend"))] = None,
) -> None:
    from prober.study.freezing import freeze_study
    from prober.study.load import read_study
    from prober.study.lock import lock_path

    loaded = read_study(study)
    lock, amendments = freeze_study(loaded, amend)
    for notice in loaded.notices:
        typer.echo(printable(say("freeze.note", notice=notice), 1000), err=True)
    lines = [
        *(
            say("freeze.labels_digest", digest=s.labels_sha256, name=name, count=s.count)
            for name, s in lock.sources.items()
        ),
        say("freeze.gates_digest", digest=lock.gates_sha256),
        *(say("freeze.recorded", amendment=amendment) for amendment in amendments),
        say("freeze.done", path=lock_path(loaded.path)),
    ]
    typer.echo("\n".join(printable(line, 1000) for line in lines))
