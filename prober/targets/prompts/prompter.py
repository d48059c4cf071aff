"""One target's prompt: its messages for a sample, the schema of the reply, and the reading of that reply."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Any

from prober.errors import Problem
from prober.files.text import read_text
from prober.records import Answer
from prober.study.messages import Item, messages_mistake, read_messages, read_turns, texts_in
from prober.study.questions import Choice, Questions, Tags
from prober.study.study import Study
from prober.study.targets import Prompted
from prober.targets.base import Failure, Fault, Request
from prober.targets.cache import PerQuestions
from prober.targets.identity import digest
from prober.targets.prompts.derived import as_text, derived_prompt, reply_schema
from prober.targets.prompts.templates import (
    Options,
    Syntax,
    Values,
    filler,
    foreign_placeholder,
    mistakes_in,
    names_in,
    syntax_of,
)
from prober.targets.registry import spec_of
from prober.targets.replies.probabilities import unusable
from prober.targets.replies.reader import wants_plain_text
from prober.targets.replies.text import TextReader, pattern_mistake
from prober.text import suggest
from prober.wording import say

Message = dict[str, Any]

MAX_PROMPT_BYTES = 4 * 2**20
PROMPT_KEYS = {"prompt", "prompt_file", "user_message", "template", "variables"}
SAMPLES_TRIED = 200
# One reply may forget its confidence. A prompt that does not ask for one never gets any.
REPLIES_WITHOUT_CONFIDENCE = 5
_WHOLE_STATE = "{{state}}"


class Prompter:
    def __init__(self, study: Study, name: str) -> None:
        spec, questions = spec_of(study, name, Prompted), study.spec.questions
        self._study, self._name, self._spec = study, name, spec
        self._own = read_text(spec.prompt_file, MAX_PROMPT_BYTES) if spec.prompt_file else spec.prompt
        self._own_key = "prompt_file" if spec.prompt_file else "prompt"
        self._columns = study.spec.samples.state
        lists = (f"options.{key}" for key, question in questions.items() if isinstance(question, Choice | Tags))
        self._known = {*self._columns, "state", *lists, *spec.variables}
        self._listed = read_messages(self._own or "")
        # The texts that are templates, each with its key in the study file.
        own = [
            text
            for item in self._listed or [self._own or ""]
            if isinstance(item, dict) or not self._listed
            for text in texts_in(item)
        ]
        self._texts = [(self._own_key, text) for text in own if text]
        if spec.user_message not in (None, _WHOLE_STATE):
            self._texts.append(("user_message", spec.user_message or ""))
        self._syntax: Syntax = spec.template or syntax_of([text for _, text in self._texts], self._known)
        self._stated = spec.confidence == "stated"
        self._unconfident: float = 0
        self._derived = PerQuestions(lambda asked: derived_prompt(asked, self._stated))
        self._options = PerQuestions(_options_of)
        self._readers = PerQuestions(
            lambda asked: TextReader(asked, spec.fields, spec.pattern, may_omit=self._own is not None)
        )

    def problems(self) -> Iterator[Problem]:
        for key, cause in [*self._key_mistakes(), *self._template_mistakes()] or self._sample_mistakes():
            yield Problem(self._study.path, f"targets.{self._name}.{key}", cause)

    def notices(self) -> Iterator[str]:
        column = self._conversation_column
        plain = self._own is not None and not self._listed and self._spec.user_message is None
        if column and plain and not self._shows_sample(self._items):
            yield say("targets.prompt.conversation_as_json", target=self._name, shown=f"{{{{{column}}}}}")

    @property
    def wording(self) -> str:
        """All the text that this target adds to a sample."""
        system = self._derived(self._study.spec.questions) if self._own is None else self._own
        return system + (self._spec.user_message or "") + "".join(map(as_text, self._spec.variables.values()))

    @property
    def digest(self) -> str:
        """Stored runs know a prompt by its text alone, so how it is filled in counts only where that changes it."""
        parts: list[object] = [self.wording, self._spec.user_message]
        marks = {name: f"\0{name}" for name in self._known}
        texts = [text for _, text in self._texts]
        spaced = any(
            re.search(rf"(?<!\{{)\{{(?: +{name} *|{name} +)\}}", text)
            for name in map(re.escape, self._known)
            for text in texts
        )
        same = self._syntax == "braces" and not spaced
        if self._syntax == "literal":
            same = all(filler(text, "literal", marks)(marks) == filler(text, "braces", marks)(marks) for text in texts)
        if not same or self._listed or self._spec.variables or any(isinstance(item, str) for item in self._items):
            parts += [self._syntax, self._spec.variables]
        return digest(parts)

    @property
    def has_turns(self) -> bool:
        """Whether it is more than a system message and the user's."""
        return any(isinstance(item, str) or item["role"] == "assistant" for item in self._items)

    @property
    def has_fixed_system(self) -> bool:
        """Whether every sample gets the same system message."""
        if any(getattr(question, "options_from", None) for question in self._study.spec.questions.values()):
            return False
        system = [item for item in self._items if isinstance(item, dict) and item["role"] in ("system", "developer")]
        return (self._own is None or bool(system)) and not any(
            self._shows_state(t) for item in system for t in texts_in(item)
        )

    def messages(self, request: Request) -> list[Message]:
        messages = [{"role": "system", "content": self._derived(request.questions)}] if self._own is None else []
        blanks = dict.fromkeys(self._columns)
        values = {
            "state": request.state,
            **self._options(request.questions),
            **self._spec.variables,
            **blanks,
            **request.state,
        }
        for build in self._builders:
            messages += build(values, request)
        return [message for message in messages if message.get("content") != "" or message["role"] != "system"]

    def schema(self, questions: Questions) -> dict[str, Any] | None:
        """None where the reply is plain text, or has a shape of the user's own."""
        if (wants_plain_text(questions) and not self._stated) or self._spec.fields or self._spec.pattern:
            return None
        # A production prompt may well ask for null where only_if does not hold.
        return reply_schema(questions, nullable=self._own is not None, stated=self._stated)

    def read(self, text: str, questions: Questions, *, cut: bool = False) -> dict[str, Answer]:
        """What a model says of its own certainty is kept only if the study asks for it."""
        if not text.strip():
            raise unusable("no_answer", say("targets.reply.no_text"))
        reader, answers = self._readers(questions), None
        if self._opening and not text.lstrip().startswith(self._opening):
            with suppress(Failure):
                answers = reader.read(self._opening + text, cut=cut)
        answers = answers or reader.read(text, cut=cut)
        if self._stated:
            self._expect_confidence(answers)
        return {
            name: {"value": answer["value"], "confidence": answer.get("confidence") if self._stated else None}
            for name, answer in answers.items()
        }

    def _expect_confidence(self, answers: dict[str, Answer]) -> None:
        self._unconfident += -float("inf") if any("confidence" in answer for answer in answers.values()) else 1
        if self._unconfident >= REPLIES_WITHOUT_CONFIDENCE:
            raise Failure(Fault.ACCOUNT, "no_confidence", say("targets.advice.no_confidence"))

    @cached_property
    def _opening(self) -> str:
        """The start of the reply, where the prompt's last turn has written it for the model."""
        last = self._items[-1] if self._items else ""
        prefilled = isinstance(last, dict) and last["role"] == "assistant" and self._spec.user_message is None
        return "".join(texts_in(last)).replace("{{", "{").strip() if prefilled else ""

    @cached_property
    def _items(self) -> list[Item]:
        """The user's own messages, before `user_message` or the state."""
        own, column = self._own, self._conversation_column
        if own is None:
            return []
        if self._listed:
            ends_with_sample = column and self._spec.user_message is None and not self._shows_sample(self._listed)
            return [*self._listed, f"{{{{{column}}}}}"] if ends_with_sample else self._listed
        if column and own.strip("{} \r\n") == column:
            return [own.strip()]
        alone = self._spec.user_message is None and self._shows_state(own)
        return [{"role": "user" if alone else "system", "content": own}]

    @cached_property
    def _builders(self) -> list[Callable[[Values, Request], list[Message]]]:
        builders = [self._builder(item) for item in self._items]
        template = self._spec.user_message
        if template not in (None, _WHOLE_STATE) or (template and "state" in self._columns):
            builders.append(self._builder({"role": "user", "content": template}))
        elif template or not self._shows_sample(self._items):
            builders.append(lambda _, request: [{"role": "user", "content": as_text(request.state)}])
        return builders

    def _builder(self, item: Item) -> Callable[[Values, Request], list[Message]]:
        if isinstance(item, str):
            return lambda values, _: _turns(item, values)
        fills = {text: filler(text, self._syntax, self._known) for text in texts_in(item)}
        content = item.get("content")

        def build(values: Values, _: Request) -> list[Message]:
            try:
                if isinstance(content, list):
                    parts = [
                        p | {"text": fills[p["text"]](values)} if isinstance(p.get("text"), str) else p for p in content
                    ]
                    return [item | {"content": parts}]
                return [item | {"content": fills[content](values)} if isinstance(content, str) else item]
            except Exception as error:  # a template can raise anything, and its message can quote the sample
                detail = say("targets.prompt.cannot_fill", error=type(error).__name__)
                raise Failure(Fault.SAMPLE, "prompt_failed", detail) from error

        return build

    @cached_property
    def _conversation_column(self) -> str | None:
        """The state's only column, if it holds chat messages."""
        first = next(self._study.samples.in_file_order(), None)
        one = len(self._columns) == 1 and first and read_turns(first.state.get(self._columns[0]))
        return self._columns[0] if one else None

    def _shows_sample(self, items: list[Item]) -> bool:
        return any(
            item.strip("{} ") in self._columns if isinstance(item, str) else any(map(self._shows_state, texts_in(item)))
            for item in items
        )

    def _shows_state(self, template: str) -> bool:
        with suppress(ValueError):
            return not {*self._columns, "state"}.isdisjoint(names_in(template, self._syntax, self._known))
        return False

    def _key_mistakes(self) -> Iterator[tuple[str, str]]:
        spec, questions = self._spec, self._study.spec.questions
        if spec.prompt is not None and spec.prompt_file:
            yield "prompt", say("targets.either", one="prompt", other="prompt_file")
        if self._own is not None and not self._own.strip():
            yield self._own_key, say("targets.prompt.empty")
        for question in spec.fields.keys() - questions.keys() - ({"confidence"} if self._stated else set()):
            yield f"fields.{question}", say("targets.no_question", hint=suggest(question, questions))
        for key in ("fields", "pattern"):
            if getattr(spec, key) and self._own is None and getattr(spec, "input", "prompt") == "prompt":
                yield key, say("targets.prompt.needs_own")
        if spec.fields and spec.pattern:
            yield "pattern", say("targets.either", one="fields", other="pattern")
        elif cause := pattern_mistake(spec.pattern, list(questions)):
            yield "pattern", cause
        for name in spec.variables.keys() & {*self._columns, "state"}:
            yield f"variables.{name}", say("targets.prompt.variable_is_column")

    def _template_mistakes(self) -> Iterator[tuple[str, str]]:
        spec = self._spec
        suffix = spec.prompt_file.suffix if spec.prompt_file and not spec.template else ""
        if spec.template != "literal" and (cause := messages_mistake(self._own or "", suffix)):
            yield self._own_key, cause
            return
        as_written = spec.user_message == _WHOLE_STATE and self._syntax == "braces"
        found = [
            (k, cause)
            for k, text in self._texts
            for cause in mistakes_in(text, self._syntax, self._known, as_written=as_written)
        ]
        for item in self._listed or ():
            if isinstance(item, str) and (name := item.strip("{} ")) not in self._known:
                found.append(
                    (self._own_key, say("targets.prompt.unknown_name", shown=item, hint=suggest(name, self._columns)))
                )
        yield from dict.fromkeys(found)
        if found or self._shows_sample(self._items) or spec.user_message == _WHOLE_STATE:
            return
        if spec.user_message is not None:
            if not self._shows_state(spec.user_message):
                yield "user_message", say("targets.prompt.no_sample")
        elif self._listed and isinstance(last := self._listed[-1], dict) and last["role"] == "user":
            yield self._own_key, say("targets.prompt.no_sample")
        elif not spec.template and (shown := foreign_placeholder(self._own or "", self._columns)):
            yield self._own_key, say("targets.prompt.foreign", shown=shown, column=f"{{{{{self._columns[0]}}}}}")

    def _sample_mistakes(self) -> Iterator[tuple[str, str]]:
        """What shows only when the prompt is filled in."""
        for sample in islice(self._study.samples.in_file_order(), SAMPLES_TRIED if self._texts or self._listed else 0):
            try:
                self.messages(Request(sample.source, sample.id, 1, sample.state, self._study.spec.questions))
            except Failure as failure:
                private = self._study.spec.sources[sample.source].private
                cause = failure.detail if private else str(failure.__cause__ or failure.detail)
                yield self._own_key, say("targets.prompt.fails_on", sample=sample.id, cause=cause)
                return
            if self._syntax == "dollar" and not self._spec.template:
                names = {name for _, text in self._texts for name in names_in(text, "dollar", self._known)}
                if all(re.fullmatch(r"[-\d., ]+", as_text(sample.state.get(name))) for name in names):
                    yield self._own_key, say("targets.prompt.dollar_sign")
                    return


def _options_of(questions: Questions) -> dict[str, Any]:
    options = {name: Options(q.criteria) for name, q in questions.items() if isinstance(q, Choice | Tags)}
    return {"options": options} | {f"options.{name}": offered for name, offered in options.items()}


def _turns(placeholder: str, values: Values) -> list[Message]:
    held = values[placeholder.strip("{} ")]
    if (turns := read_turns(held)) is None and held:
        raise Failure(Fault.SAMPLE, "prompt_failed", say("targets.prompt.not_turns", shown=placeholder))
    return turns or []
