"""One value or one confidence, as a model writes it. Cells and labels are read by the same `read_value`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import orjson

from prober.records import Value
from prober.study.cells import CellError, read_name, read_number, read_value
from prober.study.questions import Choice, Noul, Number, Question, Score, Tags, Text
from prober.targets.replies.probabilities import outside_options, unusable
from prober.targets.replies.statements import BULLET, HEDGE
from prober.text import normalise
from prober.wording import say

_DECORATION = " \n\r\t.。!！*_`'\"“”‘’「」[]【】"  # what a model puts around a bare label
_OUT_OF = re.compile(
    r"([-+]?[\d.,]{1,20}) ?\(?(?:/|out of) ?(\d{1,4})\)?|([\d.]{1,20}) ?(?:分|points?|stars?)", re.IGNORECASE
)
_USUAL_SCALES = (5, 10, 100)
_BULLET = re.compile(rf"(?m)^{BULLET}")
_TAG_REMARK = re.compile(r"[(（]([^()（）\n]{1,200})[)）]|(?: [-–—] |[:：])(.{1,200})$", re.MULTILINE)
_EXPLANATION = re.compile(r"[ \r]{0,9}\n|[.,;:!] | [-–—] |—| \(|[。，；：！（]| because ")
# The whole phrase, so that "1 out of 5" is not taken for 1.
CONFIDENCE_PHRASE = re.compile(
    r"""(?ix)[\s,，(（*]{0,6}(?:confidence(?:[ _]score|[ _]level)?|置信度)
        (?:[*\ ]{0,3}[:=：][*\ ]{0,4}|\ ?(?:is\ )?(?=[\d.]))
        ((?:[^\n()（）,，;|.。]|[.,](?=\d)|[(（][^()（）\n]{0,60}[)）]){1,80}+)[)）]?
    | \ ?[(（,\n]\ ?([\d.]{1,6}\ ?%)\ (?:confiden(?:t|ce)|sure|certain)\b[)）]?"""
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
            try:
                return read_value(question, spelling)
            except CellError as error:
                if error.cause in (say("study.cell.ambiguous_number"), say("study.cell.ambiguous_date")):
                    raise unusable("ambiguous_value", error.told(private=False)) from None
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
        listed = _TAG_REMARK.sub(lambda remark: _unless_remark(question, remark), _BULLET.sub("", given))
        for separators in (r"[\n,;，、]", r"[\n,;，、和]|\band\s| & "):
            if tags := [undecorated(tag) for tag in re.split(separators, listed) if tag.strip()]:
                yield tags
    mark = _OUT_OF.fullmatch(bare.replace("*", ""))
    if mark and isinstance(question, Number | Score) and (mark[3] or int(mark[2]) in _scales(question)):
        yield mark[1] or mark[3]


def _unless_remark(question: Tags, remark: re.Match[str]) -> str:
    """A few words after a tag explain it. One word may be a verdict on it, as in "billing: false"."""
    said = remark[1] or remark[2]
    return remark[0] if len(said.split()) < 2 or HEDGE.search(said) or _names_any(question, said) else ""


def _names_any(question: Choice | Tags, text: str, but: str = "") -> bool:
    said, options = normalise(text), (option for option in map(normalise, question.criteria) if option not in but)
    return any(option in said and re.search(rf"(?a)(?<!\w){re.escape(option)}(?!\w)", said) for option in options)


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
        return None if HEDGE.search(rest) or _names_any(question, rest, but=normalise(undecorated(head))) else head
    if isinstance(question, Noul):  # "1. First, …" opens a list, and "Yes, I can help" is about the model
        doubted = re.search(
            r"(?i)\A\s*(?:(?:I|we)\b(?! think| believe| do)|我(?!认为))|\b(?:yes|no)[.,!\n]", rest + "\n"
        )
        return head if undecorated(head).isalpha() and not doubted else None
    if found[0] == " (":  # it may hold a scale or a unit: 4 (of 5), 2 (million)
        unbounded = isinstance(question, Number) and question.maximum is None
        return None if unbounded or re.match(r"[^)]*\d", rest) else head
    # A figure alone may number a list, or go on after its comma.
    return head if "\n" in found[0] or _OUT_OF.search(head) else None


def confidence_of(given: object) -> float | None:
    """0.85, 85, "85%", "8.5/10" or "High (0.85)". Unknown: "high", a range, or an 8 that may be of 10 or of 100."""
    share: Any = given
    if isinstance(given, str):
        parts = [
            part for part in re.split(r"[(（](?!out of)|[)）]| [-–—] | because ", undecorated(given)) if part.strip()
        ]
        if len(parts) > 1:  # beside a word, 1 may be the lowest rank
            shares = {None if one.strip() == "1" else confidence_of(one) for one in parts if re.search(r"\d", one)}
            return shares.pop() if len(shares) == 1 else None
        try:
            mark = _OUT_OF.fullmatch(bare := "".join(parts).strip())
            if mark and mark[2]:
                return share if 0 <= (share := read_number(mark[1]) / int(mark[2])) <= 1 else None
            share = read_number(bare)
        except (ValueError, ZeroDivisionError):
            return None
    if type(share) not in (int, float):
        return None
    if 10 < share <= 100:
        return float(share) / 100
    return min(float(share), 1.0) if 0 <= share <= 1 + 1e-6 else None
