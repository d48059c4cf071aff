"""The lock file: the labels and gates as they were frozen, and what has changed since.

Its first line is the summary. Each further line is one sample, read only to name the rows of a change.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import blake2b, sha256
from itertools import islice
from pathlib import Path
from typing import Any

import orjson
from pydantic import BaseModel, ConfigDict

from prober.errors import Problem
from prober.files.problems import ProblemList, counted, first_few
from prober.files.tables import MAX_PROBLEMS
from prober.files.text import open_text, refusal
from prober.records import Sample
from prober.study.digests import source_digests
from prober.study.gates import Gates
from prober.study.samples import SampleReader
from prober.study.sampleset import SampleSet
from prober.study.spec import Role, StudySpec

FORMAT = 1
DAMAGED = "damaged, or written by a newer prober; restore it from version control"


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


class FrozenSource(_Record):
    role: Role
    private: bool
    count: int
    labels_sha256: str
    states_sha256: str


class Lock(_Record):
    format: int = FORMAT
    gates: dict[str, Any]
    gates_sha256: str
    sources: dict[str, FrozenSource]
    amendments: list[str] = []  # every later report lists them as deviations


@dataclass(frozen=True)
class LockDifference:
    summary: str  # names no sample, so it can go in the lock
    problems: list[Problem]


def lock_path(study_path: Path) -> Path:
    return study_path.with_suffix(".lock")


def lock_of(spec: StudySpec, samples: SampleSet) -> Lock:
    """The lock that freezing the study now would write."""
    # The default follows the questions' order, which could be changed afterwards.
    gates = spec.gates.model_dump(mode="json")
    gates["pooled_question"] = spec.gates.pooled_question or next(iter(spec.questions))
    digests = source_digests(samples)
    sources = {
        name: FrozenSource(
            role=source.role,
            private=source.private,
            count=samples.counts[name],
            labels_sha256=digests[name].labels,
            states_sha256=digests[name].states,
        )
        for name, source in spec.sources.items()
    }
    return Lock(gates=gates, gates_sha256=_sha256(gates), sources=sources)


def _sha256(gates: dict[str, Any]) -> str:
    return sha256(orjson.dumps(gates, option=orjson.OPT_SORT_KEYS)).hexdigest()


def lock_lines(lock: Lock, samples: SampleSet) -> Iterator[bytes]:
    yield lock.model_dump_json().encode() + b"\n"
    for sample in samples.in_file_order():
        yield orjson.dumps((sample.source, *_entry(sample, lock.sources[sample.source].private))) + b"\n"


def _entry(sample: Sample, private: bool) -> tuple[str, Any]:
    judged = {"labels": sample.labels, "stratum": sample.stratum, "cluster": sample.cluster}
    if not private:
        return sample.id, {key: value for key, value in judged.items() if value is not None}
    # Ids and labels are few enough to guess, so the text goes into the hash as well.
    whole = orjson.dumps((sample.id, judged, sample.state), option=orjson.OPT_SORT_KEYS)
    return blake2b(whole, digest_size=8).hexdigest(), None


def read_lock(study_path: Path) -> Lock | None:
    path = lock_path(study_path)
    if not path.exists():
        return None
    try:
        with open_text(path) as file:
            lock = Lock.model_validate_json(file.readline())
        if lock.format == FORMAT and lock.gates_sha256 == _sha256(lock.gates):
            return lock
    except (ValueError, TypeError):
        pass
    raise refusal(path, DAMAGED)


def changes(study_path: Path, spec: StudySpec, frozen: Lock, now: Lock) -> Iterator[LockDifference]:
    """Whatever differs from the lock and would move a score or a verdict."""

    def of_key(key: str, summary: str) -> LockDifference:
        return LockDifference(summary, [Problem(study_path, key, f"frozen, but {summary}")])

    # A gate that this lock has never heard of was at its default.
    gates = Gates().model_dump(mode="json") | frozen.gates
    for key, value in now.gates.items():
        if value != gates[key]:
            yield of_key(f"gates.{key}", f"the gate {key} changed from {_shown(gates[key])} to {_shown(value)}")
    for name, was in frozen.sources.items():
        if (source := now.sources.get(name)) is None:
            yield of_key("sources", f"the source {name} was removed")
            continue
        if source.role != was.role:
            yield of_key(f"sources.{name}.role", f"the role of {name} changed from {was.role} to {source.role}")
        if source.labels_sha256 != was.labels_sha256:
            yield _changed_rows(study_path, spec, name, was, source.count)


def _changed_rows(study_path: Path, spec: StudySpec, name: str, was: FrozenSource, count: int) -> LockDifference:
    source, entries = spec.sources[name], _frozen_entries(lock_path(study_path), name)
    discreet = was.private or source.private
    problems, differing = [], 0
    for row, sample in SampleReader(spec, name, source, ProblemList()):
        key, entry = _entry(sample, was.private)
        before = entries.pop(key, None)
        if before is not None and orjson.loads(before) == entry:
            continue
        differing += 1
        if differing <= MAX_PROBLEMS:
            cause = "changed or added after freezing" if discreet else _difference(key, before, entry)
            problems.append(Problem(source.path, row.place, cause))
    # A changed row of a private source leaves its old entry behind too.
    removed = max(0, was.count - count) if was.private else len(entries)
    if removed:
        ids = "" if discreet else f": {first_few(map(repr, entries))}"
        problems.append(Problem(source.path, "", f"{counted(removed, 'frozen sample')} removed{ids}"))
    if not problems:
        raise refusal(lock_path(study_path), DAMAGED)
    return LockDifference(
        f"in {name}, {counted(differing, 'sample')} changed or added and {removed:,} removed", problems
    )


def _frozen_entries(path: Path, name: str) -> dict[str, bytes]:
    try:
        with open_text(path) as file:
            rows = (orjson.loads(line) for line in islice(file, 1, None) if line.strip())
            # Packed again, to keep a million small: orjson's own result holds a spare kilobyte.
            return {key: bytes(memoryview(orjson.dumps(entry))) for source, key, entry in rows if source == name}
    except (ValueError, TypeError):
        raise refusal(path, DAMAGED) from None


def _difference(sample_id: str, frozen: bytes | None, entry: dict[str, Any]) -> str:
    if frozen is None:
        return f"sample {sample_id!r} was added after freezing"
    before, after = _fields(orjson.loads(frozen)), _fields(entry)
    return f"sample {sample_id!r}: " + "; ".join(
        f"{key} was frozen as {_shown(before.get(key))} and is now {_shown(after.get(key))}"
        for key in before | after
        if before.get(key) != after.get(key)
    )


def _fields(entry: Any) -> dict[str, Any]:
    if not isinstance(entry, dict) or not isinstance(labels := entry.get("labels"), dict):
        return {}
    return labels | {f"the {key}": value for key, value in entry.items() if key != "labels"}


def _shown(value: object) -> str:
    return "blank" if value is None else orjson.dumps(value).decode()
