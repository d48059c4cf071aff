"""A study's samples, packed as JSON, from which digests and a run folder's files are made without decoding it."""

from array import array
from collections.abc import Container, Iterable, Iterator, Sequence
from copy import copy
from functools import cached_property
from hashlib import blake2b
from itertools import chain, groupby, islice, repeat, starmap
from operator import attrgetter
from typing import Any, NamedTuple

import orjson

from prober.records import Sample
from prober.study.packing import SEPARATOR, PackedRows

BATCH = 64


class Encoded(NamedTuple):
    """Some samples' fields but the state, each as JSON."""

    source: list[bytes]
    id: list[bytes]
    labels: list[bytes]
    options: list[bytes]
    stratum: list[bytes]
    cluster: list[bytes]
    tags: list[bytes]


_STATE, _OTHERS = attrgetter("state"), [attrgetter(name) for name in Encoded._fields]


class SampleSet:
    """Samples in the seeded order. A place depends on the id, not the row, so re-sorting a file is harmless."""

    def __init__(self, samples: Iterable[Sample], seed: int = 0) -> None:
        self._states, self._others = PackedRows(1), PackedRows(len(_OTHERS))
        self._original: SampleSet | None = None  # kept alive, since what is cached by it goes with it
        self._sources: list[tuple[str, int]] = []  # in file order, each with its number of rows
        self.counts: dict[str, int] = {}
        ranks = array("Q")
        for source, group in groupby(samples, attrgetter("source")):
            first, ranked = len(ranks), f"{seed}\0{source}\0"
            while batch := list(islice(group, BATCH)):
                self._states.add(list(map(orjson.dumps, map(_STATE, batch))))
                others = (map(orjson.dumps, map(field, batch)) for field in _OTHERS)
                self._others.add(list(map(SEPARATOR.join, zip(*others, strict=True))))
                ranks.extend([int.from_bytes(blake2b((ranked + s.id).encode(), digest_size=8).digest()) for s in batch])
            self._sources.append((source, len(ranks) - first))
            self.counts[source] = self.counts.get(source, 0) + len(ranks) - first
        self._states.finish()
        self._others.finish()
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
        positions = copy(self.rows)
        for position, row in enumerate(self.rows):
            positions[row] = position
        return positions

    # What is worked out from the samples is cached by the set, and holds in any order.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, SampleSet) and self._states is other._states

    def __hash__(self) -> int:
        return id(self._states)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, position: int) -> Sample:
        return self.in_row(self.rows[position])

    def __iter__(self) -> Iterator[Sample]:
        return map(self.in_row, self.rows)

    def in_file_order(self) -> Iterator[Sample]:
        return map(self.in_row, range(len(self)))

    def in_row(self, row: int) -> Sample:
        source, name, *others = orjson.loads(b"[%b]" % self._others[row].replace(SEPARATOR, b","))
        return Sample(source, name, self.state_in_row(row), *others)

    def state_in_row(self, row: int) -> dict[str, Any]:
        state: dict[str, Any] = orjson.loads(self._states[row])
        return state

    def ids(self) -> Iterator[str]:
        """In file order."""
        return map(orjson.loads, chain.from_iterable(self.encoded(batch).id for batch in self.batches()))

    def sources(self) -> Iterator[str]:
        """Each sample's source, in file order. No sample is decoded."""
        return chain.from_iterable(starmap(repeat, self._sources))

    def rows_of(self, sources: Container[str]) -> Sequence[int]:
        """The rows of these sources' samples, in the order of their positions."""
        wanted = b"".join(bytes([source in sources]) * count for source, count in self._sources)
        return self.rows if all(wanted) else array("L", filter(wanted.__getitem__, self.rows))

    def larger_than(self, size_bytes: int) -> Iterator[Sample]:
        """The samples whose state takes more than this as JSON, in file order. The others are not decoded."""
        return map(self.in_row, self._states.larger_than(size_bytes))

    def batches(self, rows: Sequence[int] | None = None) -> Iterator[Sequence[int]]:
        """These rows, by default all in file order, a few at a time."""
        rows = range(len(self)) if rows is None else rows
        return (rows[first : first + BATCH] for first in range(0, len(rows), BATCH))

    def encoded(self, batch: Sequence[int]) -> Encoded:
        return Encoded(*self._others.columns(batch))

    def encoded_states(self, batch: Sequence[int]) -> list[bytes]:
        return self._states.columns(batch)[0]

    def states(self) -> Iterator[dict[str, Any]]:
        """In file order. It is far quicker than making Samples."""
        return map(orjson.loads, chain.from_iterable(map(self.encoded_states, self.batches())))
