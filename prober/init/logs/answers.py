"""The questions that a model's replies answer, and each reply's values."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any

import orjson

from prober.files.rows import ABSENT, find
from prober.init.infer_questions import (
    MAX_OPTIONS,
    Cell,
    NoQuestionError,
    commonest_spellings,
    infer_question,
    read_cell,
)
from prober.init.logs.messages import Said
from prober.records import Value
from prober.study.cells import CellError, spelling
from prober.study.questions import Choice, Date, Question, Tags
from prober.targets.base import Failure
from prober.targets.replies.payload import payload
from prober.targets.replies.reader import read_answers
from prober.targets.replies.reasoning import without_reasoning
from prober.targets.replies.text import read_text
from prober.targets.replies.values import undecorated
from prober.text import normalise, printable
from prober.wording import say

MAX_FIELDS = 100
MAX_DEFINITION = 600  # characters
_read_text_cell = lru_cache(maxsize=4096)(read_cell)
_JOINERS = re.compile(r"[\s_-]+")
_NAMED_PART = re.compile(r"(?m)^[-*# \t]*([^\W\d][\w ]{0,29}?)[* ]*[:：][* ]*(\S.*)$|<(\w{1,30})>([^<]+)</\3>")
_OPENING = re.compile(r"[\n.,:;(—–。，：]| - ")
_SENTENCE_END = re.compile(r"(?<=[.!?]) +(?=[A-Z])|(?<=[。！？])")
_FORMAT = re.compile(r"[{}]|</")
_CERTAINTY = re.compile(r"confidence|probabilit|certainty|置信度", re.IGNORECASE)
_EXPLANATION = re.compile(r"reason|explanation|rationale|justification|thought|理由", re.IGNORECASE)


@dataclass
class Field:
    """One thing that the replies say."""

    path: str  # "" for the whole reply
    cells: list[Any]  # one for each call; None where the reply lacks it
    counts: Counter[Cell] = field(default_factory=Counter)
    merged: dict[str, str] = field(default_factory=dict)  # other spellings, and the option that each stands for


def reply_fields(replies: Sequence[Said]) -> list[Field]:
    """Each field of replies that are objects, or else the whole reply. Where the tool varies, its name is one too."""
    payloads = _payloads([said.text for said in replies])
    objects = [given for given in payloads if isinstance(given, dict)]
    tools = [said.tool for said in replies]
    named = [Field("tool", list(tools))] if len(set(tools) - {None}) > 1 else []
    if len(objects) <= len(payloads) / 2:
        return named or [Field("", [None if given == "" else given for given in payloads])]
    paths = Counter(path for given in objects for path in _paths(given))
    # Keys that few replies have are a model's slips, or content used as keys.
    usual = [path for path, count in paths.items() if count > len(objects) / 50][:MAX_FIELDS]

    def cell(given: Any, path: str) -> Any:
        found = given if len(usual) == 1 and not isinstance(given, dict) else find(given, path)
        return None if found is ABSENT or found == "" else found

    return named + [Field(path, [cell(given, path) for given in payloads]) for path in usual]


def _payloads(texts: Sequence[str]) -> list[Any]:
    """Lines such as "Priority: high", or tags, are an object's fields where nearly every reply has them."""
    read = {text: payload(text) for text in set(texts)}
    named = {text: _named_parts(text) if isinstance(given, str) else {} for text, given in read.items()}
    names = Counter(name for text in texts for name in named[text])
    usual = [name for name, count in names.items() if count > 0.9 * len(texts)]
    return [{name: named[text][name] for name in usual if name in named[text]} or read[text] for text in texts]


def _named_parts(text: str) -> dict[str, str]:
    parts = _NAMED_PART.finditer(without_reasoning(text))
    return {(part[1] or part[3]).lower(): undecorated(part[2] or part[4]) for part in parts}


