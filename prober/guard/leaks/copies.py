"""Texts that are in a document with a word or so changed."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise, product
from typing import NamedTuple

from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from prober.guard.context.documents import Document
from prober.guard.leaks.identity import DISTINCTIVE_LENGTH, length_of
from prober.words import is_unspaced

MIN_WORDS = 5
# One word in five may differ. A Chinese word is about two characters, and each of them counts as a word here.
WORDS_PER_CHANGE, CHARACTERS_PER_CHANGE = 5, 4
PAIRS_TRIED, PLACES_PER_PAIR = 3, 8
SLACK = 2
# A text that is equally near this many samples follows their pattern, and copies none of them.
PATTERN_SAMPLES = 3


class Copy(NamedTuple):
    changes: int
    start: int  # in `folded`
    end: int
    wanted: str


class Copies:
    def __init__(self, document: Document) -> None:
        self._document = document
        tokens = document.folded.split()
        starts = accumulate((len(token) + 1 for token in tokens), initial=0)
        kept = [(token, start) for token, start in zip(tokens, starts, strict=False) if token[0].isalnum()]
        self._words, self._starts = [token for token, _ in kept], [start for _, start in kept]
        self._pairs: dict[tuple[str, str], list[int]] = defaultdict(list)
        for index, pair in enumerate(pairwise(self._words)):
            self._pairs[pair].append(index)

    def find(self, needles: Iterable[str], *, elsewhere: bool = False) -> Iterator[Copy]:
        """Where each text is nearly there, standing apart. `elsewhere` leaves out the places that have it unchanged."""
        for wanted in needles:
            words = [token for token in wanted.split() if token[0].isalnum()]
            if len(words) < MIN_WORDS or length_of(wanted) < DISTINCTIVE_LENGTH:
                continue
            allowed = len(words) // (CHARACTERS_PER_CHANGE if is_unspaced(words[0]) else WORDS_PER_CHANGE)
            known = [(places, n) for n, pair in enumerate(pairwise(words)) if (places := self._pairs.get(pair))]
            if len(known) < len(words) - 1 - 2 * allowed:  # a change breaks two pairs at most
                continue
            rarest = sorted(known, key=lambda pair: len(pair[0]))[: PAIRS_TRIED + 2 * elsewhere]
            starts = sorted({place - offset for places, offset in rarest for place in places[:PLACES_PER_PAIR]})
            copies = {self._near(words, wanted, start, allowed) for start in starts}
            yield from (copy for copy in copies if copy and (copy.changes or not elsewhere))

    def _near(self, words: Sequence[str], wanted: str, guess: int, allowed: int) -> Copy | None:
        low = max(0, guess - allowed)
        aligned = fuzz.partial_ratio_alignment(words, self._words[low : guess + len(words) + allowed], score_cutoff=60)
        if aligned is None:
            return None
        reach = range(-min(allowed, SLACK + len(words) // 20), min(allowed, SLACK + len(words) // 20) + 1)
        firsts = [n for step in reach if self._opens(n := low + aligned.dest_start + step)]
        lasts = [n for step in reach if self._opens(n := low + aligned.dest_end + step)]
        spans = (
            (Levenshtein.distance(words, self._words[first:last], score_cutoff=allowed), first, last)
            for first, last in product(firsts or [low + aligned.dest_start], lasts or [low + aligned.dest_end])
        )
        changes, first, last = min(spans)
        if changes > allowed:
            return None
        return Copy(changes, self._starts[first], self._starts[last - 1] + len(self._words[last - 1]) + 2, wanted)

    def _opens(self, index: int) -> bool:
        """Whether a mark or a line's end divides this word from the one before."""
        if not 0 < index < len(self._words):
            return index in (0, len(self._words))
        start = self._starts[index]
        return start > self._starts[index - 1] + len(self._words[index - 1]) + 1 or self._document.breaks_at(start)


def nearest(copies: Iterable[Copy], taken: Iterable[tuple[int, int]] = ()) -> Iterator[Copy]:
    """A passage copies only the sample that it is nearest to. `taken` are the passages that are a sample as it is."""
    exact = sorted(taken)
    group: list[Copy] = []
    for copy in (*sorted(copies, key=lambda copy: copy.start), None):
        if group and (copy is None or copy.start >= (group[0].start + group[0].end) // 2):
            fewest = min(each.changes for each in group)
            best = [each for each in group if each.changes == fewest]
            if len({each.wanted for each in best}) < PATTERN_SAMPLES:
                yield from (each for each in best if not _is_taken(each, exact))
            group = []
        if copy:
            group.append(copy)


def _is_taken(copy: Copy, exact: list[tuple[int, int]]) -> bool:
    around = exact[max(0, bisect_left(exact, (copy.start, 0)) - 1) : bisect_left(exact, (copy.end, 0))]
    return any(min(end, copy.end) - max(start, copy.start) > 0.8 * (copy.end - copy.start) for start, end in around)
