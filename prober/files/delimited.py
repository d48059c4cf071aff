"""Rows from CSV or TSV: finding the separator, and telling a quoted cell from two stray quotes."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from prober.errors import Problem
from prober.files.grids import HEAD_ROWS, NUMBER, SAMPLE_ROWS, Grid, find_header, grid_rows, header_or_none
from prober.files.rows import Row
from prober.files.text import BLOCK_SIZE, MAX_LINE_SIZE, blocks, open_text
from prober.wording import say

SEPARATORS = ",\t;|"
# Excel's note of the separator, and the code fence around a table that was copied from a chat.
_NOT_A_ROW = re.compile(r"sep=.?|```\w*")
_THOUSANDS = re.compile(r"\d,\d{3}\b")


def delimited_rows(path: Path, encoding: str, expect: Sequence[str]) -> Iterator[Row | Problem]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_SIZE))
    with open_text(path, encoding) as file:
        readings = []
        for separator in SEPARATORS:
            if header := find_header(_head(path, file, HEAD_ROWS, delimiter=separator, skipinitialspace=True), expect):
                readings.append((header, separator))
        if not readings:
            return
        # With no names to go by, a tab is the separator least likely to be part of a text.
        header, separator = max(readings, key=lambda pair: (pair[0].fit, bool(pair[0].positions) and pair[1] == "\t"))
        dialect: dict[str, Any] = {"delimiter": separator, "strict": True}
        quotes = _Quotes(path, encoding, separator, len(header.cells))
        if separator == "\t" and _quotes_are_text(path, file, quotes):
            dialect["quoting"] = csv.QUOTE_NONE
            header = find_header(_head(path, file, HEAD_ROWS, **dialect), expect) or header
        written = _head(path, file, header.index + 1, delimiter=separator)[header.index :] or [[""]]
        dialect["skipinitialspace"] = all(cell.startswith(" ") for cell in written[0][1:])
        sample = _head(path, file, SAMPLE_ROWS if header.positions else header.index + 1, **dialect)
        if header.index < len(sample):
            header = header_or_none(path, replace(header, cells=sample[header.index]), sample)
        body = _records(path, _reader(path, file, **dialect), header.index + 1, quotes)
        yield from grid_rows(path, header, body, expect)


def _records(path: Path, reader: Any, skip: int, quotes: "_Quotes") -> Iterator[tuple[int, list[str] | Problem]]:
    """Each row after the first `skip`, with the line that it starts on."""
    start, width, plain = 1, quotes.width, reader.dialect.quoting == csv.QUOTE_NONE
    try:
        for _ in islice(reader, skip):
            start = reader.line_num + 1
        for cells in reader:
            end = reader.line_num
            if end == start and len(cells) == width and end > 1:
                yield start, cells
            elif end > start and quotes.are_suspect(cells):
                cause = say("files.csv.stray_quotes", end=end)
                yield start, Problem(path, say("common.line", number=start), cause)
            elif plain and 0 < len(cells) < width and cells[-1].startswith('"') and cells[-1].count('"') % 2:
                yield start, Problem(path, say("common.line", number=start), say("files.csv.mixed_quotes"))
            elif width > 1 and _NOT_A_ROW.fullmatch("".join(cells)):
                yield start, []
            else:
                yield start, cells
            start = end + 1
    except csv.Error as error:
        cause = (
            say("files.csv.long_cell", limit=MAX_LINE_SIZE) if "limit" in str(error) else say("files.csv.open_quote")
        )
        yield start, Problem(path, say("common.line", number=start), cause)


def _reader(path: Path, file: TextIO, **dialect: Any) -> Any:
    file.seek(0)
    return csv.reader(chain.from_iterable(map(io.StringIO, blocks(path, file))), **dialect)


def _head(path: Path, file: TextIO, count: int, **dialect: Any) -> list[list[str]]:
    head: list[list[str]] = []
    with suppress(csv.Error):
        head.extend(islice(_reader(path, file, **dialect), count))
    return head


def _quotes_are_text(path: Path, file: TextIO, quotes: "_Quotes") -> bool:
    """Many programs write TSV with no quoting at all."""
    file.seek(0)
    if not any('"' in block for block in blocks(path, file)):
        return False
    reader, line = _reader(path, file, delimiter="\t", strict=True), 0
    try:
        for cells in reader:
            if reader.line_num > line + 1:
                if quotes.are_stray(cells):
                    return True
            elif len(cells) < quotes.width == "\t".join(cells).count("\t") + 1:
                return True  # two quotes on one line took a tab between them
            line = reader.line_num
    except csv.Error:
        return True
    return False


class _Quotes:
    """Judges a cell that runs over several lines.

    A text that starts with a quote, and a later one that ends with an inch mark, make a valid quoted cell of all the
    rows between them.
    """

    def __init__(self, path: Path, encoding: str, separator: str, width: int) -> None:
        self._path, self._encoding, self._separator, self.width = path, encoding, separator, width

    def are_stray(self, cells: list[str]) -> bool:
        return bool(lines := self._as_rows(cells)) and self._hold_columns(cells, lines)

    def are_suspect(self, cells: list[str]) -> bool:
        return bool(lines := self._as_rows(cells)) and (self._hold_columns(cells, lines) or self._hold_shapes(lines))

    def _hold_columns(self, cells: list[str], lines: Grid) -> bool:
        """Whether the lines inside the quotes hold what the other columns hold, such as labels or ids."""
        quoted = next(at for at, cell in enumerate(cells) if "\n" in cell)
        for at, (known, numeric) in enumerate(self._columns):
            # The last line's later cells are the row's own, as are the first line's earlier ones.
            if at < quoted:
                own, inside = lines[0][at], [line[at] for line in lines[1:]]
            elif at > quoted:
                own, inside = lines[-1][at - self.width], [line[at - self.width] for line in lines[:-1]]
            else:
                continue
            recurring = [cell for cell in inside if cell.strip() and (cell == own or cell in known)]
            if not numeric:
                if 2 * sum(not NUMBER.fullmatch(cell) for cell in recurring) >= len(inside):
                    return True
            # Figures follow commas in prose too, so in a file that does use quotes it takes more of them.
            elif all(map(NUMBER.fullmatch, inside)) and (
                not self._uses_quotes or len(inside) > 3 or len(recurring) == len(inside) > 1
            ):
                return True
        return False

    def _hold_shapes(self, lines: Grid) -> bool:
        """Whether each line is shaped like a row, in a file where no other cell needs quotes."""
        # In prose, a comma marks thousands, or a space or the end of the line follows it.
        if self._uses_quotes or any(_THOUSANDS.search(self._separator.join(line)) for line in lines):
            return False
        return all(cell[:1].strip() for line in lines for cell in (line[1], line[-1]))

    def _as_rows(self, cells: list[str]) -> list[list[str]]:
        """The row's lines, if nearly all of them would be rows without the quotes."""
        separator, broken = self._separator, [cell for cell in cells if "\n" in cell]
        # A quote inside the cell was doubled on purpose.
        if self.width < 2 or not broken or '"' in broken[0] or separator not in broken[0]:
            return []
        lines = [line.split(separator) for line in separator.join(cells).split("\n") if line.strip()]
        whole = [line for line in lines if len(line) >= self.width]
        return whole if len(whole) > 1 and 3 * len(whole) > 2 * len(lines) else []

    @cached_property
    def _others(self) -> Grid:
        with open_text(self._path, self._encoding) as file:
            sample = _head(self._path, file, SAMPLE_ROWS, delimiter=self._separator)
        return [cells for cells in sample if len(cells) == self.width and not self._as_rows(cells)]

    @cached_property
    def _columns(self) -> list[tuple[set[str], bool]]:
        """Each column's values, and whether they are figures."""
        columns = zip(*self._others, strict=True)
        return [
            (set(cells), 2 * sum(bool(NUMBER.fullmatch(cell)) for cell in cells) >= len(cells)) for cells in columns
        ]

    @cached_property
    def _uses_quotes(self) -> bool:
        with open_text(self._path, self._encoding) as file:
            if re.search(r'\w""', file.read(BLOCK_SIZE)):
                return True
        return any(self._separator in cell or "\n" in cell for cells in self._others for cell in cells)
