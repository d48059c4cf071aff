"""Putting a plan on disk, so that the folder holds all that its score needs."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import cast

import orjson

from prober.files.text import owner_only, replace_file
from prober.guard.context.recorder import carry_evidence
from prober.records import Trial
from prober.run.setup.earlier import EarlierRun
from prober.run.setup.planning import RunPlan
from prober.store.folder import RunFolder, read_lines
from prober.store.privacy import hide_labels
from prober.store.writer import LINE, keep_private, updating
from prober.study.digests import REMEMBERED, digests_of
from prober.study.home import digest_key, keyed
from prober.study.sampleset import Encoded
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
            hidden = {name for name, source in manifest.sources.items() if source.private}
            write(draft.labels_path, _label_lines(plan.study, hidden))
            write(draft.states_path, _state_lines(plan.study, hidden))
            if hidden:
                write(draft.digests_path, _digest_lines(plan.study, hidden))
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
    return any(source.private or (source.path.exists() and owner_only(source.path)) for source in sources)


def _label_lines(study: Study, private: set[str]) -> Iterator[bytes]:
    hidden, key = set(map(orjson.dumps, private)), digest_key() if private else b""

    @lru_cache(maxsize=REMEMBERED)
    def hidden_labels(labels: bytes) -> bytes:
        return orjson.dumps(hide_labels(study.spec.questions, orjson.loads(labels)))

    for rows in map(study.samples.encoded, study.samples.batches(study.samples.rows)):
        for at, source in enumerate(rows.source if hidden else ()):
            if source in hidden:
                cluster = orjson.loads(rows.cluster[at])
                rows.cluster[at] = orjson.dumps(cluster and keyed(cluster.encode(), key)[:8].hex())
                rows.labels[at], rows.tags[at] = hidden_labels(rows.labels[at]), b"[]"
        yield _lines(rows, labels=rows.labels, stratum=rows.stratum, cluster=rows.cluster, tags=rows.tags)


def _state_lines(study: Study, private: set[str]) -> Iterator[bytes]:
    samples = study.samples
    for batch in samples.batches(samples.rows_of(study.spec.sources.keys() - private)):
        rows = samples.encoded(batch)
        yield _lines(rows, state=samples.encoded_states(batch), options=rows.options)


def _digest_lines(study: Study, private: set[str]) -> Iterator[bytes]:
    samples, request, key = study.samples, digests_of(study.samples).request, digest_key()
    for batch in samples.batches(samples.rows_of(private)):
        yield _lines(samples.encoded(batch), digest=[orjson.dumps(keyed(request(row), key).hex()) for row in batch])


def _lines(rows: Encoded, **columns: list[bytes]) -> bytes:
    """An object for each sample: its name, then these keys, whose values are JSON already."""
    columns = {"source": rows.source, "sample": rows.id} | columns
    line = b"{%b}\n" % b",".join(b'"%b":%%b' % name.encode() for name in columns)
    return b"".join(map(line.__mod__, zip(*columns.values(), strict=True)))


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
