"""What response headers say about waiting, allowances and the server's own time. Nonsense counts as silence."""

import math
import re
import time
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from prober.targets.base import Quota

Headers = dict[bytes, bytes]

_UNIT_S = {b"ms": 1e-3, b"s": 1.0, b"m": 60.0, b"h": 3600.0, b"d": 86400.0}
_DURATION_PART = re.compile(rb"(\d{1,12}(?:\.\d+)?)(ms|[smhd])")
_SERVER_TIMING = re.compile(rb'dur\s*=\s*"?([\d.]+)')
# The allowance, and its headers' name around "limit", "remaining" or "reset". Of two for tokens the first wins.
_QUOTA_HEADERS = [
    (allowance, pattern % b"limit", pattern % b"remaining", pattern % b"reset")
    for allowance, pattern in (
        ("requests", b"x-ratelimit-%s-requests"),
        ("tokens", b"x-ratelimit-%s-tokens"),
        ("tokens", b"x-ratelimit-%s-project-tokens"),
        ("requests", b"anthropic-ratelimit-requests-%s"),
        ("tokens", b"anthropic-ratelimit-input-tokens-%s"),
        ("tokens", b"anthropic-ratelimit-tokens-%s"),
    )
]


def request_id(headers: Headers) -> str | None:
    found = headers.get(b"x-typesafe-request-id") or headers.get(b"x-request-id") or headers.get(b"request-id")
    return found.decode("latin-1") if found else None


def retry_after_s(headers: Headers) -> float | None:
    if (milliseconds := _amount(headers.get(b"retry-after-ms"))) is not None:
        return milliseconds / 1e3
    if (hint := headers.get(b"retry-after")) is None:
        return None
    return _reset_s(hint, headers)


def should_retry(headers: Headers) -> bool | None:
    return {b"true": True, b"false": False}.get(headers.get(b"x-should-retry", b"").lower())


def server_ms(headers: Headers) -> float | None:
    # OpenAI sends both, and its own figure leaves out its proxy.
    if stated := headers.get(b"openai-processing-ms") or headers.get(b"x-envoy-upstream-service-time"):
        return _amount(stated)
    if timing := headers.get(b"server-timing"):
        # Entries may nest, so their sum means nothing.
        return max((ms for ms in map(_amount, _SERVER_TIMING.findall(timing)) if ms is not None), default=None)
    return None


def quotas(headers: Headers) -> dict[str, Quota] | None:
    found: dict[str, Quota] = {}
    for allowance, limit_name, remaining_name, reset_name in _QUOTA_HEADERS:
        if limit_name in headers and allowance not in found:
            limit, remaining = _amount(headers[limit_name]), _amount(headers.get(remaining_name))
            reset_s = _reset_s(headers.get(reset_name, b""), headers)
            if limit and remaining is not None and reset_s is not None:
                found[allowance] = Quota(limit, min(remaining, limit), reset_s)
    return found or None


def _reset_s(text: bytes, headers: Headers) -> float | None:
    """A duration such as 6m0s, bare seconds, or a moment."""
    if text and not _DURATION_PART.sub(b"", text):
        return sum(float(amount) * _UNIT_S[unit] for amount, unit in _DURATION_PART.findall(text))
    seconds = _amount(text)
    return _until(text, headers) if seconds is None else seconds


def _until(text: bytes, headers: Headers) -> float | None:
    if (moment := _moment(text)) is None:
        return None
    # The server's clock has only whole seconds, so it is used only where ours disagrees with it.
    now, theirs = time.time(), _moment(headers.get(b"date", b""))
    if theirs is not None and abs(now - theirs) > 2:
        now = theirs
    return max(moment - now, 0.0)


def _moment(text: bytes) -> float | None:
    """An RFC 3339 time or an HTTP date."""
    try:
        written = text.decode()
        moment = datetime.fromisoformat(written) if written[:4].isdigit() else parsedate_to_datetime(written)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None


def _amount(text: bytes | None) -> float | None:
    try:
        amount = float(text or b"")
    except ValueError:
        return None
    return amount if 0 <= amount < math.inf else None
