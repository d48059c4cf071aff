"""Which folder a run goes in, whether it may go on there, and what is still missing."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import chain, count
from pathlib import Path
from typing import cast

import orjson

from prober.errors import InputError, Problem
from prober.records import Trial
from prober.run.setup.snapshot import label_row, source_records, state_row
from prober.store.folder import RunFolder, read_lines
from prober.store.manifest import Manifest
from prober.study.spec import Settings
from prober.study.study import Study
from prober.targets.registry import Prepared, prepare

ANSWERED, UNAVAILABLE = 1, 2


@dataclass
class Finished:
    """One target's trials that are already on disk."""

    samples: int
    done: dict[int, bytearray] = field(default_factory=dict)  # by repeat, a mark for each position; 0 is pending
    answered_position: int | None = None  # any sample that it has answered

    def flags(self, repeat: int) -> bytearray:
        if repeat not in self.done:
            self.done[repeat] = bytearray(self.samples)
        return self.done[repeat]

    def missing(self, passes: list[int]) -> Iterator[tuple[int, int]]:
        for repeat, planned in enumerate(passes, 1):
            flags = self.flags(repeat)
            yield from ((position, repeat) for position in range(planned) if not flags[position])

    def count(self, passes: list[int], *marks: int) -> int:
        """The planned trials that have one of these marks; by default, any."""
        planned = enumerate(passes, 1)
        return sum(self.flags(n).count(mark, 0, end) for n, end in planned for mark in marks or (ANSWERED, UNAVAILABLE))


def read_finished(study: Study, folder: RunFolder) -> dict[str, Finished]:
    finished: dict[str, Finished] = defaultdict(lambda: Finished(len(study.samples)))
    positions: dict[str, dict[str, int]] = {}
    for number, trial in enumerate(folder.trials(), 1):
        positions = positions or read_positions(folder)
        try:
            position = positions[trial["source"]][trial["sample"]]
            target, answered = finished[trial["target"]], trial["status"] == "ok"
            target.flags(trial["repeat"])[position] = ANSWERED if answered else UNAVAILABLE
            if answered:
                target.answered_position = position
        except (KeyError, TypeError):
            cause = "damaged: not a trial of this study; remove the line"
            raise InputError(Problem(folder.trials_path, f"line {number}", cause)) from None
    return finished


def read_positions(folder: RunFolder) -> dict[str, dict[str, int]]:
    positions: dict[str, dict[str, int]] = {}
    for position, row in enumerate(read_lines(folder.labels_path)):
        positions.setdefault(row["source"], {})[row["sample"]] = position
    return positions


def default_folder(study: Study, prepared: Mapping[str, Prepared], results: Path) -> tuple[RunFolder, list[str]]:
    """The newest folder that this study can resume, or else a new one, with what ruled out the last."""
    name = study.spec.name.replace(" ", "-")
    ruled_out: list[str] = []
    stamped = re.compile(re.escape(name) + r"-\d{8}-\d{6}(-\d+)?")
    for path in sorted((path for path in results.glob("*") if stamped.fullmatch(path.name)), reverse=True):
        folder = RunFolder(path)
        if not folder.exists() and not folder.trials_path.exists() and not ruled_out:
            return folder, []  # still being set up, when the lock refuses us, or killed at that
        try:
            if (manifest := folder.manifest()).study.name == study.spec.name:
                if not (changed := changes(study, prepared, folder, manifest)):
                    return folder, []
                ruled_out.append(f"starting a new run, because since {path.name} " + "; ".join(changed))
        except InputError as error:
            ruled_out.append(f"starting a new run, because the last one cannot be read: {error}")
    stamp = f"{datetime.now(UTC):%Y%m%d-%H%M%S}"
    paths = (results / f"{name}-{stamp}{f'-{number}' if number > 1 else ''}" for number in count(1))
    return RunFolder(next(path for path in paths if not path.exists())), ruled_out[:1]


