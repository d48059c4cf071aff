"""A prompt that is a list of chat messages."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import orjson

from prober.study.states import as_message
from prober.wording import say

# A message, or a placeholder such as "{{messages}}" for the turns that a column holds.
Item = dict[str, Any] | str

_ROLES = {role: role for role in ("system", "developer", "user", "assistant", "tool")}
_ROLES |= {"human": "user", "ai": "assistant", "gpt": "assistant", "model": "assistant"}
_LOOKS_LIKE_MESSAGES = re.compile(
    r"\A\s*(?:(?:```|//).*\s+)*+"
    r"""(?:[\[{][\s\[{(]*["']?(?:role|content|messages)["']?\s*:|\[\s*[\[(]\s*["'](?:system|user|human)["'])"""
    r"|^\s*- role: *[\"']?(?:system|user)\b|\A\s*<\|(?:im_start|begin_of_text|start_header_id)\|>",
    re.MULTILINE,
)
# The keys under which libraries save a template, at the head of a JSON or YAML document or in its front matter.
_LOOKS_SAVED = re.compile(
    r"""\A\s*(?:\{\s*(?=")|---|(?:\#.*\s+)*+[a-z_]+:)(?s:.*?)(?:^|")(?:input_variables|template_format|messages)"?:
    | \A\s*(?:\{\s*(?=")(?s:.*?)"|(?:(?:[a-z_]+:|\#).*\n(?:[- ].*\n)*+)*)(?:template|prompts?|_type)"?:
    | \A---\s*\n(?:.*\n)*?model:""",
    re.MULTILINE | re.VERBOSE,
)
_SETTINGS_SUFFIXES = (".json", ".yaml", ".yml", ".toml", ".prompty")


def read_messages(text: str) -> list[Item] | None:
    """None for an ordinary prompt, and for one that `messages_mistake` finds fault with."""
    written = _parsed(text)
    if isinstance(written, dict) and written.keys() <= {"system", "messages"}:
        system = [{"role": "system", "content": written["system"]}] if "system" in written else []
        written = system + turns if isinstance(turns := written.get("messages"), list) else None
    if not isinstance(written, list) or not written:
        return None
    items = [_item(item) for item in written]
    return None if None in items else [item for item in items if item is not None]


def messages_mistake(text: str, suffix: str = "") -> str | None:
    """Why a prompt that is meant as messages, or as a library's settings, cannot be sent. `suffix` is its file's."""
    if read_messages(text) is not None:
        return None
    written = _parsed(text)
    if isinstance(written, dict) and "messages" in written and (others := written.keys() - {"system", "messages"}):
        return say("targets.prompt.whole_request", keys=sorted(others))
    if _LOOKS_LIKE_MESSAGES.search(text):
        return say("targets.prompt.bad_messages")
    return say("targets.prompt.saved") if suffix.lower() in _SETTINGS_SUFFIXES or _LOOKS_SAVED.match(text) else None


def read_turns(value: object) -> list[dict[str, Any]] | None:
    """A sample's conversation as chat messages. None if it is not one."""
    turns = [_message(turn) for turn in value] if isinstance(value, list) else []
    return [turn for turn in turns if turn] if turns and all(turns) else None


def texts_in(item: Item) -> Iterator[str]:
    content = item if isinstance(item, str) else item.get("content")
    if isinstance(content, str):
        yield content
    elif isinstance(content, list):
        yield from (part["text"] for part in content if isinstance(part.get("text"), str))


def _parsed(text: str) -> Any:
    with suppress(orjson.JSONDecodeError):
        return orjson.loads(text)
    with suppress(orjson.JSONDecodeError):
        return [orjson.loads(line) for line in text.split("\n") if line.strip()]
    return None


def _item(written: Any) -> Item | None:
    if isinstance(written, list) and len(written) == 2:  # LangChain's pairs
        written = {"role": written[0], "content": written[1]}
    if isinstance(written, dict) and written.get("role") == "placeholder":
        written = written.get("content")
    if isinstance(written, str):
        return written if re.fullmatch(r"\{\{?[^{}]+\}\}?", written) else None
    return _message(written)


def _message(written: Any) -> dict[str, Any] | None:
    if not isinstance(written, dict):
        return None
    if "content" not in written and "tool_calls" not in written:  # ShareGPT's shape, or the like
        written = dict(zip(("role", "content"), as_message(written) or (), strict=False))
    role, content = _ROLES.get(str(written.get("role")).lower()), written.get("content")
    parts = isinstance(content, list) and all(isinstance(part, dict) and "type" in part for part in content)
    return written | {"role": role} if role and (parts or isinstance(content, str) or "tool_calls" in written) else None
