"""Text handling that has to agree everywhere: comparing, measuring and showing users' text."""

import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches

from prober.wording import say

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def nfkc(text: str) -> str:
    if unicodedata.is_normalized("NFKC", text):
        return text
    # The same as NFKC in one step, which is five times as slow on Chinese: it tries to compose every character.
    return unicodedata.normalize("NFC", unicodedata.normalize("NFKD", text))


def normalise(text: str) -> str:
    """Fold case, width and runs of white space, so that two spellings of one text compare equal."""
    return " ".join(nfkc(text).casefold().split())


def estimate_tokens(utf8: bytes) -> int:
    """Three bytes a token: one for a Chinese character, and on the safe side for English."""
    return len(utf8) // 3 + 1


def printable(text: str, limit: int = 300) -> str:
    """One line that cannot steer a terminal, cut to `limit` characters."""
    shown = _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text[:limit])
    return shown + "…" if len(text) > limit else shown


def suggest(name: str, known: Iterable[str]) -> str:
    """The tail of a message about an unknown name: the nearest valid one, or the list."""
    names = list(known)
    if nearest := get_close_matches(name, names, n=1):
        return say("common.did_you_mean", name=nearest[0])
    return say("common.known", names=names[:20] + ["…"] * (len(names) > 20) or say("common.none"))
