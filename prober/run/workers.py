"""One target's workers and the slots that they hold: how many there are, and what a stop does to them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import anyio
from anyio.abc import TaskGroup

from prober.run.pacing.throttle import Throttle
from prober.store.manifest import Stop

POLL_S = 0.01


@dataclass(eq=False, slots=True)
class Worker:
    scope: anyio.CancelScope
    in_flight: bool = False
    has_slot: bool = False


class Stopped(Exception):
    """The job in hand stays pending."""


class Workers(ABC):
    def __init__(self, throttle: Throttle) -> None:
        self.stop: Stop | None = None
        self.exhausted = False  # every job has been taken
        self._throttle = throttle
        self._workers: set[Worker] = set()
        # Beyond those in flight, workers only sit out backoffs.
        self._max_workers = 2 * throttle.window.ceiling + 64
        self._hiring, self._wanting_slots = False, 0
        self._starting: anyio.CancelScope | None = None

    @abstractmethod
    async def _work_through(self, worker: Worker) -> None:
        """One worker's life."""

    @property
    def in_flight(self) -> int:
        return sum(worker.in_flight for worker in self._workers)

    def halt(self, stop: Stop) -> None:
        """Send nothing more; what is in flight finishes."""
        self.stop = self.stop or stop
        if self._starting:
            self._starting.cancel()
        for worker in self._workers:
            if not worker.in_flight:
                worker.scope.cancel()

    def starting(self) -> anyio.CancelScope:
        """A scope to start the target in. Until the first job is taken, a halt cancels it."""
        self._starting = anyio.CancelScope()
        if self.stop:
            self._starting.cancel()
        return self._starting

    @property
    def has_fresh_jobs(self) -> bool:
        return not self.exhausted and len(self._workers) < self._max_workers

    def hire(self) -> None:
        """Workers are started one at a time while slots are free, so that there are never thousands in waiting."""
        if not self._hiring and not self.stop and self.has_fresh_jobs:
            self._hiring = True
            self._group.start_soon(self._run_worker)

    async def stand_aside(self, worker: Worker, seconds: float) -> None:
        self.release(worker)
        self.hire()
        await anyio.sleep(seconds)

    async def take_slot(self, worker: Worker) -> None:
        if worker.has_slot:
            return
        try:
            self._throttle.slots.acquire_nowait()
        except anyio.WouldBlock:
            self._wanting_slots += 1
            try:
                await self._throttle.slots.acquire()
            finally:
                self._wanting_slots -= 1
        worker.has_slot = True

    def release(self, worker: Worker) -> None:
        if worker.has_slot:
            worker.has_slot = False
            self._throttle.slots.release()

    async def _run_workers(self) -> None:
        self._starting = None
        async with anyio.create_task_group() as group:
            self._group: TaskGroup = group
            self.hire()

    async def _run_worker(self) -> None:
        self._hiring, worker = False, Worker(anyio.CancelScope())
        self._workers.add(worker)
        try:
            with worker.scope:
                await self._work_through(worker)
        finally:
            self.release(worker)
            self._workers.discard(worker)
        if not self._workers:
            self.hire()
