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
from pydantic import BaseModel

from prober.errors import Problem
from prober.files.problems import ProblemList, first_few
from prober.files.tables import MAX_PROBLEMS
from prober.files.text import open_text, refusal
from prober.records import Sample
from prober.study.digests import SourceSummary, source_summaries
from prober.study.gates import Gates, format_1_gates
from prober.study.home import digest_key, key_id, keyed
from prober.study.samples import SampleReader
from prober.study.sampleset import SampleSet
from prober.study.sentences import Sentence, chinese_of, restored
from prober.study.spec import StudySpec
from prober.wording import say

FORMAT = 2


class Lock(BaseModel, extra="forbid", defer_build=True):
    format: int = FORMAT
    gates: dict[str, Any]
    gates_sha256: str
    defaults: dict[str, Any] = {}  # the gates that were the defaults at the first freeze, where today's differ
    deciding: list[str] = []  # the questions that decide, sorted
    sources: dict[str, SourceSummary]
    key_id: str | None = None  # of the key behind a private source's lines
    amendments: list[Sentence] = []  # every later report lists them as deviations
    chinese: dict[str, str] = {}


@dataclass(frozen=True)
class LockDifference:
    summary: str  # names no sample, so it can go in the lock
    problems: list[Problem]


def lock_path(study_path: Path) -> Path:
    return study_path.with_suffix(".lock")


def lock_of(spec: StudySpec, samples: SampleSet) -> Lock:
    """The lock that freezing the study now would write."""
    gates, deciding = spec.gates.model_dump(mode="json"), sorted(spec.gates.deciding(spec.questions))
    return Lock(gates=gates, gates_sha256=_sha256(gates), deciding=deciding, sources=source_summaries(spec, samples))


def _sha256(gates: dict[str, Any]) -> str:
    return sha256(orjson.dumps(gates, option=orjson.OPT_SORT_KEYS)).hexdigest()


def lock_lines(lock: Lock, samples: SampleSet) -> Iterator[bytes]:
    key = digest_key() if any(source.private for source in lock.sources.values()) else b""
    summary = lock.model_copy(update={"key_id": key_id() if key else None, "chinese": chinese_of(lock.amendments)})
    yield summary.model_dump_json().encode() + b"\n"
    for sample in samples.in_file_order():
        yield orjson.dumps((sample.source, *_entry(sample, lock.sources[sample.source].private, key))) + b"\n"


def _entry(sample: Sample, private: bool, key: bytes) -> tuple[str, Any]:
    judged = {"labels": sample.labels, "stratum": sample.stratum, "cluster": sample.cluster}
    if not private:
        return sample.id, {name: value for name, value in judged.items() if value is not None}
    whole = orjson.dumps((sample.id, judged, sample.state), option=orjson.OPT_SORT_KEYS)
    digest = blake2b(whole, digest_size=8).digest()
    return (keyed(digest, key)[:8] if key else digest).hex(), None


def read_lock(study_path: Path, spec: StudySpec) -> Lock | None:
    path = lock_path(study_path)
    if not path.exists():
        return None
    try:
        with open_text(path) as file:
            lock = Lock.model_validate_json(file.readline())
        if lock.format in (1, FORMAT) and lock.gates_sha256 == _sha256(lock.gates):
            lock.amendments = [restored(amendment, lock.chinese) for amendment in lock.amendments]
            return _upgraded(lock, path, spec) if lock.format == 1 else lock
    except (ValueError, TypeError):
        pass
    raise refusal(path, say("freeze.damaged"))


def _upgraded(lock: Lock, path: Path, spec: StudySpec) -> Lock:
    """Format 1 had other default gates, and named the first question even if that had no labels."""
    graded = list(spec.label_columns)
    if lock.gates.get("pooled_question") not in graded:
        # The order of the questions at the time shows in its fullest row.
        rows = (list(entry["labels"]) for _, _, entry in _rows(path) if isinstance(entry, dict) and "labels" in entry)
        graded = [name for name in max(rows, key=len, default=[]) if name in graded] + graded
    lock.gates = format_1_gates(lock.gates, graded)
    lock.defaults = format_1_gates({"pooled_question": lock.gates["pooled_question"]}, graded)
    lock.deciding = Gates(**lock.gates).deciding(spec.questions)
    return lock


