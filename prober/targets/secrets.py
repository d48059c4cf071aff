"""Telling credentials from settings, and quoting the other side without them."""

import re
from collections.abc import Iterable, Mapping

from prober.text import printable

MAX_QUOTE_CHARS = 400
# Shorter values are switches, and striking them out would shred every message.
MIN_SECRET_CHARS = 8
_SECRET_NAME = re.compile(r"(?i)(^|[_-])(api_?key|key|token|secret|passw(or)?d|credentials?|auth|sig|code)$")


def is_secret(name: str, value: str) -> bool:
    """For an environment variable or a URL's query parameter."""
    return len(value.strip()) >= MIN_SECRET_CHARS and _SECRET_NAME.search(name) is not None


def secrets_in(variables: Mapping[str, str]) -> tuple[str, ...]:
    return tuple({value.strip() for name, value in variables.items() if is_secret(name, value)})


def redact(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "[redacted]")
    return text


def quote(text: str, secrets: Iterable[str]) -> str:
    """One short line. Secrets go first: half a key could no longer be recognised."""
    return printable(" ".join(redact(text, secrets).split()), MAX_QUOTE_CHARS)
