"""Digests of what a study's sources hold, whatever their row order, format or encoding."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from hashlib import sha256
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import orjson
from pydantic import BaseModel

from prober.records import Sample
from prober.study.sampleset import SampleSet
from prober.study.spec import Role, StudySpec

ROW_BYTES = 16
REMEMBERED = 4096  # sets of labels, which most rows share


class Digests(NamedTuple):
    labels: str  # ids, labels, strata and clusters: what a score is judged against
    states: str  # ids, states and narrowed options: what targets are sent


class SourceSummary(BaseModel, defer_build=True):
    """A source, as a lock and a run folder both record it."""

    role: Role
    private: bool
    count: int
    labels_sha256: str
    states_sha256: str


def row_digest(*parts: Any) -> bytes:
    return sha256(orjson.dumps(parts)).digest()[:ROW_BYTES]


def request_digest(state: Mapping[str, Any], options: Mapping[str, list[str]]) -> bytes:
    """Of the part of a request that comes from the sample, as `SampleDigests.request` gives it."""
    return row_digest(state, options)


def unordered_digest(rows: Iterable[bytes]) -> str:
    return sha256(b"".join(sorted(rows))).hexdigest()


def states_digest(samples: Iterable[Sample]) -> str:
    return unordered_digest(row_digest(sample.id, sample.state, sample.options) for sample in samples)


class SampleDigests:
    """The digests of every sample, made from its JSON as `row_digest` would write it. Rows are in file order."""

    def __init__(self, samples: SampleSet) -> None:
        self._requests, self.sources = bytearray(), dict[str, Digests]()
        labels, states, sorted_keys = bytearray(), bytearray(), lru_cache(maxsize=REMEMBERED)(_with_sorted_keys)
        for batch in samples.batches():
            rows, sent = samples.encoded(batch), samples.encoded_states(batch)
            labels += _digests(rows.id, map(sorted_keys, rows.labels), rows.stratum, rows.cluster)
            states += _digests(rows.id, sent, rows.options)
            self._requests += _digests(sent, rows.options)
        for name in samples.counts:
            own = samples.rows_of({name})
            self.sources[name] = Digests(_of_rows(bytes(labels), own), _of_rows(bytes(states), own))

    def request(self, row: int) -> bytes:
        return bytes(self._requests[row * ROW_BYTES : (row + 1) * ROW_BYTES])


def _with_sorted_keys(encoded: bytes) -> bytes:
    return bytes(memoryview(orjson.dumps(orjson.loads(encoded), option=orjson.OPT_SORT_KEYS)))  # without spare room


def _digests(*columns: Iterable[bytes]) -> bytes:
    rows = map(b",".join, zip(*columns, strict=True))
    return b"".join([sha256(b"[%b]" % row).digest()[:ROW_BYTES] for row in rows])


def _of_rows(packed: bytes, rows: Iterable[int]) -> str:
    return unordered_digest([packed[row * ROW_BYTES : (row + 1) * ROW_BYTES] for row in rows])


# The lock and the run both ask, and a SampleSet never changes.
_known: WeakKeyDictionary[SampleSet, SampleDigests] = WeakKeyDictionary()


def digests_of(samples: SampleSet) -> SampleDigests:
    if samples not in _known:
        _known[samples] = SampleDigests(samples)
    return _known[samples]


def source_digests(samples: SampleSet) -> dict[str, Digests]:
    return digests_of(samples).sources


def source_summaries(spec: StudySpec, samples: SampleSet) -> dict[str, SourceSummary]:
    digests = source_digests(samples)
    return {
        name: SourceSummary(
            role=source.role,
            private=source.private,
            count=samples.counts[name],
            labels_sha256=digests[name].labels,
            states_sha256=digests[name].states,
        )
        for name, source in spec.sources.items()
    }
