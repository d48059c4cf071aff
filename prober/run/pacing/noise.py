"""Tells 429s that fall at random, or follow certain samples, from a limit.

Under a limit the estimate settles within one window. If it keeps sinking, window after window, while only a few
requests are refused, then slowing down is not what thins the refusals out.
"""

import math

FALLS_TO_BE_SURE = 3
MAX_SHARE = 0.13
BURST = 5  # refusals beyond the tolerated share that still pass for chance


class Noise:
    def __init__(self) -> None:
        self._tolerated = 0.0  # the share of requests that is refused at any rate
        self._excess = 0.0
        self._looked_at = -math.inf
        self._sinking: list[float] = []  # the estimate, looked at once a window
        self._refusals = self._requests = self._mistakes = 0

    def sent(self) -> None:
        self._requests += 1
        if self._tolerated:
            self._excess = max(0.0, self._excess - self._tolerated)
            self._tolerated *= 0.9997

    def explains_refusal(self) -> bool:
        self._refusals += 1
        if (
            self._excess > BURST
        ):  # they did grow with the rate, so it was a limit after all; be slower to think otherwise
            self._tolerated = self._excess = 0
            self._mistakes += 1
        if self._tolerated < 0.005:
            return False
        self._excess += 1
        return True

    def judge(self, measured: float, now: float, window_s: float) -> float:
        """The estimate to go on with after an episode."""
        if now - self._looked_at < 1.1 * window_s:
            return measured
        self._looked_at = now
        if not self._sinking or measured > 0.95 * self._sinking[-1]:
            self._sinking, self._refusals, self._requests = [], 0, 0
        self._sinking.append(measured)
        share = self._refusals / max(1, self._requests)
        if len(self._sinking) <= FALLS_TO_BE_SURE + self._mistakes or share > MAX_SHARE:
            return measured
        measured, self._sinking, self._tolerated = self._sinking[0], [], 2 * share
        return measured
