"""What a chat message says, before any question is put to it."""

import re
from typing import Any

import orjson

from prober.targets.replies.nearly_json import exact_json, objects_in
from prober.targets.replies.reasoning import without_reasoning
from prober.targets.replies.statements import ANSWER, FINAL, HEADING, statements_in
from prober.targets.replies.usage import dig
from prober.targets.replies.values import undecorated

_FENCED = re.compile(r"```(?:\w*[ \t\r]*\n)?(.*?)```", re.DOTALL)


def message_text(message: dict[str, Any], *, or_reasoning: bool = True) -> str:
    """The text and tool calls of an assistant's message, in OpenAI's or Anthropic's shape."""
    content: Any = message.get("content") or ""
    if isinstance(content, str):
        parts = [content]
    else:
        parts = ["".join(part["text"] for part in content if part["type"] in ("text", "output_text"))]
        parts += (_call(part["name"], part["input"]) for part in content if part["type"] == "tool_use")
    calls = [dig(call, "function") for call in message.get("tool_calls") or ()] or [message.get("function_call")]
    parts += (_call(call.get("name"), call.get("arguments")) for call in calls if call)
    text = "\n".join(parts).strip()
    return text or (_answer_in(reasoning_of(message)) if or_reasoning else "")


def reasoning_of(message: dict[str, Any]) -> str:
    reasoning = message.get("reasoning_content") or message.get("reasoning")
    return reasoning.strip() if isinstance(reasoning, str) else ""


def _call(name: object, arguments: object) -> str:
    """A tool that takes no arguments is itself the choice."""
    if not arguments or arguments == "{}":
        return str(name)
    return arguments if isinstance(arguments, str) else orjson.dumps(arguments).decode()


def _answer_in(reasoning: str) -> str:
    """Some servers put the whole reply in the reasoning field. A draft in the middle of it is not a reply."""
    if exact_json(unfenced(reasoning)) is not None or len(reasoning.split()) == 1:
        return reasoning
    if (after := without_reasoning(reasoning)) != reasoning:
        return after
    last_line = reasoning.rpartition("\n")[2]
    return next((said.value for said in statements_in(last_line) if said.label in (FINAL, ANSWER)), "")


def unfenced(text: str) -> str:
    return fenced[1].strip() if (fenced := _FENCED.fullmatch(text)) else text


def payload(text: str) -> Any:
    """For a reader that has no questions yet: the reply's JSON object or array, or else its bare answer."""
    if isinstance(whole := exact_json(text), dict | list):
        return whole
    text = unfenced(without_reasoning(text))
    if isinstance(whole := exact_json(text), dict | list):
        return whole
    if objects := list(objects_in(text)):
        return objects[-1][1]
    statements = statements_in(text)
    stated = (said.value for kind in (FINAL, ANSWER, HEADING) for said in reversed(statements) if said.label == kind)
    return undecorated(next(stated, text))
