"""A run folder, read once, guarded and marked."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl

from prober.guard.context.snapshot import ContextSnapshot, questions_path, snapshot_path
from prober.guard.findings import RunFindings
from prober.guard.runs import inspect_run
from prober.scorer.corrections import corrected_labels
from prober.scorer.grading.answers import GradedAnswers
from prober.scorer.grading.columns import brier_column
from prober.scorer.metrics.usage import TargetUsage
from prober.scorer.population import Population
from prober.store.chosen import ChosenLabel, read_chosen
from prober.store.folder import RunFolder
from prober.store.frames import packed, read_labels, read_superseded, read_trials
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
    chosen: list[ChosenLabel]
    usages: dict[str, TargetUsage]
    trials_on_disk: dict[str, int]

    @classmethod
    def read(cls, path: Path) -> Self:
        folder = RunFolder(path)
        manifest = folder.manifest()
        named = read_labels(folder, manifest)
        population = Population.of(manifest, packed(named))
        labels = population.labels
        relabelled = corrected_labels(named, manifest.corrections).select(pl.selectors.starts_with("label:"))
        if not _may_have_leaks(folder, manifest):
            named = labels  # frees the ids before the trials take their room
        trials = read_trials(
            folder,
            manifest,
            labels,
            reduce=lambda name, rows, shares: brier_column(labels[f"label:{name}"].gather(rows), shares),
        )
        guard = inspect_run(folder, manifest, named, trials)
        trials = trials.drop("source", "context", "tool_calls")
        chosen = read_chosen(folder)
        graded_targets = {
            name: GradedAnswers.of(name, manifest, labels, trials).with_chosen(chosen) for name in manifest.targets
        }
        corrected = {
            name: GradedAnswers.of(name, manifest, relabelled, trials).with_chosen(chosen)
            for name in graded_targets
            if manifest.corrections
        }
        trials = trials.drop(pl.selectors.contains(":"))  # the answers
        superseded = read_superseded(folder, manifest, labels)
        return cls(
            folder=folder,
            manifest=manifest,
            population=population,
            guard=guard,
            graded_targets=graded_targets,
            corrected_targets=corrected,
            chosen=chosen,
            usages={
                name: TargetUsage.of(name, record, trials, superseded) for name, record in manifest.targets.items()
            },
            trials_on_disk=dict(trials["target"].value_counts().rows()),
        )

    def sources(self, *roles: str) -> list[str]:
        return [name for name, source in self.manifest.sources.items() if source.role in roles]


def _may_have_leaks(folder: RunFolder, manifest: Manifest) -> bool:
    """The guard needs a sample's id only to place a leak."""
    stored_contexts = map(
        ContextSnapshot.read, [questions_path(folder), *(snapshot_path(folder, name) for name in manifest.targets)]
    )
    return any(
        stored_context.own_leaks or stored_context.hidden_leaks or stored_context.documents
        for stored_context in stored_contexts
    )
