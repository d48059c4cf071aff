"""Whether a document gives a free answer: the part that carries its content, in a sentence about its question."""

from collections.abc import Collection, Iterable, Iterator, Sequence, Set
from dataclasses import replace
from enum import IntEnum
from functools import cached_property, lru_cache
from itertools import islice
from typing import NamedTuple

import regex

from prober.guard.context.documents import Document
from prober.guard.leaks.matching import needle, simplified
from prober.guard.leaks.sentences import NOWHERE, Found, Sentences, pairs_of
from prober.guard.leaks.subjects import SENTENCES_TRIED, TOUCHES, may_answer, same_digits, sentences_about, shortens
from prober.guard.leaks.terms import VALUES, Term, terms_of
from prober.guard.leaks.vocabulary import FUNCTION_CHARACTERS, YES_NO
from prober.words import stem

MAX_CHARS = 2000  # of an answer or a question
ASKING_CHARS = 300  # no one sentence is about most of a longer question
SUBJECTS_TRIED = 5
LONG_WORD = 9
NAME_PAIRS = 6  # a Chinese answer up to this long may be a name

_FUNCTION = regex.compile("|".join(FUNCTION_CHARACTERS))


class Strength(IntEnum):
    CHANCE = 1  # a small figure or a common word, in a document that has nothing of the question
    COMMON = 2  # the same, where it cannot be told whether the sentence is about the question;
    # or a sentence about the question that may give the answer in other words
    UNTIED = 3  # a name or a long figure, in a sentence that has no word of the question
    NEAR = 4  # a part of the answer, or another spelling of it
    SURE = 5


class Match(NamedTuple):
    strength: Strength
    line: int


class Topic:
    """What a question is about. `shared` are the keys that most questions of its study have."""

    def __init__(self, text: str, shared: Collection[str] = ()) -> None:
        self._text, self._shared = text, shared

    @cached_property
    def all_terms(self) -> list[Term]:
        return list({term.key: term for term in _content(terms_of(simplified(self._text[:MAX_CHARS])))}.values())

    @cached_property
    def keys(self) -> set[str]:
        return {term.key for term in self.all_terms}

    @cached_property
    def terms(self) -> list[Term]:
        return [term for term in self.all_terms if term.key not in self._shared and len(term.key) > 1]

    def sentences_in(self, document: Document) -> list[tuple[int, float]]:
        if len(self._text) > ASKING_CHARS:
            return []
        return sentences_about(self.all_terms, self.terms, document.sentences)[:SUBJECTS_TRIED]

    def has(self, term: Term) -> bool:
        if term.key in self.keys or term.kind != "word":
            return term.key in self.keys
        return any(key[:3] == term.key[:3] and stem(key) == stem(term.key) for key in self.keys)


def find_answer(answer: str, topic: Topic | None, documents: Iterable[Document]) -> Iterator[tuple[Document, Match]]:
    """The strongest match in each document that has one. `topic` is None where the question is not known."""
    whole, claim = _claim(answer), None
    for document in documents:
        there, about = whole.may_be_in(document), topic.sentences_in(document) if topic else []
        # Most answers are nowhere, and then they need not be read against the question.
        if there or about:
            claim = claim or (Claim(answer, topic) if topic else whole)
            match = claim.find(document) if there else None
            if match is None or match.strength == Strength.CHANCE:
                match = claim.suspect(document.sentences, about, whole) or match
            if match:
                yield document, match


@lru_cache(maxsize=4096)
def _claim(answer: str) -> "Claim":
    return Claim(answer)


