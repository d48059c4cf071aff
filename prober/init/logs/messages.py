"""Requests and replies as vendors and frameworks shape them, reduced to plain turns and one reply."""

from dataclasses import dataclass, replace
from typing import Any

import orjson

from prober.init.logs.records import Record, Skip, fields, figure, opened, tokens
from prober.records import Usage
from prober.targets.replies.usage import anthropic_usage, openai_usage

Turn = tuple[str, str]  # a role and its text
_ROLES = {"developer": "system", "human": "user", "ai": "assistant", "gpt": "assistant", "model": "assistant"}
_TEXT_PARTS = (None, "text", "input_text", "output_text")
_REASONING_PARTS = ("thinking", "redacted_thinking", "reasoning")
_TOOL_PARTS = ("tool_use", "tool_call", "function_call")


class UnusableError(Exception):
    def __init__(self, why: Skip) -> None:
        self.why = why


@dataclass(frozen=True, slots=True)
class Said:
    text: str  # the reply's words, or its tool call's arguments
    tool: str | None = None


def request_turns(request: Any) -> list[Turn]:
    """`request` is a request's body, its list of messages, or a bare prompt."""
    turns: list[Turn] = []
    if isinstance(messages := opened(request), dict):
        if system := messages.get("system") or messages.get("instructions"):
            turns.append(("system", _text(system)))
        held = next(filter(None, map(messages.get, ("messages", "input", "prompt", "prompts"))), None)
        messages = opened(held)
    if isinstance(messages, list) and len(messages) == 1 and isinstance(messages[0], list):
        messages = messages[0]  # LangChain's batch of one
    if not messages:
        raise UnusableError(Skip.NO_REQUEST)
    for message in messages if isinstance(messages, list) else [messages]:
        role, message = _role_and_message({"role": "user", "content": message} if type(message) is str else message)
        content = message.get("content") or message.get("parts")
        if role == "tool" and isinstance(content, dict) and "function" in content:
            continue  # Langfuse lists the tools on offer among the messages
        if role not in ("system", "user", "assistant") or message.get("tool_calls"):
            raise UnusableError(Skip.NOT_TEXT)
        turns.append((role, _text(content)))
    if not any(text.strip() for _, text in turns):
        raise UnusableError(Skip.NO_REQUEST)
    for _, text in turns:
        _check_whole(text)
    return turns


def _check_whole(text: str) -> None:
    """LiteLLM leaves these marks in a text that it did not keep whole."""
    if "redacted-by-litellm" in text or "litellm_truncated" in text:
        raise UnusableError(Skip.ALTERED)


def _role_and_message(message: Record) -> tuple[str, Record]:
    """LangChain keeps a message under `kwargs` or `data`, and may name its role only by its class."""
    inner = message.get("kwargs") or message.get("data") or message
    role = (inner.get("role") or inner.get("type") or message["id"][-1].removesuffix("Message")).lower()
    return _ROLES.get(role, role), inner


def _text(content: Any) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, dict):
        return orjson.dumps(content).decode()
    parts = [{"text": part} if isinstance(part, str) else part for part in content]
    parts = [part for part in parts if part.get("type") not in _REASONING_PARTS]
    if any(part.get("type") not in _TEXT_PARTS for part in parts):
        raise UnusableError(Skip.NOT_TEXT)
    return "\n".join(part.get("text") or part.get("content") or "" for part in parts)


def reply_said(reply: Any) -> Said:
    """`reply` is a response's body, a message, a list of parts, or the answer itself."""
    said = _said(opened(reply))
    _check_whole(said.text)
    return said


def _said(reply: Any) -> Said:
    if reply is None or isinstance(reply, str):
        return Said(reply or "")
    if isinstance(reply, list) and reply and all(isinstance(item, dict) and _is_part(item) for item in reply):
        parts = [_said(part) for part in reply if part.get("type") not in _REASONING_PARTS]
        return next((part for part in parts if part.tool), Said("\n".join(part.text for part in parts)))
    if isinstance(reply, dict) and (said := _from_envelope(reply)):
        return said
    return Said(orjson.dumps(reply).decode())


def _is_part(item: Record) -> bool:
    return bool(item.get("role")) or item.get("type") in (*_TEXT_PARTS[1:], *_REASONING_PARTS, *_TOOL_PARTS, "refusal")


def _from_envelope(reply: Record) -> Said | None:
    """None for an object that is the answer itself."""
    if listed := opened(reply.get("choices") or reply.get("generations")):
        first = listed[0][0] if isinstance(listed[0], list) else listed[0]
        message = first.get("message") or {"content": first.get("text")}
        return _from_message(message.get("kwargs") or message)
    if reply.get("object") == "response" or (isinstance(reply.get("output"), list) and "usage" in reply):
        return _said(reply.get("output") or None)
    if reply.get("type") in _TOOL_PARTS:
        return _from_tool_call(reply)
    if _is_part(reply) or reply.get("tool_calls") or reply.get("type") == "ai" or reply.keys() == {"content"}:
        return _from_message(reply)
    return None


def _from_message(message: Record) -> Said:
    extra = fields(message.get("additional_kwargs"))
    if calls := message.get("tool_calls") or extra.get("tool_calls"):
        if len(calls) > 1:
            return Said("")  # several calls are no one answer
        return _from_tool_call(calls[0].get("function") or calls[0])
    if call := fields(message.get("function_call")):
        return _from_tool_call(call)
    return _said(message.get("content") or message.get("parts") or message.get("text") or None)


def _from_tool_call(call: Record) -> Said:
    arguments = call.get("arguments") or call.get("args") or call.get("input") or {}
    return Said(arguments if isinstance(arguments, str) else orjson.dumps(arguments).decode(), call.get("name"))


def body_usage(body: Any) -> Usage:
    """The usage in a response of OpenAI's two APIs or of Anthropic's."""
    usage = fields(fields(body).get("usage"))
    cost, usage = figure(usage.get("cost")) or None, _counts(usage)
    if usage.get("prompt_tokens") is not None:
        read = openai_usage(usage, "prompt_tokens", "completion_tokens")
    elif usage.get("input_tokens_details"):
        read = openai_usage(usage, "input_tokens", "output_tokens")
    else:
        read = anthropic_usage(usage)
    return replace(read if read.input_tokens else Usage(), cost=cost)


def _counts(usage: Record) -> Record:
    return {key: _counts(value) if isinstance(value, dict) else tokens(value) for key, value in usage.items()}
