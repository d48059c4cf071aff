"""Every error and disagreement, as rows that an engineer can read. No private sample is among them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from prober.scorer.grading.answers import GradedAnswers, GradedQuestion
from prober.scorer.loading import GradedRun
from prober.scorer.metrics.error_examples import cut
from prober.scorer.stats import Flags, Ints, count
from prober.store.shown import read_samples
from prober.study.states import Turn, plain_text, shortened, state_turns

MAX_ROWS = 5000  # for each candidate
MAX_ROWS_IN_ALL = 20_000
MAX_SAMPLE_CHARACTERS = 1500

# Options as text, as in `Metrics`. A list is a set of tags, or the several answers that a label accepts.
Shown = str | list[str] | None


class Side(NamedTuple):
    answer: Shown  # None: no answer, or nulled by `only_if`
    confidence: float | None
    right: bool | None  # None: unknown


class ReviewRow(NamedTuple):
    """One question of one sample."""

    position: int  # a key of `Review.samples`
    question: str
    label: Shown  # the source's own, else what was chosen in `prober label`
    target: Side
    incumbent: Side | None


class ReviewSample(NamedTuple):
    source: str
    sample: str
    turns: list[Turn]  # cut if long


@dataclass(frozen=True, slots=True)
class ReviewRows:
    incumbent: str | None
    total: int  # in every source, listed or not
    private: int  # counted, never listed
    limit: int  # past it, every label keeps its most confident rows
    rows: list[ReviewRow]  # the target's most confident first


@dataclass(frozen=True, slots=True)
class Review:
    targets: dict[str, ReviewRows]  # each candidate, and each target that is in no comparison
    samples: dict[int, ReviewSample]  # shared, so that eight candidates store a text once


def review(run: GradedRun) -> Review:
    graded = run.graded_targets
    incumbents = {name: graded.get(each.record.replaces or "") for name, each in graded.items()}
    replaced = {each.name for each in incumbents.values() if each}
    names = [name for name in graded if (incumbents[name] or name not in replaced) and graded[name].answered.any()]
    limit = min(MAX_ROWS, MAX_ROWS_IN_ALL // max(1, len(names)))
    chosen: dict[tuple[int, str], Shown] = {
        (label.position, label.question): [cut(plain_text(value).replace("\n", ", ")) for value in label.right]
        for label in run.chosen
        if label.right
    }
    targets = {name: _rows(graded[name], incumbents[name], run.population.private, chosen, limit) for name in names}
    positions = (row.position for each in targets.values() for row in each.rows)
    samples = {
        position: ReviewSample(each.source, each.sample, shortened(state_turns(each.state), MAX_SAMPLE_CHARACTERS))
        for position, each in read_samples(run.folder, run.population.private, positions).items()
    }
    return Review(targets, samples)


def _rows(
    target: GradedAnswers,
    incumbent: GradedAnswers | None,
    private: Flags,
    chosen: Mapping[tuple[int, str], Shown],
    limit: int,
) -> ReviewRows:
    notable = {name: _notable(name, target, incumbent) for name in target.marks}
    ranked = [_ranked(name, target.marks[name], np.flatnonzero(flags & ~private)) for name, flags in notable.items()]
    rows: list[ReviewRow] = []
    if ranked:
        kept = pl.concat(ranked).sort("rank", maintain_order=True).head(limit)
        for (name,), part in kept.group_by("question", maintain_order=True):
            positions, marks = part["position"].to_numpy(), target.marks[name]
            theirs = _sides(incumbent.marks[name], positions) if incumbent else [None] * len(positions)
            found = zip(
                positions.tolist(), _shown(marks.labels, positions), _sides(marks, positions), theirs, strict=True
            )
            rows += (
                ReviewRow(position, name, chosen.get((position, name)) if label is None else label, ours, other)
                for position, label, ours, other in found
            )
    return ReviewRows(
        incumbent=incumbent.name if incumbent else None,
        total=sum(map(count, notable.values())),
        private=sum(count(flags & private) for flags in notable.values()),
        limit=limit,
        rows=sorted(rows, key=lambda row: (-(row.target.confidence or 0), row.position)),
    )


def _notable(name: str, target: GradedAnswers, incumbent: GradedAnswers | None) -> Flags:
    ours = target.marks[name]
    if incumbent is None:
        return ours.known_wrong
    theirs = incumbent.marks[name]
    differ = target.answered & incumbent.answered & ~ours.same_as(theirs) & ~ours.not_applicable
    return ours.known_wrong | theirs.known_wrong | differ


def _ranked(name: str, marks: GradedQuestion, positions: Ints) -> pl.DataFrame:
    """Each row's rank within its label; a row with no label goes by its answer."""
    positions = positions[np.argsort(-marks.confidence[positions], kind="stable")]
    label, key = marks.labels[positions], marks.keys[positions]
    group = pl.when(label.is_null()).then(key.hash()).otherwise(label.hash())
    frame = pl.DataFrame({"position": positions}).with_columns(group=group, question=pl.lit(name))
    return frame.select("question", "position", rank=pl.int_range(pl.len()).over("group"))


def _sides(marks: GradedQuestion, positions: Ints) -> list[Side]:
    confidences = pl.Series(marks.confidence[positions], nan_to_null=True).round(4).to_list()
    known = zip(marks.known_right[positions].tolist(), marks.known_wrong[positions].tolist(), strict=True)
    rights = [right if right or wrong else None for right, wrong in known]
    return list(map(Side, _shown(marks.values, positions), confidences, rights))


def _shown(column: pl.Series, positions: Ints) -> Iterator[Shown]:
    for cell in column[positions].to_list():
        yield [cut(each) for each in cell] if isinstance(cell, list) else cell and cut(cell)
