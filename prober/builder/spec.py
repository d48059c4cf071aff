"""The build file."""

import math
from typing import Annotated, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from prober.files.toml import RelativePath, Table
from prober.records import Value
from prober.study.targets import TargetSpec
from prober.wording import say

MAX_PLANNED = 1_000_000
MAX_LENGTH = 100_000
SPARE_PERCENT = 15

Length = Annotated[int, Field(ge=1, le=MAX_LENGTH)]


class Lengths(Table):
    quartiles: tuple[Length, Length, Length] | None = Field(
        None, description="P25, median and P75 in characters; by default the anchor's, else 6, 15 and 40."
    )
    shares: tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat, NonNegativeFloat] = Field(
        (1, 1, 1, 1), description="How the plan is spread over the four bands that the quartiles make."
    )

    @model_validator(mode="after")
    def _make_sense(self) -> Self:
        if self.quartiles and list(self.quartiles) != sorted(self.quartiles):
            raise ValueError(say("corpus.file.quartiles"))
        if not any(self.shares):
            raise ValueError(say("corpus.file.shares"))
        return self


class _Sized(Table):
    min_length: Length = 1
    max_length: Length = MAX_LENGTH

    @model_validator(mode="after")
    def _leaves_room(self) -> Self:
        if self.min_length > self.max_length:
            raise ValueError(say("corpus.file.lengths"))
        return self


class Kind(_Sized):
    """One combination of labels that replies are written for."""

    labels: dict[str, Value] = Field(min_length=1)
    brief: str | None = Field(None, description="What the writer is to do, beyond the study's criteria.")


class Persona(_Sized):
    voice: str
    fits: list[str] | None = Field(None, description="The kinds that it can write; by default all.")
    tags: list[str] = Field([], description="Given to its samples, for the error examples.")
    weight: PositiveFloat = Field(1, description="How often it takes a turn among the personas that fit.")


class Stratum(Table):
    count: PositiveInt = Field(le=MAX_PLANNED, description="The samples wanted.")
    planned: PositiveInt | None = Field(None, description="The replies to ask for; by default 15% more.")
    quotas: dict[str, PositiveFloat] = Field({}, description="Kind to its share, on any scale; by default all alike.")

    @property
    def size(self) -> int:
        return self.planned or self.count + math.ceil(self.count * SPARE_PERCENT / 100)

    @model_validator(mode="after")
    def _plans_enough(self) -> Self:
        if self.size < self.count:
            raise ValueError(say("corpus.file.planned"))
        return self


class Reviewer(Table):
    target: TargetSpec
    description: str | None = Field(None, description="Who or what it is, for the card.")


class Writer(Reviewer):
    instructions: str = Field(description="The situation, the language and the house rules.")


class BuildSpec(Table):
    study: RelativePath = Field(description="Gives the questions, the columns and the anchor.")
    pool: RelativePath | None = Field(None, description="A row a prompt; not needed when the text is the whole state.")
    output: RelativePath
    disputed: RelativePath | None = Field(None, description="By default disputed.jsonl, beside the output.")
    text: str = Field("", description="The state column that the writer fills; by default the only one.")
    seed: int = 0
    unquoted: list[str] | None = Field(
        None, description="Pool columns that a reply may not quote; by default every state column that holds a list."
    )
    names: RelativePath | None = Field(None, description="Names, places and employers to keep out, one a line.")
    repeatable_words: int = Field(
        4, ge=0, description="A reply of at most this many words may recur under other prompts."
    )
    particles: str = Field("啊吧呢吗嘛呀哦噢啦呗哈嗯哎唉呃喔咯哇", description="The characters counted as particles.")
    notes: list[str] = Field([], description="Put at the top of the card.")
    lengths: Lengths = Field(default_factory=Lengths)
    writer: Writer
    reviewer: Reviewer
    strata: dict[str, Stratum] = Field(min_length=1)
    additions: list[dict[str, dict[str, PositiveInt]]] = Field(
        [], description="Each gives a stratum's kinds more replies, and leaves the plan before it as it is."
    )
    kinds: dict[str, Kind] = Field({}, description="By default one for each answer to the only labelled question.")
    personas: dict[str, Persona] = Field({"plain": Persona(voice="An ordinary person, typing as usual.")}, min_length=1)

    @property
    def added(self) -> list[tuple[str, dict[str, int]]]:
        """A stratum, and the replies to add to it by kind, in the file's order."""
        return [entry for addition in self.additions for entry in addition.items()]

    @property
    def added_kinds(self) -> set[str]:
        """Those that only additions use."""
        in_quotas = {kind for stratum in self.strata.values() for kind in stratum.quotas}
        return {kind for _, sizes in self.added for kind in sizes} - in_quotas

    def planned(self, stratum: str) -> int:
        return self.strata[stratum].size + sum(sum(sizes.values()) for name, sizes in self.added if name == stratum)

    @model_validator(mode="after")
    def _stays_in_bounds(self) -> Self:
        if sum(map(self.planned, self.strata)) > MAX_PLANNED:
            raise ValueError(say("corpus.file.too_many", limit=MAX_PLANNED))
        return self
