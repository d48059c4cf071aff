"""Several runs, one after another, under one set of caps: the stages of an audit or a corpus build."""

import time
from dataclasses import replace
from typing import Any

from prober.run.launch import run_blocking
from prober.run.options import RunOptions, RunResult
from prober.store.folder import RunFolder
from prober.store.manifest import Stop
from prober.study.study import Study
from prober.wording import say


class StageRunner:
    def __init__(self, options: RunOptions) -> None:
        self.cost, self.tokens = 0.0, 0
        self._options, self._started = options, time.monotonic()

    def run(self, study: Study, folder: RunFolder, repeats: int = 1) -> RunResult:
        """Run or resume one stage under what is left of the caps. A stage may gain samples, and never loses one."""
        if all(spec.traits.replayed for spec in study.spec.targets.values()):
            return run_blocking(study, RunOptions(out=folder.path, stage=True, repeats=repeats))
        left = self._left()
        if cap := next((name for name, amount in left.items() if amount <= 0), None):
            stop = Stop(
                cause="cap",
                message=say("running.stages.cap_used_up", cap=cap.replace("_", "-"), stage=folder.path.name),
            )
            return RunResult(folder.path, dict.fromkeys(study.spec.targets, stop), {}, [])
        result = run_blocking(study, replace(self._options, out=folder.path, stage=True, repeats=repeats, **left))
        self.cost += result.spent_cost
        self.tokens += result.spent_tokens
        return result

    def _left(self) -> dict[str, Any]:
        spent = {"max_cost": self.cost, "max_tokens": self.tokens, "max_seconds": time.monotonic() - self._started}
        return {name: cap - used for name, used in spent.items() if (cap := getattr(self._options, name)) is not None}
