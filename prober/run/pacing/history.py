"""When an account's requests were accepted and when its allowance was used up, and the rates that follow."""

import math
from bisect import bisect_left
from collections import deque

JITTER_S = 0.004  # between our clock at sending and the server's at arrival
MEMORY = 20_000  # requests whose times are kept


class SendTimes:
    def __init__(self) -> None:
        self.accepted: deque[float] = deque(maxlen=MEMORY)  # send times, less those since refused
        self.used_up: deque[float] = deque(maxlen=32)

    def withdraw(self, sent_at: float) -> None:
        at = bisect_left(self.accepted, sent_at)
        if at < len(self.accepted) and self.accepted[at] == sent_at:
            del self.accepted[at]

    def age_s(self, now: float) -> float:
        return now - self.accepted[0] if self.accepted else 0

    def count(self, start: float, end: float) -> int:
        return bisect_left(self.accepted, end) - bisect_left(self.accepted, start)

    def in_window(self, window_s: float, end: float) -> int:
        return self.count(end - window_s - JITTER_S, end)

    def room_at(self, window_s: float, allowed: int) -> float:
        """When a window that allows this many requests has room for another."""
        return self.accepted[-allowed] + window_s + JITTER_S if allowed <= len(self.accepted) else -math.inf

    def sustained(self, until: float, least_s: float) -> float:
        """The rate accepted since the allowance was used up before, or 0 if it never was.

        Short spans are noisy and long ones may be out of date, so this is the longest that agrees with the shorter.
        """
        low, high, rate = 0.0, math.inf, 0.0
        for since in reversed(self.used_up):
            if (span_s := until - since) <= least_s:
                continue
            count = max(1, self.count(since, until))
            error = 2.5 + count / 50  # long samples and neighbours make a short span uneven
            low, high = max(low, (count - error) / span_s), min(high, (count + error) / span_s)
            if low > high or (len(self.accepted) == MEMORY and since < self.accepted[0]):
                break
            rate = min(max((count - 0.5) / span_s, low), high)
        return rate
