"""Finding a study's samples, with their answers, in what a target had in front of it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from prober.guard.context.documents import Document
from prober.guard.leaks.identity import DISTINCTIVE_LENGTH, Identity, fields_of, is_stock_phrase, length_of
from prober.guard.leaks.matching import Places, find_all, needle, sift
from prober.guard.leaks.quotations import Quotations
from prober.records import Sample
from prober.study.questions import Questions, Text

MIN_BATCH = 200
CHARS_PER_SAMPLE = 50
PLACES_TRIED = 200


class Leak(NamedTuple):
    source: str
    sample: str
    question: str
    where: str
    line: int | None
    match: str | None


def find_leaks(
    questions: Questions, identity: Identity, samples: Iterable[Sample], documents: Sequence[Document], *, own: bool
) -> Iterator[Leak]:
    """A free-text answer is a leak by itself, except in the target's `own` prompts, where it needs its sample too."""
    documents = [document for document in documents if document.text.strip()]
    if not documents:
        return
    free = [] if own else [name for name, question in questions.items() if isinstance(question, Text)]
    folded = [document.folded for document in documents]
    joined = "".join(folded)
    leaks: list[Leak] = []
    places: list[Places] = [{} for _ in documents]
    owners: dict[str, list[Sample]] = defaultdict(list)
    # Every batch reads the documents once, so it grows with them, and the time stays linear.
    size = max(MIN_BATCH, len(joined) // CHARS_PER_SAMPLE)
    remaining = iter(samples)
    while batch := list(islice(remaining, size)):
        leaks += _bare_answers(free, batch, documents)
        candidates = _by_anchor(identity, batch, joined)
        found = find_all(candidates, folded, PLACES_TRIED)
        for wanted in set().union(*found):
            owners[wanted] += candidates[wanted]
        for known, more in zip(places, found, strict=True):
            known |= more
    for document, quoted in zip(documents, places, strict=True):
        for sample, name, line, match in Quotations(questions, document, quoted).answered(owners):
            if not (own and is_stock_phrase(sample)):
                leaks.append(Leak(sample.source, sample.id, name, document.path, line, match))
    yield from {(leak.source, leak.sample, leak.where): leak for leak in leaks}.values()


def find_in_examples(
    identity: Identity, samples: Iterable[Sample], examples: Iterable[Sample], where: str
) -> Iterator[Leak]:
    """The samples that a local target was trained on, under the same label. One shared turn is not the sample."""

    def key(sample: Sample) -> str:
        return "\0".join(needle(identity.anchor(sample.state.get(column))) for column in identity.columns)

    known = defaultdict(list)
    for example in examples:
        known[key(example)].append(example)
    for sample in samples:
        wanted = key(sample)
        twins = (
            example
            for example in known.get(wanted, ())
            if length_of(wanted) >= DISTINCTIVE_LENGTH
            or (fields_of(example) == fields_of(sample) and not is_stock_phrase(sample))
        )
        shared = (name for twin in twins for name, label in sample.labels.items() if twin.labels.get(name) == label)
        if name := next(shared, None):
            yield Leak(sample.source, sample.id, name, where, None, str(sample.labels[name]))


def _bare_answers(names: list[str], batch: list[Sample], documents: Sequence[Document]) -> Iterator[Leak]:
    owners = defaultdict(list)
    for name in names:
        for sample in batch:
            label = sample.labels.get(name, [])
            for answer in label if isinstance(label, list) else [str(label)]:
                owners[needle(answer)].append((sample, name, answer))
    for document, found in zip(documents, find_all(owners, [d.folded for d in documents]), strict=True):
        for wanted, (place,) in found.items():
            for sample, name, answer in owners[wanted]:
                yield Leak(sample.source, sample.id, name, document.path, document.line_at(place), answer)


def _by_anchor(identity: Identity, batch: list[Sample], folded: str) -> dict[str, list[Sample]]:
    candidates = defaultdict(list)
    for column in identity.columns:
        anchors = [identity.anchor(sample.state.get(column)) for sample in batch]
        for index in sift(anchors, folded):
            candidates[needle(anchors[index])].append(batch[index])
    return candidates
