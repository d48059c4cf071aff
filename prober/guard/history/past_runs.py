"""Reading history files: one past run a row."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from prober.errors import InputError, Problem
from prober.files.tables import MAX_PROBLEMS, Row, read_rows
from prober.files.text import refusal
from prober.guard.context.documents import Document, Material, material_of, read_listed
from prober.guard.context.profiles import Launch, load_profile
from prober.study.cells import CellError, read_list, read_name, read_number
from prober.study.context import KEYWORDS, Profile

COLUMNS = ("id", "series", "participant", "answer", "tool_calls", "context")
MAX_CONTEXT_FILES = 10_000


@dataclass(frozen=True, eq=False)
class Loaded:
    """The files in front of a run. Runs that list the same files share one of these."""

    documents: Sequence[Document] | None  # None: not recorded

    @cached_property
    def material(self) -> Material | None:
        return material_of(self.documents)


@dataclass(frozen=True, slots=True)
class PastRun:
    origin: Path
    id: str
    answers: tuple[str, ...]  # what it said, and what would have been accepted
    tool_calls: int | None
    context: Loaded
    series: str | None = None
    participant: str | None = None
    task: str | None = None
    declared_difference: str | None = None


def looks_like_history(row: Row) -> bool:
    return row.has("answer") and any(map(row.has, ("series", "participant", "tool_calls", "context")))


def read_history(path: Path) -> list[PastRun]:
    reader = _Reader(path)
    runs: list[PastRun] = []
    problems: list[Problem] = []
    try:
        for row in read_rows(path, expect=COLUMNS):
            try:
                runs.append(reader.run(row))
            except ValueError as error:
                problems.append(Problem(path, row.place, str(error)))
                if len(problems) == MAX_PROBLEMS:
                    break
    except InputError as error:
        problems += error.problems
    if problems:
        raise InputError(*problems)
    if not reader.recognised:
        raise refusal(path, f"not a history: no row has an answer; its rows need the fields {', '.join(COLUMNS)}")
    return runs


class _Reader:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._files: dict[str, list[Document]] = {}
        self._contexts: dict[str, Loaded] = {}
        self._first: dict[tuple[str | None, ...], int] = {}
        self.recognised = False

    def run(self, row: Row) -> PastRun:
        self.recognised = self.recognised or row.has("answer")
        run = PastRun(
            self._path,
            _cell(row, "id", read_name) or str(row.number),
            (*(_cell(row, "answer", _answer) or ()), *(_cell(row, "accepted", _accepted) or ())),
            _cell(row, "tool_calls", _count),
            _cell(row, "context", self._context) or _UNKNOWN,
            *(_cell(row, column, read_name) for column in ("series", "participant", "task", "declared_difference")),
        )
        if not (row.typed or run.answers or run.series or run.participant or run.context is not _UNKNOWN):
            raise ValueError("not a run: it has no answer, series, participant or context; remove it")
        first = self._first.setdefault((run.series, run.participant, run.id), row.number)
        if first != row.number:
            raise ValueError(f"the id {run.id!r} is already that of row {first}; give each run its own")
        return run

    def _context(self, cell: Any) -> Loaded:
        key = repr(cell)
        if key not in self._contexts:
            self._contexts[key] = Loaded(self._documents(cell))
        return self._contexts[key]

    def _documents(self, cell: Any) -> list[Document]:
        folder = self._path.parent
        if isinstance(cell, str) and (keyword := cell.strip()) in KEYWORDS:
            return [] if keyword == "none" else load_profile(cast(Profile, keyword), Launch(folder, os.environ))
        names = cell if isinstance(cell, list) else [cell]
        if not all(isinstance(name, str) and name.strip() for name in names):
            raise CellError(cell, "is not a list of file names", "write [] if nothing was loaded")
        if len(names := read_list(cell, separators="|\n;")) > MAX_CONTEXT_FILES:
            raise ValueError(f"it lists more than the limit of {MAX_CONTEXT_FILES:,} files")
        if not names and isinstance(cell, str) and not cell.lstrip().startswith("["):
            raise CellError(cell, "names no file", "write [] if nothing was loaded")
        for name in names:
            if name not in self._files:
                # Path.expanduser raises for ~nobody, which here is merely a file that cannot be read.
                path = folder / os.path.expanduser(name.replace("\\", "/"))  # noqa: PTH111
                self._files[name] = list(read_listed([path]))
        return [document for name in names for document in self._files[name]]


_UNKNOWN = Loaded(None)


def _cell(row: Row, column: str, read: Any) -> Any:
    cell = row.get(column)
    try:
        return None if cell is None else read(cell)
    except ValueError as error:
        raise ValueError(f"{column}: {error}") from None


def _answer(cell: Any) -> list[str]:
    return _accepted(cell) if isinstance(cell, list) else [read_name(cell)]


def _accepted(cell: Any) -> list[str]:
    return read_list(cell, separators="|\n")


def _count(cell: Any) -> int:
    if isinstance(cell, list):  # the calls themselves
        return len(cell)
    number = float(cell) if type(cell) is int else read_number(cell)
    if number < 0 or not number.is_integer():
        raise CellError(cell, "is not a count", "leave it out if it is unknown")
    return int(number)
