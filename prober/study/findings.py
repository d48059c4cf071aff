"""What reading a study turns up: problems stop it, and notices are told to the user."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from prober.errors import InputError, Problem

ROWS_NAMED = 5


@dataclass
class Findings:
    problems: list[Problem] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Keep the block's problems, and go on to look for more."""
        try:
            yield
        except InputError as error:
            self.problems += error.problems

    def error(self) -> InputError:
        return InputError(*dict.fromkeys(self.problems))

    def raise_problems(self) -> None:
        if self.problems:
            raise self.error()


def name_rows(numbers: Sequence[int]) -> str:
    listed = ", ".join(map(str, numbers[:ROWS_NAMED])) + (", …" if len(numbers) > ROWS_NAMED else "")
    return f"row {listed}" if len(numbers) == 1 else f"rows {listed}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
