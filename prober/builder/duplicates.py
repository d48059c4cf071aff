"""Finding replies that repeat an earlier one, in time linear in their number."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from hashlib import shake_128
from itertools import chain, pairwise
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from prober.text import normalise
from prober.words import words

# Korean stays in whole words here, or an option of one syllable would be found inside most replies.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
# Below this one word can turn the meaning round, so only an exact repeat counts.
MIN_WORDS = 10
SIMILAR_PERCENT = 70
# MinHash proposes 99.6% of the pairs that are just similar enough, and more of the closer ones.
BANDS, ROWS = 20, 4
# A bucket fills when many replies share a phrase. A true match meets again in a band that is less crowded.
BUCKET_SIZE = 8


def spaced(text: str) -> str:
    """The words of a text, each between spaces, so that `in` finds whole words only."""
    return f" {' '.join(words(text, UNSPACED)) or normalise(text)} "


def find_repeats(texts: Sequence[str], scopes: Sequence[str | None]) -> dict[int, int]:
    """The position of each repeat, to that of a text before it which stays. Texts come from `spaced`.

    A text with a scope can repeat only one of that scope, and only exactly.
    """
    first: dict[tuple[str, str | None], int] = {}
    keys = enumerate(zip(texts, scopes, strict=True))
    exact = {at: earlier for at, key in keys if (earlier := first.setdefault(key, at)) != at}
    long = [at for (text, scope), at in first.items() if scope is None and text.count(" ") > MIN_WORDS]
    near = {long[later]: long[earlier] for later, earlier in _near([texts[at] for at in long]).items()}
    return near | {at: near.get(earlier, earlier) for at, earlier in exact.items()}


def _pairs(text: str) -> list[int]:
    return [crc32(f"{left} {right}".encode()) for left, right in pairwise(text.split())]


def _near(texts: list[str]) -> dict[int, int]:
    if not texts:
        return {}
    pairs = cache(lambda at: frozenset(_pairs(texts[at])))
    buckets: dict[int, list[int]] = defaultdict(list)
    found = {}
    keys = _shared_band_keys(texts)
    for at in np.flatnonzero(keys.any(axis=1)).tolist():
        own = [buckets[key] for key in keys[at].tolist() if key]
        for other in sorted(set(chain.from_iterable(own))):
            common = len(pairs(at) & pairs(other))
            if 100 * common >= SIMILAR_PERCENT * (len(pairs(at)) + len(pairs(other)) - common):
                found[at] = other
                break
        else:
            for bucket in own:
                if len(bucket) < BUCKET_SIZE:
                    bucket.append(at)
    return found


def _shared_band_keys(texts: list[str]) -> NDArray[np.uint64]:
    """A row a text and a column a band; 0 where no other text has the same key."""
    hashes = np.fromiter(chain.from_iterable(map(_pairs, texts)), np.uint64)
    starts = np.cumsum([0, *(text.count(" ") - 2 for text in texts[:-1])])
    # Fixed constants, because a library's random stream may change and a rebuild must not.
    mixers = np.frombuffer(shake_128(b"minhash").digest(16 * BANDS * ROWS), "<u8").reshape(BANDS, ROWS, 2) | 1
    keys = np.zeros((len(texts), BANDS), np.uint64)
    for band, rows in enumerate(mixers):
        key = np.zeros(len(texts), np.uint64)
        for factor, offset in rows:
            key = key * factor + np.minimum.reduceat(hashes * factor + offset, starts)
        _, group, sizes = np.unique(key, return_inverse=True, return_counts=True)
        keys[:, band] = np.where(sizes[group] > 1, key, 0)
    return keys
