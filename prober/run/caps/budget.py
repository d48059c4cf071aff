"""The caps on one invocation's cost and tokens."""

import math
from typing import NamedTuple

from prober.run.options import RunOptions


class Amount(NamedTuple):
    cost: float = 0
    tokens: float = 0


class Budget:
    """Each request in flight holds the most that it can cost, so that no cap is passed whatever the replies are."""

    def __init__(self, options: RunOptions) -> None:
        self.max_cost = math.inf if options.max_cost is None else options.max_cost
        self.max_tokens = math.inf if options.max_tokens is None else options.max_tokens
        self.capped = min(self.max_cost, self.max_tokens) < math.inf
        self.cost = self.tokens = 0.0  # spent, or reserved
        self.reservations = 0

    def fits(self, amount: Amount) -> bool:
        return self.cost + amount.cost <= self.max_cost and self.tokens + amount.tokens <= self.max_tokens

    def reserve(self, amount: Amount) -> None:
        self.reservations += 1
        self.cost += amount.cost
        self.tokens += amount.tokens

    def settle(self, reserved: Amount | None, cost: float, tokens: float) -> None:
        if reserved:
            self.reservations -= 1
            cost, tokens = cost - reserved.cost, tokens - reserved.tokens
        self.cost += cost
        self.tokens += tokens
