"""How well a target does on each label."""

from collections import Counter

import numpy as np
import polars as pl

from prober.scorer.grading.answers import GradedAnswers, GradedQuestion
from prober.scorer.metrics.results import LabelScore
from prober.scorer.stats import Flags, estimate
from prober.study.gates import labels_of


def label_scores(target_answers: GradedAnswers, among: Flags) -> dict[str, list[LabelScore]]:
    """By question, the lowest recall first. Free text, numbers and dates have no labels to list."""
    return {
        name: _scores(marks, among & marks.labelled, options)
        for name, marks in target_answers.marks.items()
        if (options := labels_of(marks.question))
    }


def _scores(marks: GradedQuestion, among: Flags, options: list[str]) -> list[LabelScore]:
    labels, values = marks.labels.filter(among), marks.values.filter(among)
    found = labels.list.set_intersection(values) if labels.dtype == pl.List else labels.filter(marks.right[among])
    counts, answers, hits = map(_tally, (labels, values, found))
    scores = [
        LabelScore(
            label=option,
            count=counts[option],
            recall=estimate(hits[option], counts[option], "samples with this label"),
            precision=estimate(hits[option], answers[option], "labelled samples given this answer"),
        )
        for option in options
        if counts[option] or answers[option]
    ]
    return sorted(scores, key=lambda score: (score.recall.share if score.recall else np.inf, -score.count))


def _tally(column: pl.Series) -> Counter[str]:
    names = column.explode(empty_as_null=False) if column.dtype == pl.List else column
    return Counter(dict(names.rename("name").value_counts().rows()))
