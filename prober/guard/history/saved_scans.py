"""Saved verdicts, with the context that they rest on. A rescan searches that, and says which verdicts changed."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from itertools import zip_longest
from pathlib import Path
from typing import Any

import orjson

from prober import __version__
from prober.files.text import read_text, refusal, replace_file
from prober.guard.context.documents import Document
from prober.guard.context.redaction import without_keys
from prober.guard.history.past_runs import Files, Kept, PastRun
from prober.guard.history.scan import RunStatus
from prober.secrets import secrets_in
from prober.wording import say

KIND = "prober guard verdicts"
MAX_BYTES = 2**30
_KEY = ("origin", "series", "participant", "id")

Entry = dict[str, Any]
Entries = dict[tuple[str | None, ...], Entry]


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


class SavedScan:
    """The file of `--save`, which need not exist yet."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._beside = cache(self._relative)
        self._sha256: str | None = None
        self._verdicts: Entries = {}
        self._known: Entries = {}  # with the runs that the last scan left out
        self._contexts: list[Files] = []
        if path.exists():
            self._read(read_text(path, MAX_BYTES))

    def _read(self, text: str) -> None:
        self._sha256 = hashlib.sha256(text.encode()).hexdigest()
        try:
            stored = orjson.loads(text)
            if stored["kind"] == KIND:
                documents = [Document(**document) for document in stored.get("documents", ())]
                for files in stored.get("contexts", ()):
                    self._contexts.append({name: [documents[n] for n in numbers] for name, numbers in files.items()})
                self._verdicts = _by_run(stored["verdicts"])
                self._known = _by_run(stored.get("not_scanned", ())) | self._verdicts
                texts = all(isinstance(document.text, str) for document in documents)
                if texts and all(self._files(entry) is not None for entry in self._known.values()):
                    return
        except (ValueError, LookupError, TypeError, AttributeError):
            pass
        raise refusal(self._path, say("guard.saved.other_file"))

    def recall(self, run: PastRun) -> Kept | None:
        entry = self._known.get((self._beside(run.origin), run.series, run.participant, run.id))
        # Another answer under the same name is another run.
        if entry is None or entry.get("answer") not in (None, _digest(run)):
            return None
        return Kept(self._files(entry), entry.get("code") == "leak" and not entry.get("whole"))

    def _files(self, entry: Entry) -> Files:
        return _NO_FILES if entry.get("context") is None else self._contexts[entry["context"]]

    def save(self, verdicts: Sequence[RunStatus], runs: Sequence[PastRun] = ()) -> Saved:
        """The first verdicts are those of `runs`. A run folder keeps its own context."""
        kept = _Contexts()
        entries = []
        for v, run in zip_longest(verdicts, runs):
            series = None if v.series == v.origin else v.series
            entry = {"origin": self._beside(v.origin), "series": series, "participant": v.participant, "id": v.id}
            entry |= {"status": v.status, "code": v.code, "reason": v.reason}
            # A file that is known to have changed since the run is not worth keeping.
            if run and run.context.files and v.code != "context_edited":
                number, whole = kept.add(run.context.files)
                entry |= {"answer": _digest(run), "context": number, "whole": whole and not run.leaked_before}
            entries.append(entry)
        scanned = _by_run(entries)
        left_out = [entry for key, entry in self._known.items() if key not in scanned]
        left_out = [entry | {"context": kept.add(self._files(entry))[0]} for entry in left_out]
        content = {
            "kind": KIND,
            "prober": __version__,
            "saved": datetime.now(UTC).isoformat(timespec="seconds"),
            "supersedes": self._sha256,
            "verdicts": entries,
            "not_scanned": left_out,
            "contexts": kept.contexts,
            "documents": kept.documents,
        }
        self._path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(self._path, [orjson.dumps(content, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)])
        return Saved(str(self._path), self._sha256, _changes(self._verdicts, scanned) if self._sha256 else [])

    def _relative(self, origin: Path | str) -> str:
        """The same name from wherever the scan is started, and wherever the whole folder is moved."""
        return Path(os.path.relpath(Path(origin).resolve(), self._path.resolve().parent)).as_posix()


class _Contexts:
    """Each text and each list of files once, however many runs had them."""

    def __init__(self) -> None:
        self.documents: list[Entry] = []
        self.contexts: list[dict[str, list[int]]] = []
        self._number = cache(self._store)
        self._added: dict[int, tuple[int, bool]] = {}
        self._struck: set[int] = set()
        self._keys = secrets_in(os.environ)

    def add(self, files: Files) -> tuple[int, bool]:
        """Its number, and whether nothing had to be struck from it."""
        if id(files) not in self._added:
            readable = {name: group for name, group in files.items() if not any(each.problem for each in group)}
            self.contexts.append({name: [self._number(each) for each in group] for name, group in readable.items()})
            whole = all(self._struck.isdisjoint(numbers) for numbers in self.contexts[-1].values())
            self._added[id(files)] = len(self.contexts) - 1, whole
        return self._added[id(files)]

    def _store(self, document: Document) -> int:
        text = without_keys(document.text, self._keys)
        if Document("").holding(text).content != document.content:
            self._struck.add(len(self.documents))
        self.documents.append(
            {"path": document.path, "text": text, "sha256": document.sha256, "content": document.content}
        )
        return len(self.documents) - 1


_NO_FILES: Files = {}


def _digest(run: PastRun) -> str:
    return hashlib.sha256("".join(run.answers[:1]).encode(errors="replace")).hexdigest()[:8]


def _by_run(entries: Iterable[Entry]) -> Entries:
    return {tuple(entry[key] for key in _KEY): entry for entry in entries}


def _changes(before: Entries, after: Entries) -> list[VerdictChange]:
    changes = []
    for key, entry in (before | after).items():
        old, new = before.get(key, {}), after.get(key, {})
        statuses, codes = (old.get("status"), new.get("status")), (old.get("code"), new.get("code"))
        if statuses[0] != statuses[1] or codes[0] != codes[1]:
            changes.append(VerdictChange(entry["id"], entry["origin"], *statuses, *codes, new.get("reason")))
    return changes
