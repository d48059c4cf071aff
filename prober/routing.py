"""Following a plan in production: whether to keep the candidate's answer, or to ask the incumbent.

It imports none of the scorer's libraries, so it is cheap to load in a service.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any, Literal

import orjson

from prober.errors import InputError, ProberError, Problem
from prober.records import Answer, likeliest_level
from prober.wording import say

DIGITS = 12  # as the scorer rounds a confidence


@dataclass(frozen=True)
class Router:
    action: Literal["replace", "cascade", "keep"]
    candidate: str | None
    incumbent: str
    threshold: float | None
    model: str | None  # the version that was measured, if it named itself
    questions: dict[str, dict[str, Any]]  # as they were asked
    graded: list[str]  # the questions whose confidence counts

    def __post_init__(self) -> None:
        # A misread action must not pass for "replace", which keeps every answer.
        routed = isinstance(self.threshold, int | float) and 0 <= self.threshold <= 1
        if not (routed if self.action == "cascade" else self.action in ("replace", "keep") and self.threshold is None):
            raise ValueError(self.action, self.threshold)

    def keeps(self, answers: Mapping[str, Any] | None, model: str | None = None) -> bool:
        """Whether to act on the candidate's answers, given by question. None is a failed call.

        Each has System One's shape, or that of trials.jsonl. Any other raises ProberError, since falling back on every
        request would hide the mistake. Pass the `model` that the reply names: the plan holds for no other.
        """
        if answers is None or answers == {}:
            return False
        read = self._read(answers)
        if self.action == "keep" or (model and self.model and model != self.model):
            return False
        if not all(self._possible(name, read[name]["value"]) for name in self.graded):
            return False
        if self.threshold is None:
            return True
        confidence = self._least_confidence(read)
        return confidence is not None and confidence >= self.threshold

    def confidence(self, answers: Mapping[str, Any]) -> float | None:
        """The least among the graded answers that are in use and have one. None if one is not from 0 to 1."""
        return self._least_confidence(self._read(answers))

    def _read(self, answers: object) -> dict[str, Answer]:
        if not isinstance(answers, Mapping):
            raise ProberError(say("verdict.routing.not_answers", kind=type(answers).__name__))
        if missing := [name for name in self.graded if name not in answers]:
            raise ProberError(say("verdict.routing.missing", missing=missing, given=list(map(str, answers))))
        return {name: _answer(name, self.questions[name]["type"], answers.get(name)) for name in self._deciding}

    @cached_property
    def _deciding(self) -> list[str]:
        """The graded questions, and those that their conditions name."""
        conditions = {other for question in self.questions.values() for other in question.get("only_if", {})}
        return [name for name in self.questions if name in self.graded or name in conditions]

    def _least_confidence(self, answers: Mapping[str, Answer]) -> float | None:
        found = list(self._confidences(answers))
        return min(found) if found and all(0 <= each <= 1 + 1e-6 for each in found) else None

    def _confidences(self, answers: Mapping[str, Answer]) -> Iterator[float]:
        values: dict[str, Any] = {}
        for name, answer in answers.items():
            question = self.questions[name]
            conditions = question.get("only_if", {}).items()
            holds = all(values.get(other) in (one if isinstance(one, list) else [one]) for other, one in conditions)
            if not holds or answer["value"] is None:
                continue
            values[name], confidence = answer["value"], answer.get("confidence")
            if confidence is None and question["type"] == "noul" and (shares := answer.get("probabilities")):
                confidence = abs(2 * max(shares.values()) - 1)
            if confidence is not None and name in self.graded:
                yield round(confidence, DIGITS)

    def _possible(self, name: str, value: object) -> bool:
        """In a run, an option that was not offered made the whole trial unavailable."""
        question = self.questions[name]
        if value is None:
            return bool(question.get("only_if"))
        options = value if question["type"] == "tags" and isinstance(value, list) else [value]
        offered = (isinstance(option, str) and option in question["criteria"] for option in options)
        return question["type"] not in ("choice", "tags") or all(offered)


def _answer(name: str, kind: str, given: object) -> Answer:
    """As a run would have stored it. An error quotes no value, which could be private."""
    if given is None or (isinstance(given, Mapping) and given.get("type") == "refusal"):
        return {"value": None}
    if not isinstance(given, Mapping) or not ("value" in given or kind in given):
        raise ProberError(say("verdict.routing.shape", question=name, kind=kind))
    confidence, shares = given.get("confidence"), given.get("probabilities") or {}
    if not isinstance(shares, Mapping):
        raise ProberError(say("verdict.routing.shape", question=name, kind=kind))
    value = given["value" if "value" in given else kind]
    # System One gives a noul as the probability of yes, and a score as the mean level.
    estimate = value if "value" not in given and kind in ("noul", "score") else None
    figures = [("confidence", confidence)] * (confidence is not None) + [(kind, estimate)] * (estimate is not None)
    figures += [("probabilities", each) for each in shares.values()]
    for key, figure in figures:
        if isinstance(figure, bool) or not isinstance(figure, Real):
            raise ProberError(say("verdict.routing.not_a_number", question=name, key=key))
    if kind == "noul" and estimate is None and value not in (True, False, None):
        raise ProberError(say("verdict.routing.not_yes_or_no", question=name))
    if estimate is not None and kind == "noul":
        return {"value": estimate >= 0.5, "probabilities": {"true": estimate, "false": 1 - estimate}}
    if estimate is not None:
        value = likeliest_level(dict(shares), estimate)
    return {"value": value, "confidence": confidence, "probabilities": dict(shares)}


def load_plan(path: Path | str, incumbent: str | None = None) -> Router:
    """Reads a run's thresholds.json. Name the `incumbent` when the study has several."""
    if not (plans := load_plans(path)):
        raise InputError(Problem(path, "", say("verdict.routing.no_plan")))
    if incumbent is None and len(plans) == 1:
        (incumbent,) = plans
    if incumbent is None or incumbent not in plans:
        raise InputError(Problem(path, "", say("verdict.routing.which", names=list(plans))))
    return plans[incumbent]


def load_plans(path: Path | str) -> dict[str, Router]:
    """By incumbent."""
    try:
        stored = orjson.loads(Path(path).read_bytes())
        return {
            name: Router(
                plan["action"],
                plan["candidate"],
                name,
                plan["threshold"],
                plan["model"],
                stored["questions"],
                stored["graded"],
            )
            for name, plan in stored.get("plans", {}).items()
        }
    except OSError as error:
        raise InputError(Problem(path, "", error.strerror or str(error))) from None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(Problem(path, "", say("verdict.routing.unreadable"))) from None
