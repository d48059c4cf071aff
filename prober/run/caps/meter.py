"""What one target has spent in this invocation, and what that leaves of the caps."""

import math

from prober.records import Usage
from prober.run.caps.budget import Budget
from prober.study.targets import Price


class Meter:
    def __init__(self, price: Price | None, budget: Budget, *, free: bool) -> None:
        self.spend: float | None = None
        self._price, self._budget, self._capped = price, budget, budget.capped and not free
        self._answers = self._output_tokens = 0

    def overrun_by(self, input_tokens: float) -> str | None:
        """Why one more request would break a cap, if it would."""
        if not self._capped:
            return None
        if self._budget.max_cost < math.inf and self._answers and self._price is None and self.spend is None:
            return "the cost cap cannot be kept, because this target has no price and reports no cost"
        return self._budget.overrun_by(*self._estimate(input_tokens))

    def reserve(self, input_tokens: float) -> tuple[float, float]:
        estimate = self._estimate(input_tokens) if self._capped else (0, 0)
        self._budget.charge(*estimate)
        return estimate

    def settle(self, reserved: tuple[float, float], usage: Usage | None, *, answered: bool) -> None:
        """An answer that reports no usage stays charged at its estimate."""
        cost, tokens = reserved if answered else (0.0, 0.0)
        self._answers += answered
        if usage:
            self._output_tokens += usage.output_tokens or 0
            tokens = (usage.input_tokens or 0) + (usage.output_tokens or 0) or tokens
            known = self._price.of(usage) if usage.cost is None and self._price else usage.cost
            if known is not None:
                cost, self.spend = known, (self.spend or 0) + known
        self._budget.charge(cost - reserved[0], tokens - reserved[1])

    def _estimate(self, input_tokens: float) -> tuple[float, float]:
        answers = max(1, self._answers)
        usage = Usage(round(input_tokens), round(self._output_tokens / answers))
        priced = self._price.of(usage) if self._price else None
        cost = (self.spend or 0) / answers if priced is None else priced
        return cost, input_tokens + self._output_tokens / answers
