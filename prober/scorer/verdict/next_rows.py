"""The rows most worth a label, for a run that is loaded once and labelled row by row."""

from dataclasses import dataclass

from prober.records import Decision, Label
from prober.scorer.verdict.results import Action


@dataclass(frozen=True, slots=True)
class NextRow:
    position: int  # the sample's row in labels.jsonl
    # Each question to ask, in the study's order, with the different values that the models gave, as trials.jsonl has
    # them. Their order does not tell who gave which.
    disputed: dict[str, list[Label]]


@dataclass(frozen=True, slots=True)
class Standing:
    """Where one candidate stands."""

    decision: Decision
    action: Action  # the most that it is certified for
    share: float


@dataclass(frozen=True, slots=True)
class Progress:
    labelled: int  # rows that have a chosen label
    open: int  # rows that a label could still help on
    expected: int  # of those, about how many more it will take
    settled: bool  # no further label can improve a plan
    candidates: dict[str, Standing]
    summary: str  # a Message that names no winner of any row
