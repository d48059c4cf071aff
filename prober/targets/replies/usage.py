"""Token counts and costs as others report them. What is absent or absurd is unknown, never 0."""

from typing import Any

from prober.records import Usage

_MAX_AMOUNT = 10**12


def count(value: object) -> int | None:
    if type(value) is float and value.is_integer():
        value = int(value)
    return value if type(value) is int and 0 <= value < _MAX_AMOUNT else None


def amount(value: Any) -> float | None:
    """Gateways send costs as numbers or as decimal strings."""
    if type(value) not in (int, float, str):
        return None
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    return number if 0 <= number < _MAX_AMOUNT else None


def dig(document: Any, *keys: str) -> Any:
    for key in keys:
        if not isinstance(document, dict):
            return None
        document = document.get(key)
    return document


def openai_usage(usage: dict[str, Any], inward: str, outward: str) -> Usage:
    """OpenAI's totals include their details. Its APIs differ only in what they call the two directions."""
    cached = dig(usage, f"{inward}_details", "cached_tokens")
    return Usage(
        count(usage.get(inward)),
        count(usage.get(outward)),
        count(usage.get("prompt_cache_hit_tokens") if cached is None else cached),  # the first is DeepSeek's
        count(dig(usage, f"{inward}_details", "cache_write_tokens")),
        count(dig(usage, f"{outward}_details", "reasoning_tokens")),
    )


def anthropic_usage(usage: dict[str, Any]) -> Usage:
    """Anthropic's `input_tokens` leaves out both cache counts."""
    fresh = count(usage.get("input_tokens"))
    read, written = count(usage.get("cache_read_input_tokens")), count(usage.get("cache_creation_input_tokens"))
    return Usage(
        None if fresh is None else fresh + (read or 0) + (written or 0),
        count(usage.get("output_tokens")),
        read,
        written,
        count(dig(usage, "output_tokens_details", "thinking_tokens")),
    )
