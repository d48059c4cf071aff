"""What the user asked `prober init --from` for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from prober.files.tables import Row, read_rows
from prober.files.text import known_encoding, refusal


@dataclass(frozen=True)
class InitOptions:
    file: Path
    labels: Sequence[str]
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

    def __post_init__(self) -> None:
        try:
            known_encoding(self.encoding or "utf-8")
        except ValueError as error:
            raise refusal(self.file, str(error)) from None

    @property
    def columns(self) -> list[str]:
        return [*self.labels, *self.state, *filter(None, (self.id, self.stratum, self.cluster))]

    def rows(self) -> Iterator[Row]:
        return read_rows(self.file, self.columns, sheet=self.sheet, encoding=self.encoding)
