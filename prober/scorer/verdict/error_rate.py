"""How the 5% chance of a false adopt is shared among candidates and looks. Light: no numpy."""

from dataclasses import dataclass

from prober.store.history import History

FIRST_LOOK = 0.035
SECOND_LOOK = 0.0075  # and half as much for each look after it
# A study can be tried by the bet and then, once its source has labels, by Tango's test. Together they keep to 5%.
FIRST_BET = 0.025
# Tango's test is used where the sources label this share of the samples. The choice never looks at an answer.
MOSTLY_LABELLED = 0.9


@dataclass(frozen=True)
class ErrorRate:
    tango: float
    bet: float = FIRST_BET
    after_top_up: float | None = None  # of Tango's test, when it is not the same
    candidates: int = 1  # that share it
    look: int = 0  # counted from 0


def of_look(look: int) -> float:
    return SECOND_LOOK / 2 ** (look - 1) if look else FIRST_LOOK


def error_rate_of(candidate: str, history: History, rivals: int) -> ErrorRate:
    """`rivals` is how many candidates ran, for a folder with no history."""
    rivals = max(rivals, 1)
    known = candidate in history.look.candidates
    look, sharing = history.look_of(candidate) if known else (0, rivals)
    bet_look, bet_sharing = _arrival(candidate, history) if known else (0, rivals)
    looks = 1 + sum(not each.pilot for each in history.earlier_looks)
    return ErrorRate(
        tango=of_look(look) / sharing,
        bet=of_look(bet_look) * FIRST_BET / FIRST_LOOK / bet_sharing,
        after_top_up=of_look(looks) / rivals,
        candidates=sharing,
        look=look,
    )


def _arrival(candidate: str, history: History) -> tuple[int, int]:
    """The bet stays valid as rows are added, so only the looks that brought new candidates count for it."""
    arrivals: list[set[str]] = []
    for look in (*(each for each in history.earlier_looks if not each.pilot), history.look):
        if new := set(look.candidates.values()).difference(*arrivals):
            arrivals.append(new)
    return next((at, len(new)) for at, new in enumerate(arrivals) if history.look.candidates[candidate] in new)
