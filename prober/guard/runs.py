"""The guard over one run folder."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

import polars as pl

from prober.guard.context.documents import Document, material_of
from prober.guard.context.snapshot import ContextSnapshot, questions_path, snapshot_path
from prober.guard.findings import Evidence, Finding, RunFindings, Symmetry, worst
from prober.guard.rules import Participant, check_symmetry, differences, finding
from prober.guard.stored_leaks import StoredLeaks
from prober.guard.trials import TargetTrials
from prober.store.folder import RunFolder
from prober.store.manifest import Manifest
from prober.study.targets import TRAITS


def inspect_run(folder: RunFolder, manifest: Manifest, labels: pl.DataFrame, trials: pl.DataFrame) -> RunFindings:
    """`labels` and `trials` are the frames of store.frames. The labels may be packed."""
    stored_contexts = {name: ContextSnapshot.read(snapshot_path(folder, name)) for name in manifest.targets}
    wording = ContextSnapshot.read(questions_path(folder))
    for name, stored_context in stored_contexts.items():
        if not TRAITS[manifest.targets[name].kind].replayed:
            stored_context.include(wording)
    intact = folder.labels_sha256() == manifest.labels_sha256
    leaks = StoredLeaks(folder, manifest, labels, trials)
    return judge_run(manifest, trials, stored_contexts, leaks, labels_intact=intact)


def judge_run(
    manifest: Manifest,
    trials: pl.DataFrame,
    stored_contexts: Mapping[str, ContextSnapshot],
    leaks: StoredLeaks,
    *,
    labels_intact: bool = True,
) -> RunFindings:
    answered = trials.lazy().filter(pl.col("status") == "ok")
    targets = {
        name: TargetTrials(
            name, manifest, answered, stored, leaks.in_prompts(stored), leaks.in_context(stored), leaks.complete(stored)
        )
        for name, stored in stored_contexts.items()
    }
    comparisons = {
        name: _compare(manifest, targets[name], targets[record.replaces])
        for name, record in manifest.targets.items()
        if record.passes and record.replaces in targets and manifest.targets[record.replaces].passes
    }
    tampering = [] if labels_intact else [finding("labels_changed", [Evidence("labels.jsonl")])]
    return RunFindings({name: target.findings(tampering) for name, target in targets.items()}, comparisons)


def _compare(manifest: Manifest, candidate: TargetTrials, incumbent: TargetTrials) -> Symmetry:
    """Both were asked from the start of one list, and are judged on the samples that they share."""
    declared = manifest.study.declared_difference
    findings = [] if declared else list(_material_findings(candidate, incumbent))
    return Symmetry(incumbent.name, worst(found.status for found in findings), tuple(findings), declared)


def _material_findings(candidate: TargetTrials, incumbent: TargetTrials) -> Iterator[Finding]:
    """Material is compared sample by sample, since recorded rows may each have their own."""
    sides = candidate, incumbent
    materials = {material_of(context) for side in sides for context in side.contexts.values()}
    if len(materials) <= 1 and None not in materials:
        return
    paired = candidate.remaining().join(incumbent.remaining(), on=["position", "source"])
    groups = paired.drop("position").unique().sort(pl.all(), nulls_last=True)
    sources = defaultdict(set)
    contexts: dict[str, list[tuple[str, list[Document] | None]]] = defaultdict(list)
    for source, key, doubtful, other_key, other_doubtful in groups.iter_rows():
        pair = [(candidate.name, candidate.contexts[key]), (incumbent.name, incumbent.contexts[other_key])]
        doubts = doubtful, other_doubtful
        participants = [
            Participant(name, material_of(had), doubt) for (name, had), doubt in zip(pair, doubts, strict=True)
        ]
        if code := check_symmetry(participants):
            sources[code].add(source)
            contexts[code] += pair
    for code, touched in sources.items():
        yield replace(finding(code, differences(contexts[code])), sources=tuple(sorted(touched)))
