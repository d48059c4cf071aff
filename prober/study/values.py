"""Whether one answer is right. Light, because the engine uses it while it runs."""

import unicodedata
from contextlib import suppress

from prober.records import Label, Value
from prober.study.questions import Number, Question, Text
from prober.text import normalise

# What people put around an answer. Signs that can be part of one, as in "-5", ".5", "C#" or "5%", are not here.
_QUOTES = "\"'`*“”‘’«»„「」『』《》 "
_ENDINGS = ".!。,;"
TAG_SEPARATOR = "\x1f"
_LONGEST_FIGURE = 30  # a private source's digest is longer, and may happen to look like a number


def is_right(question: Question, label: Label | None, value: Value | None) -> bool:
    return label is not None and value is not None and answer_key(question, value) in accepted_keys(question, label)


def accepted_keys(question: Question, label: Label) -> set[str]:
    accepted = label if isinstance(question, Text) and isinstance(label, list) else [label]
    return {answer_key(question, each) for each in accepted}


def answer_key(question: Question, value: Value) -> str:
    """The text that two values share exactly when they are the same answer. A key is its own key."""
    if isinstance(question, Text):
        return comparable(str(value))
    if isinstance(value, list):
        return TAG_SEPARATOR.join(sorted(value))
    if isinstance(question, Number) and not (isinstance(value, str) and len(value) > _LONGEST_FIGURE):
        with suppress(ValueError):
            # Fifteen digits are what a spreadsheet keeps; past them 0.1 + 0.2 would differ from 0.3.
            whole = (number := float(value)).is_integer() and abs(number) <= 2**53
            return str(int(number)) if whole else f"{number:.15g}"
    return str(value).lower() if isinstance(value, bool) else str(value)


def comparable(text: str) -> str:
    """Free text without its case, width, spacing, surrounding quotes and final stop."""
    folded = normalise(text)
    words = (folded.lstrip(_QUOTES).rstrip(_QUOTES + _ENDINGS) or folded).split(" ")
    if folded.isascii():
        return " ".join(words)
    # Chinese and Japanese have no spaces between words, so one beside their characters means nothing.
    joined = [words[0]]
    for word in words[1:]:
        joined.append(word if _wide(joined[-1][-1]) or _wide(word[0]) else " " + word)
    return "".join(joined)


def _wide(character: str) -> bool:
    return unicodedata.east_asian_width(character) == "W"
