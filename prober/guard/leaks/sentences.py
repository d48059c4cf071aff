"""A document as sentences, and which of them have a term in any of its forms."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence, Set
from itertools import groupby
from os.path import commonprefix
from typing import NamedTuple

import regex
from rapidfuzz import fuzz, process
from rapidfuzz.distance import Levenshtein

from prober.guard.leaks.matching import simplified
from prober.guard.leaks.terms import Term, terms_of
from prober.words import stem

NOWHERE: Set[int] = frozenset()
MIN_ROOT = 4
MAX_ENDING = 3

_NUMBERING = regex.compile(r"^[\s#>*-]*\d{1,3}[.)]\s+(?=\D)")
# A full stop after one or two letters more often ends an initial or an abbreviation.
_SENTENCE_END = regex.compile(r"(?<=[。!?]|(?:\w{3}|\W|\d)\.(?= +\p{Lu}))")
_LATIN = str.maketrans(
    dict(zip("абвгдезийклмнопрстуфыэcwyq", "abvgdeziiklmnoprstufiekvik", strict=True))
    | {"ж": "zh", "х": "kh", "ц": "ts", "ч": "kh", "ш": "sh", "щ": "sh", "ю": "iu", "я": "ia", "x": "ks"}
    | {"ь": "", "ъ": ""}
)
_ACCENT = regex.compile("[\u0300-\u036f]")
_FLEETING = regex.compile(r"[еоь](?=[^аеиоуыэюя]$)")


class Found(NamedTuple):
    """The numbers of the sentences that have a term."""

    same: Set[int] = NOWHERE  # itself, inflected or in another notation
    alike: Set[int] = NOWHERE  # those, and where it is shortened, misspelt or in another alphabet
    named: Set[int] = NOWHERE  # of `alike`, where it has a capital; for a figure, where it has the same unit
    proper: Set[int] = NOWHERE  # of `named`, where the capital is not that of a sentence's start


class Sentences:
    def __init__(self, text: str) -> None:
        self.lines: list[int] = []  # of each sentence, counted from 1
        self.texts: list[str] = []
        self.headings: list[int] = []  # the sentence that each stands under, or its own number
        self._index: dict[str, set[int]] = defaultdict(set)
        self._capitals: dict[str, set[int]] = defaultdict(set)
        self._proper: dict[str, set[int]] = defaultdict(set)
        self._spellings: dict[str, dict[str, str]] = defaultdict(dict)  # by first letter: each word, in Latin letters
        self._found: dict[str, Found] = {}
        heading, lead = None, ""
        for number, line in enumerate(text.split("\n"), 1):
            line = _NUMBERING.sub("", simplified(line)).strip()
            # What a colon or a question introduces ends with its paragraph.
            if not line and not lead.startswith("#") and heading != len(self.lines) - 1:
                heading = None
            for sentence in filter(None, _SENTENCE_END.split(line)):
                own = len(self.lines)
                if sentence.startswith("#") or sentence.endswith((":", "?")):
                    heading, lead = own, sentence
                self.lines.append(number)
                self.texts.append(sentence)
                self.headings.append(own if heading is None else heading)
                self._add(own, terms_of(sentence))

    def _add(self, sentence: int, terms: Sequence[Term]) -> None:
        for term in terms:
            keys = [term.key, *term.also]
            if term.kind == "characters":
                keys = [*term.key, *pairs_of(term.key)]
            elif term.kind == "figure":
                keys += [term.measure] if term.measure else [f"{key} alone" for key in keys]
            elif term.kind == "word" and term.key not in self._index:
                latin = _in_latin(term.key)
                self._spellings[latin[:1]][term.key] = latin
            for key in keys:
                self._index[key].add(sentence)
            if term.capital:
                self._capitals[term.key].add(sentence)
                if term is not terms[0]:
                    self._proper[term.key].add(sentence)
        for capital, run in groupby(terms, lambda term: term.capital and term.kind == "word"):
            if capital and len(initials := "".join(term.key[0] for term in run)) > 1:
                self._index[f"initials {initials}"].add(sentence)

    def having(self, key: str) -> Set[int]:
        return self._index.get(key, NOWHERE)

    def find(self, term: Term) -> Found:
        if term.kind == "word":
            if term.key not in self._found:
                self._found[term.key] = self._find_word(term.key)
            return self._found[term.key]
        if term.measure:  # 30 days is not 30 seconds
            measured = self.having(term.measure)
            same = measured | self.having(f"{term.key} alone")
            for key in term.also:
                same = same | self.having(f"{key} alone")
            return Found(same, same, measured)
        same = alike = self.having(term.key)
        for key in term.also:
            alike = alike | self.having(key)
        return Found(same, alike)

    def _find_word(self, word: str) -> Found:
        same, alike, named, proper = set[int](), set(self.having(f"initials {word}")), set[int](), set[int]()
        latin = _in_latin(word)
        similar = process.extract(
            latin, self._spellings.get(latin[:1], {}), scorer=fuzz.ratio, score_cutoff=60, limit=30
        )
        for other_latin, _, other in similar:
            if inflected := _inflected(word, other):
                same |= self._index[other]
            if inflected or _resembles(word, other, latin, other_latin):
                alike |= self._index[other]
                named |= self._capitals.get(other, NOWHERE)
                proper |= self._proper.get(other, NOWHERE)
        return Found(same, alike, named, proper) if alike else Found()


def pairs_of(characters: str) -> list[str]:
    """Without spaces there are no words to go by, so each two neighbours stand for one."""
    return [characters[start : start + 2] for start in range(max(1, len(characters) - 1))]


def _in_latin(word: str) -> str:
    """Roughly as it sounds, so that Кафка is kafka and Zürich is zurikh."""
    latin = word.translate(_LATIN)
    return latin if latin.isascii() else _ACCENT.sub("", unicodedata.normalize("NFD", latin)) or word


def _inflected(one: str, other: str) -> bool:
    if one == other:
        return True
    shared = len(commonprefix([one, other]))  # noqa: RUF071
    if shared < 2:
        return False
    stems = stem(one), stem(other)
    if one.isascii() or stems[0] == stems[1]:
        return stems[0] == stems[1]
    # The stemmer does not know names: it cuts Казань to казан, and Казани to каза.
    rooted = shared >= max(MIN_ROOT, *map(len, stems)) and max(len(one), len(other)) - shared <= MAX_ENDING
    return rooted or _FLEETING.sub("", stems[0]) == _FLEETING.sub("", stems[1])


def _resembles(one: str, other: str, latin: str, other_latin: str) -> bool:
    shorter = min(len(latin), len(other_latin))
    if one.isascii() != other.isascii():
        return shorter >= 3 and Levenshtein.distance(latin, other_latin) <= shorter // 3
    shared = len(commonprefix([one, other]))  # noqa: RUF071
    return shared >= max(MIN_ROOT + 1, shorter - 1) or Levenshtein.distance(one, other) <= min(2, shorter // 5)
