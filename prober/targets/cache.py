"""Work that depends only on the questions is done once, not once a request."""

from collections.abc import Callable
from typing import Generic, TypeVar

from prober.study.questions import Questions

MAX_ENTRIES = 512
T = TypeVar("T")


class PerQuestions(Generic[T]):
    def __init__(self, build: Callable[[Questions], T]) -> None:
        self._build = build
        # Each entry holds its questions, so that their id cannot pass to another object.
        self._built: dict[int, tuple[Questions, T]] = {}

    def __call__(self, questions: Questions) -> T:
        entry = self._built.get(id(questions))
        if entry is None:
            if len(self._built) >= MAX_ENTRIES:
                self._built.clear()
            entry = self._built[id(questions)] = (questions, self._build(questions))
        return entry[1]
