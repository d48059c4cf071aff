"""The caps on one invocation's cost and tokens."""

import math

from prober.run.options import RunOptions


class Budget:
    """Counts the requests in flight at their estimates, so that a cap is not overrun by a window's worth of them."""

    def __init__(self, options: RunOptions) -> None:
        self.max_cost = math.inf if options.max_cost is None else options.max_cost
        self.max_tokens = math.inf if options.max_tokens is None else options.max_tokens
        self.capped = min(self.max_cost, self.max_tokens) < math.inf
        self.cost = self.tokens = 0.0

    def overrun_by(self, cost: float, tokens: float) -> str | None:
        if self.cost + cost > self.max_cost:
            return f"the cost cap of {self.max_cost:g} was reached"
        if self.tokens + tokens > self.max_tokens:
            return f"the cap of {self.max_tokens:,} tokens was reached"
        return None

    def charge(self, cost: float, tokens: float) -> None:
        self.cost += cost
        self.tokens += tokens
