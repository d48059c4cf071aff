"""prober serve"""

from pathlib import Path
from typing import Annotated

import typer

from prober.text import printable


def serve(
    study: Annotated[Path, typer.Argument(help="The study file.")],
    target: Annotated[str | None, typer.Option(help="The local target to serve; by default the first.")] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8787,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    key_env: Annotated[str | None, typer.Option(help="A variable that holds the key that clients must send.")] = None,
) -> None:
    """Train a local baseline and serve it over /v1/systemone, until Ctrl-C.

    \b
    Examples:
      prober serve demo/study.toml
      prober serve demo/study.toml --target nearest --port 9000 --key-env BASELINE_KEY
    """
    from prober.baseline.standalone import serve_study

    serve_study(study, target, host, port, key_env, lambda line: typer.echo(printable(line, 2000)))
