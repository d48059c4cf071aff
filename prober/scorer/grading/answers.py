"""One target's marked answers, as arrays with a place for every sample, answered or not. Unknown figures are NaN."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from prober.records import Value
from prober.scorer.grading.columns import (
    DIGITS,
    codes,
    confidence_column,
    graded,
    key_column,
    matches,
    record_confidence,
    record_right,
)
from prober.scorer.grading.known import Known, known_marks
from prober.scorer.metrics.results import Progress
from prober.scorer.stats import Flags, Floats, Ints
from prober.store.chosen import ChosenLabel
from prober.store.frames import stored_value
from prober.store.manifest import Manifest, TargetRecord
from prober.study.questions import Question, Questions


@dataclass(frozen=True)
class GradedQuestion:
    """The first repeat's answers to one question."""

    question: Question
    labels: pl.Series
    values: pl.Series
    label_codes: Ints  # the `codes` of both; -1 throughout for a question with no options
    value_codes: Ints
    keys: pl.Series  # equal where two targets gave the same answer; null where there is none
    labelled: Flags  # planned, and with a label
    right: Flags
    nulled: Flags  # by `only_if`
    said_right: Flags  # before `only_if`
    confidence: Floats
    derived: bool
    top: Floats
    brier: Floats
    # These three count chosen labels too, so they bound differences and never give an accuracy.
    known_right: Flags
    known_wrong: Flags  # with neither, it is unknown: there is no label, or no answer
    not_applicable: Flags  # the labels show that `only_if` does not hold

    def same_as(self, other: "GradedQuestion") -> Flags:
        """Whether both gave the same value, after `only_if`. Two nulls are the same, so check `answered` as well."""
        ours, theirs = self.keys, other.keys
        if ours.dtype != theirs.dtype:  # two runs may list their options differently
            ours, theirs = ours.cast(pl.String), theirs.cast(pl.String)
        return _flags(ours.eq_missing(theirs))

    def value_at(self, row: int) -> Value | None:
        """As trials.jsonl has it."""
        return stored_value(self.question, self.values[int(row)])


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
    known_right: Flags  # on every question that applies, chosen labels counted
    known_wrong: Flags  # on some question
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

    def with_chosen(self, chosen: Iterable[ChosenLabel]) -> Self:
        """With these chosen labels in place of any earlier ones. Only what is `known` changes."""
        known = known_marks(self.marks, self.answered, chosen)
        marks = {name: replace(each, **known[name]._asdict()) for name, each in self.marks.items()}
        records: dict[str, Any] = _known_records(marks, len(self.planned))
        return replace(self, marks=marks, **records)

    def aligned(self, name: str, rows: Ints, questions: list[str]) -> Self:
        """These samples and questions alone, in this order, to be set against the answers of another run."""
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
        answered = _flags(trials["status"][first] == "ok")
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
        ).with_chosen(())


def _whole_records(marks: dict[str, GradedQuestion], size: int) -> dict[str, Flags]:
    rights = (_where(each.labelled, pl.Series(each.right)).alias(name) for name, each in marks.items())
    right = pl.DataFrame(height=size).with_columns(right=record_right(rights))["right"]
    return {"labelled": _flags(right.is_not_null()), "right": _flags(right), **_known_records(marks, size)}


def _known_records(marks: dict[str, GradedQuestion], size: int) -> dict[str, Flags]:
    right, wrong = np.full(size, bool(marks)), np.zeros(size, bool)
    for each in marks.values():
        right &= each.known_right | each.not_applicable
        wrong |= each.known_wrong
    return {"known_right": right, "known_wrong": wrong}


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
    # On a short column, indexing takes a twentieth of the time of `gather`, which plans a query.
    values, raw, reported, top, brier = (
        trials[f"{part}:{name}"][rows] for part in ("value", "raw", "confidence", "top", "reduced")
    )
    confidence = confidence_column(question, reported, top)
    right = _flags(matches(question, truth, values))
    return GradedQuestion(
        question=question,
        labels=truth,
        values=values,
        label_codes=codes(truth),
        value_codes=codes(values),
        keys=key_column(question, values),
        labelled=planned & _flags(truth.is_not_null()),
        right=right,
        nulled=_flags(raw.is_not_null()),
        said_right=right | _flags(matches(question, truth, raw)),
        confidence=_floats(confidence),
        derived=confidence.null_count() < reported.null_count(),
        top=_floats(top.round(DIGITS)),
        brier=_floats(brier),
        **Known(*[np.broadcast_to(False, len(values))] * 3)._asdict(),
    )


def _agreement(
    questions: Questions, record: TargetRecord, trials: pl.DataFrame, rows: list[pl.Series], size: int
) -> Flags:
    agrees = np.ones(size, bool)

    def keys(taken: pl.Series) -> list[pl.Series]:
        return [key_column(question, trials[f"value:{name}"][taken]) for name, question in questions.items()]

    first = keys(rows[0]) if len(rows) > 1 else []
    for count, later in zip(record.passes[1:], rows[1:], strict=True):
        same = _flags(trials["status"][later] == "ok")
        for before, after in zip(first, keys(later), strict=True):
            same = same & _flags(before.eq_missing(after))
        agrees[:count] &= same[:count]
    return agrees


def _where(keep: Flags, values: pl.Series) -> pl.Series:
    return pl.select(pl.when(pl.Series(keep)).then(values)).to_series()


def _flags(values: pl.Series) -> Flags:
    return (values.fill_null(False) if values.has_nulls() else values).to_numpy()


def _floats(values: pl.Series) -> Floats:
    if values.null_count() == len(values):
        return np.broadcast_to(np.nan, len(values))  # takes no memory
    return values.to_numpy()
