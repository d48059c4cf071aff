"""Splitting text into words in any script, and telling when two words are forms of one."""

from functools import cache, lru_cache
from typing import Any

import regex

from prober.text import normalise

# Scripts that put no space between words, and Korean, which joins particles on. Each character counts as a word.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー"
# One character of a word in any other script. Compile it with regex.V1.
LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED}]]"
MAX_STEMMED_CHARS = 40

_UNSPACED = regex.compile(f"[{UNSPACED}]")
# Words of another language in one of these scripts lose some of their endings, and other scripts lose none.
_STEMMERS = {"english": "Latin", "russian": "Cyrillic", "greek": "Greek", "arabic": "Arabic", "hindi": "Devanagari"}
_SCRIPT = regex.compile("|".join(rf"(?P<{language}>\p{{{script}}})" for language, script in _STEMMERS.items()))


def words(text: str, unspaced: str = UNSPACED) -> list[str]:
    """The words and emoji of a text, without case, width or punctuation."""
    return _word(unspaced).findall(normalise(text))


@cache
def _word(unspaced: str) -> regex.Pattern[str]:
    return regex.compile(rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{unspaced}]]++|[{unspaced}\p{{So}}]", regex.V1)


def is_unspaced(word: str) -> bool:
    return not word.isascii() and _UNSPACED.match(word) is not None


@lru_cache(maxsize=2**16)
def stem(word: str) -> str:
    """One of `words` without its ending. Its script chooses the stemmer, so a text may mix languages."""
    script = _SCRIPT.match(word) if len(word) <= MAX_STEMMED_CHARS else None
    return str(_stemmer(script.lastgroup).stemWord(word)) if script else word


@cache
def _stemmer(language: str) -> Any:
    import snowballstemmer  # here, since it loads forty languages

    return snowballstemmer.stemmer(language)
