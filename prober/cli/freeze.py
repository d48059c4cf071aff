from pathlib import Path
from typing import Annotated

import typer


def freeze(
    study: Annotated[Path, typer.Argument(help="The study file, or its folder.")] = Path("study.toml"),
    amend: Annotated[
        str | None,
        typer.Option(metavar="REASON", help="Accept changed labels or gates. Every later report shows the reason."),
    ] = None,
) -> None:
    """Fix the labels and gates before seeing any result. From then on a change is refused.

    Run it again to add a new source to the lock.

    \b
    Examples:
      prober freeze mine/study.toml
      prober freeze mine/study.toml --amend "Two categories were merged"
    """
    from prober.study.freezing import freeze_study
    from prober.study.load import read_study
    from prober.study.lock import lock_path
    from prober.text import printable

    loaded = read_study(study)
    lock, amendments = freeze_study(loaded, amend)
    for notice in loaded.notices:
        typer.echo(f"note: {printable(notice, 1000)}", err=True)
    for name, source in lock.sources.items():
        typer.echo(f"{source.labels_sha256}  labels of {name} ({source.count:,})")
    typer.echo(f"{lock.gates_sha256}  gates")
    for amendment in amendments:
        typer.echo(f"Recorded as a deviation: {printable(amendment, 1000)}")
    typer.echo(f"Frozen in {printable(str(lock_path(loaded.path)), 1000)}. Commit it with the study.")
