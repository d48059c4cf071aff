"""The one error tree. Anything else that escapes is a bug."""

from dataclasses import dataclass
from pathlib import Path

from prober.text import printable
from prober.wording import say

MAX_PROBLEMS_SHOWN = 50


class ProberError(Exception):
    """Something that the user can put right; the command line prints it without a traceback."""

    exit_status = 2


@dataclass(frozen=True, slots=True)
class Problem:
    file: Path | str
    place: str  # "row 12", "targets.jev.model", or "" for the whole file
    cause: str

    def __str__(self) -> str:
        return printable(": ".join(part for part in (str(self.file), self.place, self.cause) if part), 1000)


class InputError(ProberError):
    """Bad input, found before anything was sent. Carries every problem, not only the first."""

    def __init__(self, *problems: Problem) -> None:
        self.problems = problems
        lines = [str(problem) for problem in problems[:MAX_PROBLEMS_SHOWN]]
        if len(problems) > MAX_PROBLEMS_SHOWN:
            lines.append(say("common.and_more", count=len(problems) - MAX_PROBLEMS_SHOWN))
        super().__init__("\n".join(lines))


class StoppedError(ProberError):
    """Work stopped early; what finished is kept, and the same command resumes it."""

    exit_status = 3
