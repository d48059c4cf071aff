"""What the outcomes so far show about a target: whether it is down, and how long that is worth waiting for."""

import math

from prober.run.pacing.permit import Permit
from prober.targets.base import Failure, Fault

IN_A_ROW = 4  # failures of consecutive requests that put the target in doubt
FIRST_GAP_S, USUAL_GAP_S, MAX_GAP_S = 0.1, 1.5, 30
# How long a target is given if it has not answered in this invocation: less if nothing is listening than if it errs.
SILENT_GRACE_S, ERRING_GRACE_S = 4, 15
# With no answer to go by, this much weight of rejections stops a target. A known code saves most of the tries.
REJECTIONS, WEIGHTS = 24, {Fault.SAMPLE: 1, Fault.INVALID: 1, Fault.ACCOUNT: 8}


class Health:
    def __init__(self, patience_s: float) -> None:
        self.answered_turn = 0  # the latest request, by when it was sent, that was answered
        self.down_since: float | None = None  # while in doubt or down, requests go out one by one, as probes
        self.next_probe_at = 0.0
        self.probes = self.failed_probes = self.rejections = 0
        self._patience_s, self._gap_s = patience_s, 0.0
        self._failing_since = math.inf
        self._throttled = False  # a 429 shows that the server is alive, although it has answered nothing
        self._failed_turns: dict[int, bool] = {}  # to whether the failure counts against the target

    def probed(self, now: float) -> None:
        down_s = now - (self.down_since or now)
        self._gap_s = min(2 * self._gap_s, max(USUAL_GAP_S, down_s / 10), MAX_GAP_S)
        self.next_probe_at, self.probes = now + self._gap_s, self.probes + 1

    def answered(self, permit: Permit) -> None:
        self._failing_since = math.inf
        if permit.turn > self.answered_turn:
            self.answered_turn = permit.turn
        if self.down_since is not None and permit.sent_at >= self.down_since:
            self.down_since, self.failed_probes = None, 0

    def failed(self, permit: Permit, now: float, failure: Failure, *, telling: bool) -> None:
        self._failing_since = min(self._failing_since, permit.sent_at)
        self._throttled |= failure.fault is Fault.THROTTLED
        if not self.answered_turn and not failure.max_output_tokens:
            self.rejections += WEIGHTS.get(failure.fault, 0)
        self._failed_turns[permit.turn] = telling
        if len(self._failed_turns) > 4096:
            del self._failed_turns[next(iter(self._failed_turns))]
        if self.down_since is not None and failure.fault is not Fault.THROTTLED:
            self.failed_probes += permit.sent_at >= self.down_since
            # After a timeout the server may still be working on what we gave up on.
            rest_s = max(failure.retry_after_s or 0, min(now - permit.sent_at, MAX_GAP_S))
            self.next_probe_at = max(self.next_probe_at, now + rest_s)

    def failing_s(self, now: float) -> float:
        return max(0, now - min(self._failing_since, self.down_since or math.inf))

    def doubt(self, now: float) -> None:
        if self.down_since is None:
            self.down_since, self.next_probe_at, self._gap_s, self.probes = now, now, FIRST_GAP_S, 0

    def in_a_row(self, turn: int) -> int:
        """The telling failures among the failed requests that were sent just before and after this one."""
        count = int(self._failed_turns[turn])
        for step in (-1, 1):
            neighbour = turn + step
            while neighbour in self._failed_turns and abs(neighbour - turn) < 64:
                count += self._failed_turns[neighbour]
                neighbour += step
        return count

    def failed_alone(self, turn: int) -> bool:
        return turn - 1 not in self._failed_turns and turn + 1 not in self._failed_turns

    def out_of_patience(self, now: float, failure: Failure) -> bool:
        """Whether to stop now, or rather than sit out a Retry-After that is longer than the patience left."""
        grace_s = math.inf
        if failure.fault in WEIGHTS:  # a rejection of everything rarely passes by itself
            grace_s = 0 if failure.fault is Fault.ACCOUNT else ERRING_GRACE_S
        elif not self.answered_turn and not self._throttled and not failure.retry_after_s:
            grace_s = ERRING_GRACE_S if failure.reason.startswith("http_") else SILENT_GRACE_S
        return now - self._failing_since + (failure.retry_after_s or 0) >= min(self._patience_s, grace_s)
