"""Recognises a cap on requests in flight: refusal after refusal that leaves the same number of them open."""

import math

from prober.run.pacing.permit import Permit

TIMES_TO_BE_SURE = 2
FIRST_TRIAL_AFTER, LAST_TRIAL_AFTER = 8, 512  # answers, before more than the cap is tried


class CapFinder:
    def __init__(self) -> None:
        self.cap: float = math.inf
        self._level = self._times = self._answers = self._most = 0
        self._trial_after = FIRST_TRIAL_AFTER

    def answered(self, permit: Permit) -> None:
        self._answers += 1
        if permit.overtook >= self._most:
            self._most = permit.overtook + 1
        if self._answers >= self._trial_after and permit.ahead + 1 >= min(self.cap, self._level + 2):
            self.cap += 1

    def explains(self, permit: Permit) -> bool:
        """Whether this refusal is the cap's. A lone one below the cap may be chance, and changes nothing."""
        level = permit.overtook
        if level < max(1, self._most, self._level if self._times >= TIMES_TO_BE_SURE else 0):
            return False
        if level != self._level:
            self._forget()
        answers, self._answers, self._level = self._answers, 0, level
        self._times += answers > 0 or not self._times
        if self._times >= TIMES_TO_BE_SURE:
            self.cap, self._trial_after = level, min(self._trial_after * (2 if answers else 1), LAST_TRIAL_AFTER)
        return self._times >= TIMES_TO_BE_SURE

    def refuted_by(self, permit: Permit) -> None:
        """This refusal was confirmed by others, so it was no chance."""
        if permit.overtook < self._level:
            self._forget()

    def _forget(self) -> None:
        self.cap, self._times, self._trial_after = math.inf, 0, FIRST_TRIAL_AFTER
