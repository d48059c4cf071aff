"""Users' regular expressions and word lists: compiled within limits, and searched under a deadline."""

import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby
from typing import Annotated

import regex
from pydantic import AfterValidator, Field

from prober.errors import ProberError
from prober.wording import say

MAX_PATTERN_CHARS = 100_000
MAX_UNROLLED = 200_000
TIMEOUT_S = 2.0  # for one pattern on one text, and as much again for each million characters

# As editors count words, each of these characters is one. prober.words splits more scripts, to compare words; these
# set the word counts and the padding of stored audits.
COUNTED_SINGLY = r"\p{Han}\p{Hiragana}\p{Katakana}"
LETTER = rf"[^\W{COUNTED_SINGLY}]"
_BOUNDARY = f"(?!(?<={LETTER}){LETTER})"
_TOKEN = regex.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*+\]?|\{\s*+(\d++)[\d,\s]*+\}|\S", regex.DOTALL)

Pattern = regex.Pattern[str]
Match = regex.Match[str]


class RunawayError(ProberError):
    """A pattern did not finish in time."""


@lru_cache(maxsize=4096)
def compile_pattern(source: str, ignore_case: bool = False) -> Pattern:
    """`^` and `$` match at each line. Raises ValueError with the cause."""
    if _unrolled_size(source) > MAX_UNROLLED:
        raise ValueError(say("audit.pattern.repeats", limit=MAX_UNROLLED))
    flags = regex.MULTILINE | (regex.IGNORECASE if ignore_case else 0)
    try:
        return regex.compile(unicodedata.normalize("NFC", source), flags)
    except RecursionError:
        raise ValueError(say("audit.pattern.deep")) from None
    except Exception as error:  # the library's parser lets KeyError and others out for some malformed patterns
        raise ValueError(say("audit.pattern.invalid", error=str(error))) from None


def _unrolled_size(source: str) -> int:
    """The library copies the body of x{n} n times as it compiles, and that has no timeout."""
    groups, last = [0], 0
    for token in _TOKEN.finditer(source):
        if token[0] == "(":
            groups.append(0)
            continue
        if token[1]:
            added = last * max(int(token[1][:12]) - 1, 0)
            last += added
        else:
            added = last = groups.pop() if token[0] == ")" and len(groups) > 1 else 1
        groups[-1] += added
        if groups[-1] > MAX_UNROLLED:
            break
    return sum(groups)


def _checked(source: str) -> str:
    if "\b" in source:
        raise ValueError(say("audit.pattern.backspace"))
    compile_pattern(source)
    return source


def _filled(phrase: str) -> str:
    if not phrase.strip():
        raise ValueError(say("audit.pattern.blank"))
    return phrase.strip()


Source = Annotated[str, Field(min_length=1, max_length=MAX_PATTERN_CHARS), AfterValidator(_checked)]
Phrase = Annotated[str, Field(max_length=200), AfterValidator(_filled)]


def words_pattern(phrases: Iterable[str], gap: str = r"\s+", ending: str = "") -> Pattern:
    """Whole words and phrases in any case, the longest first. A space also matches a line break. Raises ValueError."""
    spelled = sorted({_steps(phrase, gap) for phrase in phrases})
    try:
        return regex.compile(f"{_BOUNDARY}{_tree(spelled)}{ending}{_BOUNDARY}", regex.IGNORECASE)
    except RecursionError:
        raise ValueError(say("audit.pattern.prefixes")) from None


def _steps(phrase: str, gap: str) -> tuple[str, ...]:
    """A piece of pattern for each character, then an empty one, which sorts a phrase before its extensions."""
    special = {" ": gap, "'": "['’]", "’": "['’]"}
    characters = " ".join(unicodedata.normalize("NFC", phrase).split())
    return *(special.get(c) or regex.escape(c.lower() if len(c.lower()) == 1 else c) for c in characters), ""


def _tree(phrases: list[tuple[str, ...]]) -> str:
    """Sorted phrases with shared beginnings merged, so that a long list costs little more than a short one."""
    shared = 0
    while shared < len(phrases[0]) and phrases[0][shared] == phrases[-1][shared]:
        shared += 1
    start = "".join(phrases[0][:shared])
    if len(phrases) == 1:
        return start
    rests = (steps[shared:] for steps in phrases)
    branches = [_tree(list(group)) for _, group in groupby(rests, key=lambda steps: steps[0])]
    return f"{start}(?:{'|'.join(reversed(branches))})"


def search(pattern: Pattern, text: str, name: str) -> Iterator[Match]:
    """Every match. `name` says whose pattern it is, should it run away."""
    deadline_s = TIMEOUT_S * (1 + len(text) / 1e6)
    try:
        yield from pattern.finditer(text, timeout=deadline_s)
    except (TimeoutError, MemoryError):
        raise RunawayError(say("audit.pattern.timeout", name=name, seconds=deadline_s)) from None
