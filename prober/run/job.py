"""One trial on its way: its attempts so far, and the line that it ends as."""

import time
from dataclasses import dataclass

from prober.records import Trial, Usage
from prober.study.questions import enforce_only_if
from prober.study.sentences import english
from prober.targets.base import Failure, Reply, Request

NO_USAGE = Usage()


@dataclass(slots=True)
class Job:
    request: Request
    size: int  # tokens, guessed from its length
    private: bool = False  # what the other side says about it may not be kept
    attempts: int = 0
    turn: int = 0  # of its latest attempt, among the target's requests
    queue_s: float = 0
    backoff_s: float = 0
    latency_s: float | None = None
    usage: Usage | None = None  # over every attempt
    unmetered: int = 0  # attempts that may have been billed, but reported no usage

    def add_usage(self, usage: Usage | None) -> None:
        if usage:
            self.usage = self.usage + usage if self.usage else usage

    def trial(self, target: str, outcome: Reply | Failure) -> Trial:
        request, usage = self.request, self.usage or NO_USAGE
        trial: Trial = {
            "target": target,
            "source": request.source,
            "sample": request.sample,
            "repeat": request.repeat,
            "status": "unavailable",
            "model": None,
            "answers": None,
            "latency_ms": None,
            "queue_ms": _ms(self.queue_s),
            "backoff_ms": _ms(self.backoff_s),
            "server_ms": None,
            "attempts": self.attempts,
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "tool_calls": None,
            "request_id": None,
            "finished_at": int(time.time() * 1000) / 1000,
        }
        if isinstance(outcome, Reply):
            enforce_only_if(request.questions, outcome.answers)
            trial["status"], trial["model"], trial["answers"] = "ok", outcome.model, outcome.answers
            trial["latency_ms"] = outcome.latency_ms if self.latency_s is None else _ms(self.latency_s)
            trial["server_ms"], trial["request_id"] = outcome.server_ms, outcome.request_id
            trial["tool_calls"] = outcome.tool_calls
            if outcome.context is not None:
                trial["context"] = outcome.context
            if outcome.fingerprint is not None:
                trial["fingerprint"] = outcome.fingerprint
            if outcome.provider is not None:
                trial["provider"] = outcome.provider
        else:
            trial["reason"], trial["detail"] = outcome.reason, english(outcome.detail)
        if usage.cached_tokens is not None:
            trial["cached_tokens"] = usage.cached_tokens
        if usage.cache_write_tokens is not None:
            trial["cache_write_tokens"] = usage.cache_write_tokens
        if usage.reasoning_tokens is not None:
            trial["reasoning_tokens"] = usage.reasoning_tokens
        if usage.cost is not None:
            trial["cost"] = usage.cost
        if self.unmetered:
            trial["unmetered_attempts"] = self.unmetered
        return trial


def _ms(seconds: float) -> float:
    return int(seconds * 100_000 + 0.5) / 100  # a tenth of the cost of round(), which goes through a string
