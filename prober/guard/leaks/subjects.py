"""Sentences that are about what a question asks, and that may give its answer in words that do not match it."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import islice
from os.path import commonprefix

import regex
from rapidfuzz.distance import LCSseq

from prober.guard.leaks.sentences import MIN_ROOT, Sentences
from prober.guard.leaks.terms import VALUES, Term
from prober.guard.leaks.vocabulary import meaning_of
from prober.words import stem

SENTENCES_TRIED = 30
# By its share of a question's terms, a sentence touches on the subject, is about it, or is plainly about what is asked.
TOUCHES, SUBJECT, PLAINLY = 0.33, 0.5, 0.65
SHORT_FORM_CHARS = 4  # of an abbreviation

_DIGITS = regex.compile(r"\d(?:[ ().,:/-]{0,2}\d){2,}")


def sentences_about(asked: Sequence[Term], own: Iterable[Term], sentences: Sentences) -> list[tuple[int, float]]:
    """The sentences that have one of the question's `own` words, each with its share of all that is `asked`."""
    words = sorted((found for term in own if term.kind != "figure" and (found := sentences.find(term).alike)), key=len)
    if not words:
        return []
    weights = dict.fromkeys((number for found in words[:5] for number in islice(found, SENTENCES_TRIED)), 0.0)
    for term in asked:
        found = sentences.find(term).alike
        for number in weights if found else ():
            weights[number] += term.weight * (number in found or sentences.headings[number] in found)
    return sorted(((number, weight / len(asked)) for number, weight in weights.items()), key=lambda each: -each[1])


def may_answer(answer: Sequence[Term], named: bool, said: Sequence[Term], held: Sequence[Term], share: float) -> bool:
    """Whether what a sentence `said` beyond the question is of the answer's kind, and cannot be told from it.

    `held` are its figures, dates and codes.
    """
    wanted = [term for term in answer if term.kind in VALUES or _is_unit(term)]
    held = [*held, *filter(_is_unit, said)]
    if wanted and held:
        dates = {any(term.kind == "calendar" for term in values) for values in (wanted, held)}
        # Only figures that are written in the same way are known to differ: 5 miles may be 8 km, and 350 F 175 C.
        units = {term.key for term in answer if term.kind == "word"} - {term.key for term in said}
        if sorted(map(_notation, wanted)) == sorted(map(_notation, held)):
            return bool(units) and share >= SUBJECT
        return share >= (TOUCHES if len(dates) == 1 else PLAINLY)
    if share >= PLAINLY:
        return bool(said)
    if wanted or share < SUBJECT:
        return False
    # A name is answered by a name, and an explanation by anything.
    return any(term.capital and term.start for term in said) if named else len(answer) > 1 and bool(said)


def _is_unit(term: Term) -> bool:
    """One with no figure before it, as in "half an hour"."""
    return bool((meaning := meaning_of(term.key)) and meaning.unit)


def _notation(value: Term) -> str:
    if value.kind not in VALUES:
        return value.key
    if value.measure:
        return value.measure.partition(" ")[2]
    return value.key.partition(" ")[0] if " " in value.key else "fraction" if "." in value.key else "whole"


def same_digits(one: str, other: str) -> bool:
    """Whatever divides them, as in 19:45 and 19.45. A long number may lack its prefix, as a telephone's does."""
    return any(len(digits) > 2 for digits in _digits(one) & _digits(other))


@lru_cache(maxsize=1024)
def _digits(text: str) -> set[str]:
    return {"".join(filter(str.isdigit, run)).lstrip("0")[-7:] for run in _DIGITS.findall(text)}


def shortens(short: Sequence[Term], long: Sequence[Term], short_text: str, long_text: str) -> bool:
    """Whether a term of one text is the root, the start or the initials of terms of the other."""
    if not short:
        return False
    words = [long_text[term.start : term.end].casefold() for term in long if term.kind in ("word", "calendar")]
    initials = "".join(word[:1] for word in words)
    for term in short:
        written = short_text[term.start : term.end]
        if term.kind == "characters":
            # A Chinese name keeps its first character and some of the others: 北大 for 北京大学.
            if len(short) < SHORT_FORM_CHARS and regex.search(r"\p{Han}{1,3}".join(term.key), long_text):
                return True
        elif term.kind in ("word", "calendar") and len(word := written.casefold()) > 1:
            if written.isupper() and word in initials:
                return True
            if any(_shortens(word, other, term.capital and term.start > 0) for other in words if other[:1] == word[0]):
                return True
    return False


def _shortens(short: str, word: str, name: bool) -> bool:
    shared = len(commonprefix([short, word]))  # noqa: RUF071
    if shared >= 3 and shared >= min(len(stem(short)), MIN_ROOT + 1):
        return True
    # A name may keep only some of its letters: Екб for Екатеринбург.
    return name and 2 < len(short) <= SHORT_FORM_CHARS and LCSseq.similarity(short, word) == len(short)
