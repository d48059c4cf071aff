"""Putting a known number of violations into a clean text, and padding a clean text to the same length."""

from collections.abc import Iterator
from itertools import chain, cycle, islice, pairwise
from random import Random
from typing import NamedTuple

import regex

from prober.audit.rules.file import Plant, Rules
from prober.audit.rules.patterns import compile_pattern, search
from prober.audit.rules.prose import Prose
from prober.errors import ProberError
from prober.wording import say

MAX_TRIES = 200  # of each way to plant, since every try reads the whole text again

_SENTENCE_END = regex.compile(r"(?<=\w\w[.!?]['\"’”)]?)(?=\s+[^\s\p{Ll}]|\s*\Z)|(?<=[。！？][”」]?)(?![”」。！？])")


class _Edit(NamedTuple):
    start: int
    end: int
    text: str


def plant(base: str, name: str, rules: Rules, doses: list[int]) -> dict[int, str] | None:
    """The text at each dose, verified to fire this rule exactly that often and no other; None if there is no room.

    A dose keeps the violations of the one below it, so the texts differ in nothing else.
    """
    recipe = rules.rules[name].plant or Plant()
    prose, random = Prose.of(base), Random(f"{name}\0{base}")
    candidates = chain(
        islice(_replacements(prose, name, recipe, random), MAX_TRIES),
        islice(_insertions(prose, recipe.sentences, random), MAX_TRIES),
    )
    edits: list[_Edit] = []
    planted = {}
    for edit in candidates:
        if any(edit.start < other.end and other.start < edit.end for other in edits):
            continue
        text = _applied(prose.text, [*edits, edit])
        if rules.count(Prose.of(text)) == {name: len(edits) + 1}:
            edits.append(edit)
            planted[len(edits)] = text
            if len(edits) == max(doses):
                return {dose: planted[dose] for dose in doses}
    return None


def pad(base: str, like: str, rules: Rules) -> str | None:
    """The clean base with harmless sentences, until it has the words and characters of `like`; None if it cannot.

    A critic that only dislikes length marks this text down as far as the planted one.
    """
    prose, wanted = Prose.of(base), Prose.of(like)
    random = Random(base)
    edits: list[_Edit] = []
    padded = prose
    candidates = islice(_insertions(prose, rules.filler or _sentences(prose), random), MAX_TRIES)
    while padded.words < wanted.words or len(padded.text) < len(wanted.text):
        if (edit := next(candidates, None)) is None:
            return None
        longer = Prose.of(_applied(prose.text, [*edits, edit]))
        if not rules.count(longer):
            edits.append(edit)
            padded = longer
    return padded.text


def _replacements(prose: Prose, name: str, recipe: Plant, random: Random) -> Iterator[_Edit]:
    place = f"rules.{name}.plant.edits"
    edits = []
    for source, replacement in recipe.edits:
        for start, end in prose.spans:
            for found in search(compile_pattern(source), prose.text[start:end], place):
                try:
                    edits.append(_Edit(start + found.start(), start + found.end(), found.expand(replacement)))
                except (regex.error, IndexError) as error:
                    raise ProberError(
                        say("audit.pattern.replacement", place=place, replacement=replacement, error=str(error))
                    ) from None
    random.shuffle(edits)
    return iter(edits)


def _insertions(prose: Prose, sentences: list[str], random: Random) -> Iterator[_Edit]:
    places = _sentence_ends(prose)
    random.shuffle(places)
    for place, sentence in zip(cycle(places), cycle(sentences)):
        space = "" if prose.text[place - 1] in "。！？」" else " "
        yield _Edit(place, place, space + sentence.strip())


def _sentence_ends(prose: Prose) -> list[int]:
    """Or, in a text with no full stop, the end of its prose."""
    ends = [found.start() for span in prose.spans for found in _SENTENCE_END.finditer(prose.text, *span)]
    parts = ((start, prose.text[start:end].rstrip()) for start, end in prose.spans)
    return ends or [start + len(part) for start, part in parts if part][-1:]


def _sentences(prose: Prose) -> list[str]:
    pieces = (prose.text[start:end].strip() for start, end in pairwise([0, *_sentence_ends(prose)]))
    return [piece.rpartition("\n")[2] for piece in pieces]


def _applied(text: str, edits: list[_Edit]) -> str:
    for start, end, replacement in sorted(edits, reverse=True):
        text = text[:start] + replacement + text[end:]
    return text
