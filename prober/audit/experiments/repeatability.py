"""Repeatability: the same text many times over."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import stdev

from prober.audit.experiments.evidence import mean_of
from prober.audit.experiments.marks import Runs
from prober.audit.plan import Repeated
from prober.records import Rate
from prober.scorer import stats
from prober.scorer.metrics.results import Estimate, Mean
from prober.wording import say


@dataclass(frozen=True)
class Spread:
    """The intervals are for more runs on this very text."""

    text: Repeated
    answered: Rate
    marks: list[float]
    mark: Mean | None
    lowest: float | None
    highest: float | None
    deviation: float | None
    passed: Rate
    flips: Estimate | None  # runs that do not give the commoner verdict, those without an answer included


@dataclass(frozen=True)
class Repeatability:
    texts: list[Spread]
    flipped: Rate  # texts that were both passed and failed
    thin: str


def repeatability(texts: list[Repeated], runs: Mapping[str, Runs]) -> Repeatability:
    flipped = sum(bool(runs[text.id].passed.hits and runs[text.id].failed.hits) for text in texts)
    bases = list(dict.fromkeys(text.base for text in texts))
    return Repeatability(
        [_spread(text, runs[text.id]) for text in texts],
        Rate(flipped, sum(len(runs[text.id].reviews) > 1 for text in texts), "texts answered twice or more"),
        say("audit.repeats.thin", bases=bases),
    )


def _spread(text: Repeated, runs: Runs) -> Spread:
    marks = runs.marks
    usual = max(runs.passed.hits, runs.failed.hits)
    return Spread(
        text=text,
        answered=runs.answered,
        marks=marks,
        mark=mean_of(marks),
        lowest=min(marks, default=None),
        highest=max(marks, default=None),
        deviation=stdev(marks) if len(marks) > 1 else None,
        passed=runs.passed,
        flips=stats.estimate(runs.planned - usual, runs.planned, "planned runs") if marks else None,
    )
