"""What the self-test plants, and how it keeps count."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from prober.guard.context.documents import Document

RUNS_TRIED = 40

_FULL_WIDTH = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}
DISGUISES: dict[str, Callable[[str], str]] = {
    "leak, as written": str,
    "leak, in capitals": str.upper,
    "leak, in full width": lambda text: text.translate(_FULL_WIDTH),
    "leak, respaced": lambda text: text.replace(" ", " \t\n "),
}
# No word in it, so that it cannot hold an answer.
EXTRA_MATERIAL = Document("planted-extra.md").holding("⁂ ⁂ ⁂")


@dataclass(frozen=True)
class Outcome:
    case: str
    kind: Literal["planted", "control"]
    flagged: int  # planted: given the very finding that was planted; control: given any
    total: int


def planted(text: str, name: str = "planted.md") -> Document:
    return Document(name).holding(text)
