"""How many requests to keep in flight: as many as help, and no more than leaves latency true.

The window grows by one with each prompt reply. When latency climbs well past the unloaded figure, it is cut as an
experiment: if latency follows it down, requests were queueing, and the window stays low; if not, the model itself
is slower now, and the window is given back.
"""

import math
from statistics import median
from typing import Literal

from prober.run.pacing.ticket import Ticket

QUEUEING = 2.5  # times the unloaded latency
ROOMY = 1.5
TOLERANCE_S = 0.005  # below this, a delay distorts nothing that anyone would read
MIN_ROUND, MAX_ROUND = 5, 64
LAG_FLOOR = 16  # a busy machine lags whatever we do, so lag alone never cuts further


class Window:
    def __init__(self, ceiling: int, opening: int) -> None:
        self.ceiling = ceiling
        self.size = min(ceiling, opening)
        self.notes: set[Literal["client_lag", "server_queue"]] = set()
        self._roof = ceiling
        self._unloaded_s = math.inf
        self._round: list[float] = []
        self._round_began = -math.inf
        self._rounds_held = 0
        self._before_cut: tuple[int, float] | None = None  # size and latency, while an experiment runs
        self._queue_seen = False
        self._lagging = False

    def replied(self, ticket: Ticket, now: float, in_flight: int) -> None:
        """A reply, or a timeout, with `in_flight` other requests still open."""
        latency_s = now - ticket.sent_at
        if self._unloaded_s == math.inf:
            self._unloaded_s = latency_s
            self.size = min(self.size, in_flight + 2)
        elif ticket.turn == 1:
            self._unloaded_s = latency_s  # the first request met no queue, and unlike the first reply is a fair draw
        if self._before_cut is None and 4 * in_flight + 4 >= 3 * self.size and not self._above(latency_s, QUEUEING):
            self.size = min(self.size + 1, self._roof)
        if ticket.sent_at >= self._round_began and ticket.company < self.size:
            self._round.append(latency_s)
            if len(self._round) >= min(max(MIN_ROUND, self.size // 2), MAX_ROUND):
                self._end_round(now, in_flight + 1)

    def lagged(self, lag_s: float) -> None:
        """How late this process's own timers run. Every reply waits about as long to be read."""
        self._lagging = lag_s > TOLERANCE_S / 2
        if lag_s > max(4 * TOLERANCE_S, self._unloaded_s / 10) and self.size > LAG_FLOOR:
            self.size = self._roof = max(LAG_FLOOR, self.size * 4 // 5)
            self.notes.add("client_lag")

    def _above(self, latency_s: float, factor: float) -> bool:
        return latency_s > factor * self._unloaded_s + TOLERANCE_S

    def _end_round(self, now: float, in_flight: int) -> None:
        latency_s, self._round = median(self._round), []
        if self._before_cut:
            self._judge_cut(now, latency_s, *self._before_cut)
        elif self._above(latency_s, QUEUEING):
            self._cut(now, latency_s, min(self.size, in_flight))
        elif self._roof < self.ceiling and self.size == self._roof:
            self._rounds_held += 1
            if not self._above(latency_s, ROOMY) or self._rounds_held >= 10:
                self._roof = min(self.ceiling, self._roof + max(1, self._roof // 4))
                self._rounds_held, self._round_began = 0, now

    def _cut(self, now: float, latency_s: float, in_use: int) -> None:
        self._before_cut, self._round_began = (self.size, latency_s), now
        self.size = max(1, int(in_use * min(0.5, (self._unloaded_s + TOLERANCE_S) / latency_s)))

    def _judge_cut(self, now: float, latency_s: float, size_before: int, before_s: float) -> None:
        helped = latency_s < 0.7 * before_s - TOLERANCE_S
        if helped and latency_s < before_s / 2:
            self._queue_seen = True
            self.notes.add("client_lag" if self._lagging else "server_queue")
        if helped and self.size > 1:
            return self._cut(now, latency_s, self.size)  # the bottom is where cutting stops helping
        self.size = max(2, self.size if helped else size_before)
        self._roof = min(self.ceiling, self.size if helped else 2 * self.size) if self._queue_seen else self.ceiling
        self.size = min(self.size, self._roof)
        self._unloaded_s, self._before_cut, self._round_began, self._queue_seen = latency_s, None, now, False
        return None
