"""Recognises a cap on requests in flight: refusals that come only when as many are open as ever got through."""

import math
from collections import deque

from prober.run.pacing.ticket import Ticket

REFUSALS_TO_BE_SURE = 3
FIRST_TRIAL_AFTER = 50  # answers, before one request more than the cap is tried


class Crowding:
    def __init__(self) -> None:
        self.cap: float = math.inf
        self._peak = 0  # the most requests that the server has held at once
        self._refused: deque[tuple[int, float]] = deque(maxlen=256)  # turn, and when the refusal came
        self._at_peak = 0
        self._answers = 0
        self._trial_after = FIRST_TRIAL_AFTER

    def answered(self, ticket: Ticket) -> None:
        if ticket.company >= self._peak and (held := self._company(ticket) + 1) > self._peak:
            self._peak, self._at_peak = held, 0
            if held >= self.cap:
                self.cap, self._trial_after = held + max(1, held // 4), FIRST_TRIAL_AFTER
        self._answers += 1
        if self._answers == self._trial_after:
            self.cap += 1

    def explains(self, ticket: Ticket, now: float) -> bool:
        company = self._company(ticket)
        burst = bool(self._refused) and self._refused[-1][1] > ticket.sent_at
        self._refused.append((ticket.turn, now))
        if not self._peak or company < 0.9 * self._peak:
            self._at_peak, self.cap = 0, math.inf
            return False
        self._at_peak += not burst
        if self.cap == math.inf and self._at_peak < REFUSALS_TO_BE_SURE:
            return False
        self.cap = min(company, self._peak)
        self._answers, self._trial_after = 0, min(2 * self._trial_after, 1000)
        return True

    def _company(self, ticket: Ticket) -> int:
        """Of the requests open when this one left, those that the server had really let in."""
        return ticket.company - sum(turn < ticket.turn and at > ticket.sent_at for turn, at in self._refused)
