"""What the self-test plants, and how it keeps count."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from prober.guard.context.documents import Document
from prober.words import is_unspaced

RUNS_TRIED = 40

_FULL_WIDTH = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}
DISGUISES: dict[str, Callable[[str], str]] = {
    "as_written": str,
    "capitals": str.upper,
    "full_width": lambda text: text.translate(_FULL_WIDTH),
    "respaced": lambda text: text.replace(" ", " \t\n "),
}
# The prepositional case, by the last letters of the nominative.
_RUSSIAN_CASE = {"ия": "ии", "ий": "ом", "ый": "ом", "ая": "ой", "ь": "и", "а": "е", "я": "е", "й": "е", "о": "е"}


def _declined(word: re.Match[str]) -> str:
    ending = next((ending for ending in _RUSSIAN_CASE if word[0].endswith(ending)), "")
    return word[0].removesuffix(ending) + _RUSSIAN_CASE.get(ending, "е" * (word[0][-1] not in "еиуыэю"))


def _inflected(text: str) -> str:
    return re.sub(r"\b[A-Za-z]{4,}(?<![sxhyoi])$", r"\g<0>s", re.sub(r"\b[А-ЯЁа-яё][а-яё]{3,}\b", _declined, text))


def _renotated(text: str) -> str:
    if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
        return ".".join(reversed(text.split("-")))
    grouped = re.sub(r"(?<![\w.,#-])[1-9]\d{4,14}(?![\w.,])", lambda figure: f"{int(figure[0]):,}", text)
    return re.sub(r"(?<=\d) (?=[^\W\d]{1,3}$)", "", grouped)


def _shortened(text: str) -> str:
    return text[:-1] if 3 <= len(text) <= 4 and all(map(is_unspaced, text)) else text


def with_a_word_changed(text: str) -> str:
    """The text as it is, if it is too short for what is left to be known again."""
    pieces, space = (list(text), "") if is_unspaced(text[:1]) else (text.split(" "), " ")
    plain = [index for index, piece in enumerate(pieces) if piece.isalpha()]
    if len(plain) >= 8:
        pieces[plain[len(plain) // 2]] = "reworded" if space else "改"
    return space.join(pieces)


# How people write an answer down, by grammar and custom. The matcher knows nothing of these rules.
REWRITES: dict[str, Callable[[str], str]] = {"inflected": _inflected, "notation": _renotated, "shortened": _shortened}
# No word in it, so that it cannot hold an answer.
EXTRA_MATERIAL = Document("planted-extra.md").holding("⁂ ⁂ ⁂")


@dataclass(frozen=True)
class Outcome:
    case: str  # its key in the catalogue, until the outcomes are added up
    kind: Literal["planted", "control"]
    flagged: int  # planted: given a finding of the kind that was planted; control: given any
    total: int


def planted(text: str, name: str = "planted.md") -> Document:
    return Document(name).holding(text)
