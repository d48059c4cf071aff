"""Answers as prompts, programs and files give them: bare values, objects with a `value`, or System One's shape."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import orjson

from prober.files.rows import ABSENT, find
from prober.records import Answer, Usage, Value
from prober.study.cells import read_name, read_number, read_value
from prober.study.questions import Choice, Noul, Question, Questions, Score, Text
from prober.targets.base import Failure, Fault, Reply
from prober.targets.replies.probabilities import (
    add_certainty,
    bounded,
    likeliest_level,
    noul_answer,
    outside_options,
    read_typed,
)
from prober.targets.replies.usage import amount, count

TOKEN_FIELDS = ("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens", "reasoning_tokens")
CERTAINTY = ("confidence", "probabilities")
_DECORATION = " .。!！*`'\"“”"  # what a model puts around a bare label
_FENCED = re.compile(r"(?s)```\w*\n(.*?)```")


def wants_plain_text(questions: Questions) -> bool:
    return len(questions) == 1 and isinstance(next(iter(questions.values())), Text)


def levels_are_figures(question: Question) -> bool:
    """Whether 3 means the level that is called "3", and not the fourth."""
    return (
        isinstance(question, Score)
        and all(isinstance(level, str) for level in question.criteria)
        and any(str(level).strip().isdecimal() for level in question.criteria)
    )


def find_json(text: str) -> object:
    """The JSON in a text that may have a fence, prose or log lines around it; failing that, the bare words."""
    text = text.strip()
    with suppress(orjson.JSONDecodeError):
        return orjson.loads(text)
    last_line = text.rpartition("\n")[2]
    braced = text[text.find("{") : text.rfind("}") + 1]
    for candidate in (*_FENCED.findall(text)[-1:], braced, last_line if last_line.startswith("{") else ""):
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(candidate)
    return text


def read_reply(questions: Questions, given: object, fields: Mapping[str, str] | None = None) -> Reply:
    """What a command or a function returns: the answers, alone or under `answers` beside what they cost."""
    if not isinstance(given, dict) or not isinstance(given.get("answers"), dict):
        return Reply(read_answers(questions, with_certainty(questions, given, given), fields), tool_calls=None)
    counts = given["usage"] | given if isinstance(given.get("usage"), dict) else given
    amounts: list[Any] = [*(count(counts.get(field)) for field in TOKEN_FIELDS), amount(counts.get("cost"))]
    usage = Usage(*amounts) if any(value is not None for value in amounts) else None
    try:
        answers = read_answers(questions, with_certainty(questions, given["answers"], given), fields)
    except Failure as failure:
        failure.usage = usage
        raise
    model, request_id = (given[key] if isinstance(given.get(key), str) else None for key in ("model", "request_id"))
    return Reply(answers, model, usage, request_id, tool_calls=count(given.get("tool_calls")))


def with_certainty(questions: Questions, answers: Any, whole: Any) -> Any:
    """A confidence beside the only question's bare answer is that answer's. Dropped, it would switch gates off."""
    name, *others = questions
    if others or name in CERTAINTY or not isinstance(answers, dict):
        return answers
    beside = {key: place[key] for place in (whole, answers) for key in CERTAINTY if key in place}
    if not beside or (value := find(answers, name)) is ABSENT or isinstance(value, dict):
        return answers
    return {name: {"value": value, **beside}}


def read_answers(
    questions: Questions,
    given: object,
    fields: Mapping[str, str] | None = None,
    *,
    may_omit: bool = True,
    indexed: bool = False,
) -> dict[str, Answer]:
    """`may_omit`: a question with only_if can be left out. `indexed`: a Score's value counts from 0, as in a trial."""
    answers: dict[str, Answer] = {}
    for name, question in questions.items():
        entry = find(given, fields.get(name, name) if fields else name)
        if entry is ABSENT and len(questions) == 1 and (not isinstance(given, dict) or "value" in given):
            entry = given
        answer = None if entry is ABSENT else _read_entry(name, question, entry, indexed)
        if answer is None and not (question.only_if and (may_omit or entry is not ABSENT)):
            raise Failure(Fault.INVALID, "no_answer", f"no answer to {name} in {given!r}")
        answers[name] = answer or {"value": None}
    return answers


def _read_entry(name: str, question: Question, entry: Any, indexed: bool) -> Answer | None:
    if not isinstance(entry, dict):
        entry, indexed = {"value": entry}, False
    elif "value" not in entry and question.type in entry and isinstance(question, Choice | Score | Noul):
        return read_typed(name, question, entry)
    value = entry.get("raw_value") if entry.get("value") is None else entry["value"]
    shares = entry.get("probabilities")
    answer: Answer = {"value": None}
    if isinstance(question, Noul):
        if (yes := _probability_of_yes(value, shares)) is not None:
            answer, shares = noul_answer(name, yes), None
    elif isinstance(shares, dict) and shares and not indexed:
        shares = _by_outcome(question, shares)
    if isinstance(confidence := entry.get("confidence"), str):
        with suppress(ValueError):
            confidence = read_number(confidence)
    add_certainty(answer, name, question, {"confidence": confidence, "probabilities": shares})
    if isinstance(question, Score):
        if type(value) is float and not value.is_integer() and not levels_are_figures(question):
            entry, value = {"score": value}, None
        if entry.get("score") is not None:
            answer["score"] = bounded(name, entry["score"], len(question.criteria) - 1)
        elif total := sum((known := answer.get("probabilities", {})).values()):
            answer["score"] = round(sum(int(level) * share for level, share in known.items()) / total, 6)
        if "score" in answer and "value" not in entry:
            answer["value"] = likeliest_level(answer.get("probabilities"), answer["score"])
    if value is not None and not (isinstance(question, Noul) and type(value) is float):
        answer["value"] = _value(name, question, value, indexed)
    elif isinstance(question, Choice) and "value" not in entry and (known := answer.get("probabilities", {})):
        answer["value"] = max(known, key=known.__getitem__)
    return None if answer["value"] is None else answer


def _probability_of_yes(value: object, shares: object) -> object:
    if type(value) is float:
        return value
    if not isinstance(shares, dict):
        return shares
    sides = {str(side).lower(): share for side, share in shares.items()}
    if "false" in sides and "true" not in sides:
        return round(1 - bounded("false", sides["false"]), 12)
    return sides.get("true", sides.get("yes"))


def _by_outcome(question: Question, shares: dict[str, Any]) -> dict[str, Any]:
    """Probabilities may be keyed in any spelling that an answer may have."""
    if isinstance(question, Choice) and shares.keys() <= question.criteria.keys():
        return shares
    named = {}
    for outcome, share in shares.items():
        with suppress(ValueError):
            named[str(read_value(question, outcome))] = share
    return named


def _value(name: str, question: Question, value: Any, indexed: bool) -> Value:
    if question.accepts(value) and (indexed or not levels_are_figures(question)):
        accepted: Value = value
        return accepted
    with suppress(ValueError):
        return read_value(question, value if isinstance(value, list | dict) else read_name(value))
    with suppress(ValueError):
        return read_value(question, read_name(value).strip(_DECORATION))
    raise outside_options(name, value)
