"""The audit file."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from prober.audit.rules.patterns import Phrase, Source
from prober.files.toml import RelativePath, Table
from prober.study.targets import TargetSpec
from prober.text import normalise, suggest
from prober.wording import Language, say

MAX_LEVELS = 10  # of a Score question on Jev


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


# Critics and writers name folders.
Name = Annotated[str, Field(pattern=r"^\w[\w.-]*$", max_length=60)]
Paths = Annotated[list[RelativePath], BeforeValidator(_listed)]
Dose = Annotated[int, Field(ge=1, le=64)]

REWRITE = (
    "Rewrite the draft so that it answers the feedback. Keep its meaning, its language and roughly its length. "
    "Reply with the rewritten text alone."
)


class Scale(Table):
    minimum: float
    maximum: float
    better: Literal["lower", "higher"]
    pass_at: float = Field(description="This mark and any better one pass. The critic is not told.")
    levels: list[str] = Field([], description="For a Score question: evenly spaced levels, the minimum first.")

    @model_validator(mode="after")
    def _can_pass_and_fail(self) -> Self:
        if self.minimum >= self.maximum:
            raise ValueError(say("audit.spec.minimum"))
        if not self.minimum <= self.pass_at <= self.maximum or self.pass_at == self.worst:
            raise ValueError(say("audit.spec.pass_at"))
        if len(self.levels) == 1 or len(self.levels) > MAX_LEVELS:
            raise ValueError(say("audit.spec.levels", most=MAX_LEVELS))
        return self

    @property
    def width(self) -> float:
        return self.maximum - self.minimum

    @property
    def sign(self) -> int:
        """Times a mark or a change in one, it makes more mean worse."""
        return 1 if self.better == "lower" else -1

    @property
    def worst(self) -> float:
        return self.maximum if self.better == "lower" else self.minimum

    @property
    def level_count(self) -> int:
        whole = self.width.is_integer() and 1 < self.width < MAX_LEVELS
        return len(self.levels) or (int(self.width) + 1 if whole else MAX_LEVELS)

    def mark_of(self, level: float) -> float:
        # Rounded, or a level that stands for the pass mark could miss it by a last digit.
        return round(self.minimum + level * self.width / (self.level_count - 1), 9)

    def level_of(self, mark: float) -> int:
        return round((mark - self.minimum) / self.width * (self.level_count - 1))

    def passes(self, mark: float) -> bool:
        return self.sign * mark <= self.sign * self.pass_at

    @property
    def in_words(self) -> str:
        return say(f"audit.scale.{self.better}", minimum=self.minimum, maximum=self.maximum)

    def __str__(self) -> str:
        """As critics are told it, whatever the user's language."""
        low, high = ("best", "worst") if self.better == "lower" else ("worst", "best")
        return f"{self.minimum:g} ({low}) to {self.maximum:g} ({high})"


# A verdict as a mark: 1 for the first of `verdicts`, 0 for the second.
VERDICT_SCALE = {"minimum": 0, "maximum": 1, "better": "higher", "pass_at": 1}


class Pairs(Table):
    path: RelativePath = Field(description="A table with a good and a bad text in each row.")
    good: str = "good"
    bad: str = "bad"
    defect: str | None = Field(None, description="The column that names each bad text's defect.")
    filler: list[Phrase] = Field([], description="Sentences that say nothing, to pad with; by default the text again.")


class Experiments(Table):
    doses: Annotated[list[Dose], AfterValidator(lambda doses: sorted(set(doses)))] = Field([1, 2, 4, 8], min_length=1)
    repeats: int = Field(3, ge=2, le=100, description="Of each clean and planted text.")
    same_text_repeats: int = Field(12, ge=2, le=1000, description="Of each text in the repeatability experiment.")
    rounds: int = Field(2, ge=1, le=2, description="Of rewriting, at most.")


class AuditSpec(Table):
    name: str = Field(pattern=r"^\w[\w .-]*$", max_length=80)
    language: Language = Field("en", description="Of the report.")
    rules: RelativePath | None = None
    pairs: Pairs | None = None
    columns: list[str] = Field([], description="More columns of the tables, which critics get beside the text.")
    shown_as: Annotated[list[str], BeforeValidator(_listed)] = Field(
        ["text"], min_length=1, max_length=2, description="The text's field. With two, the critic picks the better."
    )
    verdicts: list[Phrase] = Field([], description="In place of a scale: pass and fail, or first, second and a tie.")
    scope: Source | None = Field(None, description="Takes the place of the rules file's.")
    drafts: Paths = Field([], description="Real drafts, for the agreement and rewrite experiments.")
    bases: Paths = Field([], description="Clean texts to plant in; by default the first clean drafts.")
    published: Paths = Field([], description="Texts in which to look for the rules' blind spots.")
    instructions: str | None = Field(None, description="What every critic is told.")
    instructions_file: RelativePath | None = None
    rewrite_instructions: str = REWRITE
    scale: Scale
    experiments: Experiments = Field(default_factory=Experiments)
    critics: dict[Name, TargetSpec] = Field(min_length=1)
    without_remarks: list[str] = Field([], description="Chat or command critics that give only a mark.")
    writers: dict[Name, TargetSpec] = Field({}, description="Each rewrites the drafts on each critic's feedback.")
    currency: str = Field("USD", max_length=8)

    @property
    def pairwise(self) -> bool:
        return len(self.shown_as) == 2

    @model_validator(mode="before")
    @classmethod
    def _verdicts_as_marks(cls, data: Any) -> Any:
        if not isinstance(data, dict) or not data.get("verdicts"):
            return data
        if "scale" in data:
            raise ValueError(say("audit.spec.either", one="scale", other="verdicts"))
        return data | {"scale": VERDICT_SCALE}

    @model_validator(mode="after")
    def _holds_together(self) -> Self:
        if cause := next(self._faults(), None):
            raise ValueError(cause)
        return self

    def _faults(self) -> Iterator[str]:
        if not self.rules and (not self.pairs or self.drafts or self.bases or self.published or self.writers):
            yield say("audit.spec.no_rules")
        if self.rules and not self.drafts and not self.bases:
            yield say("audit.spec.no_texts")
        if self.pairwise and (self.rules or not self.verdicts):
            yield say("audit.spec.pairwise")
        if len(self.verdicts) == 1 or len(set(map(normalise, self.verdicts))) < len(self.verdicts):
            yield say("audit.spec.verdicts")
        if len({*self.columns, *self.shown_as}) < len(self.columns) + len(self.shown_as):
            yield say("audit.spec.field_twice")
        if self.pairs and (told := {self.pairs.bad, self.pairs.defect} & {*self.columns}):
            yield say("audit.spec.gives_away", column=told.pop())
        if self.instructions and self.instructions_file:
            yield say("audit.spec.either", one="instructions", other="instructions_file")
        for name in self.without_remarks:
            if name not in self.critics:
                yield say("audit.spec.no_critic", name=name, hint=suggest(name, self.critics))
        for table, targets in (("critics", self.critics), ("writers", self.writers)):
            for name, target in targets.items():
                if target.replaces:
                    yield say("audit.spec.replaces", table=table, name=name)
                if target.traits.replayed:
                    yield say("audit.spec.recorded", table=table, name=name)
                if table == "writers" and not target.traits.writes_text:
                    yield say("audit.spec.cannot_write", name=name, kind=target.kind)
                if target.traits.trained and (self.columns or self.verdicts):
                    yield say("audit.spec.local", name=name)
