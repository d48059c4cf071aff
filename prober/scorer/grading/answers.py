"""One target's marked answers, as arrays with a place for every sample, answered or not. Unknown figures are NaN."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from prober.scorer.grading.columns import DIGITS, confidence_column, graded, record_confidence, right_column
from prober.scorer.grading.values import comparable
from prober.scorer.metrics.results import Progress
from prober.scorer.stats import Flags, Floats, Ints
from prober.store.manifest import Manifest, TargetRecord
from prober.study.questions import Question, Questions, Text


@dataclass(frozen=True)
class GradedQuestion:
    """The first repeat's answers to one question."""

    question: Question
    labels: pl.Series
    values: pl.Series
    labelled: Flags  # planned, and with a label
    right: Flags
    nulled: Flags  # by `only_if`
    said_right: Flags  # before `only_if`
    confidence: Floats
    derived: bool
    top: Floats
    brier: Floats


@dataclass(frozen=True)
class GradedAnswers:
    """Of the first repeat, apart from `repeats` and `agrees`."""

    name: str
    record: TargetRecord
    pending_trials: int  # of every repeat
    run_size: int  # the samples of its run, planned or not
    repeats: Ints  # how many are planned
    planned: Flags
    answered: Flags
    pending: Flags
    marks: dict[str, GradedQuestion]
    labelled: Flags  # for at least one question
    right: Flags  # on every labelled question
    confidence: Floats
    has_confidence: bool
    agrees: Flags  # repeated, and every repeat gave the same answers

    @property
    def wrong(self) -> Flags:
        """Answered, and wrongly. An outage is a miss but no error."""
        return self.labelled & self.answered & ~self.right

    @property
    def stopped_early(self) -> bool:
        return self.record.stop is not None and self.record.stop.cause == "early_stop"

    @property
    def pilot(self) -> bool:
        return bool(self.record.passes) and self.record.passes[0] < self.run_size

    @property
    def status(self) -> Progress:
        if self.record.passes and not self.pending_trials and not self.stopped_early:
            return "complete"
        if self.stopped_early:
            return "early_stop"
        return "blocked" if self.record.blocked else "unfinished" if self.record.passes else "not_run"

    def aligned(self, name: str, rows: Ints, questions: list[str]) -> Self:
        """These samples and questions alone, in this order, to be set against a sheet of another run."""
        marks = {key: replace(self.marks[key], **_taken(self.marks[key], rows)) for key in questions}
        taken: dict[str, Any] = _taken(self, rows) | _whole_records(marks, len(rows))
        return replace(self, name=name, marks=marks, **taken)

    @classmethod
    def of(cls, name: str, manifest: Manifest, labels: pl.DataFrame, trials: pl.DataFrame) -> Self:
        record, questions, size = manifest.targets[name], manifest.study.questions, labels.height
        rows = _rows(name, record, trials, size)
        first = rows[0] if rows else pl.repeat(None, size, dtype=pl.UInt32, eager=True)
        planned = np.arange(size) < (record.passes[0] if record.passes else 0)
        repeats = np.zeros(size, np.int32)
        for count in record.passes:
            repeats[:count] += 1
        answered = _flags(trials["status"].gather(first) == "ok")
        usable = _where(answered, first)

        marks = {key: _marks(key, q, labels, trials, usable, planned) for key, q in graded(questions).items()}
        fields = ((each.values, pl.Series(each.confidence, nan_to_null=True)) for each in marks.values())
        confidence = _floats(first.to_frame().with_columns(least=record_confidence(fields))["least"])
        return cls(
            name=name,
            record=record,
            pending_trials=sum(record.passes) - sum(each.count() for each in rows),
            run_size=size,
            repeats=repeats,
            planned=planned,
            answered=answered,
            pending=planned & _flags(first.is_null()),
            marks=marks,
            **_whole_records(marks, size),
            confidence=confidence,
            has_confidence=not np.isnan(confidence).all(),
            agrees=answered & (repeats > 1) & _agreement(questions, record, trials, rows, size),
        )


def _whole_records(marks: dict[str, GradedQuestion], size: int) -> dict[str, Flags]:
    labelled, missed = np.zeros(size, bool), np.zeros(size, bool)
    for each in marks.values():
        labelled |= each.labelled
        missed |= each.labelled & ~each.right
    return {"labelled": labelled, "right": labelled & ~missed}


def _taken(arrays: GradedQuestion | GradedAnswers, rows: Ints) -> dict[str, Any]:
    return {name: part[rows] for name, part in vars(arrays).items() if isinstance(part, np.ndarray | pl.Series)}


def _rows(name: str, record: TargetRecord, trials: pl.DataFrame, size: int) -> list[pl.Series]:
    """For each planned repeat, each sample's row in `trials`, or null."""
    own = trials.select("target", "repeat", "position").with_row_index().filter(pl.col("target") == name)
    found = []
    for repeat, count in enumerate(record.passes, 1):
        done = own.filter(pl.col("repeat") == repeat, pl.col("position") < count)
        rows = np.full(size, -1)
        rows[done["position"].to_numpy()] = done["index"].to_numpy()
        found.append(pl.Series(rows).cast(pl.UInt32, strict=False))
    return found


def _marks(
    name: str, question: Question, labels: pl.DataFrame, trials: pl.DataFrame, rows: pl.Series, planned: Flags
) -> GradedQuestion:
    truth = labels[f"label:{name}"]
    values, raw, reported, top, brier = (
        trials[f"{part}:{name}"].gather(rows) for part in ("value", "raw", "confidence", "top", "brier")
    )
    confidence = confidence_column(question, reported, top)
    right = _flags(right_column(question, truth, values))
    return GradedQuestion(
        question=question,
        labels=truth,
        values=values,
        labelled=planned & _flags(truth.is_not_null()),
        right=right,
        nulled=_flags(raw.is_not_null()),
        said_right=right | _flags(right_column(question, truth, raw)),
        confidence=_floats(confidence),
        derived=confidence.null_count() < reported.null_count(),
        top=_floats(top.round(DIGITS)),
        brier=_floats(brier),
    )


def _agreement(
    questions: Questions, record: TargetRecord, trials: pl.DataFrame, rows: list[pl.Series], size: int
) -> Flags:
    agrees = np.ones(size, bool)
    for count, later in zip(record.passes[1:], rows[1:], strict=True):
        same = _flags(trials["status"].gather(later) == "ok")
        for name, question in questions.items():
            before, after = trials[f"value:{name}"].gather(rows[0]), trials[f"value:{name}"].gather(later)
            if isinstance(question, Text):
                before, after = (texts.map_elements(comparable, pl.String) for texts in (before, after))
            same = same & _flags(before.eq_missing(after))
        agrees[:count] &= same[:count]
    return agrees


def _where(keep: Flags, values: pl.Series) -> pl.Series:
    return pl.select(pl.when(pl.Series(keep)).then(values)).to_series()


def _flags(values: pl.Series) -> Flags:
    return values.fill_null(False).to_numpy()


def _floats(values: pl.Series) -> Floats:
    if values.null_count() == len(values):
        return np.broadcast_to(np.nan, len(values))  # takes no memory
    return values.to_numpy()
