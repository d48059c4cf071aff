"""Whether the places where a document has a sample's words are that sample, with its answer."""

from collections.abc import Iterable, Iterator, Mapping

from prober.guard.context.documents import Document
from prober.guard.leaks.claims import Strength, find_answer
from prober.guard.leaks.copies import Copy
from prober.guard.leaks.identity import DISTINCTIVE_LENGTH, fields_of, length_of, texts_of
from prober.guard.leaks.matching import Places
from prober.guard.leaks.nearness import NEAR, AnswerFinder, Span, answers_of, is_free, text_of
from prober.records import Sample, Value
from prober.study.questions import Questions

# A text shorter than this may be a few words of someone else's sentence, so it has to stand apart.
SENTENCE_LENGTH = 40
LINES_AFTER = 2  # how far below a sample its free answer is looked for in another form

# The sample, the question, the line, the answer (None: a free one that was not found), and how sure that is.
Answered = tuple[Sample, str, int, Value | None, Strength]


class Quotations:
    def __init__(self, questions: Questions, document: Document, found: Places, copies: Iterable[Copy]) -> None:
        self._questions, self._document = questions, document
        self._answers = {name: AnswerFinder(document, question) for name, question in questions.items()}
        exact = (Copy(0, place, place + len(wanted), wanted) for wanted, places in found.items() for place in places)
        # The options' names are in every prompt, so they are no sample.
        self._copies = [
            copy
            for copy in (*exact, *copies)
            if not self._is_answer(copy.wanted)
            and (length_of(copy.wanted) >= SENTENCE_LENGTH or self._apart(copy.start, copy.end))
        ]
        self._lines = {document.line_at(copy.start) for copy in self._copies}
        self._text = document.text.split("\n") if self._copies else []

    def examples(self) -> int:
        return max((answers.count() for answers in self._answers.values()), default=0)

    def answered(self, owners: Mapping[str, list[Sample]]) -> Iterator[Answered]:
        for copy in self._copies:
            samples = owners[copy.wanted]
            # A text that samples with different states share gives none of their answers by itself.
            enough = length_of(copy.wanted) >= DISTINCTIVE_LENGTH and all(s.state == samples[0].state for s in samples)
            for sample in samples:
                yield from self._beside(sample, copy, enough)

    def _beside(self, sample: Sample, copy: Copy, enough: bool) -> Iterator[Answered]:
        """Unless the copy is `enough` to know the sample by, the rest of its state has to be there too."""
        fields, own = fields_of(sample), (copy.start, copy.end)
        reach = NEAR + sum(map(len, fields))
        spans = [own if field == copy.wanted else self._closest(field, copy.start, reach) for field in fields]
        if not enough and not all(spans):
            return
        # The answer may follow the sample's last field, which need not be the one that identifies it.
        whole = self._span(min(span[0] for span in spans if span), max(span[1] for span in spans if span))
        line, strength = self._document.line_at(copy.start), Strength.NEAR if copy.changes else Strength.SURE
        for name, answers in self._answers.items():
            if is_free(self._questions[name]):
                yield sample, name, line, None, strength
                for answer, found in self._free(sample, name, whole):
                    yield sample, name, line, answer, min(strength, found)
                continue
            # A state that names its own answer, say as an option, does not answer itself.
            closer = (given for given in answers.given(self._span(*own)) if not answers.spelled_in(given, fields))
            yield from ((sample, name, line, answer, strength) for answer in (*answers.given(whole), *closer))

    def _free(self, sample: Sample, name: str, span: Span) -> Iterator[tuple[Value, Strength]]:
        question, line_at = self._questions[name], self._document.line_at
        lines = self._text[line_at(span.start) - 1 : min(line_at(span.high), line_at(span.end - 2) + LINES_AFTER)]
        beside = Document("", "\n".join(lines) if sum(map(len, lines)) < span.end - span.start + 4 * NEAR else "")
        state = Document("", "\n".join(texts_of(sample.state)))
        for answer in answers_of(question, sample.labels.get(name)):
            text = text_of(question, answer)
            if self._answers[name].has(text, span):
                yield answer, Strength.SURE
            elif not any(find_answer(text, None, [state])):
                for _, match in find_answer(text, None, [beside]):
                    yield answer, Strength.NEAR if match.strength == Strength.NEAR else Strength.SURE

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
