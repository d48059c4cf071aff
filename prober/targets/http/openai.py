"""POST /chat/completions: OpenAI, and every server that is compatible with it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from prober.errors import InputError, Problem
from prober.records import Answer, Usage
from prober.study.questions import Choice, Noul, Questions, Score
from prober.study.study import Study
from prober.study.targets import OpenAITarget
from prober.targets.base import Failure, Fault
from prober.targets.cache import PerQuestions
from prober.targets.http.chat import Chat, prepare_chat
from prober.targets.http.endpoint import Api, Endpoint, locate
from prober.targets.http.faults import advice
from prober.targets.http.limits import openai_schema_mistake
from prober.targets.http.remote import Document
from prober.targets.prompts import Prompter
from prober.targets.registry import Prepared, spec_of
from prober.targets.replies.logprobs import TOP_LOGPROBS, Outcomes
from prober.targets.replies.payload import message_text, reasoning_of
from prober.targets.replies.probabilities import refused
from prober.targets.replies.reader import wants_plain_text
from prober.targets.replies.usage import dig, openai_usage
from prober.wording import say

API = Api("OPENAI_API_KEY", "https://api.openai.com/v1", "/chat/completions")
# These reject `max_tokens`, while many other servers silently ignore its successor.
_OPENAI_HOST = re.compile(r"(^|\.)(openai\.com|azure\.(com|cn|us)|azure-api\.net)$")
_NEWER_MODEL = re.compile(r"gpt-([5-9]|\d\d\b)|o\d")
_OPENAI_MODEL = re.compile(r"(^|/)(gpt-\d|o\d)")
_FILTERED = ("content_filter", "sensitive")
_INTERRUPTED = ("insufficient_system_resource", "aborted", "error", "network_error")


class OpenAI(Chat):
    def __init__(self, study: Study, name: str) -> None:
        super().__init__(study, name, API, counts_unused_output=True)
        self._spec = spec = spec_of(study, name, OpenAITarget)
        if self._limit_field:
            theirs = _OPENAI_HOST.search(self._endpoint.host) or _NEWER_MODEL.match(self._endpoint.model)
            self._limit_field = spec.max_tokens_field or ("max_completion_tokens" if theirs else "max_tokens")
        self._had_logprobs = False
        self._outcomes = PerQuestions(
            lambda asked: {
                name: Outcomes(question, spec.fields.get(name, name).rpartition(".")[2])
                for name, question in asked.items()
                if isinstance(question, Choice | Score | Noul)
            }
        )

    def fixed_fields(self, questions: Questions) -> dict[str, Any]:
        spec = self._spec
        fields: dict[str, Any] = {"model": self._endpoint.model}
        if spec.temperature is not None:
            fields["temperature"] = spec.temperature
        if spec.confidence == "logprobs":
            fields |= {"logprobs": True, "top_logprobs": TOP_LOGPROBS}
        mode = _mode(spec, self._endpoint)
        if mode == "json_schema" and (schema := self._prompter.schema(questions)):
            strict = {"name": "answers", "strict": True, "schema": schema}
            fields["response_format"] = {"type": mode, "json_schema": strict}
        elif mode == "json_object" and (spec.fields or not wants_plain_text(questions)):
            fields["response_format"] = {"type": mode}
        return fields

    def message_fields(self, messages: list[dict[str, Any]]) -> dict[str, Any]:
        return {"messages": messages}

    def read_answers(self, document: Document, questions: Questions) -> dict[str, Answer]:
        choice = document["choices"][0]
        # Gemini adds its own reason after a colon.
        finish, message = str(choice.get("finish_reason")).partition(":")[0], choice.get("message") or {}
        if message.get("refusal") or finish in _FILTERED:
            raise refused(str(message.get("refusal") or say("targets.reply.filtered")))
        if finish == "model_context_window_exceeded":
            raise Failure(Fault.SAMPLE, "too_long", advice("too_long"))
        if finish in _INTERRUPTED:
            raise Failure(Fault.TRANSIENT, "incomplete_reply", say("targets.reply.gave_up", reason=finish))
        cut = finish == "length"
        text = message_text(message, or_reasoning=not cut and not wants_plain_text(questions))
        answers = self._read_text(text, questions, cut=cut, reasoned=bool(reasoning_of(message)))
        if self._spec.confidence == "logprobs":
            self._add_logprobs(answers, dig(choice, "logprobs", "content"), questions)
        return answers

    def read_usage(self, usage: Document) -> Usage:
        return openai_usage(usage, "prompt_tokens", "completion_tokens")

    def _add_logprobs(self, answers: dict[str, Answer], tokens: Any, questions: Questions) -> None:
        """Once a server has given some, a reply without them keeps its answer."""
        with suppress(LookupError, TypeError, ValueError, AttributeError):
            self._had_logprobs = self._had_logprobs or any(token.get("top_logprobs") for token in tokens)
            for name, outcomes in self._outcomes(questions).items():
                if answers[name]["value"] is not None:
                    outcomes.add_to(answers[name], tokens, alone=len(questions) == 1)
        if not self._had_logprobs:
            raise Failure(Fault.ACCOUNT, "no_logprobs", advice("no_logprobs"))


def _mode(spec: OpenAITarget, endpoint: Endpoint) -> str:
    return spec.response_format or ("json_object" if endpoint.host == "api.deepseek.com" else "json_schema")


def prepare(study: Study, name: str) -> Prepared:
    prompter, spec = Prompter(study, name), spec_of(study, name, OpenAITarget)
    problems = [Problem(study.path, f"targets.{name}.{key}", cause) for key, cause in _mistakes(study, name, prompter)]
    uncovered = _without_options(study.spec.questions) if spec.confidence == "logprobs" else []
    notices = [say("targets.confidence.not_for", target=name, names=uncovered)] if uncovered else []
    return prepare_chat(study, name, API, prompter, problems, notices)


def _mistakes(study: Study, name: str, prompter: Prompter) -> Iterator[tuple[str, str]]:
    spec, questions = spec_of(study, name, OpenAITarget), study.spec.questions
    if (
        spec.response_format == "json_object"
        and "json" not in prompter.wording.lower()
        and not wants_plain_text(questions)
    ):
        yield "response_format", say("targets.api.needs_word_json")
    if spec.confidence == "logprobs" and len(_without_options(questions)) == len(questions):
        yield "confidence", say("targets.confidence.needs_options")
    with suppress(InputError):  # reported with the rest
        endpoint = locate(study, name, API)
        theirs = _OPENAI_HOST.search(endpoint.host) or _OPENAI_MODEL.search(endpoint.model)
        strict = _mode(spec, endpoint) == "json_schema" and "response_format" not in spec.body
        if theirs and strict and prompter.schema(questions) and (cause := openai_schema_mistake(study)):
            yield "response_format", cause


def _without_options(questions: Questions) -> list[str]:
    return [name for name, question in questions.items() if not isinstance(question, Choice | Score | Noul)]


def connect(study: Study, name: str) -> OpenAI:
    return OpenAI(study, name)
