"""Recognises a cap on requests in flight: burst after burst of refusals that leaves the same number of them open."""

import math
from enum import Enum, auto
from statistics import median_low

from prober.run.pacing.permit import Permit

BURSTS_TO_BE_SURE = 2  # doubled each time that a cap turns out to have been a coincidence
FIRST_TRIAL_AFTER, LAST_TRIAL_AFTER = 10, 1000  # answers, before one request more than the cap is tried


class Crowded(Enum):
    NO = auto()
    PERHAPS = auto()
    YES = auto()


class Crowding:
    def __init__(self) -> None:
        self.cap: float = math.inf
        self._last_turn, self._last_at = -1, -math.inf  # of the latest refusal
        self._burst_at = -math.inf  # when the latest burst's first refusal came
        self._levels: list[int] = []  # how many stayed open in each burst, while the bursts agree
        self._peak = 0  # the most that the server has surely held at once
        self._mistakes = self._surprises = 0
        self._answers = 0  # since the latest refusal
        self._trial_after = FIRST_TRIAL_AFTER

    def answered(self, permit: Permit) -> None:
        self._answers += 1
        if permit.company >= self._peak and self._last_at < permit.sent_at:
            self._peak = permit.company + 1
        trial_passed = self._answers > self._trial_after and permit.company + 1 >= self.cap
        if trial_passed or self._answers == self._trial_after:
            self.cap += 1

    def judge(self, permit: Permit, now: float, in_flight: int) -> Crowded:
        next_in_line = permit.turn <= self._last_turn + 1
        same_burst = permit.sent_at < self._burst_at or (next_in_line and not self._answers and in_flight > 0)
        self._last_turn, self._last_at = max(self._last_turn, permit.turn), now
        answers, self._answers = self._answers, 0
        if not same_burst:
            self._burst_at = now
            if self._refutes(in_flight, next_in_line=next_in_line, expected=answers >= self._trial_after):
                self._mistakes += len(self._levels) > 1
                self._levels, self._surprises, self._trial_after = [], 0, FIRST_TRIAL_AFTER
            elif not next_in_line:
                self._levels.append(in_flight)
        if self._levels:
            # Some of those in flight may be about to be refused too, so a burst's level settles only at its end.
            self._levels[-1] = max(1, min(self._levels[-1], in_flight))
        if self._sure:
            self._trial_after = min(self._trial_after * (1 if same_burst else 2), LAST_TRIAL_AFTER)
            self.cap = self._levels[-1]
            return Crowded.YES
        if self._levels and not self._mistakes:
            self.cap = self._levels[-1] + 1  # room for one refusal, which is all that the next piece of evidence needs
            return Crowded.PERHAPS
        self.cap = math.inf
        return Crowded.NO

    @property
    def _sure(self) -> bool:
        return len(self._levels) > BURSTS_TO_BE_SURE << self._mistakes

    def _refutes(self, level: int, *, next_in_line: bool, expected: bool) -> bool:
        usual = median_low(self._levels[-3:] or [level])
        self._surprises = self._surprises + 1 if self._sure and not expected else 0
        return (
            # Under a cap the first request after a reply gets in, and so does any with fewer open than before.
            level < (usual if next_in_line else 0.9 * usual - 1)
            or level < max(1, 0.8 * self._peak)
            or (len(self._levels) > 1 and self._levels[-1] > 1.1 * self._levels[-2] + 1)
            or self._surprises > 2
        )
