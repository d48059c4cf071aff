"""A text that a target had in front of it."""

import hashlib
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import accumulate
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from prober.errors import InputError
from prober.files.text import read_text
from prober.guard.leaks.matching import fold
from prober.guard.leaks.sentences import Sentences
from prober.study.sentences import restored
from prober.wording import LANGUAGES, Message, say

MAX_FILE_BYTES = 64 * 2**20
# What `prober guard --record` writes. Listed as context, it stands for the files that it holds.
RECORDING_SUFFIX = ".context.json"

# What was in front of a participant, by content: names, order and layout do not count.
Material = frozenset[str]


@dataclass(frozen=True)
class Document:
    path: str
    text: str = ""  # the part that was loaded
    sha256: str | None = None  # of the whole file
    content: str | None = None  # a digest of the loaded text before anything was redacted; None if it is blank
    problem: str | None = None  # why it could not be read, in English
    problem_zh: str | None = None
    # When the file was last written. None for a recording, which stays what it was.
    modified: float | None = field(default=None, compare=False)

    @classmethod
    def unreadable(cls, path: Path | str, cause: str) -> "Document":
        en, zh = (cause.to(language) if isinstance(cause, Message) else cause for language in LANGUAGES)
        return cls(str(path), problem=en, problem_zh=zh)

    @property
    def problem_message(self) -> str:
        return restored(self.problem or "", {self.problem: self.problem_zh} if self.problem and self.problem_zh else {})

    @cached_property
    def _folded_lines(self) -> list[str]:
        return [fold(line)[1:] for line in self.text.split("\n")]

    @cached_property
    def folded(self) -> str:
        return " " + "".join(self._folded_lines)

    @cached_property
    def sentences(self) -> Sentences:
        return Sentences(self.text)

    @cached_property
    def line_starts(self) -> list[int]:
        """Where each line starts in `folded`, and lastly where that ends."""
        return list(accumulate(map(len, self._folded_lines), initial=0))

    def line_at(self, place: int) -> int:
        """The line, counted from 1, of a place in `folded`."""
        return bisect_right(self.line_starts, place)

    def breaks_at(self, place: int) -> bool:
        """Whether a line starts or ends at this space of `folded`."""
        return self.line_at(place - 1) != self.line_at(place)

    def holding(self, text: str) -> "Document":
        """The same file, of which only `text` is loaded."""
        words = " ".join(text.split())
        content = hashlib.sha256(words.encode(errors="replace")).hexdigest() if words else None
        return replace(self, text=text, content=content)


def read_document(path: Path) -> Document:
    try:
        text = read_text(path, MAX_FILE_BYTES)
    except InputError as error:
        return Document.unreadable(path, error.problems[0].cause)
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    return Document(str(path), sha256=digest, modified=path.stat().st_mtime).holding(text)


@dataclass(frozen=True)
class ContextRecording:
    recorded: str  # ISO 8601, UTC
    documents: list[Document]


@cache
def recordings() -> TypeAdapter[ContextRecording]:
    return TypeAdapter(ContextRecording)


def _read_file(path: Path) -> list[Document]:
    document = read_document(path)
    if document.problem or not path.name.endswith(RECORDING_SUFFIX):
        return [document]
    try:
        return recordings().validate_json(document.text).documents
    except ValidationError:
        return [document]  # somebody else's file of that name


def read_listed(paths: Iterable[Path]) -> Iterator[Document]:
    """The files that a user listed. A pattern that matches nothing is a file that could not be read."""
    for path in paths:
        wild = next((index for index, part in enumerate(path.parts) if "*" in part), None)
        if wild is None:
            yield from _read_file(path)
            continue
        pattern = Path(*path.parts[wild:], *["*"] * (path.name == "**"))
        try:
            matches = sorted(filter(Path.is_file, Path(*path.parts[:wild]).glob(str(pattern))))
        except (ValueError, OSError) as error:
            yield Document.unreadable(path, str(error))
        else:
            yield from (document for match in matches for document in _read_file(match))
            yield from [] if matches else [Document.unreadable(path, say("guard.problem.no_match"))]


def material_of(documents: Sequence[Document] | None) -> Material | None:
    """None where the context, or a part of it, is unknown."""
    if documents is None or any(document.problem for document in documents):
        return None
    return frozenset(document.content for document in documents if document.content)
