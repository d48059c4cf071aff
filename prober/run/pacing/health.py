"""Tells an outage, where everything fails at once, from failures that follow single samples."""

import math

from prober.run.pacing.permit import Permit
from prober.targets.base import Failure, Fault

IN_A_ROW = {Fault.OUTAGE: 3, Fault.TRANSIENT: 5}  # failures of consecutive requests that make an outage
FIRST_GAP_S, USUAL_GAP_S, MAX_GAP_S = 0.1, 1.5, 30
# How long a target that has never answered is given: less if nothing is listening than if it replies with errors.
SILENT_GRACE_S, ERRING_GRACE_S = 4, 15


class Health:
    def __init__(self, patience_s: float) -> None:
        self.answers = 0
        self.down_since: float | None = None
        self._patience_s = patience_s
        self._failing_since: float | None = None
        self._failed_turns: dict[int, bool] = {}  # to whether the failure counts against the target
        self._next_probe_at = self._gap_s = 0.0

    def delay(self, now: float) -> float:
        """Seconds until the next probe may go; 0 when the target is up."""
        return 0 if self.down_since is None else self._next_probe_at - now

    def sent(self, permit: Permit) -> None:
        if self.down_since is not None:
            self._gap_s = min(2 * self._gap_s, max(USUAL_GAP_S, (permit.sent_at - self.down_since) / 10), MAX_GAP_S)
            self._next_probe_at = permit.sent_at + self._gap_s

    def answered(self, permit: Permit) -> None:
        self.answers += 1
        self._failing_since = None
        if self.down_since is not None and permit.sent_at >= self.down_since:
            self.down_since = None

    def failed(self, permit: Permit, now: float, failure: Failure, *, suspect: bool) -> None:
        if self._failing_since is None:
            self._failing_since = permit.sent_at
        if failure.fault is Fault.THROTTLED:
            return
        self._failed_turns[permit.turn] = not suspect
        if len(self._failed_turns) > 4096:
            del self._failed_turns[next(iter(self._failed_turns))]
        if self.down_since is None and self._in_a_row(permit.turn) >= IN_A_ROW[failure.fault]:
            self.down_since, self._gap_s, self._next_probe_at = permit.sent_at, FIRST_GAP_S, now + FIRST_GAP_S
        if self.down_since is not None:
            # After a timeout the server may still be working on what we gave up on.
            rest_s = max(failure.retry_after_s or 0, min(now - permit.sent_at, MAX_GAP_S))
            self._next_probe_at = max(self._next_probe_at, now + rest_s)

    def out_of_patience(self, now: float, failure: Failure) -> bool:
        """Whether to stop now, or rather than sit out a Retry-After that is longer than the patience left."""
        if self._failing_since is None:
            return False
        waited_s, grace_s = now - self._failing_since, math.inf
        if not self.answers and failure.fault is not Fault.THROTTLED and not failure.retry_after_s:
            grace_s = ERRING_GRACE_S if failure.reason.startswith("http_") else SILENT_GRACE_S
        return waited_s + (failure.retry_after_s or 0) >= min(self._patience_s, grace_s)

    def _in_a_row(self, turn: int) -> int:
        count = int(self._failed_turns[turn])
        for step in (-1, 1):
            neighbour = turn + step
            while neighbour in self._failed_turns and abs(neighbour - turn) < 64:
                count += self._failed_turns[neighbour]
                neighbour += step
        return count