class Claim:
    """An answer, less its framing and what it repeats of the question."""

    def __init__(self, answer: str, topic: Topic | None = None) -> None:
        self._answer, self._topic = answer, topic
        terms = terms_of(text := simplified(answer[:MAX_CHARS]))
        self._text = text
        self._polar = bool(terms) and terms[0].key in YES_NO and (len(terms) == 1 or terms[1].kind == "mark")
        self._terms = list(_content(terms, topic)) or list(_content(terms)) or list(_uncut(terms))
        if len(self._terms) > 2:  # in a sentence, "one" and "first" count nothing
            self._terms = [t for t in self._terms if t.key != "=1" or t.measure or text[t.start].isdigit()]
        self._bare = not self._terms
        self._terms = self._terms or [term for term in terms if term.kind != "mark"]
        self._entities = _entities(self._terms, text)

    def may_be_in(self, document: Document) -> bool:
        sentences = document.sentences
        there = any(sentences.find(term).alike for term in self._terms)
        return there or self._polar or any(self._abbreviated(entity, sentences) for entity in self._entities)

    def find(self, document: Document) -> Match | None:
        sentences = document.sentences
        found = [sentences.find(term) for term in self._terms]
        alike = sorted((each.alike for each in found if each.alike), key=len)
        alike += filter(None, (self._abbreviated(entity, sentences) for entity in self._entities))
        asked = self._asked(sentences)
        # A figure may be in hundreds of sentences, so those that have something else in common come first.
        others = sorted(filter(None, (each.alike for _, each in asked)), key=len)
        shared = [one & other for one in alike[:3] for other in (*others[:3], *alike[:3]) if other is not one]
        groups = (*shared, *alike, *(others[:2] if self._polar else ()))
        tried = sorted({number for group in groups[:20] for number in islice(group, SENTENCES_TRIED)})
        # The answer as written may run over a line's end.
        wanted = needle(self._answer) if all(each.same for each in found) else ""
        place = document.folded.find(wanted) if wanted else -1
        written = range(document.line_at(place), document.line_at(place + len(wanted) - 2) + 1) if place >= 0 else ()
        best = None
        for number in tried:
            strength = self._judge(number, found, asked, sentences, sentences.lines[number] in written)
            if strength and (best is None or strength > best.strength):
                best = Match(strength, sentences.lines[number])
        return best

    def suspect(self, sentences: Sentences, about: list[tuple[int, float]], whole: "Claim") -> Match | None:
        """The answer is not there in any form that we know, which does not clear a sentence that may be giving it."""
        for number, share in about:
            text = sentences.texts[number]
            said = list(_content(terms := terms_of(text), self._topic))
            held = [term for term in terms if term.kind in VALUES and not (self._topic and self._topic.has(term))]
            if self._polar:
                doubtful = share >= TOUCHES
            else:
                # An abbreviation may take in a word of the question: NYC, for "which city".
                capitals = [term for term in said if text[term.start : term.end].isupper()]
                doubtful = (
                    may_answer(self._terms, bool(self._entities), said, held, share)
                    or same_digits(self._text, text)
                    or shortens(self._terms, said, self._text, text)
                    or shortens(said, self._terms, text, self._text)
                    or shortens(capitals, whole._terms, text, self._text)
                )
            if doubtful:
                return Match(Strength.COMMON, sentences.lines[number])
        return None

    def _asked(self, sentences: Sentences) -> list[tuple[Term, Found]]:
        """Without the question, the answer's other words say what its figure or name is about."""
        if self._topic:
            own = {key for term in self._terms for key in (term.key, term.measure) if key}
            terms = [term for term in self._topic.terms if term.key not in own and term.measure not in own]
        else:
            inside = {index for entity in self._entities for index in entity}
            terms = [term for index, term in enumerate(self._terms) if inside and index not in inside]
        return [(term, sentences.find(term)) for term in terms]

    def _judge(
        self, number: int, found: list[Found], asked: list[tuple[Term, Found]], sentences: Sentences, written: bool
    ) -> Strength | None:
        about = {number, sentences.headings[number]}
        tied = [term for term, each in asked if not about.isdisjoint(each.alike)]
        share = sum(term.weight for term in tied) / len(asked) if asked else 0
        hits = sum(0.75 if term.kind == "characters" else 1 for term in tied)
        on_topic = share >= 1 or (share >= 0.5 and hits >= 2)
        related = share >= 0.4 or (share >= 0.2 and hits >= 2) or not self._topic
        if self._polar and self._topic and on_topic and share >= 0.6:
            return Strength.NEAR  # a note that settles the question need not say yes or no
        same = [written or number in each.same for each in found]
        alike = [written or number in each.alike for each in found]
        named = [number in each.named for each in found]
        core = [index for entity in self._entities for index in entity] or range(len(found))
        if self._bare:  # "no" is in any text
            return Strength.COMMON if written and not self._topic else None
        if all(same[index] for index in core):
            rarity = max(self._rarity(core, named), self._rarity(range(len(found)), named) if all(same) else 0)
            if rarity >= 4 or on_topic or (rarity >= 2 and related):
                return Strength.SURE
            if rarity >= 2:
                return Strength.UNTIED
            return Strength.CHANCE if not rarity and self._elsewhere(asked) else Strength.COMMON
        covered = sum(term.weight for term, there in zip(self._terms, alike, strict=True) if there) / len(found)
        proper = any(term.capital and number in each.proper for term, each in zip(self._terms, found, strict=True))
        partly = any(self._partly(entity, number, alike, named, sentences) for entity in self._entities)
        # Another figure or another name is another answer, unless much else is the same.
        if self._entities and not partly and (sum(alike) < 3 or covered < 0.6):
            return None
        # A short Chinese answer that starts otherwise is another name: 南京大学 is not 北京大学.
        name = len(alike) <= NAME_PAIRS and self._terms[0].kind == "characters"
        if partly or proper or self._shortened(alike) or (covered >= 0.6 and not name):
            return Strength.NEAR if related else Strength.COMMON
        if covered and on_topic and not name:
            return Strength.NEAR
        return Strength.COMMON if self._topic and covered >= (0.3 if tied else 0.5) else None

    def _shortened(self, alike: list[bool]) -> bool:
        """A Chinese name comes last in its sentence. It is cut to its start, or loses its last character."""
        first = len(alike) - 1
        while first and self._terms[first - 1].key[-1] == self._terms[first].key[0]:
            first -= 1
        name = alike[first:]
        if self._terms[-1].kind != "characters" or first > NAME_PAIRS:
            return False
        return all(name[: 1 + (len(name) > NAME_PAIRS)]) or (name[-2:] == [True, False])

    def _rarity(self, indices: Collection[int], named: list[bool]) -> float:
        """Under 2, any text may have these terms. From 4, no text has them by chance."""
        return sum(_rarity(self._terms[index], named[index]) for index in indices) if indices else 0

    def _elsewhere(self, asked: list[tuple[Term, Found]]) -> bool:
        """Whether the question names a figure or a thing, and the document has none of what it names."""
        specific = [each for term, each in asked if term.kind in VALUES or (term.capital and term.start)]
        plain = any(each.alike for term, each in asked if term.kind not in VALUES)
        return bool(self._topic and specific) and not plain and not all(each.alike for each in specific)

    def _partly(
        self, entity: list[int], number: int, alike: list[bool], named: list[bool], sentences: Sentences
    ) -> bool:
        values = [index for index in entity if self._terms[index].kind in VALUES]
        if len(values) > 1:  # a date is often written without its year
            values = [
                index for index in values if not regex.fullmatch(r"=(19|20)\d\d", self._terms[index].key)
            ] or values
        if values:
            return all(alike[index] for index in values)
        whole = all(alike[index] for index in entity)
        return whole or any(named[index] for index in entity) or number in self._abbreviated(entity, sentences)

    def _abbreviated(self, entity: list[int], sentences: Sentences) -> Set[int]:
        initials = "".join(self._terms[index].key[0] for index in entity)
        return sentences.find(Term("word", initials, 0, 0)).named if len(entity) > 2 and initials.isalpha() else NOWHERE


