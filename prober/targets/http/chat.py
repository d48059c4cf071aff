"""What the two chat protocols share."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any

import orjson

from prober.errors import Problem
from prober.study.questions import Questions
from prober.study.study import Study
from prober.study.targets import ChatTarget
from prober.targets.base import Failure, Fault
from prober.targets.cache import PerQuestions
from prober.targets.http.endpoint import Api, Endpoint, describe, locate
from prober.targets.http.remote import Remote
from prober.targets.http.transport import is_loopback
from prober.targets.identity import digest
from prober.targets.prompts import Prompter, wire_questions
from prober.targets.registry import Prepared, spec_of
from prober.text import estimate_tokens

# Room for a model to reason. A small one on this machine gets less, or it would ramble past the deadline.
MAX_TOKENS, MAX_TOKENS_ON_LOOPBACK = 4096, 1024
_RESERVED = ("model", "messages", "system", "stream")


class Chat(Remote):
    def __init__(self, study: Study, name: str, api: Api) -> None:
        spec = spec_of(study, name, ChatTarget)
        endpoint = locate(study, name, api)
        super().__init__(endpoint, study.spec.currency)
        self._prompter = Prompter(study, name)
        self._max_tokens = _max_tokens(spec, endpoint)
        # The request's opening, up to where the messages go.
        self._head = PerQuestions(lambda asked: orjson.dumps(_merged(self.fixed_fields(asked), spec.body))[:-1] + b",")

    @abstractmethod
    def fixed_fields(self, questions: Questions) -> dict[str, Any]: ...

    def _request(self, questions: Questions, messages: dict[str, Any]) -> bytes:
        return self._head(questions) + orjson.dumps(messages)[1:]

    def _cut_off(self) -> Failure:
        return Failure(Fault.INVALID, "cut_off", f"the reply was cut off; raise max_tokens from {self._max_tokens}")


def prepare_chat(study: Study, name: str, api: Api, prompter: Prompter, problems: Iterable[Problem] = ()) -> Prepared:
    spec = spec_of(study, name, ChatTarget)
    reserved = (
        Problem(study.path, f"targets.{name}.body.{key}", "prober sets this field itself")
        for key in _RESERVED
        if key in spec.body
    )
    endpoint = locate(study, name, api, [*prompter.problems(), *reserved, *problems])
    questions = orjson.dumps(wire_questions(study.spec.questions))
    overhead = max(estimate_tokens(prompter.wording.encode()) - estimate_tokens(questions), 0)
    extra = {"body": digest(spec.body)} if spec.body else {}
    return describe(
        study,
        name,
        endpoint,
        overhead_tokens=overhead,
        max_output_tokens=_max_tokens(spec, endpoint),
        prompt=prompter.digest,
        **extra,
    )


def _max_tokens(spec: ChatTarget, endpoint: Endpoint) -> int:
    return spec.max_tokens or (MAX_TOKENS_ON_LOOPBACK if is_loopback(endpoint.host) else MAX_TOKENS)


def _merged(ours: dict[str, Any], theirs: dict[str, Any]) -> dict[str, Any]:
    """The user's fields win, but `output_config.effort` must not push out `output_config.format`."""
    if "max_tokens" in theirs or "max_completion_tokens" in theirs:
        ours = {key: value for key, value in ours.items() if key not in ("max_tokens", "max_completion_tokens")}
    merged = ours | theirs
    if "output_config" in ours and isinstance(theirs.get("output_config"), dict):
        merged["output_config"] = ours["output_config"] | theirs["output_config"]
    return merged
