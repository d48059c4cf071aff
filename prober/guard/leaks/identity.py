"""Which part of a state says that this is the sample, and not another that resembles it."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate, islice
from typing import Any

from prober.guard.leaks.claims import Topic
from prober.guard.leaks.matching import needle
from prober.records import Sample
from prober.study.cells import scalar_text
from prober.study.states import leaves, word_letters

SURVEYED_SAMPLES = 2000
# A column identifies when it has at least this share of the distinct values of the most varied one.
VARIETY = 0.8
SHARED_BY = 3
SURVEYED_TOPICS = 200
# In letters, a Chinese character counting as two. A text this long is no coincidence, even without the other fields.
DISTINCTIVE_LENGTH = 14


class Identity:
    """A question or status that many samples share identifies none of them; the message that varies does."""

    def __init__(self, samples: Iterable[Sample]) -> None:
        states = [sample.state for sample in islice(samples, SURVEYED_SAMPLES)]
        variety = {column: _variety(states, column) for column in states[0]} if states else {}
        most = max(variety.values(), default=0)
        # A ticket's number differs in every sample. It must not hide a message that sometimes repeats.
        worded = (n for column, n in variety.items() if n >= most / 4 and _is_worded(states[:SURVEYED_TOPICS], column))
        least = VARIETY * max(worded, default=most)
        self.columns = [column for column, count in variety.items() if count >= least]
        counts = Counter(
            text for state in states for column in self.columns for text in set(texts_of(state.get(column)))
        )
        self._shared = {text for text, count in counts.items() if count >= SHARED_BY}
        self._states = states[:SURVEYED_TOPICS]

    @cached_property
    def shared_terms(self) -> set[str]:
        """The words that the samples' wording has in common say nothing about which of them a sentence answers."""
        counts = Counter(key for state in self._states for key in Topic(" ".join(texts_of(state))).keys)
        return {key for key, count in counts.items() if count >= max(SHARED_BY, len(self._states) / 2)}

    def is_shared(self, text: str) -> bool:
        return scalar_text(text) in self._shared

    def anchor(self, value: Any) -> str:
        """The text to search for in the value of an identifying column."""
        if type(value) is str:
            return value
        return max(texts_of(value), key=lambda text: (text not in self._shared, len(text)), default="")


def _variety(states: list[dict[str, Any]], column: str) -> int:
    values = (state.get(column) for state in states)
    return len({value if type(value) is str else (repr(value),) for value in values})  # repr is slow on long texts


def _is_worded(states: list[dict[str, Any]], column: str) -> bool:
    letters = (word_letters(text) for state in states for text in texts_of(state.get(column)))
    return any(total >= len(states) for total in accumulate(letters))


def texts_of(value: Any) -> list[str]:
    return [scalar_text(leaf) for _, leaf in leaves(value) if leaf is not None]


def fields_of(sample: Sample) -> list[str]:
    """Everything in a state, as needles."""
    return [wanted for text in texts_of(sample.state) if (wanted := needle(text))]


def is_stock_phrase(sample: Sample) -> bool:
    """A prompt that quotes "yes" or "thank you" says what an option means, whether or not a sample says the same."""
    whole = "".join(fields_of(sample))
    return length_of(whole) < DISTINCTIVE_LENGTH and not any(map(str.isdigit, whole))


def length_of(wanted: str) -> int:
    return sum(2 if character >= "\u2e80" else 1 for character in wanted[:200] if character != " ")
