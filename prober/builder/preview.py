"""Showing and exporting a plan, which needs no target."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from prober.builder.plan import make_plan
from prober.builder.prompt_sheets import export_plan
from prober.builder.recipe import MIN_ANCHOR, load_recipe
from prober.files.problems import counted


def preview(path: Path, export: Path | None, parts: int) -> Iterator[str]:
    recipe = load_recipe(path)
    items = make_plan(recipe)
    yield f"Planned {counted(len(items), 'item')} for {counted(len({item.prompt for item in items}), 'prompt')}."
    for name, stratum in recipe.spec.strata.items():
        kinds = Counter(item.kind for item in items if item.stratum == name)
        listed = ", ".join(f"{kind} {kinds[kind]:,}" for kind in stratum.quotas)
        yield f"  {name}: {stratum.size:,} for {stratum.count:,} wanted ({listed})"
    personas = Counter(item.persona for item in items)
    yield "Personas: " + ", ".join(f"{name} {personas[name]:,}" for name in recipe.spec.personas)
    yield f"Length quartiles: {', '.join(map(str, recipe.quartiles))} characters ({recipe.quartiles_from})"
    if recipe.anchor and recipe.anchor.count < MIN_ANCHOR:
        yield f"The anchor has {counted(recipe.anchor.count, 'message')}; its lengths are used from {MIN_ANCHOR}."
    if export:
        yield export_plan(recipe, items, export, parts)
