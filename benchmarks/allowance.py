"""The three common ways in which a server enforces a rate, for the benchmarks and the simulated tests."""

from collections import deque


class Allowance:
    """`rates` maps a time to the units a second allowed from then on; `window` is in seconds."""

    def __init__(self, rates: dict[float, float], kind: str = "bucket", window: float = 1) -> None:
        self.rates, self.kind, self.window = rates, kind, window
        self._taken: deque[tuple[float, float]] = deque()  # when each amount stops counting
        self.used = self._last = 0.0

    def rate(self, now: float) -> float:
        return self.rates[max(start for start in self.rates if start <= now)]

    def take(self, now: float, amount: float = 1) -> float:
        """0 if the amount was granted, else the seconds until it is worth asking again."""
        if self.kind == "bucket":
            self.used, self._last = max(0, self.used - (now - self._last) * self.rate(now)), now
        while self._taken and self._taken[0][0] <= now:
            self.used -= self._taken.popleft()[1]
        over = self.used + amount - self.rate(now) * self.window
        if over > 1e-6:
            return self._taken[0][0] - now if self._taken else over / self.rate(now)
        self.used += amount
        if self.kind != "bucket":
            window_start = now if self.kind == "sliding" else now - now % self.window
            self._taken.append((window_start + self.window, amount))
        return 0

    def whole_in(self, now: float) -> float:
        return self._taken[-1][0] - now if self._taken else self.used / self.rate(now)

    def granted_by(self, now: float) -> float:
        """What a client that used exactly the rate would have had by now."""
        starts = [start for start in sorted(self.rates) if start < now]
        return sum((end - start) * self.rates[start] for start, end in zip(starts, [*starts[1:], now], strict=True))
