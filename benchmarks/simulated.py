"""Imaginary models whose truth is known, graded and judged by the real scorer. Only the run folder is left out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.random import Generator

from prober.guard.findings import RunFindings, TargetFindings
from prober.records import Rate
from prober.scorer.grading.answers import GradedAnswers
from prober.scorer.loading import GradedRun
from prober.scorer.population import Population
from prober.scorer.verdict.judgement import Judgement, judgements_of
from prober.scorer.verdict.next_rows import LabelQueue, NextRow
from prober.store.chosen import ChosenLabel
from prober.store.folder import RunFolder
from prober.store.history import History
from prober.store.manifest import Manifest

BOTH_WRONG = 0.05
_NONE = Rate(0, 0, "answered trials")


@dataclass(frozen=True)
class World:
    """Options as numbers, with a row a question and a column a sample."""

    truth: np.ndarray
    answers: dict[str, np.ndarray]  # "old" is the incumbent
    options: int
    confidence: np.ndarray | None = None  # of every candidate
    strata: np.ndarray | None = None
    clusters: np.ndarray | None = None

    def at(self, rows: np.ndarray) -> "World":
        extras = (None if each is None else each[rows] for each in (self.confidence, self.strata, self.clusters))
        return World(self.truth[:, rows], {n: a[:, rows] for n, a in self.answers.items()}, self.options, *extras)


def draw(
    rng: Generator,
    size: int,
    differences: Sequence[float | np.ndarray],
    disagreement: float | np.ndarray = 0.10,
    *,
    candidates: int = 1,
    options: int = 4,
    **extras: np.ndarray,
) -> World:
    """A question for each of `differences`: a candidate's true accuracy minus the incumbent's."""
    shape = len(differences), size
    difference = np.array([np.broadcast_to(each, size) for each in differences])
    wins, losses = (disagreement + difference) / 2, (disagreement - difference) / 2
    truth = rng.integers(options, size=shape)
    mistakes = (truth + rng.integers(1, options, size=shape)) % options
    missed = rng.random(shape) < wins + BOTH_WRONG
    chance = np.where(missed, BOTH_WRONG / (wins + BOTH_WRONG), losses / (1 - wins - BOTH_WRONG))
    answers = {f"new{n or ''}": np.where(rng.random(shape) < chance, mistakes, truth) for n in range(candidates)}
    return World(truth, {"old": np.where(missed, mistakes, truth), **answers}, options, **extras)


def graded(world: World, *, labelled: bool = True, history: History | None = None, **gates: Any) -> GradedRun:
    size, history = world.truth.shape[1], history or History()
    names, questions = [str(n) for n in range(world.options)], [f"q{n}" for n in range(len(world.truth))]
    choice = {"type": "choice", "criteria": dict.fromkeys(names, "")}
    study = {"name": "x", "samples": {"state": ["text"]}, "questions": dict.fromkeys(questions, choice), "gates": gates}
    source = {"role": "test", "private": False, "count": size, "labels_sha256": "", "states_sha256": ""}
    targets = {
        n: {"kind": "recorded", "passes": [size], "replaces": "old" * (n != "old") or None} for n in world.answers
    }
    manifest = Manifest.model_validate(
        {"study": study, "sources": {"main": source}, "targets": targets, "labels_sha256": ""}
    )
    option = pl.Series(names, dtype=pl.Enum(names))
    blank = option.clear(size)
    labels = pl.DataFrame(
        {
            "source": pl.Series(["main"], dtype=pl.Enum(["main"])).new_from_index(0, size),
            "stratum": pl.Series(blank if world.strata is None else world.strata).cast(pl.String),
            "cluster": blank if world.clusters is None else world.clusters,
            **{
                f"label:{q}": option[truth] if labelled else blank
                for q, truth in zip(questions, world.truth, strict=True)
            },
        }
    )

    def trials(name: str) -> pl.DataFrame:
        unknown = pl.Series(dtype=pl.Float64).clear(size)
        confidence = unknown if name == "old" or world.confidence is None else world.confidence
        columns: dict[str, Any] = {"target": name, "repeat": 1, "status": "ok", "position": np.arange(size)}
        for q, values in zip(questions, world.answers[name], strict=True):
            parts = {
                "value": option[values],
                "raw": blank,
                "confidence": confidence,
                "top": unknown,
                "reduced": unknown,
            }
            columns |= {f"{part}:{q}": column for part, column in parts.items()}
        return pl.DataFrame(columns)

    return GradedRun(
        folder=RunFolder(Path()),
        manifest=manifest,
        population=Population.of(manifest, labels, history.copies),
        guard=RunFindings(dict.fromkeys(targets, TargetFindings("clear", "request", _NONE, _NONE, _NONE)), {}),
        graded_targets={name: GradedAnswers.of(name, manifest, labels, trials(name)) for name in targets},
        corrected_targets={},
        first_seen_targets={},
        history=history,
        chosen=[],
        usages={},
        trials_on_disk={},
    )


def judged(world: World, **options: Any) -> list[Judgement]:
    run = graded(world, **options)
    return list(judgements_of(run, run.graded_targets, run.manifest.study.gates).values())


def adopted(world: World, **options: Any) -> bool:
    """Whether any candidate is."""
    return any(replace(each, intervals=False).ruling.decision == "adopt" for each in judged(world, **options))


def label(world: World, most: int, batch: int = 1, **options: Any) -> LabelQueue:
    """Give the truth for the rows that `prober label` asks about, until it is settled or `most` are labelled."""
    queue, chosen = LabelQueue(graded(world, labelled=False, **options)), list[ChosenLabel]()
    given = 0
    while rows := queue.rows(min(batch, most - given)):
        chosen += truth_of(world, rows)
        given += len(rows)
        queue.update(chosen)
    return queue


def truth_of(world: World, rows: list[NextRow]) -> list[ChosenLabel]:
    asked = ((row.position, question) for row in rows for question in row.disputed)
    return [
        ChosenLabel(at, question, [str(world.truth[int(question[1:]), at])], complete=True) for at, question in asked
    ]