def _content(terms: Sequence[Term], topic: Topic | None = None) -> Iterator[Term]:
    """The terms that say something, and that are not in `topic`."""
    values = [term for term in terms if term.kind in VALUES]
    for term in terms:
        if term.kind == "characters":
            yield from _pairs(term, values, topic)
        elif (
            term.kind not in ("function", "mark")
            and not _inside_a_word(term, terms)
            and not (topic and topic.has(term))
        ):
            yield term


def _uncut(terms: Sequence[Term]) -> Iterator[Term]:
    """A name may hold a function character, and then cutting that out leaves nothing of it: 都 in 成都市."""
    for run in terms:
        if run.kind == "characters" and len(_FUNCTION.sub("", run.key)) > 1:
            yield from (replace(run, key=pair) for pair in pairs_of(run.key))


def _inside_a_word(term: Term, terms: Sequence[Term]) -> bool:
    """One Chinese numeral with no unit, after another character, is more often part of a word or a name: 张三."""
    return term.end - term.start == 1 and any(
        run.kind == "characters"
        and run.start < term.start < run.end
        and not _FUNCTION.match(run.key[term.start - run.start - 1])
        and not _FUNCTION.match(run.key, term.end - run.start)
        for run in terms
    )


def _pairs(run: Term, values: list[Term], topic: Topic | None) -> Iterator[Term]:
    kept = list(_FUNCTION.sub(lambda found: " " * len(found[0]), run.key))
    for value in values:
        if run.start <= value.start < run.end and not _inside_a_word(value, [run]):
            for index in range(value.start, min(value.end, run.end)):
                kept[index - run.start] = " "
    for index, pair in enumerate(pairs_of(run.key)) if topic else ():
        if topic and pair in topic.keys:
            kept[index : index + len(pair)] = " " * len(pair)
    pieces = "".join(kept).split()
    for piece in pieces:
        # One character that is left over says nothing, unless it is all there is.
        if len(piece) > 1 or (len(pieces) == 1 and not values):
            yield from (replace(run, key=pair) for pair in pairs_of(piece))


def _entities(terms: list[Term], text: str) -> list[list[int]]:
    """The names and figures, each as the indices of its terms. Neighbours are one: Igor Lapin, ISO 17712, 3 May."""
    foreign = any(term.kind == "characters" for term in terms)
    entities: list[list[int]] = []
    for index, term in enumerate(terms):
        # Any word has a capital at the start of a sentence.
        written = text[term.start : term.end]
        opening = text[: term.start].rstrip(" \"'*")[-1:] in ("", ".", "!", "?") and written[1:] == written[1:].lower()
        following = terms[index + 1] if index + 1 < len(terms) else None
        led = following is not None and following.capital and following.start - term.end <= 2
        if term.kind in VALUES or (term.kind == "word" and (foreign or (term.capital and (led or not opening)))):
            if entities and entities[-1][-1] == index - 1 and term.start - terms[index - 1].end <= 2:
                entities[-1].append(index)
            else:
                entities.append([index])
    return entities


def _rarity(term: Term, named: bool) -> float:
    if term.kind == "code":
        return 4
    if term.kind == "figure":
        digits = "".join(filter(str.isdigit, term.key))
        if term.key.startswith("time"):
            return 1
        return (
            4 if len(digits.strip("0")) >= 5 else 2 if len(digits) >= 4 or named else int(len(digits.strip("0")) == 3)
        )
    if term.kind == "word":
        return 2 if named or len(term.key) >= LONG_WORD else 1
    return 1
