"""The study file as a whole."""

from collections.abc import Iterator, Mapping
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, PositiveInt

from prober.files.text import known_encoding
from prober.files.toml import RelativePath, Table
from prober.records import Label
from prober.study.gates import Gates
from prober.study.questions import Question
from prober.study.targets import AnswerColumns, RecordedTarget, TargetSpec

Role = Literal["test", "anchor", "report"]
Encoding = Annotated[str, AfterValidator(known_encoding)]


class Columns(Table):
    state: list[str] = Field(min_length=1, description="The columns sent to targets, as an object in this order.")
    id: str | None = Field(None, description="By default the column `id`, else the row number.")
    stratum: str | None = Field(None, description="Accuracy is gated in each stratum.")
    cluster: str | None = Field(None, description="Samples that share an origin; the bounds allow for it.")
    tags: str | None = Field(None, description="The tags that the error examples group by.")


class Source(Table):
    path: RelativePath
    role: Role = Field("test", description="test is gated, anchor is real traffic, report is only shown.")
    private: bool = Field(False, description="Its text stays out of the run folder, logs and reports.")
    sheet: str | None = Field(
        None, description="A sheet of a workbook, or a split of a JSON file; by default the one that fits."
    )
    encoding: Encoding | None = Field(None, description="Of a text file; by default UTF-8, or else detected.")


class ReportOptions(Table):
    language: Literal["en", "zh"] = "en"
    causes: dict[str, list[str]] = Field({}, description="The error examples' causes, each with its tags.")
    uncompared: list[str] = Field(
        [], description="What today's replies hold beyond the questions; said beside the plan."
    )


class Settings(Table):
    """The part of a study that the run folder keeps as it is."""

    name: str = Field(pattern=r"^\w[\w .-]*$", max_length=100, description="Names the run folder.")
    seed: int = Field(0, description="Fixes the order in which samples are sent.")
    currency: str = Field("USD", max_length=8)
    monthly_volume: PositiveInt | None = Field(None, description="Requests a month; turns a saving into money.")
    samples: Columns
    questions: dict[str, Question] = Field(min_length=1, max_length=400)
    gates: Gates = Field(default_factory=Gates)
    report: ReportOptions = Field(default_factory=ReportOptions)
    declared_difference: str | None = Field(
        None, description="A difference in the targets' material that is the subject of the experiment."
    )

    @property
    def label_columns(self) -> dict[str, str]:
        """The column of each question that is scored."""
        return {name: q.label or name for name, q in self.questions.items() if q.label is not False}

    def can_be_labelled(self, name: str, labels: Mapping[str, Label]) -> bool:
        """Whether a question's `only_if` holds. One on a question that has no labels cannot be checked against them."""
        question = self.questions[name]
        return question.applies(labels) or any(
            other not in self.questions or self.questions[other].label is False for other in question.only_if
        )

    def rules_out(self, name: str, labels: Mapping[str, Label]) -> bool:
        """Whether these labels show that a question's `only_if` fails. A label that is only missing shows nothing."""
        for other, wanted in self.questions[name].only_if.items():
            if other in labels:
                if labels[other] not in (wanted if isinstance(wanted, list) else [wanted]):
                    return True
            # A faulty study may name a later question, or none.
            elif other in takewhile(name.__ne__, self.questions) and self.rules_out(other, labels):
                return True
        return False


class StudySpec(Settings):
    """A replacement study: its samples, questions, targets and gates."""

    corrections: RelativePath | None = Field(None, description="The dispute table: corrections to frozen labels.")
    sources: dict[str, Source] = Field(min_length=1)
    targets: dict[str, TargetSpec] = Field(min_length=1)

    def incumbent_columns(self, question: str) -> Iterator[tuple[str, Path, str]]:
        """Each recorded incumbent's name, its file, and the column there that holds its answers to this question."""
        replaced = {target.replaces for target in self.targets.values()}
        for name, target in self.targets.items():
            if isinstance(target, RecordedTarget) and name in replaced:
                columns = target.columns.answers.get(question) if target.columns.answers else f"answers.{question}"
                if column := columns.value if isinstance(columns, AnswerColumns) else columns:
                    yield name, target.path, column
