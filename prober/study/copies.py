"""Finding the samples that say the same as an earlier one."""

from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from prober.study.sampleset import SampleSet
from prober.study.states import state_key, text_key
from prober.text import normalise

SURVEYED_SAMPLES = 200
HEAD_CHARS = 100


def copies_in(samples: SampleSet, columns: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Each such position, with the first that has its text."""
    # The start of one varied column tells most samples apart, and only the others are compared whole.
    surveyed = list(islice(samples.states(), SURVEYED_SAMPLES))
    column = max(columns, key=lambda name: len({text_key(state.get(name), _head) for state in surveyed}))
    heads = array("q", (hash(text_key(state.get(column), _head)) for state in samples.states()))
    repeated = {head for head, count in Counter(heads).items() if count > 1}
    first: dict[int, int] = {}
    for position, row in enumerate(samples.rows):
        if heads[row] in repeated:
            original = first.setdefault(hash(state_key(samples.state_in_row(row))), position)
            if original != position:
                yield position, original


def _head(text: str) -> str:
    """The start of the normalised text. The end of a cut text may normalise differently, so more than that is read."""
    if len(text) > 4 * HEAD_CHARS and len(head := normalise(text[: 4 * HEAD_CHARS])) > 2 * HEAD_CHARS:
        return head[:HEAD_CHARS]
    return normalise(text)[:HEAD_CHARS]
