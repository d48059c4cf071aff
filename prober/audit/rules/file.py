"""The rules file, and where its rules fire in a text."""

import hashlib
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Self

import orjson
from pydantic import Field, field_validator, model_validator

from prober.audit.rules.patterns import Pattern, Phrase, RunawayError, Source, compile_pattern, search, words_pattern
from prober.audit.rules.prose import Prose, ProseSpan
from prober.errors import InputError, Problem
from prober.files.toml import Table, read_toml, validate
from prober.wording import say

MAX_RULES = 1000
MAX_WORDS = 50_000


class Matcher(Table):
    pattern: Source | None = Field(None, description="A regular expression.")
    words: list[Phrase] = Field([], max_length=MAX_WORDS, description="Whole words and phrases, in any case.")
    ignore_case: bool = Field(False, description="For the pattern.")

    @model_validator(mode="after")
    def _matches_something(self) -> Self:
        if not self.patterns:
            raise ValueError(say("audit.rules.empty"))
        return self

    @cached_property
    def patterns(self) -> list[Pattern]:
        own = [compile_pattern(self.pattern, self.ignore_case)] if self.pattern else []
        return own + ([words_pattern(self.words)] if self.words else [])

    def find(self, prose: Prose, name: str) -> list[ProseSpan]:
        """In order. Where the pattern and the words overlap, that is one hit."""
        found = sorted(
            ProseSpan(start + match.start(), start + match.end())
            for pattern in self.patterns
            for start, end in prose.spans
            if start < end
            for match in search(pattern, prose.text[start:end], name)
        )
        hits: list[ProseSpan] = []
        for span in found:
            if not hits or span.start >= hits[-1].end:
                hits.append(span)
        return hits


class Reference(Matcher):
    """What the rule is meant to catch, drawn more widely than the rule itself."""

    examples: list[str] = Field([], description="Texts that the rule ought to catch; a miss is reported, not refused.")


class Plant(Table):
    """Ways to put one violation into a clean text. Edits are tried first, since they leave the content alone."""

    edits: list[tuple[Source, str]] = Field([], description="Pairs of a pattern and its replacement.")
    sentences: list[str] = Field([], description="Sentences to insert, each with one violation.")


class Rule(Matcher):
    description: str | None = Field(None, description="What the rule asks; the writer's report quotes it.")
    must_fire: list[str] = Field([], description="Examples; the file is refused if the rule misses one.")
    must_not_fire: list[str] = Field([], description="Examples; the file is refused if the rule fires on one.")
    names: list[Phrase] = Field([], description="What a critic would call it, besides the rule's own name.")
    plant: Plant | None = None
    reference: Reference | None = None


class Rules(Table):
    scope: Source | None = Field(None, description='"fenced", or a pattern whose first group is the judged part.')
    filler: list[str] = Field([], description="Harmless sentences that pad a clean text to a planted one's length.")
    rules: dict[str, Rule] = Field(max_length=MAX_RULES)

    @field_validator("rules")
    @classmethod
    def _named(cls, rules: dict[str, Rule]) -> dict[str, Rule]:
        if any(not name.strip() or len(name) > 100 for name in rules):
            raise ValueError(say("audit.rules.name"))
        return rules

    @property
    def sha256(self) -> str:
        """Of what the file says, so that comments, encoding and line ends do not count."""
        said = self.model_dump(mode="json", exclude_defaults=True)
        return hashlib.sha256(orjson.dumps(said, option=orjson.OPT_SORT_KEYS)).hexdigest()

    def find(self, prose: Prose) -> dict[str, list[ProseSpan]]:
        return {name: rule.find(prose, f"rules.{name}") for name, rule in self.rules.items()}

    def count(self, prose: Prose) -> dict[str, int]:
        """The hits of the rules that fire."""
        return {name: len(hits) for name, hits in self.find(prose).items() if hits}


def load_rules(path: Path, scope: str | None = None) -> Rules:
    """`scope`, if given, takes the place of the file's."""
    rules = validate(Rules, read_toml(path) | ({"scope": scope} if scope else {}), path)
    try:
        problems = [Problem(path, place, cause) for place, cause in _faults(rules)]
    except RunawayError as error:
        problems = [Problem(path, "", str(error))]
    if problems:
        raise InputError(*problems)
    return rules


def _faults(rules: Rules) -> Iterator[tuple[str, str]]:
    if not rules.rules:
        yield "rules", say("audit.rules.none")
    for name, rule in rules.rules.items():
        place = f"rules.{name}"
        for key, matcher in ((place, rule), (f"{place}.reference", rule.reference)):
            if matcher and all(any(search(matcher.patterns[0], text, key)) for text in ("", "\0")):
                yield f"{key}.pattern", say("audit.rules.always")
        for example in rule.must_fire:
            if not rule.find(Prose.of(example), place):
                yield f"{place}.must_fire", say("audit.rules.must_fire", example=example)
        for example in rule.must_not_fire:
            if rule.find(Prose.of(example), place):
                yield f"{place}.must_not_fire", say("audit.rules.must_not_fire", example=example)
        for sentence in rule.plant.sentences if rule.plant else ():
            if (fired := rules.count(Prose.of(sentence))) != {name: 1}:
                yield f"{place}.plant.sentences", say("audit.rules.sentence", sentence=sentence, hits=listed(fired))
    for sentence in rules.filler:
        prose = Prose.of(sentence)
        if (fired := rules.count(prose)) or not prose.words:
            yield "filler", say("audit.rules.filler", sentence=sentence, hits=listed(fired))


def listed(hits: dict[str, int]) -> str:
    return ", ".join(f"{name} ×{count}" for name, count in hits.items()) or say("audit.rules.no_hits")
