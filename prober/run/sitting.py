"""One sitting: the selected targets side by side, from the first request to the last line on disk."""

import math
from collections.abc import Mapping
from contextlib import AsyncExitStack, suppress
from statistics import median

import anyio
import orjson
from structlog.typing import FilteringBoundLogger

from prober.guard.evidence import record_evidence
from prober.records import Trial
from prober.run.bars import ShowProgress
from prober.run.budget import Budget
from prober.run.early_stop import Duel
from prober.run.lane import Lane
from prober.run.options import RunOptions
from prober.run.pacing.pacer import Pacer
from prober.run.privacy import without_keys
from prober.run.readiness import passes_of
from prober.run.resume import Finished
from prober.store.folder import RunFolder
from prober.store.manifest import Manifest, Stop
from prober.store.writer import LINE, Journal, Reserve
from prober.study.study import Study
from prober.targets.base import Failure, Target
from prober.targets.registry import Prepared, connect

INTERRUPT_GRACE_S = 1.5  # for answers in flight, which are paid for either way
TICK_S, TICKS_A_REPORT = 0.1, 10


class Sitting:
    def __init__(
        self,
        study: Study,
        options: RunOptions,
        folder: RunFolder,
        manifest: Manifest,
        prepared: Mapping[str, Prepared],
        finished: Mapping[str, Finished],
        *,
        trials: Journal,
        reserve: Reserve,
        log: FilteringBoundLogger,
        keys: list[bytes],
    ) -> None:
        self._study, self._options, self._folder, self._manifest = study, options, folder, manifest
        self._trials, self._reserve, self._keys = trials, reserve, keys
        self.budget = Budget(options)
        pacers, passes = _pacers(study), passes_of(study, options)
        self.lanes = {
            name: Lane(
                study,
                name,
                target,
                finished[name],
                passes,
                pacer=pacers[name],
                budget=self.budget,
                log=log,
                keep=self._keep,
            )
            for name, target in prepared.items()
            if not target.blocked
        }
        self._active: list[Lane] = []
        self._duels = [
            Duel(study, manifest.study.gates, name, incumbent)
            for name in self.lanes
            if options.early_stop and (incumbent := study.spec.targets[name].replaces)
        ]
        for trial in folder.trials() if self._duels else ():
            self._referee(trial)

    async def run(self, interrupt: anyio.Event, show: ShowProgress) -> None:
        # Searching for leaks holds up the loop, so it is done before any latency is being measured.
        for lane in self.lanes.values():
            if self._study.spec.targets[lane.name].kind != "command":
                self._record_evidence(lane, None)
        async with anyio.create_task_group() as background:
            sending = anyio.CancelScope()
            background.start_soon(self._watch, show)
            background.start_soon(self._stop_on, interrupt, sending)
            if self._options.max_seconds is not None:
                background.start_soon(self._stop_after, self._options.max_seconds)
            with sending:
                # Files are replayed first: they would keep the loop busy, and add to live targets' latency.
                for replayed in (True, False):
                    async with anyio.create_task_group() as lanes:
                        for lane in self.lanes.values():
                            if lane.prepared.replayed == replayed and lane.done < lane.planned and not lane.pool.stop:
                                lanes.start_soon(self._run_lane, lane, show)
            background.cancel_scope.cancel()

    def halt(self, stop: Stop) -> None:
        for lane in self.lanes.values():
            lane.pool.halt(stop)

    async def _run_lane(self, lane: Lane, show: ShowProgress) -> None:
        async with AsyncExitStack() as stack:
            try:
                target = await stack.enter_async_context(connect(self._study, lane.name))
            except Failure as failure:
                return lane.pool.halt("unreachable", f"it did not start; {failure.reason}: {failure.detail}")
            self._record_evidence(lane, target)
            lane.log.info("target.started", model=lane.prepared.model, done=lane.done, planned=lane.planned)
            self._active.append(lane)
            try:
                await lane.drive(target)
            finally:
                self._active.remove(lane)
                self._report(lane, show)
                self._record_evidence(lane, target)
        return None

    def _record_evidence(self, lane: Lane, target: Target | None) -> None:
        try:
            record_evidence(self._study, lane.name, self._folder, lane.prepared.secrets, getattr(target, "cwd", None))
        except OSError as error:
            self._disk_failed(error)

    def _keep(self, trial: Trial) -> bool:
        line = without_keys(orjson.dumps(trial, option=LINE), self._keys)
        try:
            self._trials.append(line)
        except OSError as error:
            self._disk_failed(error)
            try:
                self._trials.append(line)
            except OSError:
                return False
        if self._duels:
            self._referee(trial)
        return True

    def _disk_failed(self, error: OSError) -> None:
        self._reserve.release()
        self.halt(Stop(cause="disk", message=f"cannot write to the run folder: {error.strerror}"))

    def _referee(self, trial: Trial) -> None:
        for duel in self._duels:
            duel.see(trial)
        for duel in [duel for duel in self._duels if duel.test.worse]:
            self._duels.remove(duel)
            message = f"{duel.candidate} was clearly worse than {duel.incumbent} after {duel.test.pairs} pairs"
            self.lanes[duel.candidate].pool.halt(Stop(cause="early_stop", message=message))
            targets, lanes = self._study.spec.targets, self.lanes
            rivals = [lanes.get(name) for name, spec in targets.items() if spec.replaces == duel.incumbent]
            abandoned = all(lane and lane.pool.stop and lane.pool.stop.cause == "early_stop" for lane in rivals)
            if abandoned and duel.incumbent in lanes and not targets[duel.incumbent].replaces:
                lanes[duel.incumbent].pool.halt(Stop(cause="early_stop", message=f"no candidate is left; {message}"))

    async def _stop_on(self, interrupt: anyio.Event, sending: anyio.CancelScope) -> None:
        await interrupt.wait()
        self.halt(Stop(cause="interrupted", message="interrupted"))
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
            for lane in self._active:
                lane.gate.window.lagged(median(lags))
                self._report(lane, show)
            with suppress(OSError):
                await anyio.to_thread.run_sync(self._trials.sync)

    def _report(self, lane: Lane, show: ShowProgress) -> None:
        progress = lane.progress()
        lane.log.info("progress", **progress)
        show(lane.name, progress)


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
