"""A conversation that ends in its own answer, as training data and logs do, is sent without that turn."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from prober.files.rows import read_structure
from prober.records import Label
from prober.study.cells import CellError, read_value
from prober.study.questions import Choice, Question, Questions, Tags, Text
from prober.study.states import as_message, leaves, plain_text
from prober.study.values import is_right

_MODEL_ROLES = frozenset(("assistant", "model", "gpt", "ai", "bot", "chatbot"))
_MARKUP = re.compile(r"```\w*|</?\w+>|\*\*")
MAX_ANSWER_CHARACTERS = 2000


def last_reply(value: Any) -> Any:
    """What the model said last in a conversation, or in one inside this object. None if it does not speak last."""
    if type(value) is dict:
        return next((reply for item in value.values() if (reply := last_reply(item)) is not None), None)
    if type(value) is list and len(value) > 1 and (message := as_message(value[-1])):
        return message[1] if message[0].lower() in _MODEL_ROLES else None
    return None


def without_last_reply(value: Any) -> Any:
    if type(value) is dict:
        return {key: without_last_reply(item) for key, item in value.items()}
    return value if last_reply(value) is None else value[:-1]


def gives_an_answer(reply: Any, questions: Questions, labels: Mapping[str, Label]) -> bool:
    """Any option counts, so that labels which come later change no state. Other types must fit the label, if any."""
    return any(
        isinstance(question, Choice | Tags)
        or (is_right(question, labels[name], value) if name in labels else not isinstance(question, Text))
        for part in _parts(reply)
        for name, question in questions.items()
        if (value := _read(question, part)) not in (None, [])
    )


def _parts(reply: Any) -> Iterator[Any]:
    """Where an answer may stand: the whole reply, after a colon, or in a field of its JSON or tool call."""
    for _, leaf in leaves(reply):
        if len(text := plain_text(leaf)) <= MAX_ANSWER_CHARACTERS:
            text = _MARKUP.sub("", text)
            yield from (text, re.split("[:：\n]", text.strip())[-1])
            yield from (inner for _, inner in leaves(read_structure(text) or []))


def _read(question: Question, part: Any) -> Label | None:
    with suppress(CellError):
        return read_value(question, part)
    return None
