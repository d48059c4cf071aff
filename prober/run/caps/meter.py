"""What one target has spent in this invocation, and whether the caps leave room for its next request."""

import math
from collections.abc import Callable
from functools import cache

from prober.run.caps.budget import Amount, Budget
from prober.study.targets import Price
from prober.targets.base import Failure, Fault, Reply
from prober.wording import say

# A request's size is guessed at three bytes a token, and no token is shorter than a byte. Servers add a template.
BYTES_A_TOKEN, TEMPLATE_TOKENS = 3, 256
# With no cap, a target stops once it has cost this many times its estimate, and this much more than it.
OVERSPEND_TIMES, OVERSPEND_BY = 4, 2
# The model may have done the work, and vendors bill for that.
BILLED_REASONS = {"timeout", "broken_reply", "incomplete_reply", "connection_dropped", "refusal"}
BILLED_REASONS |= {"turn_limit", "budget_limit", "http_504", "http_524"}
# Some providers bill reasoning beyond max_tokens. Until a bill has come, any reply is taken to be this long.
UNSEEN_OUTPUT_TOKENS = 32_768


def may_be_billed(failure: Failure) -> bool:
    counted = (usage := failure.usage) and (usage.input_tokens or usage.output_tokens or usage.cost)
    return bool(counted) or failure.fault is Fault.INVALID or failure.reason in BILLED_REASONS


class Meter:
    def __init__(
        self,
        budget: Budget,
        price: Price | None = None,
        *,
        free: bool = False,
        max_output_tokens: int | None = None,
        estimate: Callable[[], float | None] = lambda: None,
    ) -> None:
        self.spend: float | None = None
        self.capped = budget.capped and not free
        self.max_output_tokens = max_output_tokens
        self._price, self._budget, self._estimate = price, budget, cache(estimate)
        self._largest: Amount | None = None  # of the bills so far
        self._open = self._bills = 0
        self._overran = False  # a bill was for more output than its request allowed

    def must_wait(self, size: int) -> bool:
        """Whether requests in flight have to settle before another is sure to fit."""
        if self._open and self._largest is None and not (self._bounded and self._room_for_surprises(size)):
            return True
        return self._budget.reservations > 0 and not self._budget.fits(self._most(size))

    def refusal(self, size: int) -> str | None:
        """Why no request of this size may be sent, if none may."""
        budget = self._budget
        if not self.capped:
            return self._overspent(self.spend) if self.spend and not budget.capped else None
        if budget.max_cost < math.inf and self._largest and self.spend is None and not self._priced:
            return say("run.cap.no_price")
        if budget.fits(most := self._most(size)):
            return None
        if budget.cost > budget.max_cost:
            return say("run.cap.cost_passed", cap=budget.max_cost, spent=budget.cost)
        if budget.tokens > budget.max_tokens:
            return say("run.cap.tokens_passed", cap=budget.max_tokens, spent=budget.tokens)
        if budget.cost + most.cost > budget.max_cost:
            reached = say("run.cap.cost", cap=budget.max_cost, spent=budget.cost, most=most.cost)
        else:
            reached = say("run.cap.tokens", cap=budget.max_tokens, spent=budget.tokens, most=most.tokens)
        if self.max_output_tokens and not self._overran:
            return say("run.cap.output", reached=reached, tokens=self.max_output_tokens)
        return reached

    def reserve(self, size: int) -> Amount | None:
        self._open += 1
        if not self.capped:
            return None
        self._budget.reserve(most := self._most(size))
        return most

    def settle(self, reserved: Amount | None, outcome: Reply | Failure) -> None:
        """What may have been billed, but reports no usage, stays charged at its reservation."""
        billed = isinstance(outcome, Reply) or may_be_billed(outcome)
        cost, tokens = reserved if reserved and billed else (0.0, 0.0)
        if usage := outcome.usage:
            tokens = (usage.input_tokens or 0) + (usage.output_tokens or 0) or tokens
            known = self._price.of(usage) if usage.cost is None and self._price else usage.cost
            if known is not None:
                cost, self.spend, self._bills = known, (self.spend or 0) + known, self._bills + 1
        self._budget.settle(reserved, cost, tokens)
        self._open -= 1
        if reserved:
            if usage and self.max_output_tokens and (usage.output_tokens or 0) > self.max_output_tokens:
                self._overran = True
            if usage or isinstance(outcome, Reply):
                seen = self._largest or Amount()
                self._largest = Amount(max(seen.cost, cost), max(seen.tokens, tokens)) if usage else seen
        if isinstance(outcome, Failure) and outcome.max_output_tokens:
            self.max_output_tokens = max(self.max_output_tokens or 0, outcome.max_output_tokens)

    @property
    def _priced(self) -> bool:
        return self._price is not None and (self._price.output is not None or not self.max_output_tokens)

    @property
    def _bounded(self) -> bool:
        """Whether the most that a request can cost is known from its settings."""
        limited = self.max_output_tokens is not None and not self._overran
        return limited and (self._priced or self._budget.max_cost == math.inf)

    def _room_for_surprises(self, size: int) -> bool:
        """Whether the caps would hold if one more request, and those in flight, all ignored their output limit."""
        most, requests = self._most(size, UNSEEN_OUTPUT_TOKENS if self.max_output_tokens else 0), self._open + 1
        return self._budget.fits(Amount(requests * most.cost, requests * most.tokens))

    def _most(self, size: int, least_output_tokens: int = 0) -> Amount:
        input_tokens = BYTES_A_TOKEN * size + TEMPLATE_TOKENS
        output_tokens = max(self.max_output_tokens or 0, least_output_tokens)
        cost = 0.0
        if price := self._price:
            cost = (input_tokens * max(price.input, price.cache_write or 0) + output_tokens * (price.output or 0)) / 1e6
        # With no bound to go by, requests that share the budget with others get room for twice the largest bill.
        seen, times = self._largest or Amount(), 2 if self._budget.reservations and not self._bounded else 1
        return Amount(max(cost, times * seen.cost), max(input_tokens + output_tokens, times * seen.tokens))

    def _overspent(self, spend: float) -> str | None:
        spent = spend * (1 + self._open / self._bills)  # requests in flight will be billed too
        estimate = self._estimate() if spent > OVERSPEND_BY else None
        if estimate is None or spent < max(OVERSPEND_TIMES * estimate, estimate + OVERSPEND_BY):
            return None
        return say("run.cap.overspent", spent=spent, estimate=estimate)
