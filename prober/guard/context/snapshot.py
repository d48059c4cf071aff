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


class ContextSnapshot(BaseModel):
    model_config = ConfigDict(defer_build=True)

    searched: str | None = None  # a digest of the samples and prompts behind `own_leaks`
    own_leaks: list[Leak] = []
    declared: bool = False  # that it loads nothing is the user's word
    # What every trial had in front of it. A second snapshot means that this changed; none, that it is unknown.
    snapshots: list[list[Document]] = []
    # The files that recorded rows name.
    listed: dict[str, list[Document]] = {}
    # The leaks that the stored texts no longer show, since keys and private samples are taken out of them.
    hidden_leaks: list[Leak] = []

    @property
    def documents(self) -> list[Document]:
        return [document for group in (*self.snapshots, *self.listed.values()) for document in group]

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_bytes()) if path.exists() else cls()
        except ValidationError as error:
            first = error.errors()[0]
            raise refusal(path, f"damaged: {first['msg']}", ".".join(map(str, first["loc"]))) from None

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
