"""The options of the commands that run several stages: corpus building and audits."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from prober.run.options import RunOptions

Retry = Annotated[bool, typer.Option("--retry-unavailable", help="Ask again where a call brought no answer.")]
MaxCost = Annotated[float | None, typer.Option(min=0, help="Stop, resumably, once this much is spent.")]
MaxTokens = Annotated[int | None, typer.Option(min=0, help="Stop, resumably, after this many tokens.")]
MaxSeconds = Annotated[float | None, typer.Option(min=0, help="Stop, resumably, after this long.")]


def run_options(
    out: Path | None, retry: bool, cost: float | None, tokens: int | None, seconds: float | None
) -> "RunOptions":
    from prober.run.options import RunOptions

    return RunOptions(
        out=out, retry_unavailable=retry, max_cost=cost, max_tokens=tokens, max_seconds=seconds, display="auto"
    )
