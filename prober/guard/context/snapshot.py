"""The guard's evidence about one target, as it is kept in a run folder."""

import hashlib
import re
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError

from prober.files.text import refusal, replace_file
from prober.guard.context.documents import Document
from prober.guard.leaks.search import Leak
from prober.store.folder import RunFolder
from prober.wording import say

PHRASE_DIGEST_CHARS = 12


class ContextSnapshot(BaseModel):
    model_config = ConfigDict(defer_build=True)

    searched: str | None = None  # a digest of the samples, labels and texts that were last searched
    prompts: list[Document] = []
    own_leaks: list[Leak] = []  # in the prompts and training examples
    declared: bool = False  # the user's word: that it loads nothing, or what it loaded before this was recorded
    declaration: str | None = None  # a digest of the target's `context`, to tell when the user has added to it
    # What every trial had in front of it. A second snapshot means that this changed; none, that it is unknown.
    snapshots: list[list[Document]] = []
    # The files that recorded rows name.
    listed: dict[str, list[Document]] = {}
    # The leaks that the stored texts no longer show, since keys and private samples are taken out of them.
    hidden_leaks: list[Leak] = []
    # For private free answers that are not known yet: by file, the keyed digest of each short phrase, with its lines.
    phrases: dict[str, dict[str, list[int]]] = {}
    key_id: str | None = None  # of the key behind the digests

    @property
    def documents(self) -> list[Document]:
        return [document for group in (*self.snapshots, *self.listed.values()) for document in group]

    def include(self, other: "ContextSnapshot") -> None:
        """Take in the prompts of `other`, and all that was found in its texts."""
        self.prompts = list(dict.fromkeys(self.prompts + other.prompts))
        self.own_leaks = list(dict.fromkeys(self.own_leaks + other.own_leaks))
        self.hidden_leaks = list(dict.fromkeys(self.hidden_leaks + other.hidden_leaks))
        for path, phrases in other.phrases.items():
            self.phrases[path] = phrases | self.phrases.get(path, {})

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_bytes()) if path.exists() else cls()
        except ValidationError as error:
            first = error.errors()[0]
            raise refusal(path, say("guard.damaged", cause=first["msg"]), ".".join(map(str, first["loc"]))) from None

    def write(self, path: Path) -> None:
        path.parent.mkdir(exist_ok=True)
        replace_file(path, [self.model_dump_json(indent=1).encode(), b"\n"])


def snapshot_path(folder: RunFolder, target: str) -> Path:
    # The digest keeps apart the names that a file system would not.
    readable = re.sub(r"[^\w-]", "_", target)[:40]
    return folder.context_path / f"{readable}.{hashlib.sha256(target.encode()).hexdigest()[:8]}.json"


def questions_path(folder: RunFolder) -> Path:
    """The questions' wording is the same for every target, so it is searched once."""
    return folder.context_path / "questions.json"