def _paths(given: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in given.items():
        if isinstance(value, dict) and prefix.count(".") < 4:
            yield from _paths(value, f"{prefix}{key}.")
        else:
            yield prefix + key


def question_of(
    name: str, own: Field, ranks: Sequence[int], prompt: str, labels: Counter[Cell], ordered: bool
) -> Question:
    """Raises NoQuestionError. Fills in the field's counts and merged spellings."""
    if _CERTAINTY.search(own.path):
        raise NoQuestionError("certainty")
    # Copies of a text get the same reply, which is no sign that replies recur.
    seen = {(rank, _cell(cell)): None for rank, cell in zip(ranks, own.cells, strict=True) if cell is not None}
    counts = Counter(cell for _, cell in seen if cell is not None)
    if not seen:
        raise NoQuestionError("no_values")
    if _EXPLANATION.search(own.path) and sum(n for cell, n in counts.items() if " " in cell) > len(seen) / 2:
        raise NoQuestionError("free_form")
    with suppress(NoQuestionError):
        question = infer_question(name, counts + labels, ordered)
        if not isinstance(question, Choice | Tags) and counts.total() > len(seen) / 2:
            own.counts = counts
            return question
        if isinstance(question, Tags) and len(question.criteria) <= max(20, counts.total() / 2):
            own.counts = counts
            return question
    said = [cell for cell in counts.elements() if isinstance(cell, str)]
    bare = _without_labels(set(said))
    own.counts, merged = _options(Counter(bare.get(text, text) for text in said), prompt)
    own.merged = {text: merged.get(bare[text], bare[text]) for text in sorted(bare)} | merged
    recurring = sum(count for count in own.counts.values() if count > 1 or len(seen) <= 20)
    if recurring <= len(seen) / 2:
        raise NoQuestionError("free_form")
    return infer_question(name, own.counts + labels, ordered)


def _cell(cell: Any) -> Cell | None:
    try:
        return _read_text_cell(cell) if type(cell) is str else read_cell(cell)
    except CellError:
        return None


def _is_sentence(text: str) -> bool:
    return len(text.split()) > 6 or len(text.encode()) > 80 or "\n" in text


def _without_labels(texts: set[str]) -> dict[str, str]:
    """The answer in each reply such as "Team: billing".

    A label is no answer itself, and most of what follows it is also said alone. So "card: other" stays an option.
    """
    alone = set(map(_key, texts))
    after: dict[str, dict[str, str]] = defaultdict(dict)
    for text in texts:
        if part := _NAMED_PART.fullmatch(text):
            after[_key(part[1] or part[3])][text] = undecorated(part[2] or part[4])
    return {
        text: answer
        for label, answers in after.items()
        if label not in alone and sum(_key(answer) in alone for answer in answers.values()) > len(answers) / 2
        for text, answer in answers.items()
        if answer
    }


def _options(counts: Counter[str], prompt: str) -> tuple[Counter[Cell], dict[str, str]]:
    """The options' counts, and the other spellings of each. A sentence is an option only where that is usual."""
    sentences_are_usual = sum(count for text, count in counts.items() if _is_sentence(text)) > counts.total() / 2
    options: Counter[Cell] = Counter()
    merged: dict[str, str] = {}
    by_key = {_key(name): name for name in _named_first(counts, prompt)} if sentences_are_usual else {}
    sentences_are_usual = sentences_are_usual and not by_key
    for text in sorted(counts, key=lambda text: (-counts[text], len(text), text.swapcase())):
        if len(by_key) > MAX_OPTIONS:
            raise NoQuestionError("free_form")
        key, joined = _key(text), _JOINERS.sub("", spelling(text))
        inside = {option: "" for known, option in by_key.items() if known in joined}
        if option := by_key.get(key) or (inside and _read(Choice(criteria=dict(inside)), text)):
            merged |= {} if text == option else {text: str(option)}
            options[str(option)] += counts[text]
        elif not _is_sentence(text) or (sentences_are_usual and counts[text] > 1):
            by_key[key], options[text] = text, counts[text]
    return options, merged


def _key(text: str) -> str:
    """Words may be joined by a space, a dash or an underscore; -1 and 1 stay apart."""
    key = spelling(text)
    return _JOINERS.sub("", key) if key[:1].isalpha() and key[-1:].isalpha() else key


def _named_first(counts: Counter[str], prompt: str) -> Iterable[str]:
    """The options of replies that give an answer and then explain it. The prompt must offer them."""
    openings: Counter[str] = Counter()
    for text, count in counts.items():
        openings[undecorated(_OPENING.split(text, 1)[0])] += count
    prompt = normalise(prompt)
    offered = Counter(
        {
            name: count
            for name, count in openings.most_common(MAX_OPTIONS)
            if name and not _is_sentence(name) and re.search(rf"(?a)(?<!\w){re.escape(normalise(name))}(?!\w)", prompt)
        }
    )
    return commonest_spellings(offered).values() if offered.total() > 0.8 * counts.total() else ()


def _read(question: Question, cell: Any) -> Value | None:
    asked = {"answer": question}
    try:
        answers = read_text(asked, cell) if isinstance(cell, str) else read_answers(asked, {"answer": cell})
        return answers["answer"]["value"]
    except Failure:
        return None


def values_of(question: Question, own: Field) -> list[Value | None]:
    """None where a reply has no answer that can be read."""

    @cache
    def value(written: bytes) -> Value | None:
        cell = orjson.loads(written)
        read = _read(question, own.merged.get(name, cell) if isinstance(name := _cell(cell), str) else cell)
        # An unclear date is kept as written, to be read once the study says in which order it is.
        return cell if read is None and isinstance(question, Date) and not question.order and _cell(cell) else read

    return [None if cell is None else value(orjson.dumps(cell)) for cell in own.cells]


def condition(values: Sequence[Value | None], earlier: dict[str, Sequence[Value | None]]) -> dict[str, Any]:
    """The `only_if` that explains where an answer is missing, if there is one."""
    missing = sum(value is None for value in values)
    for name, others in earlier.items():
        given: dict[Any, Counter[bool]] = defaultdict(Counter)
        for value, other in zip(values, others, strict=True):
            if other is not None:
                given[other][value is not None] += 1
        wanted = [other for other, counts in given.items() if counts[True] > counts[False]]
        if 0 < len(wanted) < len(given) and sum(min(c[True], c[False]) for c in given.values()) <= missing / 20:
            return {name: wanted}
    return {}


def enriched(question: Question, path: str, prompt: str, settings: Any) -> Question:
    """With what the prompt says of the question and of each option, and the options that only the schema has."""
    # A bare yes or figure has no name to look for, and only the prompt says what it means.
    if (path or not isinstance(question, Choice | Tags)) and (said := _definition(path.rpartition(".")[2], prompt)):
        instructions = str(say("init.log.defined", question=question.instructions, definition=said))
        question = question.model_copy(update={"instructions": instructions})
    if not isinstance(question, Choice | Tags):
        return question
    known = set(map(spelling, question.criteria))
    allowed = [name for name in _enum(settings, path.rpartition(".")[2]) if spelling(name) not in known]
    criteria = question.criteria | {name: name.replace("_", " ") for name in allowed}
    describe = _describer(prompt)
    return question.model_copy(update={"criteria": {name: describe(name) or text for name, text in criteria.items()}})


def _definition(name: str, prompt: str) -> str:
    """The lines that start with a field's name, or else the sentences that have it. The reply's format is neither."""
    word = rf"(?ai:(?<!\w){'[ _-]'.join(map(re.escape, name.split('_')))}(?!\w))" if name else ""
    lines = [line.strip("-*•#, \t") for line in prompt.splitlines()]
    own = [line for line in lines if name and re.match(rf"[\W\d]*{word}[\"'`* ]*[:：=(（–—-].*\w", line)]
    sentences = (part.strip() for line in lines for part in _SENTENCE_END.split(line) if re.search(word, part))
    said = next(filter(None, ([s for s in found if s and not _FORMAT.search(s)] for found in (own, sentences))), [])
    return printable(" ".join(said), MAX_DEFINITION)


def _enum(schema: Any, key: str, inside: bool = False) -> Iterator[str]:
    if inside and isinstance(schema, dict) and isinstance(schema.get("enum"), list):
        yield from (name for name in schema["enum"] if isinstance(name, str) and name.strip())
    elif isinstance(schema, dict | list):
        for name, inner in schema.items() if isinstance(schema, dict) else enumerate(schema):
            yield from _enum(inner, key, inside or name == key)


def _describer(prompt: str) -> Callable[[str], str | None]:
    """From lines such as "- billing: charges and invoices"."""
    lines = re.findall(r"(?m)^[-*•\d.) \t]*[\"'`*]*(.{1,80}?)[\"'`*]*(?: ?[:：=]| [-–—] )[ *]*(\S.*)$", prompt)
    meanings = {spelling(name): meaning.strip() for name, meaning in lines}
    return lambda name: meanings.get(spelling(name))
