"""The answers in a text, from a chat model, a program's output or a recorded cell."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import takewhile
from typing import Any

from prober.files.rows import ABSENT, find
from prober.records import Answer
from prober.study.questions import Choice, Date, Noul, Number, Question, Questions, Score, Tags, Text
from prober.targets.base import Failure
from prober.targets.replies.doubts import takes_back
from prober.targets.replies.nearly_json import exact_json, objects_in
from prober.targets.replies.payload import unfenced
from prober.targets.replies.probabilities import no_answer, unusable
from prober.targets.replies.reader import only_graded, read_answers, unwrapped, wants_plain_text
from prober.targets.replies.reasoning import without_reasoning
from prober.targets.replies.statements import (
    ANSWER,
    BULLET,
    CONFIDENCE,
    FINAL,
    HEADING,
    HEDGE,
    REASONS,
    StatedAnswer,
    statements_in,
)
from prober.targets.replies.values import CONFIDENCE_PHRASE, before_explanation, undecorated, value_of
from prober.text import normalise
from prober.wording import say

MAX_STATEMENTS = 8
_DISOWNED = re.compile(r"(?i)(?:\b(?:not|perhaps|maybe|e\.g\.)|n't|不是)[ `]*\Z")
# A few words with nothing that could mark reasoning or an answer, as most cells are.
_BARE = re.compile(r"(?!analysis|.*(?: is |是|为|assistantfinal))[\w$-][\w ,./$%-]{0,100}(?<! )")
_LAST_LINE = re.compile(r"(?:[.!。！][ \r]*\n|[^:：\s][ \r]*\n\r?\n)\s*+(.{1,200})\Z")
# A bare answer, after which the model goes on to write the prompt's next example.
_RUN_ON = re.compile(r"[\w-]+(?: [\w-]+){0,2}[ \r]*\n\s*([^\W\d][\w ]{0,20})[:：].*\n")
_ONE_SENTENCE = re.compile(r"(?i)(?:the(?: \w+){1,3} is |[^\W\d]{1,8}[是为])(.{1,40})")
# What may be an answer, with where it is in the text.
Found = tuple[int, Any]


class TextReader:
    def __init__(
        self,
        questions: Questions,
        fields: Mapping[str, str] | None = None,
        pattern: str | None = None,
        *,
        may_omit: bool = True,
    ) -> None:
        """`may_omit`: a question with only_if can be left out."""
        self._questions, self._fields, self._may_omit = questions, fields or {}, may_omit
        self._pattern = re.compile(pattern) if pattern else None
        self._paths = {name: self._fields.get(name, name) for name in questions}
        self._plain = wants_plain_text(questions) and not fields and not pattern
        self._only = only_graded(questions)

    def read(self, text: str, *, cut: bool = False) -> dict[str, Answer]:
        """`cut`: the text stopped at the output limit, so only an answer that opens it and is whole counts."""
        if not self._plain and not self._pattern and "{" in text[:20] and isinstance(whole := exact_json(text), dict):
            return self._answers(whole)
        if len(self._questions) == 1 and not self._pattern and not cut:
            [(name, question)] = self._questions.items()
            # An option's own name may look like markup.
            if _BARE.fullmatch(text) or (isinstance(question, Choice) and question.accepts(text)):
                with suppress(Failure):
                    return read_answers(self._questions, {name: _typed(question, text)})
        if not (text := without_reasoning(text, self._paths.values())):
            raise unusable("no_answer", say("targets.reply.only_reasoning"))
        if self._pattern:
            return self._answers(self._matched(self._pattern, text, cut), by_name=True)
        if self._plain:
            return self._plain_answer(text, cut)
        text = unfenced(text)
        if not cut and isinstance(whole := exact_json(text), dict | list | str):
            with suppress(Failure):
                return self.read(whole) if isinstance(whole, str) else self._answers(whole)
        places = self._openings(text) if cut else self._places(text)
        return self._agreed(next(filter(None, places), []), text)

    def _answers(self, given: Any, *, by_name: bool = False) -> dict[str, Answer]:
        return read_answers(self._questions, given, None if by_name else self._fields, may_omit=self._may_omit)

    def _agreed(self, candidates: list[Found], text: str) -> dict[str, Answer]:
        """The last word counts, unless an earlier one gives another answer, or what follows takes it back."""
        if not candidates:
            raise no_answer(next(iter(self._questions)), text)
        several = unusable("no_answer", say("targets.reply.several_answers", said=repr(text)))
        answers = self._answers(candidates[-1][1])
        start = candidates[-1][0]
        for at, earlier in candidates[:-1]:
            try:
                others = self._answers(earlier)
            except Failure:  # such as the prompt's own example, {"team": "..."}
                continue
            if any(others[name]["value"] != answer["value"] for name, answer in answers.items()):
                raise several
            start = max(start, at)
        if start and self._only and self._opens_otherwise(self._only, answers[self._only]["value"], text):
            raise several
        for name in [self._only] if self._only else self._questions:
            value, paths = answers[name]["value"], [path for other, path in self._paths.items() if other != name]
            if value is not None and takes_back(name, self._questions[name], value, text[start:], paths):
                raise several
        return answers

    def _opens_otherwise(self, name: str, value: Any, text: str) -> bool:
        """Whether the first line is by itself another answer."""
        first = CONFIDENCE_PHRASE.sub("", text.partition("\n")[0]).strip()
        run_on = (
            (found := _RUN_ON.match(text)) and not REASONS.fullmatch(found[1]) and not statements_in(found[0], (name,))
        )
        if self._is_text(name):
            return bool(run_on) and first != value
        opening = self._value(name, first)
        return bool(run_on) if opening is ABSENT else opening != value

    def _places(self, text: str) -> Iterator[list[Found]]:
        """Where the answer may be, plainest first. The first place that holds anything decides."""
        only = self._only
        if only and not self._is_text(only) and self._reads(only, text):
            yield [(0, self._given({only: text}, text))]
        statements = statements_in(text, tuple(self._paths.values()))
        yield self._stated(statements, text, FINAL)
        stated = self._stated(statements, text, ANSWER, *([self._paths[only]] if only else []))
        if objects := self._objects(text):
            last = self._last_line(only, text) if only and not self._is_text(only) else None
            yield [*stated, *([(len(text), self._given({only: last}, text))] if only and last else []), *objects]
        yield stated
        yield self._by_name(statements, text)
        yield self._stated(statements, text, HEADING)
        if only:
            yield [(at, self._given({only: said}, text, statements)) for at, said in self._unlabelled(only, text)]

    def _openings(self, text: str) -> Iterator[list[Found]]:
        body = re.sub(r"\A```\w*\s*", "", text)
        yield [(text.rfind("}") + 1 or len(text), found) for start, found in objects_in(body, cut=True) if not start]
        if self._only and len(self._questions) == 1:
            first, newline, _ = text.partition("\n")
            said = next((said.value for said in statements_in(first, tuple(self._paths.values()))), first)
            question = self._questions[self._only]
            if before_explanation(question, text) == first if newline else _cannot_go_on(question, said):
                yield [(0, self._given({self._only: said}, text))]

    def _objects(self, text: str) -> list[Found]:
        """Without those that answer nothing: a line of a log, or the sample repeated."""
        found = (
            unwrapped(self._questions, found, self._fields)
            for start, found in objects_in(text)
            if not _DISOWNED.search(text, max(0, start - 20), start)
        )
        wanted = (*self._paths.values(), *(["value"] if len(self._paths) == 1 else []))
        end = max(text.rfind("}"), text.rfind("｝")) + 1 or len(text)
        return [(end, one) for one in found if any(find(one, path) is not ABSENT for path in wanted)]

    def _stated(self, statements: list[StatedAnswer], text: str, *labels: str) -> list[Found]:
        candidates = []
        # A model that loops says the same thing thousands of times.
        for said in [said for said in statements if said.label in labels][-MAX_STATEMENTS:]:
            if "{" in said.value[:10] or said.value.startswith("```"):
                candidates += [(said.start + end, found) for end, found in self._objects(said.rest)[:1]]
            elif self._only and (len(self._questions) == 1 or not self._objects(text)):
                candidates.append(
                    (said.start, self._given({self._only: self._head(self._only, said)}, text, statements))
                )
        return candidates

    def _by_name(self, statements: list[StatedAnswer], text: str) -> list[Found]:
        """A line for each question. Read from both ends, so that a question that is answered twice is noticed."""
        names = {path: name for name, path in self._paths.items()}
        named = [said for said in statements[-MAX_STATEMENTS * len(names) :] if said.label in names]
        if not named or self._only:
            return []
        values = [(names[said.label], self._head(names[said.label], said)) for said in named]
        end = max(said.start + len(said.value) + 1 for said in named)
        return [(end, self._given(dict(ordered), text, statements)) for ordered in (reversed(values), values)]

    def _unlabelled(self, name: str, text: str) -> Iterator[tuple[int, str]]:
        """A value that opens the text, stands alone on its last line, or is the figure in its one sentence."""
        question = self._questions[name]
        if isinstance(question, Text):
            return
        bare = CONFIDENCE_PHRASE.sub("", text).strip()
        if (
            isinstance(question, Number | Date)
            and (sentence := _ONE_SENTENCE.fullmatch(bare))
            and not HEDGE.search(bare)
        ):
            bare = sentence[1]
        opening = before_explanation(question, bare)
        for start, value in ((0, bare), (0, opening), (len(text), self._last_line(name, bare))):
            if value and self._reads(name, value):
                yield start, value
        if len(self._questions) == 1 and "\n" not in text and not opening:
            yield 0, bare  # so that the failure says what the model wrote

    def _last_line(self, name: str, text: str) -> str | None:
        """Not where it only ends a list of tags."""
        if not (last := _LAST_LINE.search(text[-300:])):
            return None
        above = text.removesuffix(last[1]).rstrip().rpartition("\n")[2]
        return None if isinstance(self._questions[name], Tags) and self._is_listed(name, above) else last[1]

    def _is_listed(self, name: str, line: str) -> bool:
        """Whether a line belongs to a list of tags, even with one that is no option."""
        return bool(re.match(rf"{BULLET}|[\w-]+,?\s*\Z", line)) or self._reads(name, line)

    def _head(self, name: str, said: StatedAnswer) -> str:
        question, value = self._questions[name], said.value
        if isinstance(question, Text):
            return value.strip("*`")
        if isinstance(question, Tags):
            below = filter(str.strip, said.rest.partition(value)[2].splitlines()[1 : len(question.criteria) * 2 + 2])
            value = "\n".join([value, *takewhile(partial(self._is_listed, name), below)])
        if not self._reads(name, value):
            value = CONFIDENCE_PHRASE.sub("", value)
        return value if self._reads(name, value) else before_explanation(question, value) or value

    def _given(self, values: dict[str, str], text: str, statements: list[StatedAnswer] | None = None) -> dict[str, Any]:
        """Values found in prose, as the object that the model could have written."""
        labelled = {said.label: said for said in statements or ()}
        figures = ["".join(found) for found in CONFIDENCE_PHRASE.findall(text)] or [
            said.value for said in statements or () if said.label == CONFIDENCE
        ]
        given: dict[str, Any] = {"confidence": figures[-1]} if figures else {}
        for name, question in self._questions.items():
            path = self._paths[name]
            if isinstance(question, Text) and question.label is False:
                given[path] = labelled[path].rest if path in labelled else text
            elif name in values:
                given[path] = _typed(question, values[name])
        return given

    def _value(self, name: str, said: str) -> Any:
        try:
            return read_answers({name: self._questions[name]}, {name: _typed(self._questions[name], said)})[name][
                "value"
            ]
        except Failure:
            return ABSENT

    def _reads(self, name: str, said: str) -> bool:
        return self._value(name, said) is not ABSENT

    def _is_text(self, name: str) -> bool:
        return isinstance(self._questions[name], Text)

    def _plain_answer(self, text: str, cut: bool) -> dict[str, Answer]:
        """An essay is kept whole. A short answer that is graded may be marked as any other is."""
        [name] = self._questions
        if cut:
            raise no_answer(name, text)
        if self._only:
            statements = [said for said in statements_in(text, (name,)) if f"[[{said.value}]]" not in text]
            places = (
                self._stated(statements, text, FINAL),
                self._objects(text),
                self._stated(statements, text, ANSWER, name),
            )
            if candidates := next(filter(None, places), None):
                return self._agreed(candidates, text)
        return {name: {"value": text}}

    def _matched(self, pattern: re.Pattern[str], text: str, cut: bool) -> dict[str, Any]:
        if not (found := pattern.search(text)):
            raise unusable("no_answer", say("targets.reply.no_match", said=repr(text)))
        named = found.groupdict()
        by_place = zip(self._questions, found.groups() or [found[0]], strict=False)
        values = {name: named.get(name) for name in self._questions} if named else dict(by_place)
        at_the_cut = values.items() if cut and found.end() == len(text) else ()
        if not all(_cannot_go_on(self._questions[name], value or "") for name, value in at_the_cut):
            raise no_answer(next(iter(values)), text)
        return named | {name: value and _typed(self._questions[name], value.strip()) for name, value in values.items()}


def _typed(question: Question, value: str) -> Any:
    """0.93 is a probability of yes or a mean level, and null is no value, in prose as in JSON."""
    if isinstance(question, Noul | Score) and type(number := exact_json(value)) is float:
        return int(number) if number.is_integer() else number
    if question.only_if and normalise(value) in ("null", "none", "n/a") and not question.accepts(value):
        return None
    return value


def _cannot_go_on(question: Question, said: str) -> bool:
    """Whether a value at the very end of a cut text is whole: "1" may have been 10, and "card" card_lost."""
    if not isinstance(question, Choice | Score | Noul):
        return False
    try:
        value_of("", question, said)
    except Failure:
        return False
    if isinstance(question, Noul):
        return len(undecorated(said)) > 1 or not said.isascii()
    names = [*question.criteria, *(range(len(question.criteria)) if isinstance(question, Score) else ())]
    start = normalise(undecorated(said))
    return not any(name != start and name.startswith(start) for name in (normalise(str(name)) for name in names))


def read_text(questions: Questions, text: str, fields: Mapping[str, str] | None = None) -> dict[str, Answer]:
    """Raises Failure if the text has no answer, or more than one."""
    return TextReader(questions, fields).read(text)


def pattern_mistake(pattern: str | None, names: list[str]) -> str | None:
    try:
        compiled = re.compile(pattern or "")
    except (re.error, OverflowError, RecursionError) as error:
        return say("targets.pattern.invalid", error=str(error))
    groups = compiled.groupindex.keys()
    fits = groups - {"confidence"} == set(names) - {"confidence"} if groups else (compiled.groups or 1) == len(names)
    return None if fits or not pattern else say("targets.pattern.groups", names=names)
