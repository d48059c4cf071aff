"""Users' regular expressions and word lists: compiled within limits, and searched under a deadline."""

import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby
from typing import Annotated

import regex
from pydantic import AfterValidator, Field, StringConstraints

from prober.errors import ProberError

MAX_PATTERN_CHARS = 100_000
MAX_UNROLLED = 200_000
TIMEOUT_S = 2.0  # for one pattern on one text, and as much again for each million characters

# Scripts written without spaces: each character counts as a word, and a word has no boundary to respect.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
LETTER = rf"[^\W{UNSPACED}]"
_SPACED_LETTER = regex.compile(LETTER)
_TOKEN = regex.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*+\]|\{\s*(\d+)[\d,\s]*\}|.", regex.DOTALL)

Pattern = regex.Pattern[str]
Match = regex.Match[str]


class RunawayError(ProberError):
    """A pattern did not finish in time."""


@lru_cache(maxsize=4096)
def compile_pattern(source: str, ignore_case: bool = False) -> Pattern:
    """`^` and `$` match at each line. Raises ValueError with the cause."""
    if _unrolled_size(source) > MAX_UNROLLED:
        raise ValueError(f"its counted repeats multiply to more than the limit of {MAX_UNROLLED:,}")
    flags = regex.MULTILINE | (regex.IGNORECASE if ignore_case else 0)
    try:
        return regex.compile(unicodedata.normalize("NFC", source), flags)
    except RecursionError:
        raise ValueError("not a usable regular expression: it nests too deeply") from None
    except Exception as error:  # the library's parser lets KeyError and others out for some malformed patterns
        raise ValueError(f"not a valid regular expression: {error}") from None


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
        raise ValueError("it holds a backspace, which is what \\b means in double quotes; use single quotes")
    compile_pattern(source)
    return source


Source = Annotated[str, Field(min_length=1, max_length=MAX_PATTERN_CHARS), AfterValidator(_checked)]
Phrase = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]


def words_pattern(phrases: Iterable[str], gap: str = r"\s+", ending: str = "") -> Pattern:
    """Whole words and phrases in any case, the longest first. A space also matches a line break."""
    spelled = sorted({tuple(_steps(phrase, gap, ending)) for phrase in phrases})
    return regex.compile(_tree(spelled), regex.IGNORECASE)


def _steps(phrase: str, gap: str, ending: str) -> Iterator[str]:
    phrase = " ".join(unicodedata.normalize("NFC", phrase).split())
    yield f"(?<!{LETTER})" if _SPACED_LETTER.match(phrase[0]) else ""
    for character in phrase:
        lower = character.lower() if len(character.lower()) == 1 else character
        yield gap if character == " " else "['’]" if character in "'’" else regex.escape(lower)
    # A group, so that it sorts before every letter and `_tree` tries it after them.
    yield f"(?:{ending}(?!{LETTER}))" if _SPACED_LETTER.match(phrase[-1]) else ""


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
        raise RunawayError(
            f"{name}: the pattern timed out (the limit is {deadline_s:.0f} s); "
            "look for a repeat inside a repeat, such as (a|aa)+"
        ) from None
