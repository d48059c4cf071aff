"""Telling credentials from settings, and quoting the other side without them."""

import os
import re
from collections.abc import Iterable, Mapping

from prober.text import printable

MAX_QUOTE_CHARS = 400
# Shorter values are switches, and striking them out would shred every message.
MIN_SECRET_CHARS = 8
# No ordinary word is this long, so striking it out of a trial cannot damage an answer.
MIN_KEY_CHARS = 16
_SECRET_NAME = re.compile(r"(?i)(^|[_-])(api[_-]?key|token|secret|passw(or)?d|credentials?|auth|sig)$")
_DOUBTFUL_NAME = re.compile(r"(?i)(^|[_-])(key|code)$")  # SORT_KEY, LANGUAGE_CODE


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
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "[redacted]")
    return text


def quote(text: str, secrets: Iterable[str]) -> str:
    """One short line. Secrets go first: half a key could no longer be recognised."""
    return printable(" ".join(redact(text, secrets).split()), MAX_QUOTE_CHARS)
