"""Writing a run folder so that kill -9 or a full disk loses nothing that finished."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import orjson
from filelock import FileLock, Timeout

from prober.files.text import owner_only, refusal, replace_file
from prober.records import Trial
from prober.store.folder import RunFolder, read_lines
from prober.wording import say

RESERVE_BYTES = 512 * 2**10
LINE = orjson.OPT_APPEND_NEWLINE
IGNORE_ALL = b"# A prober run folder. It holds copies of the samples.\n*\n"


class Journal:
    """A file of whole lines, each handed to the operating system as it comes."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("a+b", buffering=0)
        self._size = self._end_of_last_line()
        self._file.truncate(self._size)

    def append(self, line: bytes) -> None:
        try:
            written = self._file.write(line)
            while written < len(line):
                written += self._file.write(line[written:])
        except OSError:
            self._file.truncate(self._size)
            raise
        self._size += written

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()

    def _end_of_last_line(self) -> int:
        end = self._file.seek(0, os.SEEK_END)
        while end:
            start = self._file.seek(max(0, end - 2**16))
            if (newline := self._file.read(end - start).rfind(b"\n")) >= 0:
                return start + newline + 1
            end = start
        return 0


class Reserve:
    """Disk space held back, to be given up for the answers that are still in flight when the disk fills."""

    def __init__(self, folder: RunFolder) -> None:
        self._path = folder.path / ".reserve"
        try:
            self._path.write_bytes(os.urandom(RESERVE_BYTES))  # random, so that no file system compresses it away
        except OSError:
            self.release()

    def release(self) -> None:
        with suppress(OSError):
            self._path.unlink()


@contextmanager
def claimed(folder: RunFolder) -> Iterator[None]:
    """Make the folder ours, and keep other processes out. The lock dies with its process, so none is left stale."""
    if folder.path.exists() and not folder.path.is_dir():
        raise refusal(folder.path, say("store.is_a_file"))
    folder.path.mkdir(parents=True, exist_ok=True)
    if not folder.exists() and not folder.update_path.exists():
        _adopt(folder)
    try:
        held = FileLock(folder.lock_path).acquire(timeout=0.3)  # long enough for a `prober status` to let go
    except Timeout:
        raise refusal(folder.path, say("store.locked")) from None
    with held:
        for path in (folder.manifest_path, folder.superseded_path, folder.trials_path):
            for draft in folder.path.glob(f".{path.name}.[0-9]*"):  # left by a kill during `replace_file`
                draft.unlink()
        if folder.update_path.exists():
            _move_into_place(folder)
        yield


@contextmanager
def updating(folder: RunFolder) -> Iterator[RunFolder]:
    """An empty folder to write in. Its files then replace those of the claimed folder, all of them or none."""
    draft = folder.path / ".draft"
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    try:
        yield RunFolder(draft)
        draft.rename(folder.update_path)  # after a kill from here on, the next claim finishes the move
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    _move_into_place(folder)


def _move_into_place(folder: RunFolder) -> None:
    for path in sorted(folder.update_path.rglob("*")):
        place = folder.path / path.relative_to(folder.update_path)
        if path.is_dir():
            place.mkdir(exist_ok=True)
        else:
            path.replace(place)
    shutil.rmtree(folder.update_path)


def keep_private(folder: RunFolder) -> None:
    """Shut other users out, unless the folder also holds files of the user's own."""
    if _is_ours(folder):
        with suppress(PermissionError):  # a shared folder that somebody else made
            folder.path.chmod(0o700)


def _is_ours(folder: RunFolder) -> bool:
    marker = folder.path / ".gitignore"
    return marker.is_file() and marker.read_bytes() == IGNORE_ALL


def _adopt(folder: RunFolder) -> None:
    """Refuse to write over files that are not from a run of ours which was killed as it began."""
    marker = folder.path / ".gitignore"
    if not any(path != marker or path.stat().st_size for path in folder.path.iterdir()):  # a full disk leaves it empty
        marker.write_bytes(IGNORE_ALL)
    written = (folder.labels_path, folder.states_path, folder.digests_path, folder.history_path, *folder.derived_paths)
    others = () if _is_ours(folder) else written
    if found := next((path for path in (folder.trials_path, *others) if path.exists()), None):
        raise refusal(folder.path, say("store.not_ours", file=found.name))


def is_locked(folder: RunFolder) -> bool:
    try:
        with FileLock(folder.lock_path, timeout=0):
            return False
    except Timeout:
        return True
    except OSError:  # a read-only folder, in which nothing can be running
        return False


def set_aside(folder: RunFolder, chosen: Callable[[Trial], bool]) -> list[Trial]:
    """Move the chosen unavailable trials to superseded.jsonl, so that they count as not yet asked, and return them."""
    earlier = dict.fromkeys(orjson.dumps(trial, option=LINE) for trial in read_lines(folder.superseded_path))
    # A kill between the two steps below leaves trials in both files; their move is finished here.
    lines = ((trial, orjson.dumps(trial, option=LINE)) for trial in folder.trials() if trial["status"] != "ok")
    moved = dict.fromkeys(line for trial, line in lines if line in earlier or chosen(trial))
    if moved:
        private = owner_only(folder.trials_path)
        replace_file(folder.superseded_path, earlier | moved, private=private)
        everything = (orjson.dumps(trial, option=LINE) for trial in folder.trials())
        replace_file(folder.trials_path, (line for line in everything if line not in moved), private=private)
    return list(map(orjson.loads, moved))
