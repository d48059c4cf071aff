"""Whether a text that holds a sample also gives its answer."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from prober.guard.context.documents import Document
from prober.guard.leaks.matching import find_all, needle
from prober.records import Label, Scalar, Value
from prober.study.questions import Choice, Date, Noul, Number, Question, Score, Tags, Text
from prober.study.values import TAG_SEPARATOR, answer_key

# In folded characters: about fifty words, or 150 Chinese characters.
NEAR = 300
# In place of an answer's key: the sample is there, and its free answer was not known or not found.
SEEN = "\0"

_YES_NO = {True: ("true", "yes", "是", "да"), False: ("false", "no", "否", "нет")}
_LISTING = re.compile(r"""(?:[ "'`]|(?P<mark>[,/|、]|or|and|或|или))*""")
_DECORATION = " #*-_`\"'[]():=>."


def is_free(question: Question) -> bool:
    """Whether its answers cannot be listed beforehand."""
    return isinstance(question, Text | Number | Date)


def answers_of(question: Question, label: Label | None) -> list[Value]:
    """Each answer that a label accepts."""
    if label is None:
        return []
    return [*label] if isinstance(label, list) and is_free(question) else [label]


def text_of(question: Question, answer: Value) -> str:
    return answer if isinstance(answer, str) else answer_key(question, answer).replace(TAG_SEPARATOR, ", ")


class Span(NamedTuple):
    """A sample is folded[start:end]. A mention is near it if it ends after `low`, or starts by `high`."""

    low: int
    start: int
    end: int
    high: int


class AnswerFinder:
    """Where one document mentions the possible answers to one question."""

    def __init__(self, document: Document, question: Question) -> None:
        self._document, self._question = document, question
        self._spellings = {wanted: label for label, text in _spellings(question) if (wanted := needle(text))}

    def names(self, wanted: str) -> bool:
        return wanted in self._spellings

    def spelled_in(self, answer: Value, fields: list[str]) -> bool:
        meant = answer if isinstance(answer, list) else [answer]
        spellings = [wanted for wanted, option in self._spellings.items() if option in meant] or [needle(str(answer))]
        return any(wanted in field for wanted in spellings for field in fields)

    def count(self) -> int:
        """About how many examples the document answers. Where all the options are named, once is their definition."""
        options, named = set(self._spellings.values()), {option for _, _, option in self._mentions}
        return len(self._mentions) - len(named) * (named == options)

    def has(self, answer: str, span: Span) -> bool:
        return bool(self._around(needle(answer), span))

    def given(self, span: Span) -> Iterator[Value]:
        """The options that stand beside a sample as its answer."""
        tags = isinstance(self._question, Tags)
        if (heading := self._heading(span.start)) is not None:
            yield [str(heading)] if tags else heading
        if tags:
            yield from self._tags(span)
        elif isinstance(self._question, Choice):
            yield from self._nearest(span)
        else:
            for wanted, option in self._spellings.items():
                # A figure before a sample is more often its place in a list.
                places = (p for p in self._around(wanted, span) if p > span.start or not wanted[1].isdigit())
                if any(self._ends_a_phrase(place, place + len(wanted)) for place in places):
                    yield option

    def _tags(self, span: Span) -> Iterator[list[str]]:
        """The tags on the first line after the sample that has any, and those before it on its own line."""
        line_at = self._document.line_at
        after = [(line_at(start), tag) for start, _, tag in self._named if span.end - 1 <= start <= span.high]
        near = (mention for mention in self._named if span.low < mention[1] <= span.start + 1)
        before = [tag for start, _, tag in near if line_at(start) == line_at(span.start)]
        for named in filter(None, ([tag for line, tag in after if line == after[0][0]], before)):
            yield [*map(str, dict.fromkeys(named))]
        if not after and not before and (self.has("[]", span) or self.has("none", span)):
            yield []

    def _around(self, wanted: str, span: Span) -> list[int]:
        sides = (max(0, span.low - len(wanted) + 2), span.start + 1), (span.end - 1, span.high + len(wanted))
        return [place for side in sides if wanted for place in _places(wanted, self._document.folded, *side)]

    def _ends_a_phrase(self, start: int, end: int) -> bool:
        """A yes or a no is common in prose; as an answer, no word follows it, and in Chinese none leads it."""
        document, folded = self._document, self._document.folded
        led = folded[start + 1] == "是" and folded[start - 1 : start].isalpha() and not document.breaks_at(start)
        return not led and (not folded[end : end + 1].isalpha() or document.breaks_at(end - 1))

    def _nearest(self, span: Span) -> Iterator[Scalar]:
        """The options named next after the sample and last before it; any other belongs to a neighbour."""
        after = bisect_left(self._mentions, span.end - 1, key=lambda mention: mention[0])
        if after < len(self._mentions) and self._mentions[after][0] <= span.high:
            yield self._mentions[after][2]
        before = bisect_left(self._mentions, span.start + 2, key=lambda mention: mention[1]) - 1
        if before >= 0 and self._mentions[before][1] > span.low + 1:
            yield self._mentions[before][2]

    @cached_property
    def _named(self) -> list[tuple[int, int, Scalar]]:
        folded = self._document.folded
        (found,) = find_all(self._spellings, [folded], limit=len(folded))
        spans = [(place, place + len(wanted), wanted) for wanted, places in found.items() for place in places]
        mentions: list[tuple[int, int, Scalar]] = []
        for start, end, wanted in sorted(spans, key=lambda span: (span[0], -span[1])):
            if not mentions or end > mentions[-1][1]:  # "refund" inside "refund status" is not named
                mentions.append((start, end, self._spellings[wanted]))
        return mentions

    @cached_property
    def _mentions(self) -> list[tuple[int, int, Scalar]]:
        """Each option named by itself. In a list of options, none is an answer."""
        folded, mentions = self._document.folded, self._named
        listed = {
            mention
            for one, other in pairwise(mentions)
            if one[2] != other[2] and (gap := _LISTING.fullmatch(folded, one[1] - 1, other[0] + 1)) and gap["mark"]
            for mention in (one, other)
        }
        return [mention for mention in mentions if mention not in listed]

    def _heading(self, start: int) -> Scalar | None:
        """The answer that stands alone on a line above, as it does over a list of examples."""
        above = bisect_left(self._headings, start, key=lambda heading: heading[0]) - 1
        return self._headings[above][1] if above >= 0 else None

    @cached_property
    def _headings(self) -> list[tuple[int, Scalar | None]]:
        folded, headings = self._document.folded, []
        for start, end in pairwise(self._document.line_starts):
            label = self._spellings.get(f" {folded[start:end].strip(_DECORATION)} ")
            if label is not None or folded.startswith(" # ", start, end + 1):  # any other heading ends the list
                headings.append((start, label))
        return headings


def _places(wanted: str, folded: str, start: int, end: int) -> Iterator[int]:
    while (start := folded.find(wanted, start, end)) >= 0:
        yield start
        start += 1


def _spellings(question: Question) -> Iterator[tuple[Scalar, str]]:
    if isinstance(question, Choice | Tags):
        yield from ((option, option.replace("_", " ")) for option in question.criteria)
        yield from ((option, option) for option in question.criteria)
    elif isinstance(question, Score):
        yield from ((level, str(level)) for level in range(len(question.criteria)))
        yield from ((level, text) for level, text in enumerate(question.criteria) if isinstance(text, str))
    elif isinstance(question, Noul):
        yield from ((side, word) for side, words in _YES_NO.items() for word in (*words, str(int(side))))
