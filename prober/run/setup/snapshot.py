"""Putting the study on record in the run folder, before the first request."""

import platform
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from itertools import zip_longest
from typing import Any

import orjson

from prober import __version__
from prober.files.text import replace_file
from prober.records import Sample
from prober.run.setup.privacy import cluster_without_text, labels_without_text
from prober.store.folder import RunFolder
from prober.store.manifest import InvocationRecord, Manifest, SourceRecord, TargetRecord
from prober.store.writer import LINE
from prober.study.digests import source_digests
from prober.study.spec import Settings
from prober.study.study import Correction, Study
from prober.targets.registry import Prepared


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def source_records(study: Study) -> dict[str, SourceRecord]:
    digests = source_digests(study.samples)
    return {
        name: SourceRecord(
            role=source.role,
            private=source.private,
            count=study.samples.counts[name],
            labels_sha256=digests[name].labels,
            states_sha256=digests[name].states,
        )
        for name, source in study.spec.sources.items()
    }


def label_row(study: Study, sample: Sample) -> dict[str, Any]:
    private = study.spec.sources[sample.source].private
    return {
        "source": sample.source,
        "sample": sample.id,
        "labels": labels_without_text(sample.labels) if private else sample.labels,
        "stratum": sample.stratum,
        "cluster": cluster_without_text(sample) if private else sample.cluster,
        "tags": [] if private else sample.tags,
    }


def state_row(sample: Sample) -> dict[str, Any]:
    return {"source": sample.source, "sample": sample.id, "state": sample.state, "options": sample.options}


def record_study(study: Study, folder: RunFolder, earlier: Manifest | None) -> Manifest:
    """The manifest for a new invocation. Samples are stored unless the folder already has these very ones."""
    sources = source_records(study)
    if earlier is None or earlier.sources != sources:
        public = {name for name, source in sources.items() if not source.private}
        replace_file(folder.labels_path, (orjson.dumps(label_row(study, s), option=LINE) for s in study.samples))
        states = (orjson.dumps(state_row(s), option=LINE) for s in study.samples if s.source in public)
        replace_file(folder.states_path, states)
        labels_sha256 = folder.labels_sha256()
    else:
        labels_sha256 = earlier.labels_sha256
    settings = Settings(**{name: getattr(study.spec, name) for name in Settings.model_fields})
    manifest = earlier or Manifest(study=settings, sources=sources, labels_sha256=labels_sha256, frozen=study.frozen)
    declared_in_advance = {name: getattr(manifest.study, name) for name in ("gates", "declared_difference")}
    manifest.study = settings.model_copy(update=declared_in_advance)
    manifest.sources, manifest.labels_sha256 = sources, labels_sha256
    manifest.corrections = [_storable(study, correction) for correction in study.corrections]
    manifest.deviations = list(dict.fromkeys(manifest.deviations + study.deviations))
    manifest.sittings.append(InvocationRecord(started=now(), prober=__version__, python=platform.python_version()))
    return manifest


def _storable(study: Study, correction: Correction) -> Correction:
    if not study.spec.sources[correction.source].private:
        return correction
    readings = {"frozen": correction.frozen, "corrected": correction.corrected}
    return correction.model_copy(update=labels_without_text(readings) | {"reason": "(private)"})


def record_targets(
    study: Study, manifest: Manifest, prepared: Mapping[str, Prepared], started: set[str], passes: list[int]
) -> Iterator[str]:
    """Add this invocation's plan, and yield what the user should know. `started` are the targets that have trials."""
    if manifest.study.gates != study.spec.gates:
        yield "the gates stored before the first request stay in force; `prober score --gates` applies the new ones"
    for name in manifest.targets.keys() - study.spec.targets.keys() - started:
        del manifest.targets[name]
    for name, spec in study.spec.targets.items():
        record = manifest.targets.setdefault(name, TargetRecord(kind=spec.kind))
        record.replaces = spec.replaces
        if name not in started or record.price is None:
            record.price = spec.price
        elif record.price != spec.price:
            yield f"{name}: the price stored before its first request stays in force"
        if (target := prepared.get(name)) is None:
            continue
        if target.blocked and name in started:
            yield f"{name} is not probed further: {target.blocked}"
            continue
        record.kind, record.model, record.endpoint = spec.kind, target.model, target.endpoint
        record.identity, record.blocked, record.stop = target.identity, target.blocked, None
        earlier = record.passes if name in started else []
        record.passes = [] if target.blocked else [max(pair) for pair in zip_longest(earlier, passes, fillvalue=0)]
