"""What the user asked `prober init --from` for."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from prober.files.text import known_encoding, refusal


@dataclass(frozen=True)
class InitOptions:
    file: Path
    labels: Sequence[str] = ()
    state: Sequence[str] = ()  # left empty, it is inferred
    ordered: Sequence[str] = ()  # the label columns that are levels on a scale
    id: str | None = None
    stratum: str | None = None
    cluster: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    private: bool = False
    example_share: float = 0.5
    seed: int = 0
    answers: Sequence[str] = ()  # the columns that hold the incumbent's replies
    more_files: Sequence[Path] = ()  # the rest of a log
    models: Sequence[str] = ()
    prompt: str | None = None
    rows: int | None = None  # to draw from a log
    show_text: bool = False

    def __post_init__(self) -> None:
        try:
            known_encoding(self.encoding or "utf-8")
        except ValueError as error:
            raise refusal(self.file, str(error)) from None

    @property
    def columns(self) -> list[str]:
        return [*self.labels, *self.answers, *self.state, *filter(None, (self.id, self.stratum, self.cluster))]
