"""Finding a study's samples, with their answers, in what a target had in front of it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from prober.guard.documents import Document
from prober.guard.identity import DISTINCTIVE_LENGTH, Identity, fields_of, length_of
from prober.guard.matching import find_all, needle, sift
from prober.guard.nearness import NEAR, Answers
from prober.records import Sample
from prober.study.questions import Questions, Text

MIN_BATCH = 200
CHARS_PER_SAMPLE = 50
PLACES_TRIED = 200
# A text shorter than this may be a few words of someone else's sentence, so it has to stand apart.
SENTENCE_LENGTH = 40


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
    answers = [{name: Answers(document, question) for name, question in questions.items()} for document in documents]
    free = [] if own else [name for name, question in questions.items() if isinstance(question, Text)]
    # Every batch reads the documents once, so it grows with them, and the time stays linear.
    size = max(MIN_BATCH, sum(len(document.text) for document in documents) // CHARS_PER_SAMPLE)
    remaining = iter(samples)
    while batch := list(islice(remaining, size)):
        leaks = [*_bare_answers(free, batch, documents), *_answered_samples(identity, batch, documents, answers)]
        yield from {(leak.source, leak.sample, leak.where): leak for leak in leaks}.values()


def find_in_examples(
    identity: Identity, samples: Iterable[Sample], examples: Iterable[Sample], where: str
) -> Iterator[Leak]:
    """The samples that a local target was trained on, under the same label."""
    known = defaultdict(list)
    for example in examples:
        for column in identity.columns:
            known[column, needle(identity.anchor(example.state.get(column)))].append(example)
    for sample in samples:
        anchors = ((column, needle(identity.anchor(sample.state.get(column)))) for column in identity.columns)
        twins = (
            example
            for column, wanted in anchors
            for example in known.get((column, wanted), ())
            if length_of(wanted) >= DISTINCTIVE_LENGTH or fields_of(example) == fields_of(sample)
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


def _answered_samples(
    identity: Identity, batch: list[Sample], documents: Sequence[Document], answers: list[dict[str, Answers]]
) -> Iterator[Leak]:
    folded = [document.folded for document in documents]
    owners = defaultdict(list)
    for column in identity.columns:
        anchors = [identity.anchor(sample.state.get(column)) for sample in batch]
        for index in sift(anchors, "".join(folded)):
            owners[needle(anchors[index])].append(batch[index])
    for document, mentions, found in zip(documents, answers, find_all(owners, folded, PLACES_TRIED), strict=True):
        for wanted, places in found.items():
            if any(mention.names(wanted) for mention in mentions.values()):
                continue  # the options' names are in every prompt
            for sample in owners[wanted]:
                yield from islice(_beside(sample, wanted, places, document, mentions), 1)


def _beside(
    sample: Sample, wanted: str, places: list[int], document: Document, mentions: dict[str, Answers]
) -> Iterator[Leak]:
    length, fields = length_of(wanted), fields_of(sample)
    reach = NEAR + sum(map(len, fields))
    for place in places:
        start, end = place, place + len(wanted)
        if length < SENTENCE_LENGTH and not _stands_apart(document, start, end, mentions):
            continue
        spans = [_closest(document.folded, field, place, reach) for field in fields]
        if length < DISTINCTIVE_LENGTH and not all(spans):
            continue
        # The answer may follow the sample's last field, which need not be the one that identifies it.
        whole = min(span[0] for span in spans if span), max(span[1] for span in spans if span)
        for name, label in sample.labels.items():
            answers = mentions[name]
            match = answers.given(label, *whole)
            # A state that lists its own options does not answer itself.
            if not match and not answers.spelled_in(label, fields):
                match = answers.given(label, start, end)
            if match:
                yield Leak(sample.source, sample.id, name, document.path, document.line_at(place), match)


def _closest(folded: str, field: str, place: int, reach: int) -> tuple[int, int] | None:
    sides = folded.find(field, place, place + reach), folded.rfind(field, max(0, place - reach), place + 1)
    start = min((side for side in sides if side >= 0), key=lambda side: abs(side - place), default=None)
    return None if start is None else (start, start + len(field))


def _stands_apart(document: Document, start: int, end: int, mentions: dict[str, Answers]) -> bool:
    """Whether a line's edge, a mark or an answer is on each side, rather than more of a sentence."""

    def divides(token: str) -> bool:
        return not token[:1].isalpha() or any(mention.names(f" {token} ") for mention in mentions.values())

    before = document.folded[max(0, start - NEAR) : start].rpartition(" ")[2]
    after, _, rest = document.folded[end : end + NEAR].partition(" ")
    opens = divides(before) or document.breaks_at(start)
    closes = divides(after) or rest.startswith(":") or document.breaks_at(end - 1)
    return opens and closes
