"""One value or one confidence, as a model writes it. Cells and labels are read by the same `read_value`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import orjson

from prober.records import Value
from prober.study.cells import read_name, read_number, read_value
from prober.study.questions import Choice, Noul, Number, Question, Score, Tags, Text
from prober.targets.replies.probabilities import outside_options
from prober.text import normalise

_DECORATION = " \n\r\t.。!！*_`'\"“”‘’「」[]【】"  # what a model puts around a bare label
_OUT_OF = re.compile(
    r"([-+]?[\d.,]{1,20}) ?(?:/|out of) ?(\d{1,4})|([\d.]{1,20}) ?(?:分|points?|stars?)", re.IGNORECASE
)
_USUAL_SCALES = (5, 10, 100)
_BULLET = re.compile(r"(?m)^[ \t]{0,9}(?:[-*•]|\d\d?[.)]) ")
_EXPLANATION = re.compile(r"[ \r]{0,9}\n|[.,;:!] | [-–—] |—| \(|[。，；：！（]| because ")
_DOUBT = re.compile(
    r"(?i)\b(?:not?|never|neither|n?or|but|maybe|perhaps|wait|actually|unlikely|wrong|incorrect)\b|n['’]t|[不非没或但?？]"
)


def levels_are_figures(question: Question) -> bool:
    """Whether 3 means the level that is called "3", and not the fourth."""
    return (
        question.type == "score"
        and all(isinstance(level, str) for level in question.criteria)
        and any(str(level).strip().isdecimal() for level in question.criteria)
    )


def undecorated(text: str) -> str:
    bare = text.strip(_DECORATION)
    return f".{bare}" if bare[:1].isdigit() and text.lstrip(_DECORATION.replace(".", "")).startswith(".") else bare


def value_of(name: str, question: Question, given: Any, *, indexed: bool = False) -> Value:
    """`indexed`: a Score's value counts from 0, as in a trial."""
    if question.accepts(given) and (indexed or not levels_are_figures(question)):
        accepted: Value = given
        return accepted
    if isinstance(question, Text) and isinstance(given, list):  # a list of remarks
        return "\n".join(item if isinstance(item, str) else orjson.dumps(item).decode() for item in given)
    with suppress(ValueError):
        for spelling in _spellings(question, given):
            with suppress(ValueError):
                return read_value(question, spelling)
    raise outside_options(name, given)


def _spellings(question: Question, given: Any) -> Iterator[Any]:
    if isinstance(question, Score) and isinstance(given, list) and len(given) == 1:
        given = given[0]
    yield read_name(given) if isinstance(question, Score) else given
    if not isinstance(given, str) or not (bare := undecorated(given)):
        return
    yield bare
    yield bare.replace("\\_", "_")  # Markdown's escape
    if isinstance(question, Tags):
        yield [undecorated(tag) for tag in re.split(r"[\n,;，、]", _BULLET.sub("", given)) if tag.strip()]
    mark = _OUT_OF.fullmatch(bare.replace("*", ""))
    if mark and isinstance(question, Number | Score) and (mark[3] or int(mark[2]) in _scales(question)):
        yield mark[1] or mark[3]


def _scales(question: Number | Score) -> tuple[float, ...]:
    """What a mark may be out of. On another scale, 4/5 would be read as 4 of 10."""
    if isinstance(question, Number):
        return _USUAL_SCALES if question.maximum is None else (question.maximum,)
    return (read_number(question.criteria[-1]),) if levels_are_figures(question) else (len(question.criteria) - 1,)


def before_explanation(question: Question, text: str) -> str | None:
    """The value that opens a text, as in "Yes, because…", unless the rest takes it back or offers another."""
    if isinstance(question, Text | Tags) or not (found := _EXPLANATION.search(text)):
        return None
    head, rest = text[: found.start()], text[found.end() :]
    if isinstance(question, Choice):
        own, said = normalise(undecorated(head)), normalise(rest)
        others = (option for option in map(normalise, question.criteria) if option not in own)
        doubted = _DOUBT.search(rest) or any(re.search(rf"(?a)(?<!\w){re.escape(o)}(?!\w)", said) for o in others)
        return None if doubted else head
    if isinstance(question, Noul):  # "1. First, …" opens a list, and "No, wait" decides nothing
        return (
            head
            if undecorated(head).isalpha() and not re.search(r"(?i)\b(wait|actually|yes|no)[.,!\n]", rest + "\n")
            else None
        )
    # A figure alone may number a list, or go on after its comma.
    return head if "\n" in found[0] or found[0] == " (" or _OUT_OF.search(head) else None


def confidence_of(given: object) -> float | None:
    """0.85, 85, "85%" or "8.5/10". Anything else is unknown: "high", or an 8 that may be of 10 or of 100."""
    share: Any = given
    if isinstance(given, str):
        try:
            mark = _OUT_OF.fullmatch(bare := undecorated(given))
            share = read_number(mark[1]) / int(mark[2]) if mark and mark[2] else read_number(bare)
        except (ValueError, ZeroDivisionError):
            return None
    if type(share) not in (int, float):
        return None
    if 10 < share <= 100:
        return float(share) / 100
    return min(float(share), 1.0) if 0 <= share <= 1 + 1e-6 else None
