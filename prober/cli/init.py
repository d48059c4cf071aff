from pathlib import Path
from typing import Annotated, Any

import typer

from prober.cli.help import described
from prober.wording import say


def _column(key: str) -> Any:
    return typer.Option(metavar="COLUMN", help=say(f"init.help.{key}"))


@described("init.help.command")
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help=say("init.help.folder"))],
    files: Annotated[list[Path] | None, typer.Option("--from", metavar="FILE", help=say("init.help.from"))] = None,
    label: Annotated[list[str] | None, _column("label")] = None,
    answer: Annotated[list[str] | None, _column("answer")] = None,
    model: Annotated[list[str] | None, typer.Option(metavar="NAME", help=say("init.help.model"))] = None,
    prompt: Annotated[str | None, typer.Option(metavar="NAME", help=say("init.help.prompt"))] = None,
    rows: Annotated[int | None, typer.Option(min=2, max=1_000_000, help=say("init.help.rows"))] = None,
    show_text: Annotated[bool, typer.Option("--show-text", help=say("init.help.show_text"))] = False,
    private: Annotated[bool, typer.Option("--private", help=say("init.help.private"))] = False,
    ordered: Annotated[list[str] | None, _column("ordered")] = None,
    state: Annotated[list[str] | None, _column("state")] = None,
    id: Annotated[str | None, _column("id")] = None,
    stratum: Annotated[str | None, _column("stratum")] = None,
    cluster: Annotated[str | None, _column("cluster")] = None,
    sheet: Annotated[str | None, typer.Option(help=say("init.help.sheet"))] = None,
    encoding: Annotated[str | None, typer.Option(help=say("init.help.encoding"))] = None,
    example_share: Annotated[float, typer.Option(min=0.01, max=0.99, help=say("init.help.example_share"))] = 0.5,
    seed: Annotated[int, typer.Option(min=0, max=2**63 - 1, help=say("init.help.seed"))] = 0,
) -> None:
    from prober.errors import ProberError
    from prober.init.create import copy_bundled, create_from_file
    from prober.init.options import InitOptions
    from prober.text import printable

    labels = list(
        dict.fromkeys([*(label or ()), *(column for column in ordered or () if column not in (answer or ()))])
    )
    about_a_file = (
        labels,
        answer,
        model,
        prompt,
        rows,
        show_text,
        private,
        state,
        id,
        stratum,
        cluster,
        sheet,
        encoding,
    )
    if not files and any(about_a_file):
        raise ProberError(say("init.needs_from"))
    if private and show_text:
        raise ProberError(say("init.private_or_shown"))
    if not files:
        told = copy_bundled(folder)
    else:
        options = InitOptions(
            files[0].expanduser(),
            labels,
            state=state or (),
            ordered=ordered or (),
            id=id,
            stratum=stratum,
            cluster=cluster,
            sheet=sheet,
            encoding=encoding,
            private=private,
            example_share=example_share,
            seed=seed,
            answers=answer or (),
            more_files=[file.expanduser() for file in files[1:]],
            models=model or (),
            prompt=prompt,
            rows=rows,
            show_text=show_text,
        )
        told = create_from_file(folder, options)
    for line in told:
        typer.echo(printable(line, 1000))
