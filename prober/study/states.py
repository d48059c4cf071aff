"""A sample's state: its limits, when two of them say the same, and how a person reads one."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import orjson

from prober.text import normalise
from prober.wording import say

MAX_STATE_BYTES = 4 * 2**20
MAX_STATE_DEPTH = 64
_SHORTEST_TURN = 60
_CODE = re.compile(r"(?a)(?<![\w-])[A-Za-z_-]*+\d[\w-]*")
_ROLE_KEYS = ("role", "from", "speaker", "author", "sender")
_CONTENT_KEYS = ("content", "text", "value", "parts", "message", "utterance", "tool_calls")


def over_limit(state: dict[str, Any], what: str = "") -> str | None:
    """The limit that a state passes, if any. `what` names something else that is measured alike."""
    try:
        written = orjson.dumps(state)
    except orjson.JSONEncodeError as error:
        return (
            _too_deep(what)
            if "Recursion" in str(error)
            else say("study.limit.not_json", what=what or say("study.limit.state"), why=str(error))
        )
    if len(written) > MAX_STATE_BYTES:
        return say(
            "study.limit.too_large",
            what=what or say("study.limit.state"),
            size=len(written) / 2**20,
            limit=MAX_STATE_BYTES // 2**20,
        )
    if len(written) > 2 * MAX_STATE_DEPTH and written.count(b"[") + written.count(b"{") > MAX_STATE_DEPTH:
        return _too_deep(what) if _depth(state) > MAX_STATE_DEPTH else None
    return None


def _too_deep(what: str) -> str:
    return say("study.limit.too_deep", what=what or say("study.limit.state"), limit=MAX_STATE_DEPTH)


def _depth(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each single value inside `value`, with its dotted path."""
    if not isinstance(value, dict | list):
        yield path, value
        return
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield from leaves(item, f"{path}.{key}" if path else str(key))


def state_key(state: dict[str, Any]) -> str:
    """Equal for states that differ only in case, width, spacing or the format that they were saved in."""
    return "\0".join(map(text_key, state.values()))


def text_key(value: Any, fold: Callable[[str], str] = normalise) -> str:
    if isinstance(value, str):
        return fold(value)
    if isinstance(value, dict | list):
        return "\1".join([text_key(item, fold) for item in (value.values() if isinstance(value, dict) else value)])
    return "" if value is None else fold(str(value).removesuffix(".0"))


def word_letters(text: str) -> int:
    """How much a text says in words. An id, a date or a figure says nothing."""
    return sum(map(str.isalpha, _CODE.sub("", text)))


class Turn(NamedTuple):
    """A piece of a state as a person reads it."""

    field: str
    role: str | None  # who speaks, in a conversation
    text: str


def state_turns(state: dict[str, Any]) -> list[Turn]:
    """A state as plain text: a turn for each message of a conversation, and one for each other field."""
    return [turn for field, value in state.items() for turn in _turns(field, value)]


def state_text(state: dict[str, Any]) -> str:
    """The turns as lines. A lone field goes without its name."""
    turns = state_turns(state)
    named = len({turn.field for turn in turns}) > 1
    return "\n".join(f"{turn.role or turn.field}: {turn.text}" if turn.role or named else turn.text for turn in turns)


def shortened(turns: list[Turn], characters: int) -> list[Turn]:
    """At most about this many characters. Long turns are cut first, and a long conversation loses its middle."""
    if len(turns) > (most := max(2, characters // _SHORTEST_TURN)):
        turns = [turns[0], Turn(turns[1].field, None, "…"), *turns[1 - most :]]
    room = characters
    for left, size in zip(range(len(turns), 0, -1), sorted(len(turn.text) for turn in turns), strict=True):
        if size > (share := room // left):
            return [turn._replace(text=turn.text[:share] + "…") if len(turn.text) > share else turn for turn in turns]
        room -= size
    return turns


def as_message(value: Any) -> tuple[str, Any] | None:
    """The speaker and the content of a conversation's message, in OpenAI's, Gemini's, ShareGPT's or a like shape."""
    if isinstance(value, dict):
        role = next((value[key] for key in _ROLE_KEYS if isinstance(value.get(key), str)), None)
        if role and (key := next((key for key in _CONTENT_KEYS if key in value), None)):
            return role, value[key] if value[key] is not None else value.get("tool_calls")
    return None


def _turns(field: str, value: Any) -> Iterator[Turn]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _turns(f"{field}.{key}", item)
    elif isinstance(value, list) and value and all(messages := list(map(as_message, value))):
        yield from (Turn(field, role, plain_text(content)) for role, content in filter(None, messages))
    elif text := plain_text(value):
        yield Turn(field, None, text)


def plain_text(value: Any) -> str:
    """Any value without JSON's quotes and escapes. A message's parts give their text."""
    if isinstance(value, list):
        return "\n".join(map(plain_text, value))
    if not isinstance(value, dict):
        return value if isinstance(value, str) else "" if value is None else orjson.dumps(value).decode()
    if isinstance(value.get("text"), str) and value.keys() <= {"text", "type", "cache_control"}:
        return str(value["text"])
    return ", ".join(f"{key}: {plain_text(item)}" for key, item in value.items())
