"""Reading history files: one past run a row."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, cast

from prober.errors import InputError, Problem
from prober.files.tables import MAX_PROBLEMS, Row, read_rows
from prober.files.text import refusal
from prober.guard.context.documents import Document, Material, material_of, read_listed
from prober.guard.context.profiles import Launch, load_profile
from prober.guard.leaks.identity import texts_of
from prober.study.cells import CellError, read_list, read_name, read_number
from prober.study.context import KEYWORDS, Profile
from prober.wording import say

COLUMNS = ("id", "series", "participant", "answer", "tool_calls", "context")
MAX_CONTEXT_FILES = 10_000
# Files that are copied or checked out together are written within this time of each other.
COPYING_S = 2

Files = Mapping[str, Sequence[Document]]  # by the name that a row lists


@dataclass(frozen=True, eq=False)
class Loaded:
    """The files in front of a run. Runs that list the same files share one of these."""

    documents: Sequence[Document] | None  # None: not recorded
    files: Files = field(default_factory=dict)
    edited: Sequence[str] = ()  # the files that are known to have changed since the run

    @cached_property
    def material(self) -> Material | None:
        return material_of(self.documents)


class Kept(NamedTuple):
    """What a saved scan knows of a run."""

    files: Files
    leaked: bool  # it found the answer in a text that it could not keep whole


@dataclass(slots=True)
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
    question: str | None = None
    leaked_before: bool = False
    recalled: bool = False  # its context is that of a saved scan


Recall = Callable[[PastRun], Kept | None]


def looks_like_history(row: Row) -> bool:
    return row.has("answer") and any(map(row.has, ("series", "participant", "tool_calls", "context")))


def read_history(path: Path, recall: Recall | None = None) -> list[PastRun]:
    reader = _Reader(path, recall)
    runs: list[PastRun] = []
    problems: list[Problem] = []
    try:
        for row in read_rows(path, expect=COLUMNS):
            try:
                runs.append(reader.run(row))
            except ValueError as error:
                problems.append(Problem(path, row.place, error.args[0]))
                if len(problems) == MAX_PROBLEMS:
                    break
    except InputError as error:
        problems += error.problems
    if problems:
        raise InputError(*problems)
    if not reader.recognised:
        raise refusal(path, say("guard.history.not_a_history", columns=COLUMNS))
    return runs


class _Reader:
    def __init__(self, path: Path, recall: Recall | None) -> None:
        self._path, self._recall = path, recall
        self._files: dict[str, list[Document]] = {}
        self._contexts: dict[tuple[str, int], Loaded] = {}
        self._first: dict[tuple[str | None, ...], int] = {}
        self.recognised = False

    def run(self, row: Row) -> PastRun:
        self.recognised = self.recognised or row.has("answer")
        run = PastRun(
            self._path,
            _cell(row, "id", read_name) or str(row.number),
            (*(_cell(row, "answer", _answer) or ()), *(_cell(row, "accepted", _accepted) or ())),
            _cell(row, "tool_calls", _count),
            _UNKNOWN,
            *(_cell(row, column, read_name) for column in ("series", "participant", "task", "declared_difference")),
        )
        run.question = _cell(row, "question", _question)
        kept = self._recall and self._recall(run)
        run.context = _cell(row, "context", lambda cell: self._context(cell, kept.files if kept else _NONE)) or _UNKNOWN
        run.leaked_before, run.recalled = bool(kept and kept.leaked), bool(kept and kept.files)
        if not (row.typed or run.answers or run.series or run.participant or run.context is not _UNKNOWN):
            raise ValueError(say("guard.history.not_a_run"))
        first = self._first.setdefault((run.series, run.participant, run.id), row.number)
        if first != row.number:
            raise ValueError(say("guard.history.same_id", id=run.id, row=first))
        return run

    def _context(self, cell: Any, kept: Files) -> Loaded:
        key = repr(cell), id(kept)
        if key not in self._contexts:
            files = {name: kept[name] if name in kept else self._read(name) for name in _names(cell)}
            documents = [document for group in files.values() for document in group]
            written = self._path.stat().st_mtime + COPYING_S
            self._contexts[key] = Loaded(documents, files, [d.path for d in documents if (d.modified or 0) > written])
        return self._contexts[key]

    def _read(self, name: str) -> list[Document]:
        if name not in self._files:
            folder = self._path.parent
            if name.startswith(_PROFILE):
                self._files[name] = load_profile(cast(Profile, name.removeprefix(_PROFILE)), Launch(folder, os.environ))
            else:
                # Path.expanduser raises for ~nobody, which here is merely a file that cannot be read.
                path = folder / os.path.expanduser(name.replace("\\", "/"))  # noqa: PTH111
                self._files[name] = list(read_listed([path]))
        return self._files[name]


def _names(cell: Any) -> list[str]:
    if isinstance(cell, str) and (keyword := cell.strip()) in KEYWORDS:
        return [] if keyword == "none" else [_PROFILE + keyword]
    names = cell if isinstance(cell, list) else [cell]
    if not all(isinstance(name, str) and name.strip() for name in names):
        raise CellError(cell, say("guard.history.not_file_names"), say("guard.history.write_empty_list"))
    if len(names := read_list(cell, separators="|\n;")) > MAX_CONTEXT_FILES:
        raise ValueError(say("guard.history.too_many_files", limit=MAX_CONTEXT_FILES))
    if not names and isinstance(cell, str) and not cell.lstrip().startswith("["):
        raise CellError(cell, say("guard.history.no_file"), say("guard.history.write_empty_list"))
    return names


_UNKNOWN = Loaded(None)
_NONE: Files = {}
_PROFILE = " "  # before a profile's name; a listed name never starts with it


def _cell(row: Row, column: str, read: Any) -> Any:
    cell = row.get(column)
    try:
        return None if cell is None else read(cell)
    except ValueError as error:
        raise ValueError(say("guard.about", name=column, text=error.args[0])) from None


def _question(cell: Any) -> str:
    return cell if isinstance(cell, str) else " ".join(texts_of(cell))


def _answer(cell: Any) -> list[str]:
    return _accepted(cell) if isinstance(cell, list) else [read_name(cell)]


def _accepted(cell: Any) -> list[str]:
    return read_list(cell, separators="|\n")


def _count(cell: Any) -> int:
    if isinstance(cell, list):  # the calls themselves
        return len(cell)
    number = float(cell) if type(cell) is int else read_number(cell)
    if number < 0 or not number.is_integer():
        raise CellError(cell, say("guard.history.not_a_count"), say("guard.history.leave_out"))
    return int(number)
