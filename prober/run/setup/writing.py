"""Putting a plan on disk, so that the folder holds all that its score needs."""

from collections.abc import Iterable, Iterator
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
    key = digest_key() if private else b""
    for source, sample, _, labels, _, stratum, cluster, tags in study.samples.fields(study.samples.rows):
        row = {
            "source": source,
            "sample": sample,
            "labels": labels,
            "stratum": stratum,
            "cluster": cluster,
            "tags": tags,
        }
        if source in private:
            hidden = cluster and keyed(cluster.encode(), key)[:8].hex()
            row |= {"labels": hide_labels(study.spec.questions, labels), "cluster": hidden, "tags": []}
        yield orjson.dumps(row, option=LINE)


def _state_lines(study: Study, private: set[str]) -> Iterator[bytes]:
    for source, sample, state, _, options, *_ in study.samples.fields(
        _rows(study, study.spec.sources.keys() - private)
    ):
        yield orjson.dumps({"source": source, "sample": sample, "state": state, "options": options}, option=LINE)


def _digest_lines(study: Study, private: set[str]) -> Iterator[bytes]:
    key = digest_key()
    for source, sample, state, _, options, *_ in study.samples.fields(_rows(study, private)):
        digest = keyed(request_digest(state, options), key).hex()
        yield orjson.dumps({"source": source, "sample": sample, "digest": digest}, option=LINE)


def _rows(study: Study, sources: set[str]) -> Iterator[int]:
    wanted = bytes(source in sources for source in study.samples.sources())
    return filter(wanted.__getitem__, study.samples.rows)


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
