"""The bet that a candidate is worse. It stays valid however often it is looked at. Light: no numpy."""

from collections import Counter
from collections.abc import Iterable, Mapping

STAKES = (0.05, 0.1, 0.2, 0.4, 0.6, 0.8)
ENOUGH_WEALTH = 20  # by Ville's inequality, a candidate within the margin gets there at most once in 20 studies


class BettingTest:
    """One bet for each deciding question. Feed it samples in the stored order; once `worse` holds, nothing changes."""

    def __init__(self, margin: float, questions: Iterable[str]) -> None:
        self._purses = {question: [1.0] * len(STAKES) for question in questions}
        self._margin = margin
        self.needed = ENOUGH_WEALTH * max(1, len(self._purses))
        self.pairs = 0
        self.wins, self.losses = Counter[str](), Counter[str]()
        self.question = next(iter(self._purses), "")  # the one with the most wealth
        self.wealth = 1.0

    @property
    def worse(self) -> bool:
        return self.wealth >= self.needed

    def feed(self, differences: Mapping[str, int]) -> None:
        """For each labelled question: 1 when only the candidate is right, -1 when only the incumbent is, else 0."""
        if self.worse or not differences:
            return
        for question, difference in differences.items():
            self.wins[question] += difference > 0
            self.losses[question] += difference < 0
            gain = payoff(difference, self._margin)
            purses = zip(self._purses[question], STAKES, strict=True)
            self._purses[question] = [purse * (1 + stake * gain) for purse, stake in purses]
        self.question = max(self._purses, key=lambda question: sum(self._purses[question]))
        self.wealth = sum(self._purses[self.question]) / len(STAKES)
        self.pairs += 1


def payoff(difference: float, margin: float) -> float:
    return -(difference + margin) / (1 + margin)
