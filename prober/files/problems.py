"""What reading a study turns up: problems stop it, and notices are told to the user."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice

from prober.errors import InputError, Problem

ROWS_NAMED = 5


@dataclass
class ProblemList:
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


def first_few(items: Iterable[object], limit: int = 20) -> list[str]:
    """For a message: the first `limit`, then an ellipsis if there are more."""
    shown = [item if isinstance(item, str) else str(item) for item in islice(items, limit + 1)]
    return shown[:limit] + ["…"] * (len(shown) > limit)
