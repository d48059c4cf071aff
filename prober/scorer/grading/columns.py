"""What counts as right, and as an answer's confidence, over whole columns of a trials frame."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from prober.scorer.stats import Floats, Ints
from prober.study.questions import Noul, Number, Question, Questions, Tags, Text
from prober.study.values import TAG_SEPARATOR, answer_key, is_right

# Arithmetic on probabilities leaves dust that would move a figure across a threshold or a bin's edge.
DIGITS = 12


def graded(questions: Questions) -> dict[str, Question]:
    return {name: question for name, question in questions.items() if question.label is not False}


def key_column(question: Question, values: pl.Series) -> pl.Series:
    """`answer_key` of each value. Options stay an Enum."""
    if isinstance(question, Tags):
        return values.list.sort().list.join(TAG_SEPARATOR)
    if not isinstance(question, Text | Number):
        return values
    distinct = values.drop_nulls().unique()
    return values.replace(distinct, pl.Series([answer_key(question, value) for value in distinct], dtype=pl.String))


def matches(question: Question, labels: pl.Series, values: pl.Series) -> pl.Series:
    """`is_right` of each row. Null or false where there is no label or no answer."""
    if not isinstance(question, Text):
        return key_column(question, labels) == key_column(question, values)
    right = labels.list.contains(values).fill_null(False) & values.is_not_null()
    unsure = (~right & values.is_not_null() & labels.is_not_null()).arg_true()
    pairs = zip(labels[unsure].to_list(), values[unsure], strict=True)
    return right.scatter(unsure, pl.Series([is_right(question, *pair) for pair in pairs], dtype=pl.Boolean))


def right_column(question: Question, labels: pl.Series, values: pl.Series) -> pl.Series:
    """Null where there is no label; false where there is no answer."""
    right = pl.lit(matches(question, labels, values)).fill_null(False)
    return pl.select(pl.when(pl.lit(labels).is_not_null()).then(right)).to_series()


def record_right(rights: Iterable[pl.Series]) -> pl.Expr:
    """Whether every labelled question is right, from each one's `right_column`. Null where none has a label."""
    return pl.min_horizontal([*rights] or [pl.lit(None, pl.Boolean)])


def codes(options: pl.Series) -> Ints:
    """Each row's place among its question's options, or -1."""
    if options.dtype != pl.Enum:
        return np.broadcast_to(np.int32(-1), len(options))
    return np.asarray(np.nan_to_num(options.to_physical().to_numpy(), nan=-1), np.int32)


def brier_column(labels: Ints, probabilities: Floats) -> NDArray[np.float32]:
    """`labels` are `codes`. `probabilities` has a column for each option, with NaN for one that was not offered."""
    absent = np.isnan(probabilities)
    errors = np.where(absent, 0, probabilities)
    errors[np.arange(len(errors)), labels] -= 1
    unknown = absent.all(axis=1) | (labels < 0)
    return np.where(unknown, np.nan, np.einsum("ij,ij->i", errors, errors)).astype(np.float32)


def confidence_column(question: Question, reported: pl.Series, top: pl.Series) -> pl.Series:
    if isinstance(question, Noul):
        reported = reported.fill_null((2 * top - 1).abs())
    return reported.round(DIGITS)


def record_confidence(fields: Iterable[tuple[pl.Series, pl.Series]]) -> pl.Expr:
    """The least confidence among the graded answers in use, from each one's (values, confidences)."""
    in_use = [pl.when(values.is_not_null()).then(confidences) for values, confidences in fields]
    return pl.min_horizontal(in_use or [pl.lit(None, pl.Float64)])


def mark(trials: pl.DataFrame, labels: pl.DataFrame, questions: Questions) -> pl.DataFrame:
    """`trials` with label:Q and right:Q, a Noul's derived confidence:Q, and the record's `right` and `confidence`."""
    names = graded(questions)
    columns = []
    for name, question in names.items():
        label = labels[f"label:{name}"][trials["position"]]
        right = right_column(question, label, trials[f"value:{name}"]).alias(f"right:{name}")
        columns += [label, right, confidence_column(question, trials[f"confidence:{name}"], trials[f"top:{name}"])]
    marked = trials.with_columns(columns)
    return marked.with_columns(
        right=record_right(marked[f"right:{name}"] for name in names),
        confidence=record_confidence((marked[f"value:{name}"], marked[f"confidence:{name}"]) for name in names),
    )
