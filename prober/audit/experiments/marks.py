"""A critic's marks and remarks, read from one stage's run folder."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Self

from prober.audit.plan import MARK, REMARKS, Planting
from prober.audit.spec import Scale
from prober.records import Answer, Rate
from prober.store.folder import RunFolder, read_lines
from prober.study.questions import Choice, Question, Score


@dataclass(frozen=True)
class CriticReview:
    mark: float
    passed: bool
    remarks: str | None


@dataclass(frozen=True)
class Runs:
    """The repeats of one text, or of several. A run without a review neither passes nor fails, and still counts."""

    planned: int
    reviews: list[CriticReview]
    unavailable: int = 0
    text: str = ""  # what was judged

    @classmethod
    def pooled(cls, several: Iterable[Self]) -> Self:
        parts = list(several)
        reviews = [review for part in parts for review in part.reviews]
        return cls(sum(part.planned for part in parts), reviews, sum(part.unavailable for part in parts))

    @property
    def marks(self) -> list[float]:
        return [review.mark for review in self.reviews]

    @property
    def mean(self) -> float | None:
        return fmean(self.marks) if self.reviews else None

    @property
    def passed(self) -> Rate:
        return Rate(sum(review.passed for review in self.reviews), self.planned, "planned runs")

    @property
    def failed(self) -> Rate:
        return Rate(len(self.reviews) - self.passed.hits, self.planned, "planned runs")

    @property
    def answered(self) -> Rate:
        return Rate(len(self.reviews), self.planned, "planned runs")


@dataclass(frozen=True)
class Ladder:
    """What the critic said of one base: clean, padded, and at each dose."""

    clean: Runs
    control: Runs | None
    doses: dict[int, Runs]

    @classmethod
    def of(cls, planting: Planting, runs: Mapping[str, Runs]) -> "Ladder":
        doses = {dose: runs[sample] for dose, sample in planting.doses.items()}
        return cls(runs[planting.base], runs[planting.control] if planting.control else None, doses)

    @property
    def top(self) -> Runs:
        return self.doses[max(self.doses)]

    @property
    def unplanted(self) -> list[Runs]:
        return [self.clean, self.control] if self.control else [self.clean]

    @property
    def cells(self) -> list[Runs]:
        return [*self.unplanted, *self.doses.values()]


def mostly(rate: Rate) -> bool:
    return 2 * rate.hits > rate.total


def read_runs(stage: RunFolder, scale: Scale, repeats: int = 1) -> dict[str, Runs]:
    """By sample id. A text that has not been sent yet has planned runs and no reviews."""
    runs: dict[str, Runs] = defaultdict(lambda: Runs(repeats, []))
    if not stage.exists():
        return runs
    question = stage.manifest().study.questions[MARK]
    reviews: dict[str, list[CriticReview | None]] = defaultdict(list)
    for trial in sorted(stage.trials(), key=lambda trial: trial["repeat"]):
        if trial["repeat"] <= repeats:
            reviews[trial["sample"]].append(_review(trial["answers"] or {}, scale, question))
    # The judged text is a state's last field.
    texts = {row["sample"]: [*row["state"].values()][-1] for row in read_lines(stage.states_path)}
    for sample, found in reviews.items():
        runs[sample] = Runs(repeats, [review for review in found if review], found.count(None), texts.get(sample, ""))
    return runs


def _review(answers: dict[str, Answer], scale: Scale, question: Question) -> CriticReview | None:
    value = answers[MARK]["value"] if MARK in answers else None
    if isinstance(question, Choice) and isinstance(value, str):
        mark = {0: 1, 1: 0}.get([*question.criteria].index(value), 0.5)
    elif isinstance(value, int | float):
        mark = scale.mark_of(answers[MARK].get("score", value)) if isinstance(question, Score) else float(value)
    else:
        return None
    remarks = answers[REMARKS]["value"] if REMARKS in answers else None
    return CriticReview(mark, scale.passes(mark), None if remarks is None else str(remarks))
