"""What the two chat protocols share."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlsplit

import orjson

from prober.errors import Problem
from prober.records import Answer
from prober.study.messages import texts_in
from prober.study.questions import Questions
from prober.study.study import Study
from prober.study.targets import ChatTarget
from prober.targets.base import Failure, Reply, Request
from prober.targets.cache import PerQuestions
from prober.targets.http.cut_prompts import CutPrompts
from prober.targets.http.endpoint import Api, describe, locate
from prober.targets.http.output_limit import FIELDS, CutOff, OutputLimit
from prober.targets.http.remote import Remote
from prober.targets.identity import digest
from prober.targets.prompts import Prompter, wire_questions
from prober.targets.registry import Prepared, spec_of
from prober.targets.replies.probabilities import unusable
from prober.targets.replies.reasoning import without_reasoning
from prober.text import estimate_tokens
from prober.wording import say

_RESERVED = ("model", "messages", "system", "stream")


class Chat(Remote):
    def __init__(self, study: Study, name: str, api: Api, *, counts_unused_output: bool) -> None:
        spec, endpoint = spec_of(study, name, ChatTarget), locate(study, name, api)
        super().__init__(endpoint, study.spec.currency)
        self._prompter = Prompter(study, name)
        self._limit = OutputLimit(spec, hosted=endpoint.hosted, counted=counts_unused_output)
        self._limit_field = None if spec.body.keys() & FIELDS else "max_tokens"
        # The vendors themselves refuse a prompt that is too long.
        self._cut_prompts = None if endpoint.host == urlsplit(api.base_url).hostname else CutPrompts()
        # The request's opening, up to where the output limit and the messages go.
        self._head = PerQuestions(lambda asked: orjson.dumps(_merged(self.fixed_fields(asked), spec.body))[:-1] + b",")

    @abstractmethod
    def fixed_fields(self, questions: Questions) -> dict[str, Any]: ...

    @abstractmethod
    def message_fields(self, messages: list[dict[str, Any]]) -> dict[str, Any]: ...

    def encode(self, request: Request) -> bytes:
        fields = self.message_fields(self._prompter.messages(request))
        if self._limit_field:
            fields = {self._limit_field: self._limit.of(request), **fields}
        return self._head(request.questions) + orjson.dumps(fields)[1:]

    async def answer(self, request: Request) -> Reply:
        limit = self._limit.of(request)
        try:
            reply = await super().answer(request)
        except Failure as failure:
            self._limit.failed(request, limit, failure)
            if failure.reason in ("no_answer", "outside_options"):
                self._check_prompt(request, failure)  # a model that lost its instructions answers badly
                key = "ignores_schema" if b'"json_schema"' in self._head(request.questions) else "free_form"
                failure.detail = say(f"targets.reply.{key}", cause=failure.detail)
            raise
        self._limit.answered(reply.usage)
        self._check_prompt(request, reply)
        return reply

    def _read_text(self, text: str, questions: Questions, *, cut: bool, reasoned: bool) -> dict[str, Answer]:
        try:
            return self._prompter.read(text, questions, cut=cut)
        except Failure:
            if not cut:
                raise
            raise CutOff(reasoning=reasoned or not text.strip() or without_reasoning(text) != text.strip()) from None

    def _check_prompt(self, request: Request, outcome: Reply | Failure) -> None:
        tokens = outcome.usage and outcome.usage.input_tokens
        if tokens and self._cut_prompts and self._cut_prompts.may_be_cut(tokens):
            prompt = "\n".join(text for message in self._prompter.messages(request) for text in texts_in(message))
            if self._cut_prompts.is_cut(tokens, prompt):
                failure = unusable("prompt_cut", say("targets.reply.prompt_cut", tokens=tokens))
                failure.usage = outcome.usage
                raise failure


def prepare_chat(
    study: Study,
    name: str,
    api: Api,
    prompter: Prompter,
    problems: Iterable[Problem] = (),
    notices: Iterable[str] = (),
) -> Prepared:
    spec = spec_of(study, name, ChatTarget)
    reserved = (
        Problem(study.path, f"targets.{name}.body.{key}", say("targets.api.reserved_field"))
        for key in _RESERVED
        if key in spec.body
    )
    endpoint = locate(study, name, api, [*prompter.problems(), *reserved, *problems])
    questions = orjson.dumps(wire_questions(study.spec.questions))
    return describe(
        study,
        name,
        endpoint,
        overhead_tokens=max(estimate_tokens(prompter.wording.encode()) - estimate_tokens(questions), 0),
        max_output_tokens=OutputLimit(spec, hosted=endpoint.hosted, counted=False).billable,
        notices=[*prompter.notices(), *notices],
        prompt=prompter.digest,
        **({"body": digest(spec.body)} if spec.body else {}),
    )


def _merged(ours: dict[str, Any], theirs: dict[str, Any]) -> dict[str, Any]:
    """The user's fields win, but `output_config.effort` must not push out `output_config.format`."""
    merged = ours | theirs
    if "output_config" in ours and isinstance(theirs.get("output_config"), dict):
        merged["output_config"] = ours["output_config"] | theirs["output_config"]
    return merged
