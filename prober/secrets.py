"""Telling credentials from settings, and taking them out of what is stored or shown."""

import os
import re
from collections.abc import Iterable, Mapping

from prober.text import printable

MAX_QUOTE_CHARS = 400
# Shorter values are switches, and striking them out would shred every message.
MIN_SECRET_CHARS = 8
# No ordinary word is this long, so striking it out of a trial cannot damage an answer.
MIN_KEY_CHARS = 16
REDACTED = "[redacted]"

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


def redact(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, REDACTED)
    return text


def redact_lookalikes(text: str) -> str:
    """For a user's file, whose keys we were never given. The lines keep their numbers."""
    return _KEY_SHAPES.sub(lambda found: (found["name"] or "") + REDACTED + "\n" * found[0].count("\n"), text)


def quote(text: str, secrets: Iterable[str]) -> str:
    """One short line. Secrets go first: half a key could no longer be recognised."""
    return printable(" ".join(redact(text, secrets).split()), MAX_QUOTE_CHARS)
