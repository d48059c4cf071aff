"""Fixing every label, persona and length before any text exists."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, cycle
from math import fsum

from prober.builder.ids import digest
from prober.builder.prompt_pool import Prompt
from prober.builder.recipe import Recipe
from prober.builder.spec import BuildSpec
from prober.errors import InputError, Problem
from prober.wording import say

Span = tuple[int, int]  # the least and the most characters
FITTING_ROUNDS = 200


@dataclass(frozen=True, slots=True)
class Item:
    id: str  # a digest of the rest, so a reply written for another plan finds no item here
    stratum: str
    prompt: Prompt
    kind: str
    persona: str
    length: Span


def make_plan(recipe: Recipe) -> list[Item]:
    """The same items for the same recipe, on any machine: every draw is a digest of the seed."""
    items: dict[str, Item] = {}
    turns: Counter[tuple[str, str]] = Counter()
    repeats: dict[str, Iterator[int]] = {}
    used: dict[str, Counter[Prompt]] = {stratum: Counter() for stratum in recipe.spec.strata}
    for stratum, sizes in _batches(recipe.spec):
        uses = used[stratum]
        for kind, bands in _spread_lengths(recipe, stratum, sizes).items():
            prompts = cycle(_prompts_for(recipe, stratum, kind, uses))
            for voices in bands:
                persona = min(voices, key=lambda name: (turns[kind, name] + 0.5) / recipe.spec.personas[name].weight)
                turns[kind, persona] += 1
                prompt = next(prompts)
                uses[prompt] += 1
                key = digest(stratum, prompt.key, recipe.labels[kind], kind, persona, voices[persona])
                # Ids are short enough to copy by hand, so a large plan has to step over the few that collide.
                ids = ("w" + digest(key, repeat)[:8] for repeat in repeats.setdefault(key, count()))
                item_id = next(candidate for candidate in ids if candidate not in items)
                items[item_id] = Item(item_id, stratum, prompt, kind, persona, voices[persona])
    return sorted(items.values(), key=lambda item: item.id)


def _batches(spec: BuildSpec) -> Iterator[tuple[str, dict[str, int]]]:
    """A stratum and its items by kind. Additions come last, so that they move no earlier item."""
    for name, stratum in spec.strata.items():
        yield name, dict(zip(stratum.quotas, apportion(stratum.size, list(stratum.quotas.values())), strict=True))
    # Each alone, or a short kind would push the others into the long bands.
    yield from ((name, {kind: size}) for name, sizes in spec.added for kind, size in sizes.items())


def apportion(total: int, shares: Sequence[float]) -> list[int]:
    """Whole numbers that sum to `total`, by largest remainder."""
    whole = fsum(shares)
    exact = [total * share / whole for share in shares]
    counts = [int(value) for value in exact]
    for index in sorted(range(len(exact)), key=lambda i: counts[i] - exact[i])[: total - sum(counts)]:
        counts[index] += 1
    return counts


def _spread_lengths(recipe: Recipe, stratum: str, sizes: dict[str, int]) -> dict[str, list[dict[str, Span]]]:
    """For each kind, an entry an item: the personas that can write it in its band of length.

    Proportional fitting gives the bands their shares with as little tie between length and label as the kinds allow.
    """
    spec = recipe.spec
    low, median, high = recipe.quartiles
    # Equal quartiles leave a band of one length.
    bands = [(1, low), (min(low + 1, median), median), (min(median + 1, high), high), (high + 1, 2 * high)]
    voices = {kind: [_voices(recipe, kind, band) for band in bands] for kind in sizes}
    open_bands = {
        kind: [float(bool(fit and share)) for fit, share in zip(voices[kind], spec.lengths.shares, strict=True)]
        for kind in sizes
    }
    for kind, row in open_bands.items():
        if not any(row):
            cause = say("corpus.file.no_persona", longest=2 * high)
            raise InputError(Problem(recipe.path, f"kinds.{kind}", cause))

    table = {kind: row for kind, row in open_bands.items() if sizes[kind]}
    for _ in range(FITTING_ROUNDS):
        table = {kind: [sizes[kind] * cell / fsum(row) for cell in row] for kind, row in table.items()}
        totals = [fsum(column) for column in zip(*table.values(), strict=True)]
        scales = [share / total if total else 0 for share, total in zip(spec.lengths.shares, totals, strict=True)]
        table = {kind: [cell * scale for cell, scale in zip(row, scales, strict=True)] for kind, row in table.items()}

    spread = {}
    for kind, row in table.items():
        slots = [fit for fit, size in zip(voices[kind], apportion(sizes[kind], row), strict=True) for _ in range(size)]
        order = sorted(range(len(slots)), key=lambda slot: digest(spec.seed, stratum, kind, slot))
        spread[kind] = [slots[slot] for slot in order]
    return spread


def _voices(recipe: Recipe, kind: str, band: Span) -> dict[str, Span]:
    """The personas that fit this kind within this band, each with the lengths left to it."""
    limits = recipe.spec.kinds[kind]
    spans = {
        name: (max(band[0], limits.min_length, persona.min_length), min(band[1], limits.max_length, persona.max_length))
        for name, persona in recipe.spec.personas.items()
        if persona.fits is None or kind in persona.fits
    }
    return {name: span for name, span in spans.items() if span[0] <= span[1]}


def _prompts_for(recipe: Recipe, stratum: str, kind: str, uses: Counter[Prompt]) -> list[Prompt]:
    """The prompts that offer this kind's labels, the least used first."""
    labels = recipe.labels[kind]
    offering = [
        prompt
        for prompt in recipe.pool[stratum]
        if all(labels[name] in options for name, options in prompt.options.items() if name in labels)
    ]
    if not offering:
        cause = say("corpus.file.not_offered")
        raise InputError(Problem(recipe.path, f"strata.{stratum}.quotas.{kind}", cause))
    return sorted(offering, key=lambda prompt: (uses[prompt], digest(recipe.spec.seed, kind, prompt.key)))
