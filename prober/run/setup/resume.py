"""Which trials a run already has, and which are still missing."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from prober.records import Trial
from prober.store.history import iso_time
from prober.store.manifest import Reused

PENDING, ANSWERED, UNAVAILABLE = 0, 1, 2
TOKENS_KEPT = 1000  # enough for an estimate


@dataclass
class Finished:
    """One target's trials that need no request."""

    samples: int
    done: dict[int, bytearray] = field(default_factory=dict)  # by repeat, a mark for each position
    answered_position: int | None = None  # any sample that it has answered
    oldest: float = math.inf  # of its answers; Unix time
    newest: float = 0
    old: int = 0  # answers of an earlier measurement
    old_until: float = 0  # when the newest of those was given
    tokens: list[tuple[int, int]] = field(default_factory=list)  # in and out, of the first answers that report them

    def flags(self, repeat: int) -> bytearray:
        if repeat not in self.done:
            self.done[repeat] = bytearray(self.samples)
        return self.done[repeat]

    def add(self, trial: Trial, position: int, old_until: float) -> None:
        answered = trial["status"] == "ok"
        if answered:
            self.oldest, self.newest = min(self.oldest, trial["finished_at"]), max(self.newest, trial["finished_at"])
            self.answered_position = position
            if len(self.tokens) < TOKENS_KEPT and trial["input_tokens"] and trial["output_tokens"] is not None:
                self.tokens.append((trial["input_tokens"], trial["output_tokens"]))
            if trial["finished_at"] <= old_until:
                self.old, self.old_until = self.old + 1, max(self.old_until, trial["finished_at"])
        self.flags(trial["repeat"])[position] = ANSWERED if answered else UNAVAILABLE

    def missing(self, passes: list[int]) -> Iterator[tuple[int, int]]:
        for repeat, planned in enumerate(passes, 1):
            flags = self.flags(repeat)
            yield from ((position, repeat) for position in range(planned) if not flags[position])

    def count(self, passes: list[int], *marks: int) -> int:
        """The planned trials that have one of these marks; by default, any."""
        planned = enumerate(passes, 1)
        return sum(self.flags(n).count(mark, 0, end) for n, end in planned for mark in marks or (ANSWERED, UNAVAILABLE))

    def complete_passes(self) -> list[int]:
        """The largest plan that has nothing missing."""
        passes: list[int] = []
        while size := (self.flags(len(passes) + 1) + bytes([PENDING])).index(PENDING):
            passes.append(size)
        return passes

    def reused(self, passes: list[int]) -> Reused | None:
        if not (count := self.count(passes, ANSWERED)):
            return None
        first, last = iso_time(self.oldest), iso_time(self.newest)
        return Reused(count=count, first=first, last=last, old=min(self.old, count), old_until=self.old_until)
