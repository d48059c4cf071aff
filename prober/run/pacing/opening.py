"""The requests that leave before the first reply. They may wait for the model to load, so their latency is in doubt."""

import math

from prober.run.pacing.permit import Permit

LEAST_QUEUE_S = 0.05  # a quicker reply is always reported
TOLERANCE_S = 0.005  # below this, a delay distorts nothing that anyone would read


class Opening:
    def __init__(self, size: int) -> None:
        self.latency_s = 0.0  # of the first reply
        self.one_by_one = False  # its replies came as from a single slot
        self.over = False  # a later request, with as few in flight, has been answered
        self._size, self._ended_at, self._gap_s = size, math.inf, 0.0

    def holds(self, permit: Permit) -> bool:
        return permit.sent_at < self._ended_at

    def ends_with(self, permit: Permit) -> bool:
        """Whether this is the first reply that the opening's latency can be checked against."""
        level = permit.ahead + 1
        if self._ended_at == math.inf:
            self._ended_at, self.latency_s = permit.ended_at, permit.latency_s
        elif self.holds(permit):
            self._gap_s = max(self._gap_s, (permit.latency_s - self.latency_s) / max(1, permit.ahead))
            self.one_by_one = not self.over and self._gap_s > min(LEAST_QUEUE_S, self.latency_s / 4)
        elif not self.over and level <= self._size + 1:
            self.over, self.one_by_one = True, self.one_by_one and permit.latency_s < 2 * level * self._gap_s
            return True
        return False
