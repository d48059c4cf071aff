"""Finding the folders that a study has been run in, whatever the working directory."""

import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256
from itertools import count
from pathlib import Path

from prober.errors import InputError
from prober.store.folder import RunFolder
from prober.store.manifest import Manifest
from prober.study.home import state_folder
from prober.study.study import Study

RESULTS = Path("results")


def runs_of(study: Study, results: Path = RESULTS) -> list[tuple[RunFolder, Manifest]]:
    """Newest first: those that this file was run in, and those of its name under `results`, here or beside it."""
    name = study.spec.name
    named = [*named_folders(results, name), *named_folders(study.path.parent / RESULTS, name)]
    paths, lists = [*named, *_remembered(list_name(study))], {list_name(study)}
    runs: dict[Path, tuple[RunFolder, Manifest]] = {}
    for path in paths:
        if (place := path.resolve()) not in runs:
            with suppress(InputError, OSError):  # deleted, damaged, or somebody else's
                folder = RunFolder(path)
                manifest = folder.manifest()
                if manifest.study.name == name or (
                    manifest.study_file and _file_of(folder, manifest).samefile(study.path)
                ):
                    runs[place] = folder, manifest
                    if manifest.listed_in not in lists:
                        lists.add(manifest.listed_in)
                        paths += _left_behind(manifest.listed_in, study)
    return sorted(runs.values(), key=lambda run: (run[1].created, run[0].path.name), reverse=True)


def _left_behind(name: str, study: Study) -> Iterator[Path]:
    """The folders that the study was run in before it moved. Those of a project that was only copied stay its own."""
    for folder in map(RunFolder, _remembered(name)):
        with suppress(InputError, OSError):
            if study_file_of(folder, folder.manifest(), study) == study.path:
                yield folder.path


def study_file_of(folder: RunFolder, manifest: Manifest, study: Study) -> Path:
    """The file that the folder was run from. If that is gone or unknown, it is taken to be this study's."""
    path = _file_of(folder, manifest)
    return path if path.is_file() and study.path.exists() and not path.samefile(study.path) else study.path


def _file_of(folder: RunFolder, manifest: Manifest) -> Path:
    return Path(os.path.normpath(folder.path.resolve() / manifest.study_file))


def named_folders(results: Path, name: str) -> list[Path]:
    """The folders that `new_folder` made for this name, newest first."""
    spellings = {name, name.replace(" ", "-")}
    return sorted((path for stem in spellings for path in results.glob(f"{stem}-{'[0-9]' * 8}-*")), reverse=True)


def new_folder(results: Path, name: str) -> Path:
    stem = f"{name.replace(' ', '-')}-{datetime.now(UTC):%Y%m%d-%H%M%S}"
    paths = (results / (f"{stem}-{number}" if number > 1 else stem) for number in count(1))
    return next(path for path in paths if not path.exists())


def remember(study: Study, folder: RunFolder) -> None:
    """Note the folder for runs from other directories. They only lose by it if the note cannot be written."""
    place, name = folder.path.resolve(), list_name(study)
    with suppress(OSError):
        if place not in (known := list(_remembered(name))):
            _list_path(name).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with _list_path(name).open("ab" if any(map(Path.exists, known)) else "wb") as file:
                file.write(os.fsencode(place) + b"\0")


def _remembered(name: str) -> Iterator[Path]:
    with suppress(OSError):
        yield from (Path(os.fsdecode(place)) for place in _list_path(name).read_bytes().split(b"\0")[:-1])


def list_name(study: Study) -> str:
    return sha256(os.fsencode(study.path.resolve())).hexdigest()[:32]


def _list_path(name: str) -> Path:
    return state_folder() / "runs" / name
