"""Telling credentials from settings, and taking them out of what is stored or shown."""

import html
import os
import re
from base64 import b64encode, urlsafe_b64encode
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import product

import orjson

from prober.text import printable

MAX_QUOTE_CHARS = 400
# Shorter values are switches, and striking them out would shred every message.
MIN_SECRET_CHARS = 8
# No ordinary word is this long, so striking it out of a trial cannot damage an answer.
MIN_KEY_CHARS = 16
# This much of a key is struck wherever it turns up. Servers show the first or last few characters on purpose.
RUN_CHARS = 12
REDACTED = "[redacted]"

_BLOCK = RUN_CHARS // 2

_SECRET_WORD = r"api[_-]?key|token|secret|passw(?:or)?d|credentials?"
_SECRET_NAME = re.compile(rf"(?i)({_SECRET_WORD}|(^|[_-])(auth|sig))$")
# SORT_KEY, LANGUAGE_CODE and TOKEN_COUNTER are settings; ACCESS_KEY and API_KEY_2 are not.
_DOUBTFUL_NAME = re.compile(rf"(?i)(key|(^|[_-])code)$|({_SECRET_WORD})[_-](?!.*(file|path|dir|url|model)$)")
_KEY_SHAPES = re.compile(
    "|".join(
        (
            r"-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)",
            r"\b(?:sk|pk|rk|ts|gh[pousr]|github_pat|glpat|xox[a-z]|hf|gsk|xai|npm|pypi)[-_][\w-]{16,}",
            r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b|\bAIza[\w-]{30,}|(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",
            r"(?<=://)[^\s/:@]*:[^\s/@]+(?=@)",
            rf"(?P<name>(?i:(?:key|{_SECRET_WORD})[\"'`*]{{0,3}} ?[:=][* ]{{0,4}}[\"'`]?|\bbearer ))[^\s\"'`]{{8,}}",
        )
    ),
    re.ASCII,
)


def is_secret(name: str, value: str) -> bool:
    """For an environment variable or a URL's query parameter."""
    if _DOUBTFUL_NAME.search(name) and len(value.strip()) >= MIN_KEY_CHARS:
        return True
    return len(value.strip()) >= MIN_SECRET_CHARS and _SECRET_NAME.search(name) is not None


def inherited_keys() -> tuple[str, ...]:
    """A command or a function can see every key in our environment, and may repeat any of them."""
    return tuple(secret for secret in secrets_in(os.environ) if len(secret) >= MIN_KEY_CHARS)


def secrets_in(variables: Mapping[str, str]) -> tuple[str, ...]:
    return tuple({value.strip() for name, value in variables.items() if is_secret(name, value)})


class Secrets:
    """Finds secrets in a text: whole or in part, in any case, as they are or in their usual encodings."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._runs: set[bytes] = set()
        whole: dict[str, str] = {}
        for secret in filter(None, secrets):
            for spelling in _spellings(secret):
                if len(spelling) >= RUN_CHARS and spelling.isascii() and " " not in spelling:
                    self._runs.update(_pieces(_folded(spelling), RUN_CHARS))
                else:
                    whole[spelling] = f"(?{'i' * (len(secret) >= MIN_SECRET_CHARS)}:{re.escape(spelling)})"
        self._blocks = {block for run in self._runs for block in _pieces(run, _BLOCK)}
        self._whole = re.compile("|".join(map(whole.__getitem__, sorted(whole, key=len)[::-1]))) if whole else None

    def find(self, text: str) -> list[tuple[int, int]]:
        """Places, which may overlap."""
        found = [match.span() for match in self._whole.finditer(text)] if self._whole else []
        folded, blocks = _folded(text), self._blocks
        # Every run covers one of these blocks, so a text without secrets takes few steps.
        for at in range(0, len(folded) if blocks else 0, _BLOCK):
            if folded[at : at + _BLOCK] in blocks:
                starts = range(max(at - _BLOCK + 1, 0), at + 1)
                found += ((n, n + RUN_CHARS) for n in starts if folded[n : n + RUN_CHARS] in self._runs)
        return found

    def strike(self, text: str, mark: Callable[[str], str]) -> str:
        """`mark` gives what stands in for each stretch that was found."""
        stretches: list[list[int]] = []
        for start, end in sorted(self.find(text)):
            if stretches and start < stretches[-1][1]:
                stretches[-1][1] = max(stretches[-1][1], end)
            else:
                stretches.append([start, end])
        parts: list[str] = []
        done = 0
        for start, end in stretches:
            parts += text[done:start], mark(text[start:end])
            done = end
        return "".join(parts) + text[done:]


def _spellings(secret: str) -> set[str]:
    raw = secret.encode(errors="replace")
    spellings = {raw.decode()}
    for _ in range(2):  # a gateway's JSON may hold its provider's as a string
        escaped = {orjson.dumps(spelling)[1:-1].decode() for spelling in spellings}
        spellings |= escaped | {spelling.replace("/", "\\/") for spelling in escaped}
    # URL-encoded, with and without its slashes. The offline layers use this module, and may not import urllib.
    in_url = re.sub(rb"[^\w.~-]", lambda byte: b"%%%02X" % ord(byte[0]), raw).decode()
    spellings |= {secret, in_url, in_url.replace("%2F", "/")}
    if len(secret) >= MIN_SECRET_CHARS:
        spellings |= {raw.hex(), html.escape(secret)}
        # Base64 takes three bytes at a time, and the secret may come after any number of others.
        for encode, skipped in product((b64encode, urlsafe_b64encode), range(3)):
            spellings.add(encode(raw[skipped:]).decode().rstrip("="))
    return spellings


def _folded(text: str) -> bytes:
    """A byte for each character, so that places stay the same."""
    return text.encode("ascii", "replace").lower()


def _pieces(text: bytes, size: int) -> Iterator[bytes]:
    return (text[start : start + size] for start in range(len(text) - size + 1))


_secrets = lru_cache(maxsize=16)(Secrets)


def redact(text: str, secrets: Iterable[str]) -> str:
    return _secrets(frozenset(secrets)).strike(text, lambda _: REDACTED)


def redact_lookalikes(text: str) -> str:
    """For a user's file, whose keys we were never given. The lines keep their numbers."""
    return _KEY_SHAPES.sub(lambda found: (found["name"] or "") + REDACTED + "\n" * found[0].count("\n"), text)


def quote(text: str, secrets: Iterable[str]) -> str:
    """One short line. Secrets go first: the stub of a key could no longer be recognised."""
    return printable(" ".join(redact(text, secrets).split()), MAX_QUOTE_CHARS)
