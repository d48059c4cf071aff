"""Notices a pause of this process, as after Ctrl-Z, so that it passes for neither latency nor a timeout."""

import asyncio
import math
from collections import deque

import anyio

TICK_S, PAUSE_S = 0.1, 0.5


class Clock:
    def __init__(self) -> None:
        self.lags: deque[float] = deque([0.0], maxlen=10)  # how late the latest ticks came
        self.deadlines: set[anyio.CancelScope] = set()  # moved on by the length of any pause
        self._loop = asyncio.get_running_loop()
        self._due, self._resumed_at = math.inf, -math.inf

    def __enter__(self) -> None:
        self._schedule()

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()

    def ran_since(self, moment: float) -> bool:
        # After a pause, replies can be read before the overdue tick runs.
        return moment >= self._resumed_at and self._loop.time() - self._due < PAUSE_S

    def _schedule(self) -> None:
        # A plain callback, which runs before any later deadline. A task would be woken only after them.
        self._due = self._loop.time() + TICK_S
        self._timer = self._loop.call_at(self._due, self._tick)

    def _tick(self) -> None:
        now = self._loop.time()
        self.lags.append(now - self._due)
        if now - self._due >= PAUSE_S:
            self._resumed_at = now
            for scope in self.deadlines:
                scope.deadline += now - self._due
        self._schedule()
