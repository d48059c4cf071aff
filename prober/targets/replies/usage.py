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
    sent, written, total = count(usage.get(inward)), count(usage.get(outward)), count(usage.get("total_tokens"))
    reasoning = count(dig(usage, f"{outward}_details", "reasoning_tokens"))
    # Gemini and xAI bill reasoning, but leave it out of the output's own count.
    if sent is not None and total is not None and (unlisted := total - sent - (written or 0)) > 0:
        written, reasoning = total - sent, reasoning or (None if written is None else unlisted)
    elif reasoning and written is not None and reasoning > written and total is None:
        written += reasoning
    cached = dig(usage, f"{inward}_details", "cached_tokens")
    if cached is None:  # DeepSeek's name, and Moonshot's
        cached = usage.get("prompt_cache_hit_tokens", usage.get("cached_tokens"))
    return Usage(sent, written, count(cached), count(dig(usage, f"{inward}_details", "cache_write_tokens")), reasoning)


def reported_cost(document: dict[str, Any]) -> float | None:
    """In dollars, as a gateway or xAI states it."""
    usage = document["usage"]
    if (ticks := usage.get("cost_in_usd_ticks")) is not None:
        return amount(ticks / 1e10) if type(ticks) in (int, float) else None
    if usage.get("is_byok"):  # with your own key, OpenRouter's `cost` is only its fee
        upstream = amount(dig(usage, "cost_details", "upstream_inference_cost"))
        return None if upstream is None else upstream + (amount(usage.get("cost")) or 0)
    return amount(usage.get("cost", dig(document, "provider_metadata", "gateway", "cost")))  # OpenRouter's; Vercel's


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
