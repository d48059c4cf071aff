"""Showing and exporting a plan, which needs no target."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from prober.builder.plan import make_plan
from prober.builder.prompt_sheets import export_plan
from prober.builder.recipe import MIN_ANCHOR, load_recipe
from prober.wording import say


def preview(path: Path, export: Path | None, parts: int) -> Iterator[str]:
    recipe = load_recipe(path)
    items = make_plan(recipe)
    yield say("corpus.plan.total", items=len(items), prompts=len({item.prompt for item in items}))
    for name, stratum in recipe.spec.strata.items():
        kinds = Counter(item.kind for item in items if item.stratum == name)
        listed = [f"{kind} {kinds[kind]:,}" for kind in recipe.spec.kinds if kind in kinds or kind in stratum.quotas]
        yield say("corpus.plan.stratum", name=name, planned=kinds.total(), wanted=stratum.count, kinds=listed)
    personas = Counter(item.persona for item in items)
    yield say("corpus.plan.personas", personas=[f"{name} {personas[name]:,}" for name in recipe.spec.personas])
    origin = say(f"corpus.origin.{recipe.quartiles_from}")
    yield say("corpus.plan.quartiles", quartiles=recipe.quartiles, origin=origin)
    if recipe.anchor and recipe.anchor.count < MIN_ANCHOR:
        yield say("corpus.plan.small_anchor", count=recipe.anchor.count, least=MIN_ANCHOR)
    if export:
        yield export_plan(recipe, items, export, parts)