def changes(study_path: Path, spec: StudySpec, frozen: Lock, now: Lock) -> Iterator[LockDifference]:
    """Whatever differs from the lock and would move a score or a verdict."""

    def of_key(key: str, summary: str) -> LockDifference:
        return LockDifference(summary, [Problem(study_path, key, say("freeze.but", change=summary))])

    # A gate that this lock has never heard of was at its default.
    gates = Gates().model_dump(mode="json") | frozen.gates
    for key, value in now.gates.items():
        if value != gates[key]:
            yield of_key(f"gates.{key}", say("freeze.gate", name=key, before=_shown(gates[key]), now=_shown(value)))
    if now.deciding != frozen.deciding and now.gates["pooled_question"] == gates["pooled_question"]:
        before, after = (lock.deciding or say("common.none") for lock in (frozen, now))
        yield of_key("questions", say("freeze.deciding", before=before, now=after))
    for name, was in frozen.sources.items():
        if (source := now.sources.get(name)) is None:
            yield of_key("sources", say("freeze.source_removed", name=name))
            continue
        if source.role != was.role:
            yield of_key(f"sources.{name}.role", say("freeze.role", name=name, before=was.role, now=source.role))
        if source.labels_sha256 == was.labels_sha256:
            continue
        if was.private and frozen.key_id and frozen.key_id != key_id():  # frozen by another user: no row can be named
            yield of_key(f"sources.{name}", say("freeze.labels", name=name))
        else:
            yield _changed_rows(study_path, spec, name, frozen, source.count)


def _changed_rows(study_path: Path, spec: StudySpec, name: str, frozen: Lock, count: int) -> LockDifference:
    source, was = spec.sources[name], frozen.sources[name]
    # Packed again, to keep a million small: orjson's own result holds a spare kilobyte.
    entries = {k: bytes(memoryview(orjson.dumps(entry))) for s, k, entry in _rows(lock_path(study_path)) if s == name}
    discreet, secret = was.private or source.private, digest_key() if was.private and frozen.key_id else b""
    problems, differing = [], 0
    for row, sample in SampleReader(spec, name, source, ProblemList()):
        key, entry = _entry(sample, was.private, secret)
        before = entries.pop(key, None)
        if before is not None and orjson.loads(before) == entry:
            continue
        differing += 1
        if differing <= MAX_PROBLEMS:
            cause = say("freeze.private_row") if discreet else _difference(key, before, entry)
            problems.append(Problem(source.path, row.place, cause))
    # A changed row of a private source leaves its old entry behind too.
    if removed := max(0, was.count - count) if was.private else len(entries):
        ids = [] if discreet else first_few(map(repr, entries))
        problems.append(Problem(source.path, "", say(f"freeze.removed{'_ids' * bool(ids)}", count=removed, ids=ids)))
    if not problems:
        raise refusal(lock_path(study_path), say("freeze.damaged"))
    return LockDifference(say("freeze.rows", name=name, changed=differing, removed=removed), problems)


def _rows(path: Path) -> Iterator[tuple[str, str, Any]]:
    try:
        with open_text(path) as file:
            for source, key, entry in map(orjson.loads, filter(str.strip, islice(file, 1, None))):
                yield source, str(key), entry
    except (ValueError, TypeError):
        raise refusal(path, say("freeze.damaged")) from None


def _difference(sample_id: str, frozen: bytes | None, entry: dict[str, Any]) -> str:
    if frozen is None:
        return say("freeze.added", id=sample_id)
    before, after = _fields(orjson.loads(frozen)), _fields(entry)
    changed = [
        say("freeze.field", name=key, before=_shown(before.get(key)), now=_shown(after.get(key)))
        for key in before | after
        if before.get(key) != after.get(key)
    ]
    return say("freeze.sample", id=sample_id, changes=changed)


def _fields(entry: Any) -> dict[str, Any]:
    if not isinstance(entry, dict) or not isinstance(labels := entry.get("labels"), dict):
        return {}
    return labels | {say(f"freeze.{key}"): entry[key] for key in ("stratum", "cluster") if key in entry}


def _shown(value: object) -> str:
    return say("freeze.blank") if value is None else orjson.dumps(value).decode()
