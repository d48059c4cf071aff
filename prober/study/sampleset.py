"""A study's samples, packed so that a million of them fit in little memory."""

from array import array
from collections.abc import Iterable, Iterator
from copy import copy
from functools import cached_property
from hashlib import blake2b
from itertools import chain, pairwise, repeat
from tempfile import SpooledTemporaryFile
from weakref import finalize

import orjson

from prober.records import Sample

# Past this the samples move to a nameless temporary file, which dies with the process.
IN_MEMORY_BYTES = 16 * 2**20


class SampleSet:
    """Samples in the seeded order. A place depends on the id, not the row, so re-sorting a file is harmless."""

    def __init__(self, samples: Iterable[Sample], seed: int = 0) -> None:
        self._packed = SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115
        finalize(self, self._packed.close)
        self._original: SampleSet | None = None  # kept alive, since it closes the file
        self._sources: list[tuple[str, int]] = []  # each with the row at which it begins
        self.counts: dict[str, int] = {}
        self._starts = array("Q", [0])
        ranks = array("Q")
        for s in samples:
            row = orjson.dumps((s.source, s.id, s.state, s.labels, s.options, s.stratum, s.cluster, s.tags))
            self._starts.append(self._starts[-1] + self._packed.write(row))
            if not self._sources or self._sources[-1][0] != s.source:
                self._sources.append((s.source, len(ranks)))
            self.counts[s.source] = self.counts.get(s.source, 0) + 1
            ranks.append(int.from_bytes(blake2b(f"{seed}\0{s.source}\0{s.id}".encode(), digest_size=8).digest()))
        self.rows = array("L", sorted(range(len(ranks)), key=ranks.__getitem__))  # by position, its row in the files

    def starting_with(self, rows: Iterable[int]) -> "SampleSet":
        """The same samples with these rows first. The others follow in their present order."""
        reordered = copy(self)
        reordered.rows, reordered._original = array("L", dict.fromkeys(chain(rows, self.rows))), self
        vars(reordered).pop("positions", None)
        return reordered

    @cached_property
    def positions(self) -> "array[int]":
        """By row in the files, its position."""
        return array("L", sorted(range(len(self)), key=self.rows.__getitem__))

    # What is worked out from the samples is cached by the set, and holds in any order.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, SampleSet) and self._packed is other._packed

    def __hash__(self) -> int:
        return id(self._packed)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, position: int) -> Sample:
        return self._read(self.rows[position])

    def __iter__(self) -> Iterator[Sample]:
        return map(self._read, self.rows)

    def in_file_order(self) -> Iterator[Sample]:
        return map(self._read, range(len(self)))

    def sources(self) -> Iterator[str]:
        """Each sample's source, in file order. No sample is decoded."""
        spans = pairwise([*self._sources, ("", len(self))])
        return chain.from_iterable(repeat(source, end - start) for (source, start), (_, end) in spans)

    def larger_than(self, size_bytes: int) -> Iterator[Sample]:
        """The samples that take more than this as JSON, in file order. The others are not decoded."""
        spans = enumerate(pairwise(self._starts))
        return (self._read(row) for row, (start, end) in spans if end - start > size_bytes)

    def _read(self, row: int) -> Sample:
        start = self._starts[row]
        self._packed.seek(start)
        return Sample(*orjson.loads(self._packed.read(self._starts[row + 1] - start)))