def changes(
    study: Study, prepared: Mapping[str, Prepared], folder: RunFolder, manifest: Manifest, *, extend: bool = False
) -> list[str]:
    """What would make new trials a different measurement from those in the folder."""
    changed = [*_question_changes(manifest.study, study.spec)]
    sample_changes = [*_sample_changes(study, manifest)]
    if not (extend and sample_changes and _only_gained_samples(study, folder)):
        changed += sample_changes
    if manifest.study.seed != study.spec.seed:
        changed.append("the seed changed")
    if manifest.study.currency != study.spec.currency:
        changed.append("the currency changed")
    return changed or _target_changes(study, prepared, folder, manifest)


def _question_changes(stored: Settings, current: Settings) -> Iterator[str]:
    # Compared as JSON, because the order of questions and of options is part of the input.
    before, after = (
        {name: question.model_dump_json(exclude={"confusions"}) for name, question in settings.questions.items()}
        for settings in (stored, current)
    )
    for name in before | after:
        if before.get(name) != after.get(name):
            yield f"question {name!r} {_verb(name, before, after)}"
    if before == after and list(before) != list(after):
        yield "the order of the questions changed"


def _sample_changes(study: Study, manifest: Manifest) -> Iterator[str]:
    before, after = manifest.sources, source_records(study)
    for name in before | after:
        if name not in before or name not in after:
            yield f"source {name!r} {_verb(name, before, after)}"
        elif before[name].states_sha256 != after[name].states_sha256:
            yield f"the samples of source {name!r} changed"
        elif before[name].labels_sha256 != after[name].labels_sha256:
            yield f"the labels, strata or clusters of source {name!r} changed"
        elif before[name] != after[name]:
            yield f"the role or privacy of source {name!r} changed"


def _only_gained_samples(study: Study, folder: RunFolder) -> bool:
    labels = {orjson.dumps(label_row(study, sample)) for sample in study.samples}
    states = {orjson.dumps(state_row(sample)) for sample in study.samples}
    stored = ((folder.labels_path, labels), (folder.states_path, states))
    return all(orjson.dumps(row) in current for path, current in stored for row in read_lines(path))


def _target_changes(study: Study, prepared: Mapping[str, Prepared], folder: RunFolder, manifest: Manifest) -> list[str]:
    """A target that has no trial yet is free to change: a mistyped model name should not cost a folder."""
    altered, replayed = {}, {}
    for name, record in manifest.targets.items():
        target = prepared.get(name) or (_unselected(study, name) if record.passes else None)
        if target is None:
            continue
        if target.blocked:  # without its variables, little more than a stated model is known
            if target.model not in (None, record.model):
                altered[name] = f"target {name!r} changed its model"
            continue
        before = record.identity | {"kind": record.kind}
        after = orjson.loads(orjson.dumps(target.identity)) | {"kind": study.spec.targets[name].kind}
        if keys := [key for key in before | after if before.get(key) != after.get(key)]:
            altered[name] = f"target {name!r} changed its {', '.join(keys)}"
        elif target.still_holds:
            replayed[name] = target.still_holds
    found = {}
    superseded = cast(Iterator[Trial], read_lines(folder.superseded_path))
    for trial in chain(folder.trials(), superseded) if altered or replayed else ():
        name = trial.get("target", "")
        if name in altered:
            found[name] = altered[name]
        elif name in replayed and not replayed[name](trial):
            found[name] = f"the recorded answers of target {name!r} changed"
    return list(found.values())


def _unselected(study: Study, name: str) -> Prepared | None:
    """A target that this invocation leaves out is still the other half of a comparison."""
    with suppress(InputError):
        return prepare(study, name) if name in study.spec.targets else None
    return None


def _verb(name: str, before: Mapping[str, object], after: Mapping[str, object]) -> str:
    return "was added" if name not in before else "was removed" if name not in after else "changed"
