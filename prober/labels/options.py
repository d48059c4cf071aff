"""A question's answers as a person reads them."""

from collections.abc import Iterator
from typing import NamedTuple

from prober.records import Label
from prober.study.questions import Choice, Noul, Question, Score, Tags
from prober.study.states import plain_text
from prober.text import normalise
from prober.wording import Words


class ShownOption(NamedTuple):
    value: Label
    name: str
    description: str = ""


def options_of(question: Question, words: Words) -> Iterator[ShownOption]:
    """None for a question that takes any text, figure or date."""
    if isinstance(question, Choice | Tags):
        for name, meaning in question.criteria.items():
            description = plain_text(meaning)
            repeats = normalise(description.replace("_", " ")) == normalise(name.replace("_", " "))
            yield ShownOption(name, name, "" if repeats else description)
    elif isinstance(question, Score):
        yield from (ShownOption(level, plain_text(text)) for level, text in enumerate(question.criteria))
    elif isinstance(question, Noul):
        criteria = question.criteria or {}
        yield ShownOption(True, words("yes"), plain_text(criteria.get("true")))
        yield ShownOption(False, words("no"), plain_text(criteria.get("false")))


def shown(question: Question, value: Label, words: Words) -> ShownOption:
    if isinstance(value, list):
        return ShownOption(value, ", ".join(value) or words("no_tags"))
    known = (option for option in options_of(question, words) if option.value == value)
    return next(known, ShownOption(value, value if isinstance(value, str) else f"{value:.15g}"))
