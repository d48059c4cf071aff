"""POST /chat/completions: OpenAI, and every server that is compatible with it."""

import re
from typing import Any

from prober.errors import Problem
from prober.records import Answer, Usage
from prober.study.questions import Questions
from prober.study.study import Study
from prober.study.targets import OpenAITarget
from prober.targets.base import Failure, Fault, Request
from prober.targets.http.chat import Chat, prepare_chat
from prober.targets.http.endpoint import Api
from prober.targets.http.remote import Document
from prober.targets.prompts import Prompter
from prober.targets.registry import Prepared, spec_of
from prober.targets.replies.probabilities import refused
from prober.targets.replies.reader import wants_plain_text
from prober.targets.replies.usage import openai_usage

API = Api("OPENAI_API_KEY", "https://api.openai.com/v1", "/chat/completions")
# These reject `max_tokens`, while many other servers silently ignore its successor.
_OPENAI_HOST = re.compile(r"(^|\.)(openai\.com|azure\.com)$")
_OPENAI_MODEL = re.compile(r"gpt-([5-9]|\d\d\b)|o\d")
_INTERRUPTED = ("insufficient_system_resource", "aborted", "error")


class OpenAI(Chat):
    def __init__(self, study: Study, name: str) -> None:
        super().__init__(study, name, API)
        self._spec = spec_of(study, name, OpenAITarget)

    def fixed_fields(self, questions: Questions) -> dict[str, Any]:
        spec, host, model = self._spec, self._endpoint.host, self._endpoint.model
        theirs = _OPENAI_HOST.search(host) or _OPENAI_MODEL.match(model)
        limit = spec.max_tokens_field or ("max_completion_tokens" if theirs else "max_tokens")
        fields: dict[str, Any] = {"model": model, limit: self._max_tokens}
        if spec.temperature is not None:
            fields["temperature"] = spec.temperature
        mode = spec.response_format or ("json_object" if host == "api.deepseek.com" else "json_schema")
        if mode == "json_schema" and (schema := self._prompter.schema(questions)):
            strict = {"name": "answers", "strict": True, "schema": schema}
            fields["response_format"] = {"type": mode, "json_schema": strict}
        elif mode == "json_object" and (spec.fields or not wants_plain_text(questions)):
            fields["response_format"] = {"type": mode}
        return fields

    def encode(self, request: Request) -> bytes:
        system, user = self._prompter.messages(request)
        messages = [{"role": "system", "content": system}] if system else []
        return self._request(request.questions, {"messages": [*messages, {"role": "user", "content": user}]})

    def read_answers(self, document: Document, questions: Questions) -> dict[str, Answer]:
        choice = document["choices"][0]
        finish, message = choice.get("finish_reason"), choice.get("message") or {}
        if message.get("refusal") or finish == "content_filter":
            raise refused(str(message.get("refusal") or "the content filter withheld the reply"))
        if finish == "length":
            raise self._cut_off()
        if finish in _INTERRUPTED:
            raise Failure(Fault.TRANSIENT, "incomplete_reply", f"the server gave up: {finish}")
        content = message.get("content") or ""
        if isinstance(content, list):  # Mistral's reasoning models
            content = "".join(part["text"] for part in content if part["type"] == "text")
        return self._prompter.read(content, questions)

    def read_usage(self, usage: Document) -> Usage:
        return openai_usage(usage, "prompt_tokens", "completion_tokens")


def prepare(study: Study, name: str) -> Prepared:
    prompter, problems = Prompter(study, name), []
    asks_for_json = "json" in prompter.wording.lower() or wants_plain_text(study.spec.questions)
    if spec_of(study, name, OpenAITarget).response_format == "json_object" and not asks_for_json:
        cause = 'json_object needs the word "JSON" in your prompt'
        problems.append(Problem(study.path, f"targets.{name}.response_format", cause))
    return prepare_chat(study, name, API, prompter, problems)


def connect(study: Study, name: str) -> OpenAI:
    return OpenAI(study, name)
