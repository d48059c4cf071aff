"""Whether a text that holds a sample also gives its answer."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from prober.guard.context.documents import Document
from prober.guard.leaks.matching import find_all, needle
from prober.records import Label
from prober.study.questions import Choice, Noul, Question, Score

# In folded characters: about fifty words, or 150 Chinese characters.
NEAR = 300

_YES_NO = {True: ("true", "yes", "是", "да"), False: ("false", "no", "否", "нет")}
_LISTING = re.compile(r"""(?:[ "'`]|(?P<mark>[,/|、]|or|and|或|или))*""")
_DECORATION = " #*-_`\"'[]():=>."


class Span(NamedTuple):
    """A sample is folded[start:end]. A mention is near it if it ends after `low`, or starts by `high`."""

    low: int
    start: int
    end: int
    high: int


class Answers:
    """Where one document mentions the possible answers to one question."""

    def __init__(self, document: Document, question: Question) -> None:
        self._document, self._question = document, question
        self._spellings = {wanted: label for label, text in _spellings(question) if (wanted := needle(text))}

    def names(self, wanted: str) -> bool:
        return wanted in self._spellings

    def spelled_in(self, label: Label, fields: list[str]) -> bool:
        spellings = [wanted for wanted, meant in self._spellings.items() if meant == label]
        spellings += map(needle, label) if isinstance(label, list) else ()
        return any(wanted in field for wanted in spellings for field in fields)

    def given(self, label: Label, span: Span) -> str | None:
        """The answer as it stands beside a sample, if it does."""
        if isinstance(label, list):
            return next((answer for answer in label if self._around(needle(answer), span)), None)
        if self._heading(span.start) == label:
            return _shown(label)
        if isinstance(self._question, Choice):
            return _shown(label) if label in self._nearest(span) else None
        for wanted in (wanted for wanted, meant in self._spellings.items() if meant == label):
            for place in self._around(wanted, span):
                # A figure before a sample is more often its place in a list.
                if self._ends_a_phrase(place, place + len(wanted)) and (place > span.start or not wanted[1].isdigit()):
                    return _shown(label)
        return None

    def _around(self, wanted: str, span: Span) -> list[int]:
        sides = (max(0, span.low - len(wanted) + 2), span.start + 1), (span.end - 1, span.high + len(wanted))
        return [place for side in sides if wanted for place in _places(wanted, self._document.folded, *side)]

    def _ends_a_phrase(self, start: int, end: int) -> bool:
        """A yes or a no is common in prose; as an answer, no word follows it, and in Chinese none leads it."""
        document, folded = self._document, self._document.folded
        led = folded[start + 1] == "是" and folded[start - 1 : start].isalpha() and not document.breaks_at(start)
        return not led and (not folded[end : end + 1].isalpha() or document.breaks_at(end - 1))

    def _nearest(self, span: Span) -> Iterator[Label]:
        """The options named next after the sample and last before it; any other belongs to a neighbour."""
        after = bisect_left(self._mentions, span.end - 1, key=lambda mention: mention[0])
        if after < len(self._mentions) and self._mentions[after][0] <= span.high:
            yield self._mentions[after][2]
        before = bisect_left(self._mentions, span.start + 2, key=lambda mention: mention[1]) - 1
        if before >= 0 and self._mentions[before][1] > span.low + 1:
            yield self._mentions[before][2]

    @cached_property
    def _mentions(self) -> list[tuple[int, int, Label]]:
        """Each option named by itself. In a list of options, none is an answer."""
        folded = self._document.folded
        (found,) = find_all(self._spellings, [folded], limit=len(folded))
        spans = [(place, place + len(wanted), wanted) for wanted, places in found.items() for place in places]
        mentions: list[tuple[int, int, Label]] = []
        for start, end, wanted in sorted(spans, key=lambda span: (span[0], -span[1])):
            if not mentions or end > mentions[-1][1]:  # "refund" inside "refund status" is not named
                mentions.append((start, end, self._spellings[wanted]))
        listed = {
            mention
            for one, other in pairwise(mentions)
            if one[2] != other[2] and (gap := _LISTING.fullmatch(folded, one[1] - 1, other[0] + 1)) and gap["mark"]
            for mention in (one, other)
        }
        return [mention for mention in mentions if mention not in listed]

    def _heading(self, start: int) -> Label | None:
        """The answer that stands alone on a line above, as it does over a list of examples."""
        above = bisect_left(self._headings, start, key=lambda heading: heading[0]) - 1
        return self._headings[above][1] if above >= 0 else None

    @cached_property
    def _headings(self) -> list[tuple[int, Label | None]]:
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


def _spellings(question: Question) -> Iterator[tuple[Label, str]]:
    if isinstance(question, Choice):
        yield from ((option, option.replace("_", " ")) for option in question.criteria)
        yield from ((option, option) for option in question.criteria)
    elif isinstance(question, Score):
        yield from ((level, str(level)) for level in range(len(question.criteria)))
        yield from ((level, text) for level, text in enumerate(question.criteria) if isinstance(text, str))
    elif isinstance(question, Noul):
        yield from ((side, word) for side, words in _YES_NO.items() for word in (*words, str(int(side))))


def _shown(label: Label) -> str:
    return str(label).lower() if isinstance(label, bool) else str(label)
