"""How many requests to keep in flight: as many as the server works on at once, so that none waits in its queue.

A reply that overtakes earlier requests proves that the server had them all in hand, however widely latency spreads.
A reply that is as quick as the unqueued ones suggests the same. The window is a few times what has been shown so.
When reply after reply shows nothing more, the window is drained to measure latency afresh. That latency times the
throughput is the number of the server's slots, and the window stays there.
"""

import math
from collections import deque
from statistics import fmean, median
from typing import Literal

from prober.run.pacing.permit import Permit

GROWTH = 4
PROMPT = 1.25  # times the unqueued latency
TOLERANCE_S = 0.005  # below this, a delay distorts nothing that anyone would read
LEAST_QUEUE_S = 0.05  # a quicker reply is always reported
SLOW_REPLIES = 6  # in a row, before a queue is suspected
FIRST_RETRY_AFTER = 40  # replies for each slot, before more slots are tried; it doubles each time
LAG_FLOOR = 16  # a busy machine lags whatever we do, so lag alone never cuts further

Note = Literal["client_lag", "server_queue"]


class Window:
    def __init__(self, ceiling: int, opening: int, timeout_s: float) -> None:
        self.ceiling, self.size = ceiling, min(ceiling, opening)
        self.unqueued_s = 0.0  # the usual latency with no queue
        self.notes: set[Note] = set()
        self._roof, self._timeout_s = ceiling, timeout_s
        self._proven = self._shown = 1  # requests served at once
        self._slow: deque[float] = deque(maxlen=SLOW_REPLIES)  # the throughput that each slow reply implies
        self._unqueued = 0
        self._draining_since = math.inf
        self._fresh: list[float] = []  # unqueued latencies since the drain
        self._slots = self._retry_in = 0
        self._retry_after = FIRST_RETRY_AFTER
        self._lagging = self._cold = False

    def replied(self, permit: Permit, now: float) -> bool:
        """A reply, or a timeout. False if its latency includes a wait in the server's queue."""
        latency_s, level = now - permit.sent_at, permit.ahead + 1
        proves = permit.overtook >= self._proven
        if proves:
            self._proven = permit.overtook + 1
        if level <= self._proven:
            self._unqueued += 1
            self.unqueued_s += (latency_s - self.unqueued_s) / min(self._unqueued, 16)
        if self._draining_since < math.inf:
            if level <= self._proven and permit.sent_at >= self._draining_since:
                self._count_slots(latency_s)
        elif self._retry_in:
            self._retry_in -= 1
        elif level > self._shown or proves or self.size <= self._shown:
            self._explore(latency_s, level, now, proves=proves)
        suspected = self._slots or self._slow
        return not (
            suspected and level > max(self._proven, self._slots) and latency_s > max(self.unqueued_s, LEAST_QUEUE_S)
        )

    def lagged(self, lag_s: float) -> None:
        """How late this process's own timers run. Every reply waits about as long to be read."""
        self._lagging = lag_s > TOLERANCE_S / 2
        bearable_s = max(4 * TOLERANCE_S, self.unqueued_s / 10)
        if lag_s > bearable_s and self.size > LAG_FLOOR:
            self.size = self._roof = max(LAG_FLOOR, self.size * 4 // 5)
            self.notes.add("client_lag")
        elif lag_s < bearable_s / 4:
            self._roof = min(self.ceiling, self._roof + self._roof // 8)

    def _explore(self, latency_s: float, level: int, now: float, *, proves: bool) -> None:
        prompt = latency_s <= PROMPT * self.unqueued_s + TOLERANCE_S
        # If replies come in order and seconds apart, the only unqueued one may have waited for the model to load.
        self._cold = self._unqueued == 1 and (self._cold or latency_s > PROMPT * self.unqueued_s + 1)
        prompt = prompt and not self._cold
        if proves or (prompt and level > self._shown):
            self._shown = max(self._shown, self._proven, level if prompt else 1)
            self._slow.clear()
        elif not prompt and level >= 1.5 * self._shown:
            self._slow.append(level / latency_s)
        if len(self._slow) == SLOW_REPLIES:
            self.size, self._draining_since, self._fresh = min(self.size, self._proven), now, []
        else:
            # A queue behind a slow server must not reach the timeout.
            growth = 2 if self._slots else min(GROWTH, max(2, self._timeout_s / (2 * self.unqueued_s + 1e-3)))
            self.size = min(self._roof, max(self.size, int(growth * self._shown)))

    def _count_slots(self, latency_s: float) -> None:
        self._fresh.append(latency_s)
        as_before = abs(latency_s - self.unqueued_s) < self.unqueued_s / 20
        if len(self._fresh) < min(3 * self._proven, 8) and not (as_before and len(self._fresh) == 1):
            return
        self.unqueued_s, throughput = fmean(self._fresh), median(self._slow)
        self._slots = self._shown = max(self._proven, int(throughput * (min(self._fresh) + TOLERANCE_S) + 0.25))
        self.size, self._draining_since = min(self._roof, self._slots), math.inf
        self._retry_in, self._retry_after = self._retry_after * self._slots, 2 * self._retry_after
        self._slow.clear()
        self.notes.add("client_lag" if self._lagging else "server_queue")
