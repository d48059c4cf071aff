"""Taking private samples out of a text before it is stored."""

from collections.abc import Iterable, Sequence
from itertools import islice

from prober.guard.context.documents import Document
from prober.guard.leaks.matching import find_all, needle
from prober.records import Sample
from prober.study.cells import read_name
from prober.study.states import leaves

PRIVATE_REMOVED = "[private text removed]"
MIN_PRIVATE_LINE_CHARS = 8
MIN_PRIVATE_FIGURE_CHARS = 6  # an account or a telephone number, not a count
BATCH_SAMPLES = 20_000


def without_private_text(documents: Sequence[Document], private: Iterable[Sample]) -> list[str]:
    """Each document's text, less every line that holds a private sample's text in any spelling."""
    folded = [document.folded for document in documents]
    lines = [document.text.split("\n") for document in documents]
    samples = iter(private)
    while batch := list(islice(samples, BATCH_SAMPLES)):
        needles = {needle(text) for sample in batch for text in _texts(sample)}
        for document, kept, found in zip(documents, lines, find_all(needles, folded, limit=2**62), strict=True):
            for wanted, places in found.items():
                for place in places:
                    for line in range(document.line_at(place) - 1, document.line_at(place + len(wanted) - 2)):
                        kept[line] = PRIVATE_REMOVED
    return ["\n".join(kept) for kept in lines]


def _texts(sample: Sample) -> Iterable[str]:
    """Every text and long figure of the state, each longer line alone, and the accepted free-text answers."""
    for _, value in leaves(sample.state):
        if isinstance(value, str):
            yield value
            yield from (line for line in value.splitlines() if len(line) >= MIN_PRIVATE_LINE_CHARS)
        elif isinstance(value, int | float) and len(figure := read_name(value)) >= MIN_PRIVATE_FIGURE_CHARS:
            yield figure
    for label in sample.labels.values():
        yield from label if isinstance(label, list) else ()
