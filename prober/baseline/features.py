"""States as TF-IDF vectors of character n-grams, which need no tokeniser and so suit any language.

Training and answering share this code. It is plain numpy because scikit-learn's vectorisers cost more for each call
than a whole answer should.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray
from scipy.sparse import csr_array

from prober.text import normalise

LONGEST_NGRAM = 4
MAX_FIELD_CHARACTERS = 100_000  # the rest of a field is not read
MAX_FIELD_NGRAMS = 2**17  # the commonest are kept
VOCABULARY_ROWS = 20_000
_HASH_BASE = np.uint64(0x9E3779B97F4A7C15)

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Matrix = csr_array  # one row for each example


class Vector(NamedTuple):
    columns: Integers
    values: Floats


def _text(value: object) -> str:
    if not isinstance(value, str):
        value = "" if value is None else orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()
    return value[:MAX_FIELD_CHARACTERS]


def _ngrams(text: str) -> tuple[Integers, Integers]:
    """The distinct n-grams as sorted 64-bit hashes, and how often each occurs."""
    # The padding marks where the text starts and ends, and gives an empty field an n-gram of its own.
    characters = np.frombuffer(f" {normalise(text)} ".encode("utf-32-le"), np.uint32).astype(np.uint64)
    by_length = [characters]
    for length in range(1, LONGEST_NGRAM):
        by_length.append(by_length[-1][:-1] * _HASH_BASE + characters[length:])
    return np.unique(np.concatenate(by_length), return_counts=True)


class _Field:
    """One field's vocabulary, in the columns from `start` to `stop`."""

    def __init__(self, texts: Sequence[str], start: int) -> None:
        hashes, rows = np.unique(np.concatenate([_ngrams(text)[0] for text in texts]), return_counts=True)
        kept = np.sort(np.argsort(-rows, kind="stable")[:MAX_FIELD_NGRAMS])
        self._hashes = hashes[kept]
        self._idf = 1 + np.log((1 + len(texts)) / (1 + rows[kept]))
        self.start, self.stop = start, start + len(kept)
        # Fields such as a status or a question repeat from one state to the next.
        self.vector = lru_cache(maxsize=256)(self._vector)

    def _vector(self, text: str) -> Vector:
        hashes, counts = _ngrams(text)
        places = self._hashes.searchsorted(hashes)
        known = self._hashes.take(places, mode="clip") == hashes
        places = places[known]
        values = (1 + np.log(counts[known])) * self._idf[places]
        values /= np.sqrt(values @ values)
        return Vector((places + self.start).astype(np.int32), values.astype(np.float32))


class Features:
    """Each field has its own columns and unit length, so a long one weighs no more than a short one."""

    def __init__(self, states: Sequence[dict[str, Any]]) -> None:
        self._fields: dict[str, _Field] = {}
        self.width = 0
        for name in sorted({name for state in states for name in state}):
            self._fields[name] = _Field([_text(state.get(name)) for state in states[:VOCABULARY_ROWS]], self.width)
            self.width = self._fields[name].stop

    @property
    def spans(self) -> list[slice]:
        """Each field's columns."""
        return [slice(field.start, field.stop) for field in self._fields.values()]

    def vector(self, state: object) -> Vector:
        """A state that names none of the fields, such as a bare string, is read as the text of each."""
        named = state if isinstance(state, dict) and not self._fields.keys().isdisjoint(state) else None
        parts = [field.vector(_text(named.get(name) if named else state)) for name, field in self._fields.items()]
        return Vector(*map(np.concatenate, zip(*parts, strict=True)))

    def matrix(self, states: Sequence[dict[str, Any]]) -> Matrix:
        columns, values = zip(*map(self.vector, states), strict=True)
        starts = np.cumsum([0, *map(len, columns)], dtype=np.int32)
        return csr_array((np.concatenate(values), np.concatenate(columns), starts), shape=(len(states), self.width))
