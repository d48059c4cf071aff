"""Finding a study's samples, with their answers, in what a target had in front of it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from math import sqrt
from typing import NamedTuple

from prober.guard.context.documents import Document
from prober.guard.leaks.claims import Strength, Topic, find_answer
from prober.guard.leaks.copies import Copies, Copy, nearest
from prober.guard.leaks.identity import (
    DISTINCTIVE_LENGTH,
    Identity,
    fields_of,
    is_stock_phrase,
    length_of,
    texts_of,
)
from prober.guard.leaks.matching import SIFT_CHARS, Places, find_all, needle, sift
from prober.guard.leaks.nearness import SEEN, answers_of, is_free, text_of
from prober.guard.leaks.quotations import Quotations
from prober.records import Sample, Value
from prober.study.questions import Question, Questions, Tags
from prober.study.sampleset import SampleSet
from prober.study.states import state_turns
from prober.study.values import TAG_SEPARATOR, answer_key

MIN_BATCH = 200
CHARS_PER_SAMPLE = 50
PLACES_TRIED = 200
MAX_COMPARED = 10_000
# Honest examples may be this many times as near to the samples as those are to each other.
MARGIN = 2


class Leak(NamedTuple):
    """An answer that a document gives for a sample. It counts if it `gives` one that is taken to be right."""

    source: str
    sample: str
    question: str
    where: str
    line: int | None
    match: str | None
    value: str | None = None  # its answer_key. None, as in format 1: it was right when it was found
    strength: Strength = Strength.SURE

    def gives(self, question: Question, right: Iterable[Value]) -> bool:
        keys = {answer_key(question, value) for value in right}
        if isinstance(question, Tags) and self.value:  # a criterion gives away one tag of several
            return any(set(self.value.split(TAG_SEPARATOR)) <= set(key.split(TAG_SEPARATOR)) for key in keys)
        return self.value is None or self.value in keys


class Search:
    """The one search, for the forecast, the recorder and the scorer.

    Whatever option stands beside a sample is found, so those results hold for any label. A free answer (text, number
    or date) can only be looked for, and the sample's labels say which.
    """

    def __init__(self, questions: Questions, samples: Iterable[Sample]) -> None:
        """`samples` is read once for each search."""
        self._questions, self._samples = questions, samples
        self._free = {name: question for name, question in questions.items() if is_free(question)}

    @cached_property
    def identity(self) -> Identity:
        return Identity(self._samples)

    def in_documents(self, documents: Sequence[Document], *, own: bool) -> list[Leak]:
        """A free answer is a leak by itself, except in the target's `own` prompts, where it needs its sample too."""
        documents = [document for document in documents if document.text.strip()]
        if not documents:
            return []
        folded = [document.folded for document in documents]
        joined = "".join(folded)
        leaks: list[Leak] = []
        finders = [Copies(document) for document in documents]
        places: list[Places] = [{} for _ in documents]
        copies: list[list[Copy]] = [[] for _ in documents]
        owners: dict[str, list[Sample]] = defaultdict(list)
        # Every batch reads the documents once, so it grows with them, and the time stays linear.
        size = max(MIN_BATCH, len(joined) // CHARS_PER_SAMPLE)
        remaining = self._worth_reading(joined) if own or not self._free else self._in_any_order()
        while batch := list(islice(remaining, size)):
            leaks += self._free_answers(batch, documents) if self._free and not own else ()
            candidates = self._by_anchor(batch, joined)
            seen: set[str] = set()
            for n, found in enumerate(find_all(candidates, folded, PLACES_TRIED)):
                near = list(finders[n].find(wanted for wanted in candidates if wanted not in found))
                places[n] |= found
                copies[n] += near
                seen.update(found, (copy.wanted for copy in near))
            for wanted in seen:
                owners[wanted] += (s for s in candidates[wanted] if not (own and is_stock_phrase(s)))
        for document, exact, near in zip(documents, places, copies, strict=True):
            if not exact and not near:
                continue
            taken = ((place, place + len(wanted)) for wanted, starts in exact.items() for place in starts)
            quotations = Quotations(self._questions, document, exact, nearest(near, taken))
            answered = list(quotations.answered(owners))
            lines = {line for _, _, line, _, strength in answered if strength == Strength.NEAR}
            natural = bool(lines) and self._by_chance(len(lines), quotations.examples())
            for sample, name, line, answer, strength in answered:
                strength = Strength.CHANCE if natural and strength == Strength.NEAR else strength
                leaks.append(self._leak(sample, name, document.path, line, answer, strength))
        return list(dict.fromkeys(leaks))

    def _in_any_order(self) -> Iterator[Sample]:
        """A study's samples are read much faster in file order."""
        return self._samples.in_file_order() if isinstance(self._samples, SampleSet) else iter(self._samples)

    def _worth_reading(self, folded: str) -> Iterator[Sample]:
        """Few samples have anything in common with a small text, and the others need not be made into Samples."""
        if not isinstance(self._samples, SampleSet) or len(folded) > SIFT_CHARS:
            yield from self._in_any_order()
            return
        states, anchor = self._samples.states(), self.identity.anchor
        for first in range(0, len(self._samples), MIN_BATCH):
            batch = list(islice(states, MIN_BATCH))
            anchors = ([anchor(state.get(column)) for state in batch] for column in self.identity.columns)
            yield from map(self._samples.in_row, sorted({first + n for texts in anchors for n in sift(texts, folded)}))

    def in_examples(self, examples: Sequence[Sample], where: str) -> list[Leak]:
        """The answers that a local target was taught for the samples."""
        taught = (self._taught(sample, own, where, strength) for sample, own, strength in self.copied(examples))
        return list(dict.fromkeys(chain.from_iterable(taught)))

    def copied(self, examples: Sequence[Sample]) -> Iterator[tuple[Sample, list[Sample], Strength]]:
        """Each sample with the examples that are that sample, or nearly so. `init` checks its split with this too."""
        known, resembling, others = defaultdict(list), defaultdict(list), defaultdict(list)
        for example in examples:
            whole, own = self._keys(example)
            known[whole].append(example)
            resembling[own].append(example)
        for sample in self._samples:
            whole, own = self._keys(sample)
            if whole not in known:
                others[own].append(sample)
            elif length_of(whole) >= DISTINCTIVE_LENGTH:
                yield sample, known[whole], Strength.SURE
            elif not is_stock_phrase(sample):
                yield sample, [each for each in known[whole] if fields_of(each) == fields_of(sample)], Strength.SURE
        near = _near_copies(list(others), list(resembling))
        # Learning from traffic that resembles the samples is what training is for, so only an excess counts.
        if near and not self._by_chance(len({key for _, key in near}), len(resembling)):
            yield from ((sample, resembling[key], Strength.NEAR) for own, key in near for sample in others[own])

    def _by_chance(self, copies: int, examples: int) -> bool:
        """Real traffic repeats itself, so some honest examples are near a sample too."""
        expected = self._resemblance * examples
        return copies <= min(examples / 2, MARGIN * expected + 2 * sqrt(expected))

    @cached_property
    def _resemblance(self) -> float:
        """The share of the samples that are near copies of other samples."""
        keys = list(dict.fromkeys(self._keys(sample)[1] for sample in islice(self._samples, MAX_COMPARED)))
        return len({line for _, line in _near_copies(keys, keys, elsewhere=True)}) / len(keys)

    def _keys(self, sample: Sample) -> tuple[str, str]:
        """All that the identifying columns say, and the same without the turns that many samples share.

        One shared turn is not the sample, and a long greeting does not make two conversations nearly the same.
        """
        turns = [turn.text for turn in state_turns({name: sample.state.get(name) for name in self.identity.columns})]
        whole, own = "".join(map(needle, turns)), [turn for turn in turns if not self.identity.is_shared(turn)]
        return whole, "".join(map(needle, own)) if 0 < len(own) < len(turns) else whole

    def _taught(self, sample: Sample, examples: list[Sample], where: str, strength: Strength) -> Iterator[Leak]:
        for example in examples:
            for name, label in example.labels.items():
                for answer in answers_of(self._questions[name], label):
                    yield self._leak(sample, name, where, None, answer, strength)

    def _leak(
        self, sample: Sample, name: str, where: str, line: int | None, answer: Value | None, strength: Strength
    ) -> Leak:
        if answer is None:
            return Leak(sample.source, sample.id, name, where, line, None, SEEN, strength)
        shown, key = text_of(self._questions[name], answer), answer_key(self._questions[name], answer)
        return Leak(sample.source, sample.id, name, where, line, shown, key, strength)

    def _free_answers(self, batch: list[Sample], documents: Sequence[Document]) -> Iterator[Leak]:
        for sample in batch:
            topic = Topic(" ".join(texts_of(sample.state)), self.identity.shared_terms)
            for name, question in self._free.items():
                for answer in answers_of(question, sample.labels.get(name)):
                    for document, (strength, line) in find_answer(text_of(question, answer), topic, documents):
                        yield self._leak(sample, name, document.path, line, answer, strength)

    def _by_anchor(self, batch: list[Sample], folded: str) -> dict[str, list[Sample]]:
        candidates = defaultdict(list)
        for column in self.identity.columns:
            anchors = [self.identity.anchor(sample.state.get(column)) for sample in batch]
            for index in sift(anchors, folded):
                candidates[needle(anchors[index])].append(batch[index])
        return candidates


def _near_copies(needles: list[str], lines: list[str], *, elsewhere: bool = False) -> list[tuple[str, str]]:
    """Each of `needles` with the `lines` that are nearly it, from end to end."""
    document = Document("", "\n".join(lines))
    pairs = []
    for copy in nearest(Copies(document).find(needles, elsewhere=elsewhere)):
        line = lines[document.line_at(copy.start) - 1]
        if document.line_at(copy.end - 2) == document.line_at(copy.start) and copy.end - copy.start > 0.8 * len(line):
            pairs.append((copy.wanted, line))
    return pairs
