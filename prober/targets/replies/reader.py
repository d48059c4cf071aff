"""Answers in JSON, as programs, files and models give them: bare values, objects with a `value`, or System One's."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from prober.files.rows import ABSENT, column_key, find
from prober.records import Answer, Usage, likeliest_level
from prober.study.cells import read_value
from prober.study.questions import Choice, Noul, Question, Questions, Score, Tags, Text
from prober.targets.base import Failure, Reply
from prober.targets.replies.nearly_json import exact_json
from prober.targets.replies.probabilities import (
    bounded,
    distribution,
    no_answer,
    noul_answer,
    read_typed,
)
from prober.targets.replies.statements import ANSWER, FINAL, HEADING, kind_of
from prober.targets.replies.usage import amount, count
from prober.targets.replies.values import confidence_of, levels_are_figures, value_of

TOKEN_FIELDS = ("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens", "reasoning_tokens")
CERTAINTY = ("confidence", "probabilities")
# Beside the words for an answer: where a tool call, an echoed schema or an API's envelope keeps the object.
_WRAPPERS = ("answers", "arguments", "parameters", "properties", "data", "response")


def wants_plain_text(questions: Questions) -> bool:
    return len(questions) == 1 and isinstance(next(iter(questions.values())), Text)


def read_reply(questions: Questions, given: object, fields: Mapping[str, str] | None = None) -> Reply:
    """What a command or a function returns: the answers, alone or under `answers` beside what they cost."""
    if not isinstance(given, dict) or not isinstance(given.get("answers"), dict):
        return Reply(read_answers(questions, given, fields), tool_calls=None)
    counts = given["usage"] | given if isinstance(given.get("usage"), dict) else given
    amounts: list[Any] = [*(count(counts.get(field)) for field in TOKEN_FIELDS), amount(counts.get("cost"))]
    usage = Usage(*amounts) if any(value is not None for value in amounts) else None
    try:
        answers = read_answers(questions, with_certainty(given["answers"], given), fields)
    except Failure as failure:
        failure.usage = usage
        raise
    model, request_id = (given[key] if isinstance(given.get(key), str) else None for key in ("model", "request_id"))
    return Reply(answers, model, usage, request_id, tool_calls=count(given.get("tool_calls")))


def with_certainty(answers: Any, around: Mapping[str, Any]) -> Any:
    """The answers, with a confidence that stands outside them. Dropped, it would switch gates off."""
    beside = {key: found for key in CERTAINTY if (found := find(around, key)) is not ABSENT}
    return beside | answers if beside and isinstance(answers, dict) else answers


def unwrapped(questions: Questions, given: Any, fields: Mapping[str, str] | None = None) -> Any:
    """The answers inside a one-item list, a tool call or {"result": ...}. Other keys are not guessed at."""
    if not fields and len(questions) > 1 and isinstance(given, dict) and (only := only_graded(questions)):
        return _with_remarks(questions, only, given)
    while not fields:
        if isinstance(given, list) and len(given) == 1 and isinstance(given[0], dict):
            given = given[0]
        if not isinstance(given, dict) or any(find(given, name) is not ABSENT for name in questions):
            break
        keys = (key for kind in (FINAL, ANSWER, HEADING, None) for key in given if _holds(key, kind))
        if "value" in given or (key := next(keys, None)) is None:
            break
        inner = exact_json(given[key]) if key in _WRAPPERS and isinstance(given[key], str) else given[key]
        if isinstance(inner, dict) and "value" not in inner:
            given = with_certainty(inner, given)
        elif len(questions) == 1 and key not in _WRAPPERS:
            return with_certainty({next(iter(questions)): inner}, given)
        else:
            break
    return given


def only_graded(questions: Questions) -> str | None:
    """The one question that needs an answer, where any others are remarks: text that is not graded."""
    graded = [name for name, q in questions.items() if not isinstance(q, Text) or q.label is not False]
    return graded[0] if len(graded) == 1 else None


def _with_remarks(questions: Questions, only: str, given: dict[str, Any]) -> dict[str, Any]:
    """Remarks may go under any name, or be left out."""
    found = unwrapped({only: questions[only]}, given)
    if (value := find(found, only)) is ABSENT:
        return given
    parts = (
        part for held in given.values() if held is not value for part in (held if isinstance(held, list) else [held])
    )
    rest = "\n".join(part for part in parts if isinstance(part, str))
    remarks = {name: (find(found, name), find(given, name)) for name in questions if name != only}
    return {**found} | {
        name: next((one for one in held if one not in (ABSENT, None)), rest) for name, held in remarks.items()
    }


def _holds(key: str, kind: str | None) -> bool:
    return kind_of(column_key(key)) == kind if kind else key in _WRAPPERS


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
    # The usual reply has the answers and nothing else, and thousands of them come in a second.
    plain: Any = given if not fields and type(given) is dict and given.keys() == questions.keys() else None
    if plain is None or None in plain.values():
        given = unwrapped(questions, given, fields)
    for name, question in questions.items():
        if plain and question.accepts(plain[name]) and not levels_are_figures(question):
            answers[name] = {"value": plain[name]}
            continue
        path = fields.get(name, name) if fields else name
        entry = find(given, path)
        if entry is ABSENT and len(questions) == 1 and (not isinstance(given, dict) or "value" in given):
            entry = given
        counted = indexed and isinstance(entry, dict)
        if entry is not ABSENT and not isinstance(entry, dict):
            alone = plain or not isinstance(given, dict)
            entry = {"value": entry, **({} if alone else _beside(questions, given, path, fields))}
        answer = None if entry is ABSENT else _read_entry(name, question, entry, counted)
        if answer is None and not (question.only_if and (may_omit or entry is not ABSENT)):
            raise no_answer(name, given)
        answers[name] = answer or {"value": None}
    return answers


def _beside(questions: Questions, given: object, path: str, fields: Mapping[str, str] | None) -> dict[str, Any]:
    """The confidence and probabilities that stand beside a bare value."""
    parent = path[: path.rfind(".") + 1]
    places = [("confidence", f"{path}_confidence")]
    if len(questions) == 1:
        places += [(key, start + key) for key in CERTAINTY for start in (parent, "") if start + key != path]
    if fields and "confidence" in fields and "confidence" not in questions:
        places.insert(0, ("confidence", fields["confidence"]))
    return {key: found for key, place in reversed(places) if (found := find(given, place)) is not ABSENT}


def _read_entry(name: str, question: Question, entry: dict[str, Any], indexed: bool) -> Answer | None:
    if "value" not in entry:
        if isinstance(question, Choice | Score | Noul) and _is_typed(question, entry):
            return read_typed(name, question, entry | {"confidence": confidence_of(entry.get("confidence"))})
        entry = _as_value(name, question, entry)
    value = entry.get("raw_value") if entry.get("value") is None else entry["value"]
    shares = entry.get("probabilities")
    answer: Answer = {"value": None}
    if isinstance(question, Noul) and type(value) is float:
        answer = noul_answer(name, value)
    elif shares is not None:
        with suppress(Failure):  # odd probabilities do not cost the answer
            answer = _from_shares(name, question, shares, indexed)
    # Confidence 0 with empty probabilities is how Vercel's gateway says "not available".
    if (confidence := confidence_of(entry.get("confidence"))) is not None and (confidence or shares != {}):
        answer["confidence"] = confidence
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
        answer["value"] = value_of(name, question, value, indexed=indexed)
    elif isinstance(question, Choice) and "value" not in entry and (known := answer.get("probabilities", {})):
        answer["value"] = max(known, key=known.__getitem__)
    return None if answer["value"] is None else answer


def _is_typed(question: Choice | Score | Noul, entry: dict[str, Any]) -> bool:
    """Whether this is System One's own answer, and not a model's {"choice": "Billing."}."""
    given = entry.get(question.type)
    return question.accepts(given) if isinstance(question, Choice) else type(given) in (int, float)


def _as_value(name: str, question: Question, entry: dict[str, Any]) -> dict[str, Any]:
    """An entry that has its value under a word such as `label`, or a yes or no for each tag."""
    if isinstance(question, Tags) and entry.keys() <= question.criteria.keys():
        return {"value": entry}
    inner = unwrapped({name: question}, entry)
    return entry | {"value": inner[name]} if name in inner else entry


def _from_shares(name: str, question: Question, shares: Any, indexed: bool) -> Answer:
    if isinstance(question, Noul):
        if isinstance(shares, dict):
            sides = {str(side).lower(): share for side, share in shares.items()}
            only_no = "false" in sides and "true" not in sides
            shares = round(1 - bounded(name, sides["false"]), 12) if only_no else sides.get("true", sides.get("yes"))
        return noul_answer(name, shares)
    if isinstance(shares, dict) and not indexed:
        shares = _by_outcome(question, shares)
    known = distribution(name, question, shares) if shares else None
    return {"value": None, "probabilities": known} if known else {"value": None}


def _by_outcome(question: Question, shares: dict[str, Any]) -> dict[str, Any]:
    """Probabilities may be keyed in any spelling that an answer may have."""
    if isinstance(question, Choice) and shares.keys() <= question.criteria.keys():
        return shares
    named = {}
    for outcome, share in shares.items():
        with suppress(ValueError):
            named[str(read_value(question, outcome))] = share
    return named
