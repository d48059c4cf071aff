"""A sample's state: its limits, and when two of them say the same."""

from collections.abc import Iterator
from typing import Any

import orjson

from prober.text import normalise

MAX_STATE_BYTES = 4 * 2**20
MAX_STATE_DEPTH = 64


def over_limit(state: dict[str, Any], what: str = "the state") -> str | None:
    """The limit that a state passes, if any."""
    too_deep = f"{what} nests deeper than the limit of {MAX_STATE_DEPTH} levels"
    try:
        written = orjson.dumps(state)
    except orjson.JSONEncodeError as error:
        return too_deep if "Recursion" in str(error) else f"{what} cannot be written as JSON: {error}"
    if len(written) > MAX_STATE_BYTES:
        return f"{what} is {len(written) / 2**20:.1f} MiB; the limit is {MAX_STATE_BYTES // 2**20} MiB"
    if len(written) > 2 * MAX_STATE_DEPTH and written.count(b"[") + written.count(b"{") > MAX_STATE_DEPTH:
        return too_deep if _depth(state) > MAX_STATE_DEPTH else None
    return None


def _depth(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each single value inside `value`, with its dotted path."""
    if not isinstance(value, dict | list):
        yield path, value
        return
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield from leaves(item, f"{path}.{key}" if path else str(key))


def state_key(state: dict[str, Any]) -> str:
    """Equal for states that differ only in case, width, spacing or the format that they were saved in."""
    return "\0".join(map(text_key, state.values()))


def text_key(value: Any) -> str:
    if isinstance(value, dict | list):
        return "\1".join(map(text_key, value.values() if isinstance(value, dict) else value))
    return "" if value is None else normalise(value if isinstance(value, str) else str(value).removesuffix(".0"))
