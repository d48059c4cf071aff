"""List prices, for the targets that a study gives none. They come from genai-prices' own copy, with no request."""

import os
from contextlib import suppress
from functools import cache
from typing import Any

from prober.files.problems import ProblemList
from prober.study.spec import StudySpec
from prober.study.targets import BaseTarget, HttpTarget, Price, RecordedTarget
from prober.wording import say

# Few enough for the lowest tier, where a price rises with the length of the prompt.
_TOKENS = 1000


def with_list_prices(spec: StudySpec, findings: ProblemList) -> StudySpec:
    targets = dict(spec.targets)
    for name, target in spec.targets.items():
        if (stated := target.price) and stated.output is not None:
            continue
        if spec.currency.upper() == "USD" and (served := _served_as(target)) and (listed := list_price(*served)):
            price = stated.model_copy(update={"output": listed.output, "listed": True}) if stated else listed
            targets[name] = target.model_copy(update={"price": price})
        elif stated and target.traits.api:
            findings.notices.append(say("study.no_output_price", target=name))
    return spec.model_copy(update={"targets": targets})


def _served_as(target: BaseTarget) -> tuple[str, str | None] | None:
    """The model, and the address unless it is the vendor's own. None where no list can apply."""
    if isinstance(target, RecordedTarget):
        columns = target.columns
        needs_price = not columns.cost and (not columns.answers or columns.input_tokens or columns.output_tokens)
        return (target.model, None) if target.model and needs_price else None
    if not isinstance(target, HttpTarget):
        return None
    model = os.environ.get(target.model_env or "", "").strip() or target.model
    url = os.environ.get(target.base_url_env or "", "").strip() or target.base_url
    may_be_a_vendor = url.startswith("https://") if url else not target.base_url_env
    return (model, url) if model and may_be_a_vendor else None


@cache
def list_price(model: str, url: str | None) -> Price | None:
    """In US dollars. An address that is no known vendor's, such as a server of one's own, has none."""
    from genai_prices import Usage, calc_price  # most of a second

    vendor, _, name = ("", "", model) if url else model.rpartition("/")  # gateways log "openai/gpt-4o"
    where: dict[str, Any] = {"provider_api_url": url} if url else {"provider_id": vendor or None}

    def per_million(**tokens: int) -> float:
        cost = calc_price(Usage(**tokens), name, **where).total_price
        return float(cost * 1_000_000 / _TOKENS)

    with suppress(LookupError):
        # A fee for each request cannot be put as a price for tokens, and an entry with no price is not free.
        if not per_million(input_tokens=0) and (price := per_million(input_tokens=_TOKENS)):
            return Price(
                input=price,
                output=per_million(output_tokens=_TOKENS),
                cached_input=per_million(input_tokens=_TOKENS, cache_read_tokens=_TOKENS),
                cache_write=per_million(input_tokens=_TOKENS, cache_write_tokens=_TOKENS),
                listed=True,
            )
    return None
