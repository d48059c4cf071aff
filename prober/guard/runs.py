"""The guard over one run folder."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import polars as pl

from prober.files.text import refusal
from prober.guard.context.documents import Document, material_of
from prober.guard.context.snapshot import ContextSnapshot, questions_path, snapshot_path
from prober.guard.findings import Evidence, Finding, RunFindings, Symmetry, worst
from prober.guard.leaks.identity import Identity
from prober.guard.leaks.search import Leak, find_leaks
from prober.guard.rules import Participant, check_symmetry, differences, finding
from prober.guard.trials import TargetTrials
from prober.records import Sample
from prober.store.folder import RunFolder, read_lines
from prober.store.manifest import Manifest


def inspect_run(folder: RunFolder, manifest: Manifest, labels: pl.DataFrame, trials: pl.DataFrame) -> RunFindings:
    """`labels` and `trials` are the frames of store.frames."""
    stored_contexts = {name: ContextSnapshot.read(snapshot_path(folder, name)) for name in manifest.targets}
    wording = ContextSnapshot.read(questions_path(folder)).own_leaks
    for name, stored_context in stored_contexts.items():
        stored_context.own_leaks += wording if manifest.targets[name].kind != "recorded" else []
    intact = folder.labels_sha256() == manifest.labels_sha256
    return judge_run(manifest, labels, trials, stored_contexts, StoredSamples(folder), labels_intact=intact)


class StoredSamples:
    """The samples of a run folder that are not private."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder

    def __iter__(self) -> Iterator[Sample]:
        labelled = read_lines(self._folder.labels_path)
        try:
            for row in read_lines(self._folder.states_path):
                key = row["source"], row["sample"]
                # Both files are in the same order, and the private samples are only in the labels.
                same = (other["labels"] for other in labelled if (other["source"], other["sample"]) == key)
                labels = next(same, None) or {}
                yield Sample(*key, dict(row["state"]), {name: v for name, v in labels.items() if v is not None})
        except (KeyError, TypeError, ValueError, AttributeError):
            raise refusal(self._folder.states_path, "damaged: a line lacks its source, sample or state") from None


def judge_run(
    manifest: Manifest,
    labels: pl.DataFrame,
    trials: pl.DataFrame,
    stored_contexts: Mapping[str, ContextSnapshot],
    samples: Iterable[Sample],
    *,
    labels_intact: bool = True,
) -> RunFindings:
    search = _Search(manifest, samples)
    answered = trials.lazy().filter(pl.col("status") == "ok")
    targets = {
        name: TargetTrials(
            name,
            manifest,
            labels,
            answered,
            stored_context,
            search.leaks(stored_context),
            search.complete(stored_context),
        )
        for name, stored_context in stored_contexts.items()
    }
    comparisons = {
        name: _compare(manifest, targets[name], targets[record.replaces])
        for name, record in manifest.targets.items()
        if record.passes and record.replaces in targets and manifest.targets[record.replaces].passes
    }
    tampering = [] if labels_intact else [finding("labels_changed", [Evidence("labels.jsonl")])]
    return RunFindings({name: target.findings(tampering) for name, target in targets.items()}, comparisons)


class _Search:
    """Stored context is searched anew each time, so that a better guard also corrects old runs."""

    def __init__(self, manifest: Manifest, samples: Iterable[Sample]) -> None:
        self._manifest, self._samples = manifest, samples

    @cached_property
    def _identity(self) -> Identity:
        return Identity(self._samples)

    def leaks(self, stored_context: ContextSnapshot) -> list[Leak]:
        documents = [document for document in dict.fromkeys(stored_context.documents) if document.content]
        if not documents:
            return stored_context.hidden_leaks
        questions = self._manifest.study.questions
        return [
            *stored_context.hidden_leaks,
            *find_leaks(questions, self._identity, self._samples, documents, own=False),
        ]

    def complete(self, stored_context: ContextSnapshot) -> bool:
        """False when there is context to search, and samples to search it for are gone."""
        public = sum(source.count for source in self._manifest.sources.values() if not source.private)
        return not any(document.content for document in stored_context.documents) or self._count >= public

    @cached_property
    def _count(self) -> int:
        return sum(1 for _ in self._samples)


def _compare(manifest: Manifest, candidate: TargetTrials, incumbent: TargetTrials) -> Symmetry:
    """Both were asked from one list of samples and states; their plans and their material can still differ."""
    findings = []
    plans = {side.name: manifest.targets[side.name].passes[0] for side in (candidate, incumbent)}
    if len(set(plans.values())) > 1:
        findings.append(finding("different_samples", (Evidence(f"{name} had {n:,}") for name, n in plans.items())))
    declared = manifest.study.declared_difference
    if not declared:
        findings += _material_findings(candidate, incumbent)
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
