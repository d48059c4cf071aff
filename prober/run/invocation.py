"""One invocation: the selected targets side by side, from the first request to the last line on disk."""

import asyncio
import math
from contextlib import suppress
from statistics import median

import anyio
from structlog.typing import FilteringBoundLogger

from prober.guard.context.recorder import record_evidence
from prober.records import Trial
from prober.run.caps.budget import Budget
from prober.run.early_stop import EarlyStopper
from prober.run.pacing.pacer import Pacer
from prober.run.progress.bars import ShowProgress
from prober.run.setup.opening import OpenRun
from prober.run.target_run import TargetRun
from prober.store.manifest import Stop
from prober.study.study import Study
from prober.targets.base import Failure, Target
from prober.targets.registry import connect

INTERRUPTED = Stop(cause="interrupted", message="interrupted")
INTERRUPT_GRACE_S = 1.5  # for answers in flight, which are paid for either way
TICK_S, TICKS_A_REPORT = 0.1, 10


class Invocation:
    def __init__(self, run: OpenRun, log: FilteringBoundLogger) -> None:
        self._run, self.budget, pacers = run, Budget(run.options), _pacers(run.study)
        self.target_runs = {
            name: TargetRun(run, name, pacer=pacers[name], budget=self.budget, log=log, keep=self._keep)
            for name, target in run.prepared.items()
            if not target.blocked
        }
        self._active: list[TargetRun] = []
        self._early_stopper = EarlyStopper(run, self.target_runs) if run.options.early_stop else None

    async def run(self, interrupt: anyio.Event, show: ShowProgress) -> None:
        async with anyio.create_task_group() as background:
            sending = anyio.CancelScope()
            background.start_soon(self._watch, show)
            background.start_soon(self._stop_on, interrupt, sending)
            if self._run.options.max_seconds is not None:
                background.start_soon(self._stop_after, self._run.options.max_seconds)
            with sending:
                # Files are replayed first: they would keep the loop busy, and add to live targets' latency.
                for replayed in (True, False):
                    async with anyio.create_task_group() as target_runs:
                        for target_run in self.target_runs.values():
                            if target_run.prepared.replayed == replayed and target_run.unfinished:
                                target_runs.start_soon(self._run_target, target_run, show)
            background.cancel_scope.cancel()

    def halt(self, stop: Stop) -> None:
        for target_run in self.target_runs.values():
            target_run.pool.halt(stop)

    def stop_of(self, target_run: TargetRun) -> Stop | None:
        """Why this target's part ended short, if it did."""
        if target_run.unfinished:
            return target_run.pool.stop or INTERRUPTED
        return self._early_stopper.stop_of_finished(target_run) if self._early_stopper else None

    async def _run_target(self, target_run: TargetRun, show: ShowProgress) -> None:
        try:
            with target_run.pool.starting():
                async with connect(self._run.study, target_run.name) as target:
                    await self._drive(target_run, target, show)
        except Failure as failure:
            target_run.pool.halt("unreachable", f"it did not start; {failure.reason}: {failure.detail}")
        except Exception as bug:
            target_run.pool.crashed(bug)

    async def _drive(self, target_run: TargetRun, target: Target, show: ShowProgress) -> None:
        self._record_evidence(target_run, target)
        target_run.log.info(
            "target.started", model=target_run.prepared.model, done=target_run.done, planned=target_run.planned
        )
        self._active.append(target_run)
        show(target_run.name, target_run.progress())
        try:
            await target_run.drive(target)
        finally:
            self._active.remove(target_run)
            self._report(target_run, show)
            self._record_evidence(target_run, target)

    def _record_evidence(self, target_run: TargetRun, target: Target) -> None:
        run = self._run
        try:
            record_evidence(
                run.study, target_run.name, run.folder, target_run.prepared.secrets, getattr(target, "cwd", None)
            )
        except OSError as error:
            self._disk_failed(error)

    def _keep(self, trial: Trial) -> bool:
        line = self._run.keys.line(trial)
        try:
            self._run.trials.append(line)
        except OSError as error:
            self._disk_failed(error)
            try:
                self._run.trials.append(line)
            except OSError:
                return False
        if self._early_stopper:
            self._early_stopper.see(trial)
        return True

    def _disk_failed(self, error: OSError) -> None:
        self._run.reserve.release()
        self.halt(Stop(cause="disk", message=f"cannot write to the run folder: {error.strerror}"))

    async def _stop_on(self, interrupt: anyio.Event, sending: anyio.CancelScope) -> None:
        await interrupt.wait()
        self.halt(INTERRUPTED)
        sending.deadline = anyio.current_time() + INTERRUPT_GRACE_S

    async def _stop_after(self, seconds: float) -> None:
        await anyio.sleep(seconds)
        self.halt(Stop(cause="cap", message=f"the time cap of {seconds:g} s was reached"))

    async def _watch(self, show: ShowProgress) -> None:
        """Report progress, measure how late this process runs, and make the trials safe from a power cut."""
        while True:
            lags = []
            for _ in range(TICKS_A_REPORT):
                due = anyio.current_time() + TICK_S
                await anyio.sleep_until(due)
                lags.append(anyio.current_time() - due)
            for target_run in self._active:
                target_run.throttle.window.lagged(median(lags))
                self._report(target_run, show)
            with suppress(OSError):
                await asyncio.to_thread(self._run.trials.sync)

    def _report(self, target_run: TargetRun, show: ShowProgress) -> None:
        progress = target_run.progress()
        target_run.log.info("progress", **progress)
        show(target_run.name, progress)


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
