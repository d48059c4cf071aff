"""A build keeps the rule on short repeats that it began with, so that building it again gives the same rows."""

from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, ValidationError

from prober.builder.recipe import Recipe
from prober.files.text import read_text, refusal, replace_file
from prober.wording import say

RULE_FILE = "screening.json"


class _Rule(BaseModel):
    repeatable_words: int = 0  # builds from before this key allowed no repeat


def with_earlier_rule(recipe: Recipe, folder: Path) -> Recipe:
    if "repeatable_words" in recipe.spec.model_fields_set:
        return recipe
    if path := next(filter(Path.exists, (folder / RULE_FILE, recipe.card_path("json"))), None):
        try:
            rule = _Rule.model_validate_json(read_text(path))
        except ValidationError:
            raise refusal(path, say("corpus.file.damaged_rule")) from None
    elif any(folder.glob("writer-*")):
        rule = _Rule()
    else:
        return recipe
    return replace(recipe, spec=recipe.spec.model_copy(update=rule.model_dump()))


def keep_rule(recipe: Recipe, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    replace_file(folder / RULE_FILE, [_Rule(repeatable_words=recipe.spec.repeatable_words).model_dump_json().encode()])
