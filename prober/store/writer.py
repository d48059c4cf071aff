"""Writing a run folder so that kill -9 or a full disk loses nothing that finished."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import orjson
from filelock import FileLock, Timeout

from prober.errors import InputError, Problem
from prober.records import Trial
from prober.store.folder import RunFolder
from prober.study.files import replace_file

RESERVE_BYTES = 512 * 2**10
LINE = orjson.OPT_APPEND_NEWLINE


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
def locked(folder: RunFolder) -> Iterator[None]:
    """Keep other processes out. The lock dies with its process, so none is ever left stale."""
    try:
        held = FileLock(folder.lock_path).acquire(timeout=0.3)  # long enough for a `prober status` to let go
    except Timeout:
        raise InputError(Problem(folder.path, "", "another prober is running in this folder")) from None
    with held:
        yield


def is_locked(folder: RunFolder) -> bool:
    try:
        with FileLock(folder.lock_path, timeout=0):
            return False
    except Timeout:
        return True
    except OSError:  # a read-only folder, in which nothing can be running
        return False


def set_aside(folder: RunFolder, chosen: Callable[[Trial], bool]) -> None:
    """Move the chosen trials to superseded.jsonl, so that they count as not yet asked."""
    earlier = folder.superseded_path.read_bytes().split(b"\n")[:-1] if folder.superseded_path.exists() else []
    moved = [orjson.dumps(trial) for trial in folder.trials() if chosen(trial)]
    if moved:
        # A kill between these two steps leaves a trial in both files; the next attempt then adds it only once.
        replace_file(folder.superseded_path, (line + b"\n" for line in dict.fromkeys(earlier + moved)))
        replace_file(folder.trials_path, (orjson.dumps(t, option=LINE) for t in folder.trials() if not chosen(t)))
