"""How many requests to keep in flight: as many as help, and no more than leaves latency true.

The window grows with each prompt reply. When latency climbs well past the unloaded figure, it is cut as an
experiment: if latency follows it down, requests were queueing, and the window stays low; if not, the model itself
is slower now, and the window is given back.
"""

import math
from collections import deque
from dataclasses import dataclass
from statistics import median
from typing import Literal

from prober.run.pacing.permit import Permit

QUEUEING, WARY, ROOMY = 2.5, 1.4, 1.5  # times the unloaded latency
SLOW_S = 5
TOLERANCE_S = 0.005  # below this, a delay distorts nothing that anyone would read
MIN_ROUND, MAX_ROUND = 5, 64  # replies
WARM_UP = 6  # requests
LAG_FLOOR = 16  # a busy machine lags whatever we do, so lag alone never cuts further

Note = Literal["client_lag", "server_queue"]


@dataclass(frozen=True, slots=True)
class _Cut:
    at: float
    size_before: int
    queue_seen: bool  # by an earlier cut of this series


class Window:
    def __init__(self, ceiling: int, opening: int, timeout_s: float, *, hosted: bool) -> None:
        self.ceiling = ceiling
        self.size = min(ceiling, opening)
        self._notes: set[Note] = set()
        self._roof, self._timeout_s = ceiling, timeout_s
        self._unloaded_s = math.inf
        self._trusted = hosted  # whether a slow unloaded figure is taken at its word
        self._replies: deque[tuple[float, float]] = deque(maxlen=1024)  # when each was sent, and its latency
        self._round: list[tuple[float, float]] = []
        self._round_began = -math.inf
        self._rounds_held = 0
        self._cut: _Cut | None = None
        self._lagging = False

    @property
    def notes(self) -> set[Note]:
        """What has distorted latency. A short run can end before a cut is judged, and must still say so."""
        latest = [seconds for _, seconds in sorted(self._replies)[-MIN_ROUND:]]
        unjudged = self._cut is not None and self._above(median(latest), 1.5 * QUEUEING)
        return self._notes | {self._cause} if unjudged else self._notes

    @property
    def _cause(self) -> Note:
        return "client_lag" if self._lagging else "server_queue"

    def replied(self, permit: Permit, now: float, in_flight: int) -> None:
        """A reply, or a timeout, with `in_flight` other requests still open."""
        latency_s = now - permit.sent_at
        if permit.turn <= WARM_UP or self._unloaded_s == math.inf:
            self._warm_up(permit, latency_s, in_flight)
        if self._cut is None and 4 * in_flight + 4 >= 3 * self.size and not self._queueing(latency_s):
            self.size = min(self.size + (1 if self.size < 6 else 2), self._roof)
        self._replies.append((permit.sent_at, latency_s))
        if permit.sent_at >= self._round_began and permit.company < self.size:
            self._round.append((permit.sent_at, latency_s))
            if len(self._round) >= (min(max(MIN_ROUND, self.size // 2), MAX_ROUND) * (2 if self._cut else 1)):
                self._end_round(now, in_flight + 1)

    def restart(self, in_flight: int) -> None:
        """After an outage, do not come back with everything at once."""
        self.size = min(self.size, max(2, in_flight // 2))

    def lagged(self, lag_s: float) -> None:
        """How late this process's own timers run. Every reply waits about as long to be read."""
        self._lagging = lag_s > TOLERANCE_S / 2
        if lag_s > max(4 * TOLERANCE_S, self._unloaded_s / 10) and self.size > LAG_FLOOR:
            self.size = self._roof = max(LAG_FLOOR, self.size * 4 // 5)
            self._notes.add("client_lag")

    @property
    def _perhaps_cold(self) -> bool:
        """A local server's slow opening may have been a cold start, and a wrong guess ends in timeouts."""
        return self._unloaded_s > SLOW_S and not self._trusted

    def _warm_up(self, permit: Permit, latency_s: float, in_flight: int) -> None:
        if self._unloaded_s == math.inf:
            self._unloaded_s = latency_s
            self.size = min(self.size, in_flight + 2)
        elif permit.turn == 1:
            # The first reply is the luckiest of the opening; the first request is a fairer draw.
            self._unloaded_s = min(latency_s, (1 + min(in_flight, 10) / 10) * self._unloaded_s)
        elif latency_s < self._unloaded_s * (0.75 if self._perhaps_cold else 0.5):
            self._unloaded_s = latency_s / (permit.company + 1)  # a cold start; assume a queue until a cut disproves it

    def _above(self, latency_s: float, factor: float) -> bool:
        return latency_s > factor * self._unloaded_s + TOLERANCE_S

    def _queueing(self, latency_s: float) -> bool:
        wary = self._perhaps_cold or latency_s > self._timeout_s / 3
        return self._above(latency_s, WARY if wary else QUEUEING)

    def _end_round(self, now: float, in_use: int) -> None:
        replies, self._round = self._round, []
        latency_s = median(seconds for _, seconds in replies)
        if self._cut:
            self._judge(self._cut, now, replies)
        elif self._queueing(latency_s):
            self._make_cut(now, latency_s, min(self.size, in_use), queue_seen=False)
        elif self._roof < self.ceiling and self.size == self._roof:
            self._rounds_held += 1
            if not self._above(latency_s, ROOMY) or self._rounds_held >= 10:
                self._roof = min(self.ceiling, self._roof + max(1, self._roof // 4))
                self._rounds_held, self._round_began = 0, now

    def _make_cut(self, now: float, latency_s: float, in_use: int, *, queue_seen: bool) -> None:
        self._cut, self._round_began = _Cut(now, self.size, queue_seen), now
        self.size = max(
            1, int(in_use * min(0.5, max(0.25, (self._unloaded_s + TOLERANCE_S) / (latency_s + TOLERANCE_S))))
        )

    def _judge(self, cut: _Cut, now: float, replies: list[tuple[float, float]]) -> None:
        # Compared by when they were sent: those that happen to finish first are the quick ones.
        count = len(replies) * 3 // 4
        after_s = median(seconds for _, seconds in sorted(replies)[:count])
        earlier = sorted(reply for reply in self._replies if reply[0] < cut.at)[-count:]
        before_s = median([seconds for _, seconds in earlier] or [after_s])
        helped = after_s < 0.65 * before_s - TOLERANCE_S
        queue_seen = cut.queue_seen or (helped and after_s < 0.45 * before_s)
        if queue_seen:
            self._notes.add(self._cause)
        if helped and self.size > 1:  # the bottom is where cutting stops helping
            self._make_cut(now, after_s, self.size, queue_seen=queue_seen)
            return
        self.size = min(self.ceiling, max(2, self.size if helped else cut.size_before))
        self._roof = min(self.ceiling, self.size * (1 if helped else 2)) if queue_seen else self.ceiling
        self._unloaded_s, self._cut, self._round_began = after_s, None, now
        self._trusted = True
