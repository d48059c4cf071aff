"""POST /v1/messages: Anthropic."""

from itertools import takewhile
from typing import Any

from prober.errors import Problem
from prober.records import Answer, Usage
from prober.study.questions import Questions
from prober.study.study import Study
from prober.study.targets import AnthropicTarget
from prober.targets.base import Failure, Fault
from prober.targets.http.chat import Chat, prepare_chat
from prober.targets.http.endpoint import Api
from prober.targets.http.faults import advice
from prober.targets.http.remote import Document
from prober.targets.prompts import Prompter
from prober.targets.registry import Prepared, spec_of
from prober.targets.replies.payload import message_text
from prober.targets.replies.probabilities import refused, unusable
from prober.targets.replies.usage import anthropic_usage
from prober.text import estimate_tokens
from prober.wording import say

API = Api("ANTHROPIC_API_KEY", "https://api.anthropic.com", "/v1/messages", {"anthropic-version": "2026-10-21"})
LEAST_CACHED_TOKENS = 512  # no model caches a shorter prompt


class Anthropic(Chat):
    def __init__(self, study: Study, name: str) -> None:
        super().__init__(study, name, API, counts_unused_output=False)
        spec = spec_of(study, name, AnthropicTarget)
        self._strict = spec.response_format == "json_schema"
        long = estimate_tokens(self._prompter.wording.encode()) >= LEAST_CACHED_TOKENS
        # A prompt with markers of its own keeps them: the API allows only four.
        marked = "cache_control" in self._prompter.wording
        self._caches = (long if spec.cache is None else spec.cache) and self._prompter.has_fixed_system and not marked

    def fixed_fields(self, questions: Questions) -> dict[str, Any]:
        fields: dict[str, Any] = {"model": self._endpoint.model}
        if self._strict and (schema := self._prompter.schema(questions)):
            fields["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        return fields

    def message_fields(self, messages: list[dict[str, Any]]) -> dict[str, Any]:
        system = [message["content"] for message in takewhile(lambda m: m["role"] in ("system", "developer"), messages)]
        turns = {"messages": messages[len(system) :]}
        if not system:
            return turns
        if len(system) == 1 and not self._caches:
            return {"system": system[0], **turns}
        blocks = [
            block for part in system for block in ([{"type": "text", "text": part}] if isinstance(part, str) else part)
        ]
        if self._caches:  # a marker at the top of the request would fall on the sample, which no other request shares
            blocks[-1] = blocks[-1] | {"cache_control": {"type": "ephemeral"}}
        return {"system": blocks, **turns}

    def read_answers(self, document: Document, questions: Questions) -> dict[str, Answer]:
        match stop := document.get("stop_reason"):
            case "refusal":
                raise refused(say("targets.reply.declined"))
            case "model_context_window_exceeded":
                raise Failure(Fault.SAMPLE, "too_long", advice("too_long"))
            case "schema_enforcement_failed":
                raise unusable("no_answer", say("targets.reply.misfit"))
        reasoned = any(block["type"] == "thinking" for block in document["content"])
        return self._read_text(message_text(document), questions, cut=stop == "max_tokens", reasoned=reasoned)

    def read_usage(self, usage: Document) -> Usage:
        return anthropic_usage(usage)


def prepare(study: Study, name: str) -> Prepared:
    problems = []
    if spec_of(study, name, AnthropicTarget).confidence == "logprobs":
        problems.append(Problem(study.path, f"targets.{name}.confidence", say("targets.confidence.openai_only")))
    return prepare_chat(study, name, API, Prompter(study, name), problems)


def connect(study: Study, name: str) -> Anthropic:
    return Anthropic(study, name)
