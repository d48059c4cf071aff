"""One target's bounded worker pool: it takes jobs in order, and hands on what came of each."""

import traceback
from pathlib import Path
from typing import Protocol

import anyio
from structlog.typing import FilteringBoundLogger

from prober.run.attempts import Attempts
from prober.run.caps.meter import Meter
from prober.run.clock import Clock
from prober.run.job import Job
from prober.run.pacing.throttle import Throttle
from prober.run.workers import POLL_S, Stopped, Worker, Workers
from prober.store.manifest import Stop
from prober.study.targets import TargetSpec
from prober.targets.base import Failure, Reply, Target
from prober.wording import say


class Work(Protocol):
    """Where a pool's jobs come from, and where their outcomes go."""

    def take(self) -> Job | None: ...

    def must_wait(self) -> bool: ...

    def keep(self, job: Job, outcome: Reply | Failure) -> Stop | None:
        """Returns a reason to stop, if there now is one."""


class Pool(Workers):
    def __init__(
        self, spec: TargetSpec, work: Work, throttle: Throttle, meter: Meter, clock: Clock, log: FilteringBoundLogger
    ) -> None:
        super().__init__(throttle)
        self.attempts = Attempts(spec, self, throttle, meter, clock, log, held_back=work.must_wait)
        self.left: list[Job] = []  # pending, although something was paid for them
        self._work, self._log = work, log

    def crashed(self, bug: Exception) -> None:
        """A bug stops its own target alone. Its message is not kept, since it may quote a key or a private sample."""
        stack = [f"{Path(frame.filename).name}:{frame.lineno}" for frame in traceback.extract_tb(bug.__traceback__)]
        self._log.error("target.crashed", error=type(bug).__name__, stack=stack)
        self.halt(Stop(cause="unreachable", message=say("run.stop.bug", error=type(bug).__name__, place=stack[-1])))

    async def drain(self, target: Target) -> None:
        self.attempts.target = target
        await self._run_workers()
        self.stop = self.stop or self.attempts.shortfall

    async def replay(self, target: Target) -> None:
        """Answers from a file need no pacing, timing or second try."""
        self._starting = None
        for number, job in enumerate(iter(self._work.take, None)):
            if number % 50 == 0:
                await anyio.lowlevel.checkpoint()
            if self.stop:
                return
            outcome: Reply | Failure
            try:
                outcome = await target.answer(job.request)
            except Failure as failure:
                outcome = failure
            job.attempts, job.usage = 1, outcome.usage
            if stop := self._work.keep(job, outcome):
                self.halt(stop)

    async def _work_through(self, worker: Worker) -> None:
        slots, work = self._throttle.slots, self._work
        try:
            while not self.stop and (worker.has_slot or slots.available_tokens > 0):
                if work.must_wait():
                    self.release(worker)
                    await anyio.sleep(POLL_S)
                    continue
                if (job := work.take()) is None:
                    self.exhausted = True
                    break
                await self._finish(worker, job)
                # Keeping the slot is quicker; it is given up for a waiting retry, or a smaller window.
                if slots.available_tokens < 0 or self._wanting_slots:
                    self.release(worker)
        except Stopped:
            pass
        except Exception as bug:
            self.crashed(bug)

    async def _finish(self, worker: Worker, job: Job) -> None:
        outcome = None
        try:
            first = await self.attempts.attempt(worker, job)
            outcome = await self.attempts.see_through(worker, job, first) if isinstance(first, Failure) else first
        finally:
            job.unmetered += worker.in_flight  # it was abandoned
            if outcome is None and (job.usage or job.unmetered):
                self.left.append(job)
        if outcome and (stop := self._work.keep(job, outcome)):
            self.halt(stop)
