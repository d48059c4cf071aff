"""Digests of what a study's sources hold, whatever their row order, format or encoding."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import orjson
from pydantic import BaseModel

from prober.records import Sample
from prober.study.sampleset import SampleSet
from prober.study.spec import Role, StudySpec
from prober.study.states import state_key

ROW_BYTES = 16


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
    """Everything that is worked out from each sample, in one pass. Rows are in file order."""

    def __init__(self, samples: SampleSet) -> None:
        self._requests, self.texts = bytearray(), array("q")  # a text's hash holds within this process only
        labels: dict[str, bytearray] = defaultdict(bytearray)
        states: dict[str, bytearray] = defaultdict(bytearray)
        for source, sample, state, labelled, options, stratum, cluster, _ in samples.fields():
            judged = orjson.dumps((sample, labelled, stratum, cluster), option=orjson.OPT_SORT_KEYS)
            labels[source] += sha256(judged).digest()[:ROW_BYTES]
            states[source] += row_digest(sample, state, options)
            self._requests += row_digest(state, options)
            self.texts.append(hash(state_key(state)))
        self.sources = {name: Digests(_of_packed(labels[name]), _of_packed(states[name])) for name in labels}

    def request(self, row: int) -> bytes:
        return bytes(self._requests[row * ROW_BYTES : (row + 1) * ROW_BYTES])


def _of_packed(packed: bytearray) -> str:
    rows = bytes(packed)
    return unordered_digest(rows[at : at + ROW_BYTES] for at in range(0, len(rows), ROW_BYTES))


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
