"""One invocation: the selected targets side by side, from the first request to the last line on disk."""

import math
import time
from itertools import count
from statistics import median

import anyio
from structlog.typing import FilteringBoundLogger

from prober.guard.context.recorder import record_evidence
from prober.run.caps.budget import Budget
from prober.run.clock import Clock
from prober.run.keeper import Keeper
from prober.run.pacing.pacer import Pacer
from prober.run.progress.bars import Display
from prober.run.setup.opening import OpenRun
from prober.run.signals import Interrupts
from prober.run.target_run import TargetRun
from prober.store.manifest import Stop
from prober.study.study import Study
from prober.targets.base import Failure, Target
from prober.targets.registry import connect
from prober.wording import say

TICK_S, TICKS_A_REPORT = 0.05, 20


class Invocation:
    def __init__(self, run: OpenRun, log: FilteringBoundLogger, display: Display) -> None:
        names, pacers = [name for name, target in run.prepared.items() if not target.blocked], _pacers(run.study)
        self._run, self._log, self._display = run, log, display
        self.budget, self._clock, self._keeper = Budget(run.options), Clock(), Keeper(run, names)
        self.target_runs = {
            name: TargetRun(
                run, name, pacer=pacers[name], budget=self.budget, clock=self._clock, keeper=self._keeper, log=log
            )
            for name in names
        }
        self._active: list[TargetRun] = []
        self._interrupted = Stop(cause="interrupted", message=say("run.stop.interrupted"))

    async def run(self, interrupts: Interrupts) -> None:
        self._pass_on_stops()
        for target_run in self.target_runs.values():  # so that `status` finds every target's figures in the log
            if not target_run.unfinished:
                target_run.log.info("progress", **target_run.progress())
        async with anyio.create_task_group() as background:
            sending = anyio.CancelScope()
            background.start_soon(self._watch, interrupts, sending)
            background.start_soon(self._sync)
            if self._run.options.max_seconds is not None:
                background.start_soon(self._stop_after, self._run.options.max_seconds)
            with self._clock, sending:
                # Files are replayed first: they would keep the loop busy, and add to live targets' latency.
                for replayed in (True, False):
                    async with anyio.create_task_group() as target_runs:
                        for target_run in self.target_runs.values():
                            if target_run.prepared.traits.replayed == replayed and target_run.unfinished:
                                target_runs.start_soon(self._run_target, target_run)
            background.cancel_scope.cancel()
        self._pass_on_stops()

    def stop_of(self, target_run: TargetRun) -> Stop | None:
        """Why this target's part ended short, if it did."""
        stop = target_run.pool.stop
        if target_run.unfinished or (stop and not self._run.folder.exists()):
            return stop or self._interrupted
        # A candidate that has answered everything still stopped early if its incumbent was stopped for it.
        incumbent = self.target_runs.get(self._run.study.spec.targets[target_run.name].replaces or "")
        return stop if stop and stop.cause == "early_stop" and incumbent and incumbent.unfinished else None

    def _halt(self, stop: Stop) -> None:
        for target_run in self.target_runs.values():
            target_run.pool.halt(stop)

    def _pass_on_stops(self) -> None:
        """A pool learns of a stop with its next trial. This tells those that are waiting."""
        self._keeper.check_folder()
        for name, target_run in self.target_runs.items():
            if stop := self._keeper.stop_for(name):
                target_run.pool.halt(stop)

    async def _run_target(self, target_run: TargetRun) -> None:
        try:
            with target_run.pool.starting():
                async with connect(self._run.study, target_run.name) as target:
                    await self._drive(target_run, target)
        except Failure as failure:
            message = say("run.stop.did_not_start", reason=failure.reason, detail=failure.detail)
            target_run.pool.halt(Stop(cause="unreachable", message=message))
        except Exception as bug:
            target_run.pool.crashed(bug)
        del self._keeper.taken[target_run.name]

    async def _drive(self, target_run: TargetRun, target: Target) -> None:
        self._record_evidence(target_run, target)
        target_run.log.info(
            "target.started", model=target_run.prepared.model, done=target_run.done, planned=target_run.planned
        )
        self._active.append(target_run)
        self._display.progress(target_run.name, target_run.progress())
        try:
            await target_run.drive(target)
        finally:
            self._active.remove(target_run)
            self._report(target_run)
            self._record_evidence(target_run, target)

    def _record_evidence(self, target_run: TargetRun, target: Target) -> None:
        run = self._run
        try:
            if run.folder.exists():  # a folder that was deleted must not come back in part
                cwd = getattr(target, "cwd", None)
                record_evidence(run.study, target_run.name, run.folder, target_run.prepared.secrets, cwd)
        except OSError as error:
            self._keeper.disk_failed(error)
        self._pass_on_stops()

    async def _stop_after(self, seconds: float) -> None:
        await anyio.sleep(seconds)
        self._halt(Stop(cause="cap", message=say("run.cap.seconds", seconds=seconds)))

    async def _watch(self, interrupts: Interrupts, sending: anyio.CancelScope) -> None:
        heard = False
        for tick in count(1):
            await anyio.sleep(TICK_S)
            self._pass_on_stops()
            if interrupts.first_at < math.inf and not heard:
                heard = True
                self._interrupt()
            if heard and time.monotonic() >= interrupts.give_up_at:
                sending.cancel()
            for target_run in self._active if tick % TICKS_A_REPORT == 0 else ():
                target_run.throttle.window.lagged(median(self._clock.lags))
                self._report(target_run)

    def _interrupt(self) -> None:
        """Answers in flight are paid for either way. Dropping them would also drop the slowest from the latency."""
        self._halt(self._interrupted)
        if in_flight := sum(target_run.pool.in_flight for target_run in self._active):
            message = say("run.waiting", count=in_flight)
            self._log.warning("run.interrupted", in_flight=in_flight, message=message)
            self._display.note(message)

    async def _sync(self) -> None:
        while True:
            await anyio.sleep(1)
            await self._keeper.sync()

    def _report(self, target_run: TargetRun) -> None:
        progress = target_run.progress()
        target_run.log.info("progress", **progress)
        self._display.progress(target_run.name, progress)


def _pacers(study: Study) -> dict[str, Pacer]:
    """A pacer for each target; those on one account share one, under the lowest ceiling that any of them states."""
    targets = study.spec.targets
    pacers: dict[str, Pacer] = {}
    for name, spec in targets.items():
        if name not in pacers:
            sharing = {n: s for n, s in targets.items() if n == name or (spec.account and s.account == spec.account)}
            per_minute = min(other.requests_per_minute or math.inf for other in sharing.values())
            tokens = min(other.tokens_per_second or math.inf for other in sharing.values())
            pacers |= dict.fromkeys(sharing, Pacer(per_minute / 60, tokens))
    return pacers
