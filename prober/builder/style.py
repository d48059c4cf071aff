"""How a set of messages reads, in figures that give none of them away."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import regex

from prober.records import Rate

_PUNCTUATION = regex.compile(r"\p{P}")


@dataclass(frozen=True, slots=True)
class Style:
    count: int
    quartiles: tuple[int, int, int]  # of the length in characters, by nearest rank
    punctuated: Rate
    with_particle: Rate


def measure(texts: Sequence[str], particles: str) -> Style | None:
    if not texts:
        return None
    count = len(texts)
    lengths = sorted(len(text.strip()) for text in texts)
    low, median, high = (lengths[math.ceil(count * quarter / 4) - 1] for quarter in (1, 2, 3))
    marks = set(particles)
    return Style(
        count,
        (low, median, high),
        Rate(sum(bool(_PUNCTUATION.search(text)) for text in texts), count, "messages"),
        Rate(sum(not marks.isdisjoint(text) for text in texts), count, "messages"),
    )
