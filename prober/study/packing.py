"""Many short pieces of JSON, kept end to end so that a million of them fit in little memory."""

import io
from array import array
from collections.abc import Sequence
from itertools import accumulate, pairwise
from tempfile import TemporaryFile
from typing import BinaryIO
from weakref import finalize

# Past this the pieces move to a nameless temporary file, which dies with the process.
IN_MEMORY_BYTES = 32 * 2**20
SEPARATOR = b"\t"  # compact JSON holds none


class PackedRows:
    """Rows of `width` pieces each. Add them all, call `finish`, and then read."""

    def __init__(self, width: int) -> None:
        self._width, self._starts = width, array("Q", [0])
        self._file: BinaryIO = io.BytesIO()
        self._in_memory = b""

    def add(self, rows: Sequence[bytes]) -> None:
        """Each row has a separator between its pieces."""
        self._starts.extend(accumulate((len(row) + 1 for row in rows), initial=self._starts.pop()))
        if self._starts[-1] > IN_MEMORY_BYTES and isinstance(earlier := self._file, io.BytesIO):
            self._file = TemporaryFile()  # noqa: SIM115
            finalize(self, self._file.close)
            self._file.write(earlier.getvalue())
        self._file.write(SEPARATOR.join([*rows, b""]))

    def finish(self) -> None:
        if isinstance(self._file, io.BytesIO):
            self._in_memory = self._file.getvalue()
        else:
            self._file.flush()
            # Rows are read in any order, so a buffer would be filled anew for each.
            self._file = io.FileIO(self._file.fileno(), closefd=False)

    def __getitem__(self, row: int) -> bytes:
        return self._between(self._starts[row], self._starts[row + 1] - 1)

    def columns(self, rows: Sequence[int]) -> list[list[bytes]]:
        """The first piece of each of these rows, the second of each, and so on."""
        starts, between = self._starts, self._between
        if isinstance(rows, range):
            joined = between(starts[rows.start], starts[rows.stop] - 1)
        else:
            joined = SEPARATOR.join([between(starts[row], starts[row + 1] - 1) for row in rows])
        pieces = joined.split(SEPARATOR)
        return [pieces[first :: self._width] for first in range(self._width)]

    def larger_than(self, size_bytes: int) -> list[int]:
        return [row for row, (start, end) in enumerate(pairwise(self._starts)) if end - start > size_bytes + 1]

    def _between(self, start: int, end: int) -> bytes:
        if self._in_memory:
            return self._in_memory[start:end]
        self._file.seek(start)
        return self._file.read(end - start)
