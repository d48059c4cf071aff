"""Following a plan in production: whether to keep the candidate's answer, or to ask the incumbent.

It imports none of the scorer's libraries, so it is cheap to load in a service.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import orjson

from prober.errors import InputError, Problem
from prober.records import Answer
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

    def keeps(self, answers: Mapping[str, Answer] | None, model: str | None = None) -> bool:
        """Whether to act on the candidate's answers. They have the form of trials.jsonl; None is a failed call.

        Pass the `model` that the reply names: the plan holds for no other.
        """
        if self.action == "keep" or not answers or (model and self.model and model != self.model):
            return False
        if not all(name in answers and self._possible(name, answers[name].get("value")) for name in self.graded):
            return False
        if self.threshold is None:
            return True
        confidence = self.confidence(answers)
        return confidence is not None and confidence >= self.threshold

    def confidence(self, answers: Mapping[str, Answer]) -> float | None:
        """The least among the graded answers that are in use and have one. None if one is not from 0 to 1."""
        found = list(self._confidences(answers))
        return min(found) if found and all(0 <= each <= 1 + 1e-6 for each in found) else None

    def _confidences(self, answers: Mapping[str, Answer]) -> Iterator[float]:
        values: dict[str, Any] = {}
        for name, question in self.questions.items():
            answer, conditions = answers.get(name), question.get("only_if", {}).items()
            holds = all(values.get(other) in (one if isinstance(one, list) else [one]) for other, one in conditions)
            if not (answer and holds) or answer.get("value") is None:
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
        return question["type"] != "choice" or (isinstance(value, str) and value in question["criteria"])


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
