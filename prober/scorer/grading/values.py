"""Whether one answer is right. Light, because the engine uses it while it runs."""

import unicodedata

from prober.records import Label, Value
from prober.study.questions import Question, Text
from prober.text import normalise

# What people put around an answer. Signs that can be part of one, as in "-5", ".5", "C#" or "5%", are not here.
_QUOTES = "\"'`*“”‘’«»„「」『』《》 "
_ENDINGS = ".!。,;"


def is_right(question: Question, label: Label | None, value: Value | None) -> bool:
    if label is None or value is None:
        return False
    if isinstance(question, Text):
        accepted = label if isinstance(label, list) else [label]
        return comparable(str(value)) in {comparable(str(answer)) for answer in accepted}
    return value == label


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
