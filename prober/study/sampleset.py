"""A study's samples, packed so that a million of them fit in little memory."""

from array import array
from collections.abc import Iterable, Iterator
from copy import copy
from functools import cached_property
from hashlib import blake2b
from itertools import accumulate, chain, groupby, islice, pairwise, repeat, starmap
from operator import attrgetter
from tempfile import SpooledTemporaryFile
from typing import Any
from weakref import finalize

import orjson

from prober.records import Sample

# Past this the samples move to a nameless temporary file, which dies with the process.
IN_MEMORY_BYTES = 32 * 2**20
BATCH = 64
_fields = attrgetter(*Sample.__slots__)


class SampleSet:
    """Samples in the seeded order. A place depends on the id, not the row, so re-sorting a file is harmless."""

    def __init__(self, samples: Iterable[Sample], seed: int = 0) -> None:
        self._packed = SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115
        finalize(self, self._packed.close)
        self._original: SampleSet | None = None  # kept alive, since it closes the file
        self._sources: list[tuple[str, int]] = []  # in file order, each with its number of rows
        self.counts: dict[str, int] = {}
        self._starts = array("Q", [0])
        ranks = array("Q")
        for source, group in groupby(samples, attrgetter("source")):
            first, ranked = len(ranks), f"{seed}\0{source}\0"
            while batch := list(islice(group, BATCH)):
                rows = [orjson.dumps(_fields(sample)) for sample in batch]
                self._starts.extend(accumulate(map(len, rows), initial=self._starts.pop()))
                self._packed.write(b"".join(rows))
                ranks.extend(int.from_bytes(blake2b((ranked + s.id).encode(), digest_size=8).digest()) for s in batch)
            self._sources.append((source, len(ranks) - first))
            self.counts[source] = self.counts.get(source, 0) + len(ranks) - first
        self._in_memory = b""
        if self._starts[-1] <= IN_MEMORY_BYTES:  # slicing takes a tenth of the time of seeking and reading
            self._packed.seek(0)
            self._in_memory = self._packed.read()
            self._packed.close()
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
        return chain.from_iterable(starmap(repeat, self._sources))

    def larger_than(self, size_bytes: int) -> Iterator[Sample]:
        """The samples that take more than this as JSON, in file order. The others are not decoded."""
        spans = enumerate(pairwise(self._starts))
        return (self._read(row) for row, (start, end) in spans if end - start > size_bytes)

    def fields(self, rows: Iterable[int] | None = None) -> Iterator[list[Any]]:
        """The fields of these rows' samples, by default all in file order. It is far quicker than making Samples."""
        return map(orjson.loads, map(self._bytes, range(len(self)) if rows is None else rows))

    def _read(self, row: int) -> Sample:
        return Sample(*orjson.loads(self._bytes(row)))

    def _bytes(self, row: int) -> bytes:
        start, end = self._starts[row], self._starts[row + 1]
        if self._in_memory:
            return self._in_memory[start:end]
        self._packed.seek(start)
        return self._packed.read(end - start)
