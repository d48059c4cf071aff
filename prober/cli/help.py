"""Help texts come from the catalogue, like every other sentence."""

from collections.abc import Callable
from typing import TypeVar

from prober.wording import say

F = TypeVar("F", bound=Callable[..., object])


def described(key: str) -> Callable[[F], F]:
    """Give a command the phrase `key` as its help. Its first line is the summary."""

    def describe(command: F) -> F:
        command.__doc__ = say(key)
        return command

    return describe
