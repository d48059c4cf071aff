"""Finding the run folders and history files under the paths that a user names."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Self

from prober.errors import InputError, Problem
from prober.files.tables import read_rows
from prober.guard.history.first_seen import compare_with_first_scan
from prober.guard.history.past_runs import PastRun, Recall, looks_like_history, read_history
from prober.store.folder import RunFolder
from prober.wording import say

ROWS_SNIFFED = 20


@dataclass
class Archive:
    folders: list[RunFolder] = field(default_factory=list)
    runs: list[PastRun] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)  # JSONL files in a named folder that are not histories
    forgotten: list[Path] = field(default_factory=list)  # histories whose context could not be noted

    @classmethod
    def read(cls, paths: Iterable[Path], recall: Recall | None = None) -> Self:
        archive = cls()
        problems: list[Problem] = []
        found: dict[str, Path] = {}
        for path in paths:
            inside = archive._under(path) if os.path.isdir(path) else [path]  # noqa: PTH112
            if not inside:
                problems.append(Problem(path, "", say("guard.history.nothing_inside")))
            for each in inside:
                found.setdefault(os.path.realpath(each), each)
        for path in found.values():
            try:
                if os.path.isdir(path):  # noqa: PTH112
                    archive.folders.append(RunFolder(path))
                else:
                    archive.runs += (runs := read_history(path, recall))
                    if not compare_with_first_scan(path, runs):
                        archive.forgotten.append(path)
            except InputError as error:
                problems += error.problems
        if problems:
            raise InputError(*problems)
        return archive

    def _under(self, root: Path) -> list[Path]:
        found = []
        for name, folders, files in os.walk(root):
            folder = Path(name)
            if {"manifest.json", "labels.jsonl"} <= set(files) or (folder == root and RunFolder(folder).exists()):
                found.append(folder)
                folders.clear()
                continue
            folders[:] = sorted(inner for inner in folders if not inner.startswith("."))
            for path in sorted(folder / file for file in files if file.lower().endswith(".jsonl")):
                (found if _may_be_history(path) else self.skipped).append(path)
        return found


def _may_be_history(path: Path) -> bool:
    with suppress(InputError):
        rows = list(islice(read_rows(path), ROWS_SNIFFED))
        return any(map(looks_like_history, rows))
    return True  # reading it in full names what is wrong
