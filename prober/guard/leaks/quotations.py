"""Whether the places where a document has a sample's words are that sample, with its answer."""

from collections.abc import Iterator, Mapping
from itertools import islice

from prober.guard.context.documents import Document
from prober.guard.leaks.identity import DISTINCTIVE_LENGTH, fields_of, length_of
from prober.guard.leaks.matching import Places
from prober.guard.leaks.nearness import NEAR, Answers, Span
from prober.records import Sample
from prober.study.questions import Questions

# A text shorter than this may be a few words of someone else's sentence, so it has to stand apart.
SENTENCE_LENGTH = 40

Answered = tuple[Sample, str, int, str]  # the sample, the question, the line, and the answer


class Quotations:
    def __init__(self, questions: Questions, document: Document, found: Places) -> None:
        self._document = document
        self._answers = {name: Answers(document, question) for name, question in questions.items()}
        # The options' names are in every prompt, so they are no sample.
        self._places = {
            wanted: [p for p in places if length_of(wanted) >= SENTENCE_LENGTH or self._apart(p, p + len(wanted))]
            for wanted, places in found.items()
            if not self._is_answer(wanted)
        }
        self._lines = {document.line_at(place) for places in self._places.values() for place in places}

    def answered(self, owners: Mapping[str, list[Sample]]) -> Iterator[Answered]:
        for wanted in self._places:
            samples = owners[wanted]
            # A text that samples with different labels share gives none of their answers by itself.
            enough = length_of(wanted) >= DISTINCTIVE_LENGTH and all(s.labels == samples[0].labels for s in samples)
            for sample in samples:
                yield from islice(self._beside(sample, wanted, enough), 1)

    def _beside(self, sample: Sample, wanted: str, enough: bool) -> Iterator[Answered]:
        """Unless `wanted` is `enough` to know the sample by, the rest of its state has to be there too."""
        fields = fields_of(sample)
        reach = NEAR + sum(map(len, fields))
        for place in self._places[wanted]:
            end = place + len(wanted)
            spans = [self._closest(field, place, reach) for field in fields]
            if not enough and not all(spans):
                continue
            # The answer may follow the sample's last field, which need not be the one that identifies it.
            whole = self._span(min(span[0] for span in spans if span), max(span[1] for span in spans if span))
            for name, label in sample.labels.items():
                answers = self._answers[name]
                match = answers.given(label, whole)
                # A state that names its own answer, say as an option, does not answer itself.
                if not match and not answers.spelled_in(label, fields):
                    match = answers.given(label, self._span(place, end))
                if match:
                    yield sample, name, self._document.line_at(place), match

    def _span(self, start: int, end: int) -> Span:
        """What is near ends at the line of another sample: an answer there is that sample's."""
        document = self._document
        low, high = max(0, start - NEAR), min(end + NEAR, len(document.folded) - 2)
        above = range(document.line_at(start) - 1, document.line_at(low) - 1, -1)
        below = range(document.line_at(end - 2) + 1, document.line_at(high) + 1)
        low = next((document.line_starts[line] for line in above if line in self._lines), low)
        high = next((document.line_starts[line - 1] - 1 for line in below if line in self._lines), high)
        return Span(low, start, end, high)

    def _closest(self, field: str, place: int, reach: int) -> tuple[int, int] | None:
        folded, line = self._document.folded, self._document.line_at(place)
        sides = folded.find(field, place, place + reach), folded.rfind(field, max(0, place - reach), place + 1)
        start = min(
            (side for side in sides if side >= 0),
            key=lambda side: (self._document.line_at(side) != line, abs(side - place)),
            default=None,
        )
        return None if start is None else (start, start + len(field))

    def _apart(self, start: int, end: int) -> bool:
        """Whether a line's edge, a mark or an answer is on each side, rather than more of a sentence."""
        document = self._document
        before = document.folded[max(0, start - NEAR) : start].rpartition(" ")[2]
        after, _, rest = document.folded[end : end + NEAR].partition(" ")
        opens = self._divides(before) or document.breaks_at(start)
        return opens and (self._divides(after) or rest.startswith(":") or document.breaks_at(end - 1))

    def _divides(self, token: str) -> bool:
        return not token[:1].isalpha() or self._is_answer(f" {token} ")

    def _is_answer(self, wanted: str) -> bool:
        return any(answers.names(wanted) for answers in self._answers.values())
