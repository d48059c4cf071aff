"""A run folder, read once, guarded and graded."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Self

import polars as pl

from prober.guard.findings import RunFindings
from prober.guard.runs import inspect_run
from prober.scorer.corrections import Change, placed, relabelled
from prober.scorer.grading.answers import GradedAnswers
from prober.scorer.grading.columns import brier_column, codes
from prober.scorer.metrics.usage import TargetUsage
from prober.scorer.population import Population
from prober.store.batches import joined
from prober.store.chosen import ChosenLabel, read_chosen
from prober.store.folder import RunFolder
from prober.store.frames import packed, read_labels, read_superseded, trial_batches
from prober.store.history import History, read_history
from prober.store.manifest import Manifest


@dataclass(frozen=True)
class GradedRun:
    """Holds no trials frame, so that its memory is free again before the figures are worked out."""

    folder: RunFolder
    manifest: Manifest
    population: Population
    guard: RunFindings
    graded_targets: dict[str, GradedAnswers]
    corrected_targets: dict[str, GradedAnswers]  # empty without corrections
    first_seen_targets: dict[str, GradedAnswers]  # under the labels as they first stood; empty if none changed
    history: History
    chosen: list[ChosenLabel]
    usages: dict[str, TargetUsage]
    trials_on_disk: dict[str, int]

    @classmethod
    def read(cls, path: Path, *, keep: bool = False) -> Self:
        """`keep` stores the parsed trials in the folder, if there are many."""
        folder = RunFolder(path)
        manifest = folder.manifest()
        named = read_labels(folder, manifest)
        history = read_history(folder)
        population = Population.of(manifest, packed(named), history.copies)
        labels, corrections = population.labels, placed(named, manifest.corrections)
        del named  # frees the ids before the trials take their room
        coded = cache(lambda name: codes(labels[f"label:{name}"]))
        batches = trial_batches(
            folder,
            manifest,
            labels,
            reduce=lambda name, rows, shares: brier_column(coded(name)[rows], shares),
            keep=keep,
        )
        trials = joined(batches)
        guard = inspect_run(folder, manifest, labels, trials)
        trials = trials.drop("source", "context", "tool_calls")
        chosen = read_chosen(folder)

        def grade(changes: list[Change]) -> dict[str, GradedAnswers]:
            truth = relabelled(labels, changes)
            graded = {name: GradedAnswers.of(name, manifest, truth, trials) for name in manifest.targets}
            return {name: each.with_chosen(chosen) if chosen else each for name, each in graded.items()}

        graded_targets = grade([])
        corrected = grade(corrections) if manifest.corrections else {}
        first_labels: list[Change] = [(each.position, each.question, each.first) for each in history.label_changes]
        first_seen = grade(first_labels) if first_labels else {}
        trials = trials.drop(pl.selectors.contains(":"))  # the answers
        superseded = read_superseded(folder, manifest, labels)
        return cls(
            folder=folder,
            manifest=manifest,
            population=population,
            guard=guard,
            graded_targets=graded_targets,
            corrected_targets=corrected,
            first_seen_targets=first_seen,
            history=history,
            chosen=chosen,
            usages={
                name: TargetUsage.of(name, record, trials, superseded) for name, record in manifest.targets.items()
            },
            trials_on_disk=dict(trials["target"].value_counts().rows()),
        )

    @cached_property
    def answer_spans(self) -> dict[str, tuple[float, float]]:
        """By target, the Unix times of its oldest and newest answers."""
        batches = trial_batches(self.folder, self.manifest, self.population.labels, details=True)
        times = joined(batch.filter(status="ok").select("target", "finished_at") for batch in batches).drop_nulls()
        spans = times.group_by("target").agg(first=pl.min("finished_at"), last=pl.max("finished_at"))
        return {name: (first, last) for name, first, last in spans.rows()}

    def sources(self, *roles: str) -> list[str]:
        return [name for name, source in self.manifest.sources.items() if source.role in roles]
