"""The output of `claude -p --output-format stream-json --verbose`."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import orjson

from prober.records import Usage
from prober.targets.base import Failure, Fault
from prober.targets.http.faults import classify, stopped_program
from prober.targets.prompts import as_text
from prober.targets.replies.usage import amount, anthropic_usage, count, dig
from prober.wording import say

# How --json-schema hands over the answer. It looks nothing up, so it must not clear a trial with the guard.
_ANSWER_TOOL = "StructuredOutput"
_MODEL_COUNTS = {
    "input_tokens": "inputTokens",
    "output_tokens": "outputTokens",
    "cache_read_input_tokens": "cacheReadInputTokens",
    "cache_creation_input_tokens": "cacheCreationInputTokens",
}
_GAVE_UP = {
    "error_max_turns": (Fault.SAMPLE, "turn_limit"),
    "error_max_budget_usd": (Fault.SAMPLE, "budget_limit"),  # the cap of one call, not the account's
    "error_max_structured_output_retries": (Fault.INVALID, "no_answer"),
}


@dataclass(frozen=True)
class Transcript:
    result: dict[str, Any]
    model: str | None
    tool_calls: int | None

    @property
    def text(self) -> str:
        return as_text(self.result.get("structured_output") or self.result.get("result") or "")

    def usage(self, in_dollars: bool) -> Usage | None:
        # `modelUsage` covers subagents; `usage` does not.
        by_model, main = self.result.get("modelUsage"), self.result.get("usage")
        if isinstance(by_model, dict) and by_model:
            parts = [{ours: dig(used, theirs) for ours, theirs in _MODEL_COUNTS.items()} for used in by_model.values()]
        else:
            parts = [main] if isinstance(main, dict) else []
        cost = amount(self.result.get("total_cost_usd")) if in_dollars else None
        total = replace(sum(map(anthropic_usage, parts), Usage()), cost=cost)
        return None if total == Usage() else total

    def failure(self, secrets: tuple[str, ...]) -> Failure | None:
        subtype = str(self.result.get("subtype", "success"))
        if subtype == "success" and not self.result.get("is_error"):
            refusal = self.result.get("stop_reason") == "refusal"
            return Failure(Fault.SAMPLE, "refusal", say("targets.reply.declined")) if refusal else None
        if subtype in _GAVE_UP:
            return Failure(*_GAVE_UP[subtype], say("targets.command.agent_stopped", subtype=subtype))
        said = str(self.result.get("result") or self.result.get("errors") or subtype)
        failure = stopped_program(say("targets.command.agent_error"), said, secrets)
        if failure.reason == "program_failed" and (status := count(self.result.get("api_error_status"))):
            return classify(status, orjson.dumps(said), secrets)
        return failure


def read_transcript(output: bytes) -> Transcript | None:
    """None if the stream has no result."""
    result, model, streamed = None, None, False
    tool_ids: set[str] = set()
    for event in _events(output):
        if event.get("type") == "result":
            result = event
        elif event.get("type") == "system" and event.get("subtype") == "init":
            model = model or event.get("model")
        elif event.get("type") == "assistant":
            streamed = True
            if not event.get("parent_tool_use_id"):  # a subagent may use another model
                model = dig(event, "message", "model") or model
            content = dig(event, "message", "content")
            for block in content if isinstance(content, list) else ():
                if dig(block, "type") in ("tool_use", "server_tool_use") and block.get("name") != _ANSWER_TOOL:
                    tool_ids.add(str(block.get("id")))
    if result is None:
        return None
    # The result alone, as --output-format json prints it, says nothing of tools.
    return Transcript(result, model if isinstance(model, str) else None, len(tool_ids) if streamed else None)


def _events(output: bytes) -> list[dict[str, Any]]:
    events = []
    for line in output.split(b"\n"):
        with suppress(orjson.JSONDecodeError):
            parsed = orjson.loads(line)
            events.extend(parsed if isinstance(parsed, list) else [parsed])
    return [event for event in events if isinstance(event, dict)]
