"""How many requests to keep in flight: as many as the server works on at once, so that none waits in its queue.

A reply that overtakes earlier requests proves that the server had them all in hand, however widely latency spreads.
A reply that is as quick as the unqueued ones suggests the same. The window is a few times what has been shown so.
When reply after reply shows nothing more, the window is drained to measure latency afresh. That latency times the
throughput is the number of the server's slots, and the window stays there.
"""

import math
from collections import deque
from statistics import fmean, pstdev
from typing import Literal

from prober.run.pacing.opening import LEAST_QUEUE_S, TOLERANCE_S, Opening
from prober.run.pacing.permit import Permit
from prober.run.pacing.waits import waiting_turns

GROWTH = 4
PROMPT = 1.25  # times the unqueued latency
COLD = 1.5  # an opening that is this much slower than what follows waited for the model to load
SLOW_REPLIES = 6  # in a row, before a queue is suspected
FIRST_RETRY_AFTER = 16  # replies for each slot, before more slots are tried; it doubles each time
FIRST_TURNS = 200  # requests that are looked at again when the run ends
LAG_FLOOR = 16  # a busy machine lags whatever we do, so lag alone never cuts further

Note = Literal["client_lag", "server_queue"]


class Window:
    def __init__(self, ceiling: int, opening: int, timeout_s: float) -> None:
        self.ceiling, self.size = ceiling, min(ceiling, opening)
        self.unqueued_s = 0.0  # the usual latency with no queue
        self._proven = self._shown = 1  # requests served at once
        self._certain = 1  # the same, without the opening, whose requests may be taken in any order
        self._roof, self._opening, self._timeout_s = ceiling, Opening(opening), timeout_s
        self._unqueued = self._slow = self._slots = self._retry_in = 0
        self._draining_since, self._retry_after = math.inf, FIRST_RETRY_AFTER
        self._fresh: deque[float] = deque(maxlen=64)  # unqueued latencies since the first drain
        self._queued: deque[tuple[int, float]] = deque(maxlen=64)  # requests in flight, and latency, in a queue
        self._lagging = self._cut_for_lag = False
        self._first: list[Permit] = []
        self._waiting: set[int] = set()

    @property
    def notes(self) -> set[Note]:
        queued = self._slots or self._waiting
        queue: set[Note] = {"client_lag" if self._lagging else "server_queue"} if queued else set()
        return queue | {"client_lag"} if self._cut_for_lag else queue

    def look_back(self) -> None:
        """Call when the run is over. A short one may have ended before its queue was measured."""
        self._waiting = waiting_turns(self._first)

    def waited(self, permit: Permit) -> bool:
        """Whether, by what is known now, a request waited in the server's queue."""
        if permit.turn in self._waiting:
            return True
        if not self._slots or permit.latency_s <= LEAST_QUEUE_S:
            return False
        cold = self._opening.latency_s > 2 * self.unqueued_s
        if self._opening.holds(permit) and cold:
            return True
        # After a cold start, the usual latency is known only once it has been measured afresh.
        usual = self._usual(permit.latency_s) and (self._fresh or not cold)
        return permit.ahead >= max(self._slots, self._proven) and not usual

    def replied(self, permit: Permit) -> None:
        """A reply, or a timeout."""
        latency_s, level, opening = permit.latency_s, permit.ahead + 1, self._opening
        if permit.turn <= FIRST_TURNS:
            self._first.append(permit)
        if proves := permit.overtook >= self._proven and not (opening.over and opening.holds(permit)):
            self._proven = permit.overtook + 1
        if permit.overtook >= self._certain and not opening.holds(permit):
            self._certain = permit.overtook + 1
        if opening.ends_with(permit) and COLD * latency_s + LEAST_QUEUE_S < self.unqueued_s:
            self._shown = self._proven = self._certain
            self.unqueued_s, self._unqueued = latency_s, 1
        if opening.over and opening.holds(permit):
            return
        if level <= self._proven or not self._unqueued:
            self._unqueued += 1
            self.unqueued_s += (latency_s - self.unqueued_s) / min(self._unqueued, 16)
        if permit.sent_at < self._draining_since < math.inf:
            if level >= 1.5 * self._shown and not opening.holds(permit):
                self._queued.append((level, latency_s))
        elif self._draining_since < math.inf or self._retry_in:
            if level <= self._slots:
                self._settle(latency_s)
        elif level > self._shown or proves or self.size <= self._shown:
            self._explore(permit, proves=proves)

    def lagged(self, lag_s: float) -> None:
        """How late this process's own timers run. Every reply waits about as long to be read."""
        self._lagging = lag_s > max(TOLERANCE_S / 2, self.unqueued_s / 10)
        bearable_s = max(4 * TOLERANCE_S, self.unqueued_s / 10)
        if lag_s > bearable_s and self.size > LAG_FLOOR:
            self.size = self._roof = max(LAG_FLOOR, self.size * 4 // 5)
            self._cut_for_lag = True
        elif lag_s < bearable_s / 4:
            self._roof = min(self.ceiling, self._roof + self._roof // 8)

    def _explore(self, permit: Permit, *, proves: bool) -> None:
        latency_s, level = permit.latency_s, permit.ahead + 1
        unchecked = self._opening.one_by_one and self._proven == 1 and not self._fresh
        prompt = latency_s <= PROMPT * self.unqueued_s + TOLERANCE_S and not unchecked
        if proves or (prompt and level > self._shown):
            self._shown, self._slow = max(self._shown, self._proven, level if prompt else 1), 0
        elif not prompt and level >= 1.5 * self._shown:
            self._slow += 1
            if not self._opening.holds(permit) or self._slow == SLOW_REPLIES:
                self._queued.append((level, latency_s))
        if self._shown > GROWTH * self._slots and not self._slow:
            self._forget_queue()
        if self._slow == SLOW_REPLIES:
            self._slow, self._proven, self._slots = 0, self._certain, max(self._slots, self._certain)
            self.size, self._draining_since = min(self.size, self._slots), permit.ended_at
        else:
            # A queue behind a slow server must not reach the timeout.
            growth = 2 if self._slots else min(GROWTH, max(2, self._timeout_s / (2 * self.unqueued_s + 1e-3)))
            self.size = min(self._roof, max(self.size, int(growth * self._shown)))

    def _settle(self, latency_s: float) -> None:
        self._fresh.append(latency_s)
        if self._retry_in:
            self._retry_in -= 1
            return
        count, fresh_s, (levels, latencies) = len(self._fresh), fmean(self._fresh), zip(*self._queued, strict=True)
        as_before = count == 1 and self._usual(latency_s)
        if (count > 1 or as_before) and fmean(latencies) <= PROMPT * fresh_s:  # the model is as slow without a queue
            self._shown, self._opening.one_by_one = max(levels), False
            self._forget_queue()
        elif count >= min(3 * self._proven, 8) or as_before:
            # One slot too many would lengthen every latency, so the count leaves room for its own error.
            error = pstdev(self._fresh) / (fresh_s + TOLERANCE_S) * math.sqrt(1 / count + 1 / len(levels))
            slots = sum(levels) / sum(latencies) * (fresh_s + TOLERANCE_S) / (1 + error)
            self._slots = self._shown = max(self._proven, int(slots + 0.25))
            self._retry_in, self._retry_after = self._retry_after * self._slots, 2 * self._retry_after
        else:
            return
        self.size, self.unqueued_s, self._draining_since = min(self._roof, self._shown), fresh_s, math.inf

    def _usual(self, latency_s: float) -> bool:
        return abs(latency_s - self.unqueued_s) <= self.unqueued_s / 20 + TOLERANCE_S

    def _forget_queue(self) -> None:
        self._slots = 0
        self._fresh.clear()
        self._queued.clear()
