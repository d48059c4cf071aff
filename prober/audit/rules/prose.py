"""The part of a file that is judged, and the prose in it: everything but fenced code."""

import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import regex

from prober.audit.rules.patterns import COUNTED_SINGLY, LETTER, compile_pattern, search

FENCED = "fenced"  # the scope that selects what is inside fences; any other scope is a pattern

_MARGIN = r"[ \t>]*+(?:(?:[-*+]|\d{1,9}[.)])[ \t]++)?"  # a fence may be in a quotation, or open a list's item
_FENCE = regex.compile(rf"^{_MARGIN}(`{{3,}}+(?=[^`\n]*+$)|~{{3,}}+)([^\n]*)\n?", regex.MULTILINE)
_WORD = regex.compile(
    rf"[{COUNTED_SINGLY}]|[^\W_{COUNTED_SINGLY}]{LETTER}*+(?:(?:['’.\-]|(?<=\d)[,:](?=\d)){LETTER}++)*+"
)


class ProseSpan(NamedTuple):
    start: int
    end: int


class _Block(NamedTuple):
    whole: ProseSpan
    inside: ProseSpan


@dataclass(frozen=True)
class Prose:
    text: str  # the whole file, to which positions refer
    judged: list[ProseSpan]  # what the critic is sent
    spans: list[ProseSpan]  # what the rules read: the judged part without its code

    @classmethod
    def of(cls, text: str, scope: str | None = None) -> Self:
        text = unicodedata.normalize("NFC", text.replace("\r\n", "\n").replace("\r", "\n"))
        judged = [_unwrapped(text, span) for span in _scoped(text, scope)]
        return cls(text, judged, [part for span in judged for part in _outside_code(text, span)])

    @property
    def judged_text(self) -> str:
        return "\n\n".join(self.text[start:end].strip() for start, end in self.judged)

    @cached_property
    def words(self) -> int:
        return sum(count_words(self.text[start:end]) for start, end in self.spans)

    @property
    def fenced_words(self) -> int:
        """In the judged part, but skipped as code."""
        inside = (block.inside for span in self.judged for block in _blocks(self.text, span))
        return sum(count_words(self.text[start:end]) for start, end in inside)

    def place(self, offset: int) -> tuple[int, int]:
        """The line and the column, each counted from 1."""
        line = bisect_right(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1] + 1

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(found.end() for found in regex.finditer("\n", self.text))]


def count_words(text: str) -> int:
    """A Chinese or Japanese character is one word, as editors count them; punctuation is none."""
    return sum(1 for _ in _words(text))


def _words(text: str) -> Iterator[str]:
    for token in text.split():
        if token.isascii() and token.isalnum():  # most are, and this is several times faster than the pattern
            yield token
        else:
            yield from _WORD.findall(token)


def _scoped(text: str, scope: str | None) -> list[ProseSpan]:
    whole = ProseSpan(0, len(text))
    if scope is None:
        return [whole]
    if scope == FENCED:
        inner = _unwrapped(text, whole)
        return [block.inside for block in _blocks(text, inner)] or ([inner] if inner != whole else [])
    pattern = compile_pattern(scope)
    spans = (ProseSpan(*found.span(min(pattern.groups, 1))) for found in search(pattern, text, "scope"))
    return [span for span in spans if span.start < span.end]


def _blocks(text: str, span: ProseSpan) -> Iterator[_Block]:
    """Fenced blocks. A fence that is never closed opens none, or it would hide the rest of the text."""
    opening = None
    for fence in _FENCE.finditer(text, span.start, span.end):
        if opening is None:
            opening = fence
        elif _closes(fence, opening):
            yield _Block(ProseSpan(opening.start(), fence.end()), ProseSpan(opening.end(), fence.start()))
            opening = None


def _closes(fence: regex.Match[str], opening: regex.Match[str]) -> bool:
    return fence[1].startswith(opening[1]) and not fence[2].strip()


def _unwrapped(text: str, span: ProseSpan) -> ProseSpan:
    """The inside of a draft that is wrapped whole in one fence; any other span as it is."""
    fences = list(_FENCE.finditer(text, span.start, span.end))
    if len(fences) < 2:
        return span
    first, *inner, last = fences
    if text[span.start : first.start()].strip() or text[last.end() : span.end].strip() or not _closes(last, first):
        return span
    # Models wrap with the same fence that the draft uses for its code. Unless the wrapper is labelled as
    # Markdown, a bare fence inside ends it: the text merely begins and ends with code.
    rival = next((fence for fence in inner if fence[1].startswith(first[1])), None)
    if rival and _closes(rival, first) and first[2].strip().lower() not in ("markdown", "md"):
        return span
    return ProseSpan(first.end(), last.start())


def _outside_code(text: str, span: ProseSpan) -> Iterator[ProseSpan]:
    start = span.start
    for block in _blocks(text, span):
        yield ProseSpan(start, block.whole.start)
        start = block.whole.end
    yield ProseSpan(start, span.end)
