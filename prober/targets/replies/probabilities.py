"""Answers with probabilities, as decision models give them, and the ways in which any reply can be unusable."""

from typing import Any

from prober.records import Answer, likeliest_level
from prober.study.questions import Noul, Question, Score
from prober.targets.base import MAX_REPLY_BYTES, Failure, Fault
from prober.wording import say

# Single-precision softmax can land just past 1.
_SLACK = 1e-6
_NUMBERS = frozenset((int, float))


def broken(detail: str) -> Failure:
    return Failure(Fault.TRANSIENT, "broken_reply", detail)


def incomplete(name: str) -> Failure:
    return Failure(Fault.TRANSIENT, "incomplete_reply", say("targets.reply.incomplete", question=name))


def unusable(reason: str, detail: str) -> Failure:
    return Failure(Fault.INVALID, reason, detail)


def no_answer(name: str, given: object) -> Failure:
    return unusable("no_answer", say("targets.reply.no_answer", question=name, said=repr(given)))


def outside_options(name: str, value: object) -> Failure:
    return unusable("outside_options", say("targets.reply.outside_options", question=name, said=repr(value)))


def refused(detail: str) -> Failure:
    return Failure(Fault.SAMPLE, "refusal", detail)


def too_large() -> Failure:
    return unusable("reply_too_large", say("targets.reply.too_large", limit=MAX_REPLY_BYTES >> 20))


def read_typed(name: str, question: Question, given: dict[str, Any]) -> Answer:
    """One answer in System One's shape."""
    kind = question.type
    if kind not in given:
        raise (
            refused(say("targets.reply.declined_one", question=name))
            if given.get("type") == "refusal"
            else incomplete(name)
        )
    # By `type`, since isinstance is slow on pydantic's models.
    if kind == "noul":
        return noul_answer(name, given[kind])
    answer: Answer = {"value": given[kind]}
    if kind in ("choice", "tags") and not question.accepts(given[kind]):
        raise incomplete(name) if given[kind] is None else outside_options(name, given[kind])
    _add_certainty(answer, name, question, given)
    if question.type == "score":
        mean = answer["score"] = bounded(name, given[kind], len(question.criteria) - 1)
        answer["value"] = likeliest_level(answer.get("probabilities"), mean)
    return answer


def noul_answer(name: str, probability: object) -> Answer:
    yes = bounded(name, probability)
    return {"value": yes >= 0.5, "probabilities": {"true": yes, "false": round(1 - yes, 12)}}


def _add_certainty(answer: Answer, name: str, question: Question, given: dict[str, Any]) -> None:
    confidence, probabilities = given.get("confidence"), given.get("probabilities")
    # Confidence 0 with empty probabilities is how Vercel's gateway says "not available".
    if confidence is not None and (confidence != 0 or probabilities != {}):
        answer["confidence"] = bounded(name, confidence)
    if probabilities and (known := distribution(name, question, probabilities)):
        answer["probabilities"] = known


def bounded(name: str, number: Any, highest: float = 1.0) -> float:
    if type(number) not in _NUMBERS or not -_SLACK <= number <= highest + _SLACK:
        raise broken(say("targets.reply.out_of_bounds", question=name, said=repr(number), highest=highest))
    return float(number if 0 <= number <= highest else min(max(number, 0), highest))


def distribution(name: str, question: Question, given: object) -> dict[str, float]:
    """Without the entries for outcomes that were not offered."""
    if not isinstance(given, dict):
        raise broken(say("targets.reply.bad_probabilities", question=name))
    if question.type == "choice":
        offered: Any = question.criteria.keys()
    elif isinstance(question, Score):
        offered = set(map(str, range(len(question.criteria))))
    else:
        offered = {"true", "false"} if isinstance(question, Noul) else set()
    shares = given.values()
    # The usual case, checked without a Python loop: a question can have 255 options. The sum catches NaN.
    usual = given.keys() <= offered and _NUMBERS.issuperset(map(type, shares))
    if usual and min(shares) >= 0 and max(shares) <= 1 and sum(shares) >= 0:
        return given
    return {outcome: bounded(name, share) for outcome, share in given.items() if outcome in offered}
