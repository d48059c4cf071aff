"""Whether the prose after an answer takes it back."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress

from prober.records import Value
from prober.study.questions import Choice, Noul, Question, Tags, Text
from prober.targets.base import Failure
from prober.targets.replies.statements import CONFIDENCE, REASONS, kind_of
from prober.targets.replies.values import CONFIDENCE_PHRASE, value_of
from prober.text import normalise

MAX_CHARACTERS = 20_000
_MARKS = "*_`'\"“”「」"
_SECOND_THOUGHT = re.compile(
    r"(?im)(?:^|[.!?,—。！，（(] ?)[*_ ]{0,3}(?:wait|actually|correction|等等|不对|更正)\**[,.:!…—，。：！]"
)
_LABELLED = re.compile(r"(?m)^[ \t>#*_•\d.)-]{0,12}([^\W\d][\w ]{0,40}?)[*_ ]{0,4}[:：][* ]*+(?:\s*[-*•] .*)*+\s*(.*)")
_NEGATED = re.compile(
    r"(?:(?:\bnot|n['’]t|\bnever|\bthan|\binstead of)(?: (?!but)\w+){0,3} |\bno |\bnon-|[不非没][是有]?)\W?\W?\Z"
)
_IS = r"(?:\b(?:is|be|meant?|say|it|that)|['’]s|[是为成])"
# A word stands as a value, and is not just used, where it ends a clause, is quoted, or is beside a verb such as "is".
_VALUE_BEFORE = re.compile(rf"(?:(?:\b(?:is|be)|['’]s|[是为])(?: an?| \w+ly)? ?|[{_MARKS}])\Z")
_VALUE_AFTER = re.compile(r" ?(?:[^\w\s-]|- |$|(?:is|fits|would|instead|because)\b|[更才])", re.MULTILINE)
_CONTRAST = re.compile(r"(?:\b(?:but|however|though)\b|但|不过)[^.。\n]*\Z")
_CLAUSE_END = re.compile(
    rf"(?m){_IS} ?((?:[^\s,，。;]|,(?=\d)){{1,30}}?(?: \d\d?,? \d{{4}}| \w+ \d{{4}})?)"
    r"(?: instead)?(?:[.,!;](?!\d)|[。，]|$)"
)


def takes_back(name: str, question: Question, value: Value, after: str, others: Collection[str]) -> bool:
    """`after` starts at the answer. Lines that give reasons, or answer one of `others`, may name any value."""
    after = after[:MAX_CHARACTERS]
    if _SECOND_THOUGHT.search(after, 1):
        return True
    if isinstance(question, Text):
        return False

    def without_reasons(line: re.Match[str]) -> str:
        aside = REASONS.fullmatch(line[1]) or kind_of(line[1]) == CONFIDENCE or _words(line[1]) in map(_words, others)
        return "" if aside else line[0]

    prose = CONFIDENCE_PHRASE.sub("", _LABELLED.sub(without_reasons, after))
    prose = "\n".join(map(normalise, prose.splitlines()))
    if isinstance(question, Choice | Tags):
        return _names_another(question, value if isinstance(value, list) else [str(value)], prose)
    if isinstance(question, Noul) and _says_otherwise(name, question, bool(value), prose):
        return True
    return not others and any(other != value for other in _values_in(name, question, prose))


def _words(label: str) -> list[str]:
    return re.findall(r"[^\W_]+", normalise(label))


def _names_another(question: Choice | Tags, given: list[str], prose: str) -> bool:
    own = set(map(normalise, given))
    options = sorted((one for one in map(normalise, question.criteria) if one and one in prose), key=len, reverse=True)
    for found in re.finditer(rf"(?a)(?<!\w)(?:{'|'.join(map(re.escape, options))})(?!\w)", prose) if options else ():
        before = prose[max(0, found.start() - 120) : found.start()]
        as_value = _VALUE_BEFORE.search(before) or _VALUE_AFTER.match(prose, found.end())
        if found[0] in own:
            if re.search(r"(?:\bnot(?: an?)? |不是)\W?\W?\Z", before) and as_value:
                return True
        elif (as_value or isinstance(question, Tags) or _CONTRAST.search(before)) and not _NEGATED.search(before):
            return True
    return False


def _says_otherwise(name: str, question: Noul, yes: bool, prose: str) -> bool:
    """Whether the question's own words come back with the other sign: "Yes. It is not urgent"."""
    asked = {word for word in _words(f"{name} {question.instructions or ''}") if len(word) > 3 or not word.isascii()}
    if not yes:
        affirmed = r"(?:(?: is| are|['’]s)(?: an?| very| \w+ly)? |[.,] )(\w+)(?=[.!]|$)"
        return not asked.isdisjoint(re.findall(affirmed, prose))
    denied = re.findall(
        r"(?:\bnot|n['’]t|\bnon)[ -](?:(?:an?|be|very|seem|look|\w+ly) ){0,2}(\w+)|[不非]是?(\w\w)", prose
    )
    return any(word in asked or (pair and any(pair in one for one in asked)) for word, pair in denied)


def _values_in(name: str, question: Question, prose: str) -> Iterator[Value]:
    """What ends a clause ("it should be 7") or follows the question's name ("Revised score: 7")."""
    lines = _LABELLED.findall(prose)
    labelled = (said for label, said in lines if " " in label and _words(label)[-1:] == _words(name)[-1:])
    for said in {*labelled, *_CLAUSE_END.findall(prose)}:
        with suppress(Failure):
            yield value_of(name, question, said)
