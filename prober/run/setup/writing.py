"""Putting a plan on disk, so that the folder holds all that its score needs."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, cast

import orjson

from prober.files.text import replace_file
from prober.guard.context.recorder import carry_evidence
from prober.records import Sample, Trial
from prober.run.setup.earlier import EarlierRun
from prober.run.setup.planning import RunPlan
from prober.store.folder import RunFolder, read_lines
from prober.store.privacy import hide_labels
from prober.store.writer import LINE, keep_private, updating
from prober.study.digests import request_digest
from prober.study.home import digest_key, keyed
from prober.study.study import Study


def write_plan(plan: RunPlan) -> bool:
    """Whether samples, labels or trials were written. The folder must be claimed."""
    resumed, manifest = plan.resumed, plan.manifest
    if private := _holds_private_data(plan.study):
        keep_private(plan.folder)
    rewritten = (
        not resumed
        or not resumed.same_samples
        or plan.trials.copied
        or any(stored != name for stored, name in resumed.renamed.items())
        or (resumed.manifest.format, resumed.manifest.key_id) != (manifest.format, manifest.key_id)
    )
    with updating(plan.folder) as draft:

        def write(path: Path, lines: Iterable[bytes]) -> None:
            replace_file(path, lines, private=private)

        if rewritten:
            labels, states, digests = _sample_lines(plan.study)
            write(draft.labels_path, labels)
            write(draft.states_path, states)
            if manifest.key_id:
                write(draft.digests_path, digests)
            write(draft.trials_path, _trial_lines(plan, superseded=False))
            if set_aside := list(_trial_lines(plan, superseded=True)):
                write(draft.superseded_path, set_aside)
            _carry_evidence(plan, draft)
            manifest.labels_sha256 = draft.labels_sha256()
        if not plan.options.stage:
            write(draft.history_path, [plan.history.model_dump_json().encode(), b"\n"])
        draft.save_manifest(manifest)
    return rewritten


def _holds_private_data(study: Study) -> bool:
    """A source that only its owner can read counts too, since the folder has a copy of it."""
    sources = study.spec.sources.values()
    return any(
        source.private or (source.path.exists() and not source.path.stat().st_mode & 0o044) for source in sources
    )


def _sample_lines(study: Study) -> tuple[Iterator[bytes], Iterator[bytes], Iterator[bytes]]:
    private = {name for name, source in study.spec.sources.items() if source.private}
    key = digest_key() if private else b""

    def line(sample: Sample, **fields: Any) -> bytes:
        return orjson.dumps({"source": sample.source, "sample": sample.id, **fields}, option=LINE)

    def labels(s: Sample) -> bytes:
        if s.source not in private:
            return line(s, labels=s.labels, stratum=s.stratum, cluster=s.cluster, tags=s.tags)
        cluster = s.cluster and keyed(s.cluster.encode(), key)[:8].hex()
        return line(s, labels=hide_labels(study.spec.questions, s.labels), stratum=s.stratum, cluster=cluster, tags=[])

    return (
        map(labels, study.samples),
        (line(s, state=s.state, options=s.options) for s in study.samples if s.source not in private),
        (
            line(s, digest=keyed(request_digest(s.state, s.options), key).hex())
            for s in study.samples
            if s.source in private
        ),
    )


def _trial_lines(plan: RunPlan, *, superseded: bool) -> Iterator[bytes]:
    passes = {name: record.passes for name, record in plan.manifest.targets.items()}
    own = _own_lines(plan.resumed, superseded=superseded) if plan.resumed else ()
    return chain(own, plan.trials.lines(passes, superseded=superseded))


def _own_lines(run: EarlierRun, *, superseded: bool) -> Iterator[bytes]:
    for trial in cast(
        Iterator[Trial], read_lines(run.folder.superseded_path if superseded else run.folder.trials_path)
    ):
        row = run.rows[trial["source"], trial["sample"]]
        assert row is not None
        run.adapt(trial, run.renamed.get(trial["target"], trial["target"]), row)
        yield orjson.dumps(trial, option=LINE)


def _carry_evidence(plan: RunPlan, draft: RunFolder) -> None:
    """What a target had in front of it goes with its answers. Otherwise a new folder would clear a void run."""
    for run in plan.earlier:
        names = [name for name, origins in plan.trials.origins.items() if run in origins]
        rows = {stored: plan.matcher.names[row] for stored, row in run.rows.items() if row is not None} if names else {}
        for name in names:
            carry_evidence(name, run.folder, draft, rows, run.names.get(name, name))
