"""POST /decisions: OpenAI Decisions."""

import sys
from collections.abc import Iterator
from typing import Any

import orjson

from prober.errors import Problem
from prober.records import Answer, Usage
from prober.study.questions import Choice, Noul, Question, Questions, Score
from prober.study.study import Study
from prober.targets.base import Request
from prober.targets.cache import PerQuestions
from prober.targets.http.endpoint import Api, Endpoint, describe, locate
from prober.targets.http.limits import question_problems
from prober.targets.http.remote import Document, Remote
from prober.targets.prompts import as_text
from prober.targets.registry import Prepared
from prober.targets.replies.probabilities import incomplete, read_typed
from prober.targets.replies.usage import openai_usage
from prober.wording import say

API = Api("OPENAI_API_KEY", "https://api.openai.com/v1", "/decisions")
# The API wants two, but a sample that leaves one option needs no asking.
OPTIONS, LEVELS = range(1, 256), range(2, sys.maxsize)
MAX_JSON_BYTES = 256 * 2**10  # the API's limit on one JSON part; a larger state goes as text
_REQUEST = b'{"model":%b,"input":[{"role":"user","content":[%b]}],"questions":%b}'


class Decisions(Remote):
    def __init__(self, endpoint: Endpoint, currency: str) -> None:
        super().__init__(endpoint, currency)
        self._model = orjson.dumps(endpoint.model)
        self._questions = PerQuestions(
            lambda questions: orjson.dumps([_wire(name, questions[name]) for name in _open_names(questions)])
        )

    def encode(self, request: Request) -> bytes:
        state = orjson.dumps(request.state)
        if len(state) <= MAX_JSON_BYTES:
            part = b'{"type":"input_json","data":%b}' % state
        else:
            part = orjson.dumps({"type": "input_text", "text": state.decode()})
        return _REQUEST % (self._model, part, self._questions(request.questions))

    def read_answers(self, document: Document, questions: Questions) -> dict[str, Answer]:
        # Answers come in the questions' order, and need not repeat their names.
        in_order = zip(_open_names(questions), document["answers"], strict=False)
        given = {entry.get("name") or name: entry for name, entry in in_order}
        answers: dict[str, Answer] = {}
        for name, question in questions.items():
            if (only := _only_option(question)) is not None:
                answers[name] = {"value": only}
            elif name in given:
                answers[name] = read_typed(name, question, _as_system_one(given[name]))
            else:
                raise incomplete(name)
        return answers

    def read_usage(self, usage: Document) -> Usage:
        return openai_usage(usage, "input_tokens", "output_tokens")


def _only_option(question: Question) -> str | None:
    return next(iter(question.criteria)) if isinstance(question, Choice) and len(question.criteria) == 1 else None


def _open_names(questions: Questions) -> list[str]:
    return [name for name, question in questions.items() if _only_option(question) is None]


def _wire(name: str, question: Question) -> dict[str, Any]:
    instructions = as_text(question.instructions or "")
    if isinstance(question, Choice):
        choices = [
            {"value": option, "description": as_text(meaning)} if meaning else {"value": option}
            for option, meaning in question.criteria.items()
        ]
        instructions = instructions or "Choose the option that fits the input."
        return {"type": "choice", "name": name, "instructions": instructions, "choices": choices}
    if isinstance(question, Score):
        levels = [{"label": as_text(level)} for level in question.criteria]
        return {"type": "score", "name": name, "instructions": instructions or "Rate the input.", "levels": levels}
    assert isinstance(question, Noul)
    sides = (f"{side.title()} means: {as_text(meaning)}" for side, meaning in (question.criteria or {}).items())
    return {"type": "predicate", "name": name, "instructions": "\n".join(filter(None, (instructions, *sides)))}


def _as_system_one(entry: Document) -> Document:
    if "probability" in entry:
        return {"noul": entry["probability"]}
    shares = entry.get("probabilities") or ()
    return entry | {"probabilities": {str(share["value"]): share["probability"] for share in shares}}


def prepare(study: Study, name: str) -> Prepared:
    problems = [*question_problems(study, name, OPTIONS, LEVELS), *_nothing_to_ask(study, name)]
    return describe(study, name, locate(study, name, API, problems))


def _nothing_to_ask(study: Study, name: str) -> Iterator[Problem]:
    open_names, questions = _open_names(study.spec.questions), study.spec.questions
    if all(getattr(questions[key], "options_from", None) for key in open_names):
        for sample in study.samples.in_file_order():
            if all(len(sample.options.get(key, ())) == 1 for key in open_names):
                cause = say("targets.takes.nothing_to_ask", sample=sample.id, source=sample.source)
                yield Problem(study.path, f"targets.{name}", cause)
                return


def connect(study: Study, name: str) -> Decisions:
    return Decisions(locate(study, name, API), study.spec.currency)
