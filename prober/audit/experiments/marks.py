"""A critic's marks and remarks, read from one stage's run folder."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean
from typing import Self

from prober.audit.plan import MARK, REMARKS
from prober.audit.spec import Scale
from prober.records import Answer, Rate
from prober.store.folder import RunFolder


@dataclass(frozen=True)
class Review:
    mark: float
    passed: bool
    remarks: str | None


@dataclass(frozen=True)
class Runs:
    """The repeats of one text, or of several. A run without a review neither passes nor fails, and still counts."""

    planned: int
    reviews: list[Review]
    unavailable: int = 0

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


def mostly(rate: Rate) -> bool:
    return 2 * rate.hits > rate.total


def read_runs(stage: RunFolder, scale: Scale, repeats: int = 1) -> dict[str, Runs]:
    """By sample id. A text that has not been sent yet has planned runs and no reviews."""
    reviews: dict[str, list[Review | None]] = defaultdict(list)
    as_level = stage.exists() and stage.manifest().study.questions[MARK].type == "score"
    for trial in sorted(stage.trials(), key=lambda trial: trial["repeat"]):
        if trial["repeat"] <= repeats:
            reviews[trial["sample"]].append(_review(trial["answers"] or {}, scale, as_level))
    runs = {
        sample: Runs(repeats, [review for review in found if review], found.count(None))
        for sample, found in reviews.items()
    }
    return defaultdict(lambda: Runs(repeats, []), runs)


def _review(answers: dict[str, Answer], scale: Scale, as_level: bool) -> Review | None:
    value = answers[MARK]["value"] if MARK in answers else None
    if not isinstance(value, int | float):
        return None
    mark = scale.mark_of(answers[MARK].get("score", value)) if as_level else float(value)
    remarks = answers[REMARKS]["value"] if REMARKS in answers else None
    return Review(mark, scale.passes(mark), None if remarks is None else str(remarks))
