"""A run folder, read once, guarded and marked."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from prober.guard.findings import RunFindings
from prober.guard.runs import inspect_run
from prober.scorer.corrections import corrected_labels
from prober.scorer.ledger import Ledger
from prober.scorer.population import Population
from prober.scorer.sheet import Sheet
from prober.store.folder import RunFolder
from prober.store.frames import read_labels, read_superseded, read_trials
from prober.store.manifest import Manifest


@dataclass(frozen=True)
class MarkedRun:
    """Holds no trials frame, so that its memory is free again before the figures are worked out."""

    folder: RunFolder
    manifest: Manifest
    population: Population
    guard: RunFindings
    sheets: dict[str, Sheet]
    corrected_sheets: dict[str, Sheet]  # empty without corrections
    ledgers: dict[str, Ledger]
    trials_on_disk: dict[str, int]

    @classmethod
    def read(cls, path: Path) -> Self:
        folder = RunFolder(path)
        manifest = folder.manifest()
        labels = read_labels(folder, manifest)
        trials = read_trials(folder, manifest, labels)
        guard = inspect_run(folder, manifest, labels, trials)
        trials = trials.drop("source", "sample", "context", "tool_calls")
        superseded = read_superseded(folder, manifest, labels)
        relabelled = corrected_labels(labels, manifest.corrections)
        return cls(
            folder=folder,
            manifest=manifest,
            population=Population.of(manifest, labels),
            guard=guard,
            sheets={name: Sheet.of(name, manifest, labels, trials) for name in manifest.targets},
            corrected_sheets={
                name: Sheet.of(name, manifest, relabelled, trials) for name in manifest.targets if manifest.corrections
            },
            ledgers={name: Ledger.of(name, record, trials, superseded) for name, record in manifest.targets.items()},
            trials_on_disk=dict(trials["target"].value_counts().rows()),
        )

    def sources(self, *roles: str) -> list[str]:
        return [name for name, source in self.manifest.sources.items() if source.role in roles]
