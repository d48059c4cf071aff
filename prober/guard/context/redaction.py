"""Taking private samples out of a text before it is stored."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

import regex

from prober.guard.context.documents import Document
from prober.guard.leaks.copies import Copies
from prober.guard.leaks.matching import find_all, needle, sift, tidy
from prober.guard.leaks.terms import terms_of
from prober.records import Sample, Value
from prober.secrets import redact, redact_lookalikes
from prober.study.cells import scalar_text
from prober.study.questions import Date, Number, Question, Questions, Text
from prober.study.states import leaves
from prober.words import LETTER

PRIVATE_REMOVED = "[private text removed]"
MIN_PRIVATE_LINE_CHARS = 8
MIN_PRIVATE_FIGURE_CHARS = 6  # an account or a telephone number, not a count
BATCH_SAMPLES = 20_000
MAX_PHRASE_PIECES = 10

_PIECE = regex.compile(rf"{LETTER}++|\S", regex.V1)


def without_keys(text: str, keys: Iterable[str]) -> str:
    return redact_lookalikes(redact(text, keys))


def storable(document: Document, keys: Iterable[str]) -> Document:
    return replace(document, text=without_keys(document.text, keys), modified=None)


def possible_answers(line: str, question: Question) -> Iterator[Value]:
    """Everything in a line that could be a short free answer to the question."""
    if isinstance(question, Text):
        pieces = [found.span() for found in _PIECE.finditer(line)]
        for first, (start, _) in enumerate(pieces):
            yield from (line[start:end] for _, end in pieces[first : first + MAX_PHRASE_PIECES])
        return
    terms = [term for term in terms_of(tidy(line)) if term.kind in ("figure", "calendar")]
    if isinstance(question, Number):
        yield from (float(key[1:]) for term in terms for key in (term.key, *term.also) if key[0] == "=")
    for first in range(len(terms)) if isinstance(question, Date) else ():
        keys = [term.key for term in terms[first : first + 3]]
        months = [int(key[6:]) for key in keys if key.startswith("month ")]
        figures = sorted(int(key[1:]) for key in keys if key[1:].isdecimal())
        if len(months) == 1 and len(figures) == 2:
            yield f"{figures[1]:04}-{months[0]:02}-{figures[0]:02}"


def without_private_text(documents: Sequence[Document], private: Iterable[Sample], questions: Questions) -> list[str]:
    """Each document's text, less every line that holds a private sample's text in any spelling, or nearly so."""
    folded = [document.folded for document in documents]
    lines = [document.text.split("\n") for document in documents]
    finders = [Copies(document) for document in documents]
    samples = iter(private)
    while batch := list(islice(samples, BATCH_SAMPLES)):
        texts = list({text for sample in batch for text in _texts(sample, questions)})
        needles = {needle(texts[index]) for index in sift(texts, "".join(folded))}
        for n, found in enumerate(find_all(needles, folded, limit=2**62)):
            spans = [(place, place + len(wanted)) for wanted, places in found.items() for place in places]
            for start, end in spans + [(copy.start, copy.end) for copy in finders[n].find(needles)]:
                for line in range(documents[n].line_at(start) - 1, documents[n].line_at(end - 2)):
                    lines[n][line] = PRIVATE_REMOVED
    return ["\n".join(kept) for kept in lines]


def _texts(sample: Sample, questions: Questions) -> Iterable[str]:
    """Every text and long figure of the state, each longer line alone, and the accepted free-text answers."""
    for _, value in leaves(sample.state):
        if isinstance(value, str):
            yield value
            yield from (line for line in value.splitlines() if len(line) >= MIN_PRIVATE_LINE_CHARS)
        elif isinstance(value, int | float) and len(figure := scalar_text(value)) >= MIN_PRIVATE_FIGURE_CHARS:
            yield figure
    for name, label in sample.labels.items():
        if isinstance(questions[name], Text) and isinstance(label, list):
            yield from label
        elif (
            isinstance(questions[name], Number | Date) and len(figure := scalar_text(label)) >= MIN_PRIVATE_FIGURE_CHARS
        ):
            yield figure
