"""The question types: how each is declared, and what counts as an answer to it."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from prober.files.toml import Table
from prober.records import Answer, Scalar
from prober.study.figures import DateOrder, DecimalMark, date_readings
from prober.wording import say

# What goes on the wire as written: a string, or any structure.
Content = str | dict[str, Any] | list[Any]


class _Question(Table):
    instructions: Content | None = Field(None, description="What to decide. Sent as written.")
    label: str | Literal[False] | None = Field(
        None, description="The label's column; by default the question's name. false: asked, but not scored."
    )
    only_if: dict[str, Scalar | list[Scalar]] = Field(
        {}, description="Always asked, but set to null unless these earlier questions have these answers."
    )

    def applies(self, values: Mapping[str, Any]) -> bool:
        """Whether `only_if` holds, given the other questions' labels or answers."""
        return all(
            values.get(name) in wanted if isinstance(wanted, list) else values.get(name) == wanted
            for name, wanted in self.only_if.items()
        )


class Choice(_Question):
    type: Literal["choice"] = "choice"
    criteria: dict[str, Content] = Field(min_length=1, max_length=1000, description="Option name to its meaning.")
    options_from: str | None = Field(None, description="A column that narrows the options, sample by sample.")
    confusions: list[tuple[str, str]] = Field([], description="Pairs of options whose mix-ups are counted apart.")

    def accepts(self, value: object) -> bool:
        return isinstance(value, str) and value in self.criteria

    def narrowed(self, options: list[str]) -> "Choice":
        return self.model_copy(update={"criteria": {name: self.criteria[name] for name in options}})


class Score(_Question):
    type: Literal["score"] = "score"
    criteria: list[Content] = Field(min_length=2, max_length=101, description="The levels, lowest first.")

    def accepts(self, value: object) -> bool:
        return type(value) is int and 0 <= value < len(self.criteria)


class Noul(_Question):
    type: Literal["noul"] = "noul"
    criteria: dict[Literal["true", "false"], Content] | None = Field(None, description="What each side means.")

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if not self.instructions and not self.criteria:
            raise ValueError(say("study.check.noul_asks_nothing"))
        return self

    def accepts(self, value: object) -> bool:
        return isinstance(value, bool)


class Text(_Question):
    """Free text, graded by normalised match against the accepted answers."""

    type: Literal["text"] = "text"

    def accepts(self, value: object) -> bool:
        return isinstance(value, str)


class Tags(_Question):
    """Any number of the options. The set is graded whole."""

    type: Literal["tags"] = "tags"
    criteria: dict[str, Content] = Field(min_length=1, max_length=1000, description="Tag name to its meaning.")

    def accepts(self, value: object) -> bool:
        return isinstance(value, list) and value == [tag for tag in self.criteria if tag in value]


class Number(_Question):
    """A figure, compared by value."""

    type: Literal["number"] = "number"
    minimum: float | None = None
    maximum: float | None = None
    decimal_mark: DecimalMark | None = Field(
        None,
        description="Settles 1.234 and 1,234, in labels and answers. By default the other labels show it.",
        exclude_if=lambda mark: mark is None,  # stored runs know a question by its dump, which had no such key
    )

    def accepts(self, value: object) -> bool:
        if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < math.inf:
            return False
        return (self.minimum is None or value >= self.minimum) and (self.maximum is None or value <= self.maximum)


class Date(_Question):
    """A calendar day, compared by value. It is held as YYYY-MM-DD."""

    type: Literal["date"] = "date"
    order: DateOrder | None = Field(
        None, description="Settles 01/02/2024, in labels and answers. By default the other labels show it."
    )

    def accepts(self, value: object) -> bool:
        return isinstance(value, str) and value in date_readings(value).values()


Question = Annotated[Choice | Score | Noul | Text | Tags | Number | Date, Field(discriminator="type")]
Questions = Mapping[str, Question]


def enforce_only_if(questions: Questions, answers: dict[str, Answer]) -> None:
    """Null, in place, each answer whose condition the model's other answers do not meet."""
    for name, question in questions.items():
        if question.only_if and not question.applies({other: answers[other]["value"] for other in question.only_if}):
            answer = answers[name]
            if answer["value"] is not None:
                answer["raw_value"], answer["value"] = answer["value"], None
