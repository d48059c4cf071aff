"""POST /v1/systemone: TypeSafe's Jev, and the gateways and local servers that speak its protocol."""

import re
import sys

import orjson

from prober.records import Answer, Usage
from prober.study.questions import Questions
from prober.study.study import Study
from prober.targets.base import Request
from prober.targets.cache import PerQuestions
from prober.targets.http.endpoint import Api, Endpoint, describe, locate, route_url, stated_model
from prober.targets.http.limits import oversize_notices, question_problems
from prober.targets.http.remote import Document, Remote
from prober.targets.prompts import wire_questions
from prober.targets.registry import Prepared
from prober.targets.replies.probabilities import incomplete, read_typed
from prober.targets.replies.usage import count

API = Api("TYPESAFE_API_KEY", "https://api.typesafe.ai", "/v1/systemone")
OVERHEAD_TOKENS = 256
JEV_OPTIONS, JEV_LEVELS = range(1, 256), range(2, 11)
JEV_TOKENS = 32_000, 64_000  # for the state with any one question, and with all of them
_ANY = range(1, sys.maxsize)
_JEV = re.compile(r"(?i)(^|/)jev-\d")


class SystemOne(Remote):
    def __init__(self, endpoint: Endpoint, currency: str = "USD") -> None:
        super().__init__(endpoint, currency)
        self._head = b'{"model":%b,"state":' % orjson.dumps(endpoint.model)
        self._tail = PerQuestions(lambda questions: b',"questions":%b}' % orjson.dumps(wire_questions(questions)))

    def encode(self, request: Request) -> bytes:
        return self._head + orjson.dumps(request.state) + self._tail(request.questions)

    def read_answers(self, document: Document, questions: Questions) -> dict[str, Answer]:
        given = document["answers"]
        answers: dict[str, Answer] = {}
        for name, question in questions.items():
            entry = given.get(name)
            if question.only_if and name in given and (entry is None or entry.get(question.type, "") is None):
                answers[name] = {"value": None}
            elif entry:
                answers[name] = read_typed(name, question, entry)
            else:
                raise incomplete(name)
        return answers

    def read_usage(self, usage: Document) -> Usage:
        return Usage(count(usage.get("input_tokens")), count(usage.get("output_tokens")))


def prepare(study: Study, name: str) -> Prepared:
    # Other servers have other limits, so Jev's are applied to Jev alone.
    jev = _JEV.search(stated_model(study, name)) is not None
    problems = question_problems(study, name, JEV_OPTIONS if jev else _ANY, JEV_LEVELS if jev else _ANY)
    endpoint = locate(study, name, API, problems)
    notices = oversize_notices(study, name, *JEV_TOKENS) if jev else ()
    return describe(study, name, endpoint, overhead_tokens=OVERHEAD_TOKENS, notices=notices)


def connect(study: Study, name: str) -> SystemOne:
    return SystemOne(locate(study, name, API), study.spec.currency)


def open_systemone(base_url: str, model: str) -> SystemOne:
    """An async context manager of a target that needs no key."""
    return SystemOne(Endpoint(route_url(base_url, API), model))
