"""The early-stop test. It bets on the candidate being worse, and stays valid however often it is looked at."""

STAKES = (0.05, 0.1, 0.2, 0.4, 0.6, 0.8)
ENOUGH_WEALTH = 20  # by Ville's inequality, a candidate within the margin gets there at most once in 20 studies


class BettingTest:
    """Feed it pairs in the seeded order. Once `worse` holds, further pairs change nothing."""

    def __init__(self, margin: float) -> None:
        self.pairs = 0
        self.wealth = 1.0
        self._purses = [1.0] * len(STAKES)
        self._margin = margin

    @property
    def worse(self) -> bool:
        return self.wealth >= ENOUGH_WEALTH

    def feed(self, difference: int) -> None:
        """1 when only the candidate is right, -1 when only the incumbent is, else 0."""
        if self.worse:
            return
        payoff = -(difference + self._margin) / (1 + self._margin)
        self._purses = [purse * (1 + stake * payoff) for purse, stake in zip(self._purses, STAKES, strict=True)]
        self.wealth = sum(self._purses) / len(STAKES)
        self.pairs += 1
