"""What one invocation is asked to do, and how it ended."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from prober.store.manifest import Stop


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    out: Path | None = None  # by default a folder under `results`: the study's newest, or else a new one
    fresh: bool = False  # a new folder, and no answer from an earlier one
    results: Path = Path("results")
    targets: tuple[str, ...] = ()  # by default all
    repeats: int = 1
    repeat_share: float = 1.0  # of the samples, for the passes after the first
    limit: int | None = None
    retry_unavailable: bool = False
    early_stop: bool = False
    # Caps count what this invocation spends, over all its targets.
    max_cost: float | None = None
    max_tokens: int | None = None
    max_seconds: float | None = None
    stage: bool = False  # `out` is one stage of an audit or a build, so it has no history and no earlier folders
    link_latest: bool = False  # point results/latest at an explicit `out` too, if `results` exists
    display: Literal["auto", "quiet"] = "quiet"  # auto: bars on a terminal, JSON lines on a pipe


@dataclass(frozen=True)
class RunResult:
    folder: Path
    stops: dict[str, Stop]  # by target
    blocked: dict[str, str]
    notices: list[str]
    spent_cost: float = 0  # in this invocation, as the caps count it
    spent_tokens: int = 0

    @property
    def exit_status(self) -> int:
        causes = {stop.cause for stop in self.stops.values()} - {"early_stop"}
        return 130 if "interrupted" in causes else 3 if causes else 0
