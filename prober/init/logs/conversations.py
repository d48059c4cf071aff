"""The calls that belong together: copies of a text, and calls of one conversation."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import Any

from prober.study.states import state_turns, text_key


def related(texts: Sequence[Any], ranks: Sequence[int], origins: Sequence[Hashable]) -> list[int]:
    """For each call, the first call of its group. `origins` are the user's own clusters; None is none."""
    first = list(range(len(texts)))

    def root(row: int) -> int:
        while first[row] != row:
            first[row] = first[first[row]]
            row = first[row]
        return row

    for rows in (*_alike(ranks), *_alike(origins), *_sharing_a_turn(texts, ranks)):
        roots = set(map(root, rows))
        lowest = min(roots)
        for row in roots:
            first[row] = lowest
    return [root(row) for row in range(len(texts))]


def _alike(keys: Sequence[Hashable]) -> Iterable[list[int]]:
    rows = defaultdict(list)
    for row, key in enumerate(keys):
        if key is not None:
            rows[key].append(row)
    return (own for own in rows.values() if len(own) > 1)


def _sharing_a_turn(texts: Sequence[Any], ranks: Sequence[int]) -> Iterator[set[int]]:
    """A call holds the conversation so far, or its last turns, as messages or as the lines of a transcript.

    A greeting, a "thanks" or a canned reply would join all conversations into one. Such a turn has different
    neighbours from call to call, or is in more calls than one conversation makes.
    """
    key = cache(text_key)
    holders: dict[str, set[int]] = defaultdict(set)
    before: dict[str, set[str]] = defaultdict(set)
    after: dict[str, set[str]] = defaultdict(set)
    lengths: dict[int, int] = {}
    for row in dict(zip(ranks, range(len(ranks)), strict=True)).values():
        text = texts[row]
        said = text.splitlines() if isinstance(text, str) else [turn.text for turn in state_turns({"": text})]
        turns = list(filter(None, map(key, said)))
        lengths[row] = len(turns)
        for turn in turns:
            holders[turn].add(row)
        for earlier, later in pairwise(turns):
            after[earlier].add(later)
            before[later].add(earlier)
    for turn, rows in holders.items():
        if 1 < len(rows) <= max(map(lengths.__getitem__, rows)) and max(len(before[turn]), len(after[turn])) < 2:
            yield rows
