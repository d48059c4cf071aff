"""prober serve"""

from pathlib import Path
from typing import Annotated

import typer

from prober.cli.help import described
from prober.text import printable
from prober.wording import say


@described("baseline.help.serve")
def serve(
    study: Annotated[Path, typer.Argument(help=say("baseline.help.study"))],
    target: Annotated[str | None, typer.Option(help=say("baseline.help.target"))] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help=say("baseline.help.port"))] = 8787,
    host: Annotated[str, typer.Option(help=say("baseline.help.host"))] = "127.0.0.1",
    key_env: Annotated[str | None, typer.Option(help=say("baseline.help.key_env"))] = None,
) -> None:
    from prober.baseline.standalone import serve_study

    serve_study(study, target, host, port, key_env, lambda line: typer.echo(printable(line, 2000)))
