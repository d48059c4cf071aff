"""Reading a few samples of a run folder by position, to show them. A private one has no text there."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from prober.errors import InputError, Problem
from prober.store.batches import line_of, read_pieces
from prober.store.folder import RunFolder
from prober.wording import say


@dataclass(frozen=True, slots=True)
class StoredSample:
    source: str
    sample: str
    stratum: str | None
    tags: list[str]
    state: dict[str, Any]  # empty if the folder was shared without states.jsonl


def read_samples(folder: RunFolder, private: NDArray[np.bool_], positions: Iterable[int]) -> dict[int, StoredSample]:
    """`private` flags every sample of the run, and none of `positions` may be one. Only these lines are parsed."""
    wanted = sorted(set(positions))
    about = map(orjson.loads, _lines_at(folder.labels_path, wanted))
    samples = {
        position: StoredSample(row["source"], str(row["sample"]), row.get("stratum"), row.get("tags") or [], {})
        for position, row in zip(wanted, about, strict=True)
    }
    if wanted and (path := folder.states_path).exists():
        rows = (np.cumsum(~private)[wanted] - 1).tolist()
        lines = _lines_at(path, rows)
        for row, sample in zip(rows, samples.values(), strict=True):
            if (state := _state(line := next(lines, b""), sample)) is None:
                raise InputError(Problem(path, line_of(path, row) if line else "", say("frames.states_differ")))
            sample.state.update(state)
    return samples


def _state(line: bytes, sample: StoredSample) -> dict[str, Any] | None:
    try:
        stored = orjson.loads(line)
        return dict(stored["state"]) if (stored["source"], stored["sample"]) == (sample.source, sample.sample) else None
    except (ValueError, KeyError, TypeError):
        return None


def _lines_at(path: Path, rows: list[int]) -> Iterator[bytes]:
    """`rows` ascend from 0, and do not count blank lines."""
    start, remaining = 0, rows[::-1]
    pieces = read_pieces(path, growing=False)
    while remaining and (lines := next(pieces, None)):
        while remaining and remaining[-1] < start + len(lines):
            yield lines[remaining.pop() - start]
        start += len(lines)
