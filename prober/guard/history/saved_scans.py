"""Saved verdicts. A rescan says which of them changed, and then takes their place."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import orjson

from prober import __version__
from prober.files.text import read_text, refusal, replace_file
from prober.guard.history.scan import RunStatus

KIND = "prober guard verdicts"
MAX_BYTES = 2**30
_KEY = ("origin", "series", "participant", "id")

Entry = dict[str, str | None]


@dataclass(frozen=True)
class VerdictChange:
    id: str | None
    origin: str | None
    before: str | None  # a status; None for a run that is new
    after: str | None  # None for a run that was not scanned this time
    code_before: str | None
    code_after: str | None
    reason: str | None


@dataclass(frozen=True)
class Saved:
    path: str
    supersedes: str | None  # the sha256 of the set that was there
    changes: list[VerdictChange]


def save_verdicts(path: Path, verdicts: Iterable[RunStatus]) -> Saved:
    @cache
    def beside(origin: str) -> str:
        """The same name from wherever the scan is started, and wherever the whole folder is moved."""
        return Path(os.path.relpath(Path(origin).resolve(), path.resolve().parent)).as_posix()

    entries: list[Entry] = [
        {"origin": beside(v.origin), "series": None if v.series == v.origin else v.series, "participant": v.participant}
        | {"id": v.id, "status": v.status, "code": v.code, "reason": v.reason}
        for v in verdicts
    ]
    supersedes, changes = None, []
    if path.exists():
        text = read_text(path, MAX_BYTES)
        supersedes, changes = hashlib.sha256(text.encode()).hexdigest(), _changes(_read(path, text), _by_run(entries))
    saved_at = datetime.now(UTC).isoformat(timespec="seconds")
    whole = {"kind": KIND, "prober": __version__, "saved": saved_at, "supersedes": supersedes, "verdicts": entries}
    path.parent.mkdir(parents=True, exist_ok=True)
    replace_file(path, [orjson.dumps(whole, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)])
    return Saved(str(path), supersedes, changes)


def _by_run(entries: Iterable[Entry]) -> dict[tuple[str | None, ...], Entry]:
    return {tuple(entry[key] for key in _KEY): entry for entry in entries}


def _read(path: Path, text: str) -> dict[tuple[str | None, ...], Entry]:
    try:
        stored = orjson.loads(text)
        if stored["kind"] == KIND:
            return _by_run(stored["verdicts"])
    except (ValueError, LookupError, TypeError):
        pass
    raise refusal(path, "it does not hold saved verdicts, so it is left as it is; give --save another file")


def _changes(
    before: dict[tuple[str | None, ...], Entry], after: dict[tuple[str | None, ...], Entry]
) -> list[VerdictChange]:
    changes = []
    for key, entry in (before | after).items():
        old, new = before.get(key, {}), after.get(key, {})
        statuses, codes = (old.get("status"), new.get("status")), (old.get("code"), new.get("code"))
        if statuses[0] != statuses[1] or codes[0] != codes[1]:
            changes.append(VerdictChange(entry["id"], entry["origin"], *statuses, *codes, new.get("reason")))
    return changes
