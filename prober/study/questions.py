"""The question types: how each is declared, and what counts as an answer to it."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from prober.files.toml import Table
from prober.records import Answer, Value

# What goes on the wire as written: a string, or any structure.
Content = str | dict[str, Any] | list[Any]


class _Question(Table):
    instructions: Content | None = Field(None, description="What to decide. Sent as written.")
    label: str | Literal[False] | None = Field(
        None, description="The label's column; by default the question's name. false: asked, but not scored."
    )
    only_if: dict[str, Value | list[Value]] = Field(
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
            raise ValueError("a noul question needs instructions or criteria")
        return self

    def accepts(self, value: object) -> bool:
        return isinstance(value, bool)


class Text(_Question):
    """Free text, graded by normalised match against the accepted answers."""

    type: Literal["text"] = "text"

    def accepts(self, value: object) -> bool:
        return isinstance(value, str)


class Number(_Question):
    """A figure on a stated scale, such as a critic's mark. Audits ask it; it is never graded against a label."""

    type: Literal["number"] = "number"
    label: Literal[False] = False
    minimum: float
    maximum: float

    def accepts(self, value: object) -> bool:
        return isinstance(value, int | float) and not isinstance(value, bool) and self.minimum <= value <= self.maximum


Question = Annotated[Choice | Score | Noul | Text | Number, Field(discriminator="type")]
Questions = Mapping[str, Question]


def enforce_only_if(questions: Questions, answers: dict[str, Answer]) -> None:
    """Null, in place, each answer whose condition the model's other answers do not meet."""
    for name, question in questions.items():
        if question.only_if and not question.applies({other: answers[other]["value"] for other in question.only_if}):
            answer = answers[name]
            if answer["value"] is not None:
                answer["raw_value"], answer["value"] = answer["value"], None
