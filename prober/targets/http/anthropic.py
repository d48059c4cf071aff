"""POST /v1/messages: Anthropic."""

from typing import Any

from prober.records import Answer, Usage
from prober.study.questions import Questions
from prober.study.study import Study
from prober.study.targets import AnthropicTarget
from prober.targets.base import Failure, Fault, Request
from prober.targets.http.chat import Chat, prepare_chat
from prober.targets.http.endpoint import Api
from prober.targets.http.remote import Document
from prober.targets.prompts import Prompter
from prober.targets.registry import Prepared, spec_of
from prober.targets.replies.probabilities import refused
from prober.targets.replies.usage import anthropic_usage

API = Api("ANTHROPIC_API_KEY", "https://api.anthropic.com", "/v1/messages")
API_VERSION = "2026-10-21"


class Anthropic(Chat):
    def __init__(self, study: Study, name: str) -> None:
        super().__init__(study, name, API)
        spec = spec_of(study, name, AnthropicTarget)
        self._strict = spec.response_format == "json_schema"

    def request_headers(self, key: str) -> dict[str, str]:
        return super().request_headers(key) | {"anthropic-version": API_VERSION}

    def fixed_fields(self, questions: Questions) -> dict[str, Any]:
        fields: dict[str, Any] = {"model": self._endpoint.model, "max_tokens": self._max_tokens}
        if self._strict and (schema := self._prompter.schema(questions)):
            fields["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        return fields

    def encode(self, request: Request) -> bytes:
        system, user = self._prompter.messages(request)
        messages = {"messages": [{"role": "user", "content": user}]}
        return self._request(request.questions, {"system": system, **messages} if system else messages)

    def read_answers(self, document: Document, questions: Questions) -> dict[str, Answer]:
        match document.get("stop_reason"):
            case "refusal":
                raise refused("the model declined to answer")
            case "max_tokens":
                raise self._cut_off()
            case "model_context_window_exceeded":
                raise Failure(Fault.SAMPLE, "too_long", "the sample leaves the model no room to answer")
            case "schema_enforcement_failed":
                raise Failure(Fault.INVALID, "no_answer", "the model's reply did not fit the schema")
        text = "".join(block["text"] for block in document["content"] if block["type"] == "text")
        return self._prompter.read(text, questions)

    def read_usage(self, usage: Document) -> Usage:
        return anthropic_usage(usage)


def prepare(study: Study, name: str) -> Prepared:
    return prepare_chat(study, name, API, Prompter(study, name))


def connect(study: Study, name: str) -> Anthropic:
    return Anthropic(study, name)
