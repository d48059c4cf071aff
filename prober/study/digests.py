"""Digests of what a source holds, whatever its row order, format or encoding."""

from collections import defaultdict
from dataclasses import dataclass
from hashlib import sha256
from weakref import WeakKeyDictionary

import orjson

from prober.records import Sample
from prober.study.sampleset import SampleSet

ROW_BYTES = 16


@dataclass(frozen=True)
class Digests:
    labels: str  # ids, labels, strata and clusters: what a score is judged against
    states: str  # ids, states and narrowed options: what targets are sent


class _UnorderedDigest:
    """The sha256 of the rows' sorted hashes. They are kept packed, and sorted a bucket at a time."""

    def __init__(self) -> None:
        self._buckets = [bytearray() for _ in range(256)]

    def add(self, row: bytes) -> None:
        hashed = sha256(row).digest()
        self._buckets[hashed[0]] += hashed[:ROW_BYTES]

    def hexdigest(self) -> str:
        digest = sha256()
        for bucket in map(bytes, self._buckets):
            digest.update(b"".join(sorted(bucket[at : at + ROW_BYTES] for at in range(0, len(bucket), ROW_BYTES))))
        return digest.hexdigest()


# The lock and the run both ask, and a SampleSet never changes.
_known: WeakKeyDictionary[SampleSet, dict[str, Digests]] = WeakKeyDictionary()


def label_record(sample: Sample) -> bytes:
    return orjson.dumps((sample.id, sample.labels, sample.stratum, sample.cluster), option=orjson.OPT_SORT_KEYS)


def source_digests(samples: SampleSet) -> dict[str, Digests]:
    if samples not in _known:
        labels: dict[str, _UnorderedDigest] = defaultdict(_UnorderedDigest)
        states: dict[str, _UnorderedDigest] = defaultdict(_UnorderedDigest)
        for sample in samples.in_file_order():
            labels[sample.source].add(label_record(sample))
            states[sample.source].add(orjson.dumps((sample.id, sample.state, sample.options)))
        _known[samples] = {name: Digests(labels[name].hexdigest(), states[name].hexdigest()) for name in labels}
    return _known[samples]
