"""The options of the commands that run several stages: corpus building and audits."""

from pathlib import Path
from typing import TYPE_CHECKING

from prober.cli.run import MaxCost, MaxSeconds, MaxTokens, Retry

if TYPE_CHECKING:
    from prober.run.options import RunOptions

__all__ = ["MaxCost", "MaxSeconds", "MaxTokens", "Retry", "run_options"]


def run_options(
    out: Path | None, retry: bool, cost: float | None, tokens: int | None, seconds: float | None
) -> "RunOptions":
    from prober.run.options import RunOptions

    return RunOptions(
        out=out, retry_unavailable=retry, max_cost=cost, max_tokens=tokens, max_seconds=seconds, display="auto"
    )
