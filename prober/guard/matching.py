"""Whether one text is in another, whatever its case, width or spacing, and never as part of a longer word.

Both texts are folded into tokens with one space around each. Word boundaries are then part of the string,
so a plain substring search, or one automaton for many answers, finds true matches only.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

import ahocorasick
import regex

from prober.text import normalise

# An automaton takes some 40 bytes for each character in it, so long lists of needles are searched in batches.
BATCH_CHARS = 2_000_000
HEAD_CHARS = 32

# Scripts that put no space between words, and Korean, which joins particles on: each character is a token.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー"
# These continue a word: weak_yes, 3.19 and 19,000 are one token each.
_JOINT = r"(?:_+|(?<=\d)\.(?=\d)|(?<=\d),(?=\d{3}(?!\d)))"
_LETTERS = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED}]]++"
_TOKEN = regex.compile(rf"{_LETTERS}(?:{_JOINT}{_LETTERS})*|\S", regex.V1)
_ASCII_TOKEN = re.compile(rf"[a-z0-9]++(?:{_JOINT}[a-z0-9]++)*|\S")  # the same tokens, three times as fast

# Examples often sit in a file as JSON strings.
_ESCAPE = re.compile(r'(?:\\u[0-9a-fA-F]{4})+|\\[nrt"/\\]')
_SAME = {"ё": "е"} | dict.fromkeys("‘’", "'") | dict.fromkeys("“”„«»", '"') | dict.fromkeys("‐‑‒–—−", "-")
_SAME |= dict.fromkeys("\u00ad\u0301\u0307\u200b\u200c\u200d\u2060\ufeff", "")  # stress marks and invisibles
_VARIANT = re.compile(f"[{''.join(_SAME)}]")
_OPENING, _CLOSING = " \"'`*「『《¿¡", " \"'`*」』》.,;:!?。、"


def _unescaped(found: re.Match[str]) -> str:
    escape = found[0]
    if escape[1] == "u":
        return bytes.fromhex(escape.replace("\\u", "")).decode("utf-16-be", "replace")
    return " " if escape[1] in "nrt" else escape[1]


def _plain(text: str) -> str:
    text = normalise(_ESCAPE.sub(_unescaped, text) if "\\" in text else text)
    return text if text.isascii() else _VARIANT.sub(lambda found: _SAME[found[0]], text)


def _spaced(plain: str) -> str:
    # CSV doubles its quotes.
    tokens = (_ASCII_TOKEN if plain.isascii() else _TOKEN).findall(plain.replace('""', '"'))
    return f" {' '.join(tokens)} " if tokens else ""


def fold(text: str) -> str:
    """A text as it is searched."""
    return _spaced(_plain(text))


def needle(answer: str) -> str:
    """An answer as it is searched for, without the quotes and full stop around it. Empty if nothing is left."""
    return _spaced(_plain(answer).lstrip(_OPENING).rstrip(_CLOSING))


def contains(text: str, answer: str) -> bool:
    wanted = needle(answer)
    return bool(wanted) and wanted in fold(text)


def occurrences(wanted: str, folded: str, start: int = 0, end: int | None = None) -> Iterator[int]:
    while (start := folded.find(wanted, start, end)) >= 0:
        yield start
        start += 1


def first_places(needles: Collection[str], texts: Sequence[str]) -> list[dict[str, int]]:
    """For each folded text, the needles that are in it and where each first starts."""
    heads = _search({wanted[:HEAD_CHARS] for wanted in needles if wanted}, texts)
    seen = set().union(*heads)
    # Most long needles are ruled out by their heads, and never enter an automaton whole.
    whole = _search({wanted for wanted in needles if len(wanted) > HEAD_CHARS and wanted[:HEAD_CHARS] in seen}, texts)
    return [
        {wanted: place for wanted, place in short.items() if wanted in needles} | long
        for short, long in zip(heads, whole, strict=True)
    ]


def _search(needles: Iterable[str], texts: Sequence[str]) -> list[dict[str, int]]:
    found: list[dict[str, int]] = [{} for _ in texts]
    for automaton in _automata(needles) if texts else ():
        automaton.make_automaton()
        for text, places in zip(texts, found, strict=True):
            for end, wanted in automaton.iter(text):
                if wanted not in places:
                    places[wanted] = end + 1 - len(wanted)
    return found


def _automata(needles: Iterable[str]) -> Iterator[ahocorasick.Automaton]:
    automaton, size = ahocorasick.Automaton(), 0
    for wanted in needles:
        automaton.add_word(wanted, wanted)
        size += len(wanted)
        if size > BATCH_CHARS:
            yield automaton
            automaton, size = ahocorasick.Automaton(), 0
    if size:
        yield automaton
