"""What each run's context was when it was first scanned, kept as digests outside the project."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import orjson

from prober.files.text import replace_file
from prober.guard.history.past_runs import Loaded, PastRun
from prober.study.home import state_folder


def compare_with_first_scan(history: Path, runs: Sequence[PastRun]) -> bool:
    """Mark the files that have changed since, and note the new runs. False if the note cannot be written.

    A file's date misses an edit that came just after the run, or before the history's last row was added.
    """
    try:
        path = state_folder() / "scans" / f"{_digest(os.path.realpath(history))}.json"
        seen = _read(path)
        known, contents, as_seen = len(seen), cache(_contents), cache(_as_seen)
        for run in runs:
            if run.context.files and run.context.material is not None and not run.recalled:
                key = _digest((run.series, run.participant, run.id, run.answers[:1], *run.context.files))
                if key in seen:
                    run.context = as_seen(run.context, seen[key])
                elif not run.context.edited:
                    seen[key] = contents(run.context)
        if len(seen) > known:
            path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.parent.mkdir(exist_ok=True)
            groups: dict[str, list[str]] = {}
            for key, group in seen.items():
                groups.setdefault(group, []).append(key)
            replace_file(path, [orjson.dumps(groups)], private=True)
    except OSError:
        return False
    return True


def _read(path: Path) -> dict[str, str]:
    with suppress(FileNotFoundError, ValueError, TypeError, AttributeError):
        return {key: contents for contents, keys in orjson.loads(path.read_bytes()).items() for key in keys}
    return {}


def _contents(context: Loaded) -> str:
    return " ".join(sorted(context.material or ()))


def _as_seen(context: Loaded, then: str) -> Loaded:
    """The content outranks the date, so a file that was only touched, or was restored, counts again."""
    changed = [each.path for each in context.documents or () if each.content and each.content not in then]
    # Otherwise one of them was emptied or removed.
    return replace(context, edited=() if _contents(context) == then else changed or [*map(str.strip, context.files)])


def _digest(value: object) -> str:
    return hashlib.blake2b(ascii(value).encode(), digest_size=8).hexdigest()
