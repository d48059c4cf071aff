"""Comparing replies word by word, in scripts with spaces and without."""

import regex

from prober.text import normalise

_ALONE = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{So}"
_WORD = regex.compile(rf"[{_ALONE}]|[[\p{{L}}\p{{N}}\p{{M}}]--[{_ALONE}]]+", regex.VERSION1)


def spaced(text: str) -> str:
    """The words of a text, each between spaces, without case or punctuation. `in` then finds whole words only."""
    folded = normalise(text)
    return f" {' '.join(_WORD.findall(folded)) or folded} "
