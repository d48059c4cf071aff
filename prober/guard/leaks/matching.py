"""Whether one text is in another, whatever its case, width or spacing, and never as part of a longer word.

Both texts are folded into tokens with one space around each. Word boundaries are then part of the string,
so a plain substring search, or one automaton for many answers, finds true matches only.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache, lru_cache
from typing import Any

import ahocorasick
import regex

from prober.text import nfkc
from prober.words import LETTER

# An automaton takes some 40 bytes for each character in it, so long lists of needles are searched in batches.
BATCH_CHARS = 2_000_000
HEAD_CHARS = 32
PIECE_CHARS = 20
GRAM_CHARS = 4
SIFT_CHARS = 50_000  # past this, searching a text once for each candidate is slower than an automaton

Places = dict[str, list[int]]

# These continue a word: weak_yes, 3.19 and 19,000 are one token each.
_JOINT = r"(?:_+|(?<=\d)\.(?=\d)|(?<=\d),(?=\d{3}(?!\d)))"
_TOKEN = regex.compile(rf"{LETTER}++(?:{_JOINT}{LETTER}++)*|\S", regex.V1)
_ASCII_TOKEN = re.compile(rf"[a-z0-9]++(?:{_JOINT}[a-z0-9]++)*|\S")  # the same tokens, three times as fast

# Examples often sit in a file as JSON strings.
_ESCAPE = re.compile(r'(?:\\u[0-9a-fA-F]{4})+|\\[nrt"/\\]')
_SAME = {"ё": "е", "Ё": "Е"} | dict.fromkeys("‘’", "'") | dict.fromkeys("“”„«»", '"') | dict.fromkeys("‐‑‒–—−", "-")
_SAME |= dict.fromkeys("\u00ad\u0301\u0307\u200b\u200c\u200d\u2060\ufeff", "")  # stress marks and invisibles
_VARIANT = re.compile(f"[{''.join(_SAME)}]")
_OPENING, _CLOSING = " \"'`*「『《¿¡", " \"'`*」』》.,;:!?。、"
_MARKS = bytes(code for code in range(1, 128) if not chr(code).isalnum())
_HAN = re.compile("[\u3400-\u9fff]")
_WIDE_MARKS = re.compile(r"[^\w\x00-\x7f]")


def _unescaped(found: re.Match[str]) -> str:
    escape = found[0]
    if escape[1] == "u":
        return bytes.fromhex(escape.replace("\\u", "")).decode("utf-16-be", "replace")
    return " " if escape[1] in "nrt" else escape[1]


def tidy(text: str) -> str:
    """A text without escapes, width, stress marks and the variants of quotes and dashes. Case and lines stay."""
    text = _ESCAPE.sub(_unescaped, text) if "\\" in text else text
    if text.isascii():
        return text
    return _VARIANT.sub(lambda found: _SAME[found[0]], nfkc(text))


def simplified(text: str) -> str:
    """`tidy`, with traditional Chinese characters as simplified ones."""
    text = tidy(text)
    return text if text.isascii() else _HAN.sub(lambda found: _simplified(found[0]), text)


@cache
def _simplified(character: str) -> str:
    # GB 2312 is the set of simplified characters.
    return character if character.encode("gb2312", "ignore") else str(_converter().convert(character))


@cache
def _converter() -> Any:
    from opencc import OpenCC  # here, since few texts need it

    return OpenCC("t2s")


def _plain(text: str) -> str:
    return " ".join(tidy(text).casefold().replace("\u0307", "").split())  # İ folds to an i and a dot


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


def sift(candidates: Sequence[str], folded: str) -> Iterable[int]:
    """The indices of the candidates that may be in a text, whole or with a few words changed.

    It spares folding a million samples for one prompt. A change leaves the start, the middle or the end as it was.
    """
    if len(folded) > SIFT_CHARS:
        return range(len(candidates))
    pieces = _letters("\0".join(map(_pieces, candidates))).split("\0")
    letters, grams = _letters_and_grams(folded)
    return dict.fromkeys([n // 3 for n, piece in enumerate(pieces) if piece[:GRAM_CHARS] in grams and piece in letters])


@lru_cache(maxsize=1)
def _letters_and_grams(folded: str) -> tuple[str, set[str]]:
    """Looking a piece's start up among the text's short runs of letters spares most searches of the text."""
    letters = _letters(folded)
    return letters, {letters[at : at + size] for at in range(len(letters) + 1) for size in range(GRAM_CHARS + 1)}


def _pieces(text: str) -> str:
    if "\\" in text or "\0" in text:  # a cut might split an escape
        text = tidy(text).replace("\0", "").replace("\\", "")
    length = len(text)
    size = PIECE_CHARS if length >= 3 * PIECE_CHARS else length // 3 + 1
    middle = length // 2 - size // 2
    return f"{text[:size]}\0{text[middle : middle + size]}\0{text[-size:]}"


def _letters(text: str) -> str:
    plain = tidy(text).casefold()
    plain = plain if plain.isascii() else _WIDE_MARKS.sub("", plain)
    return plain.encode(errors="replace").translate(None, _MARKS).decode()


def find_all(needles: Collection[str], texts: Sequence[str], limit: int = 1) -> list[Places]:
    """For each folded text, the needles that are in it, and the first `limit` places where each starts."""
    heads = _search({wanted[:HEAD_CHARS] for wanted in needles if wanted}, texts, limit)
    seen = set().union(*heads)
    # Most long needles are ruled out by their heads, and never enter an automaton whole.
    long = {wanted for wanted in needles if len(wanted) > HEAD_CHARS and wanted[:HEAD_CHARS] in seen}
    return [
        {wanted: places for wanted, places in short.items() if wanted in needles} | whole
        for short, whole in zip(heads, _search(long, texts, limit), strict=True)
    ]


def _search(needles: Iterable[str], texts: Sequence[str], limit: int) -> list[Places]:
    found: list[Places] = [{} for _ in texts]
    for automaton in _automata(needles) if texts else ():
        automaton.make_automaton()
        for text, places in zip(texts, found, strict=True):
            places |= _scan(automaton, text, limit)
    return found


def _scan(automaton: ahocorasick.Automaton, text: str, limit: int) -> Places:
    places: Places = {}
    patience = len(text) + BATCH_CHARS
    for end, wanted in automaton.iter(text):
        if len(starts := places.setdefault(wanted, [])) < limit:
            starts.append(end + 1 - len(wanted))
        elif not (patience := patience - 1):
            # Needles inside one another match a repetitive text without end, so start again without those found.
            unfinished = [other for other in automaton.values() if len(places.get(other, ())) < limit]
            return places | _search(unfinished, [text], limit)[0]
    return places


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
