"""Several runs, one after another, under one set of caps: the stages of an audit or a corpus build."""

import time
from dataclasses import replace
from typing import Any

from prober.run.launch import run_blocking
from prober.run.options import RunOptions, RunResult
from prober.study.study import Study


class StageRunner:
    def __init__(self, options: RunOptions) -> None:
        self.cost, self.tokens = 0.0, 0
        self._options, self._started = options, time.monotonic()

    def used_up(self) -> str | None:
        """The name of a cap of which nothing is left, such as "max_cost"."""
        return next((name for name, amount in self._left().items() if amount <= 0), None)

    def run(self, study: Study, **changes: Any) -> RunResult:
        """Run under what is left of the caps, with these changes to the other options."""
        result = run_blocking(study, replace(self._options, **changes, **self._left()))
        self.cost += result.spent_cost
        self.tokens += result.spent_tokens
        return result

    def _left(self) -> dict[str, Any]:
        spent = {"max_cost": self.cost, "max_tokens": self.tokens, "max_seconds": time.monotonic() - self._started}
        return {name: cap - used for name, used in spent.items() if (cap := getattr(self._options, name)) is not None}
