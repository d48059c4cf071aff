"""The audit file."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from prober.audit.rules.patterns import Source
from prober.files.toml import RelativePath, Table
from prober.study.targets import TargetSpec
from prober.text import suggest

MAX_LEVELS = 10  # of a Score question on Jev

# Critics and writers name folders.
Name = Annotated[str, Field(pattern=r"^\w[\w.-]*$", max_length=60)]
Paths = Annotated[list[RelativePath], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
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
            raise ValueError("minimum must be below maximum; `better` says which end is good")
        if not self.minimum <= self.pass_at <= self.maximum or self.pass_at == self.worst:
            raise ValueError("pass_at must lie on the scale and leave some mark that fails")
        if len(self.levels) == 1 or len(self.levels) > MAX_LEVELS:
            raise ValueError(f"give 2 to {MAX_LEVELS} levels")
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

    def __str__(self) -> str:
        low, high = ("best", "worst") if self.better == "lower" else ("worst", "best")
        return f"{self.minimum:g} ({low}) to {self.maximum:g} ({high})"


class Experiments(Table):
    doses: Annotated[list[Dose], AfterValidator(lambda doses: sorted(set(doses)))] = Field([1, 2, 4, 8], min_length=1)
    repeats: int = Field(3, ge=2, le=100, description="Of each clean and planted text.")
    same_text_repeats: int = Field(12, ge=2, le=1000, description="Of each text in the repeatability experiment.")
    rounds: int = Field(2, ge=1, le=2, description="Of rewriting, at most.")


class AuditSpec(Table):
    name: str = Field(pattern=r"^\w[\w .-]*$", max_length=80)
    rules: RelativePath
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

    @model_validator(mode="after")
    def _holds_together(self) -> Self:
        if not self.drafts and not self.bases:
            raise ValueError("name some texts: drafts, bases or both")
        if self.instructions and self.instructions_file:
            raise ValueError("give instructions or instructions_file, not both")
        for name in self.without_remarks:
            if name not in self.critics:
                raise ValueError(f"without_remarks: there is no critic {name!r}; {suggest(name, self.critics)}")
        for table, targets in (("critics", self.critics), ("writers", self.writers)):
            for name, target in targets.items():
                if target.replaces:
                    raise ValueError(f"{table}.{name}.replaces: an audit shows its {table} side by side; remove it")
                if target.kind == "recorded":
                    raise ValueError(f"{table}.{name}: an audit makes its own texts, so no recording has their answers")
                if table == "writers" and target.kind in ("systemone", "decisions", "local"):
                    raise ValueError(f"writers.{name}: a {target.kind} target cannot write text")
        return self
