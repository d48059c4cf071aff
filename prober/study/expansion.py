"""A target that lists `models`, `prompts` or `prompt_files` stands for one target for each combination."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import product
from pathlib import Path, PurePath
from typing import Annotated, Any

from pydantic import Field

from prober.errors import InputError, Problem
from prober.files.toml import Table, validate
from prober.study.targets import TRAITS
from prober.wording import say

MAX_COMBINATIONS = 100
MAX_NAME = 64

Tables = dict[str, Any]
Variant = tuple[str, Tables]  # what it adds to the name, and the keys that it sets


class Lists(Table):
    models: Annotated[list[str | Tables], Field(min_length=1)] | None = Field(
        None, description="One target for each: a model's name, or a table with `model` and keys of its own."
    )
    prompts: Annotated[list[str], Field(min_length=1)] | Annotated[dict[str, str], Field(min_length=1)] | None = Field(
        None, description="One target for each prompt. A table gives them names."
    )
    prompt_files: Annotated[list[str], Field(min_length=1)] | None = Field(
        None, description="One target for each file, named after it."
    )


class _ListsByTarget(Table):
    targets: dict[str, Lists]


def expand(targets: Tables, path: Path) -> tuple[Tables, dict[str, str]]:
    """The [targets] tables with no lists left, and the table that each new name came from."""
    stated = {
        name: keys
        for name, table in targets.items()
        if isinstance(table, dict) and (keys := {key: table[key] for key in Lists.model_fields if key in table})
    }
    if not stated:
        return targets, {}
    listing = validate(_ListsByTarget, {"targets": stated}, path).targets
    problems = [
        Problem(path, f"targets.{name}.{key}", cause)
        for name, lists in listing.items()
        for key, cause in _faults(targets[name], lists)
    ]
    expanded, origins = {}, {}
    for name, table in {} if problems else targets.items():
        if name not in listing:
            expanded[name] = table
            continue
        shared = {key: value for key, value in table.items() if key not in Lists.model_fields}
        for (model, own), (prompt, wording) in product(_models(listing[name]), _prompts(listing[name])):
            full = _name(name, model, prompt)
            if full in targets or full in origins:
                problems.append(Problem(path, f"targets.{name}", say("study.lists.same_name", name=full)))
            expanded[full], origins[full] = shared | wording | {k: v for k, v in own.items() if k != "name"}, name
    if problems:
        raise InputError(*dict.fromkeys(problems))
    return expanded, origins


def _faults(table: Tables, lists: Lists) -> Iterator[tuple[str, str]]:
    single = {"models": ("model", "model_env"), **dict.fromkeys(("prompts", "prompt_files"), ("prompt", "prompt_file"))}
    for key in filter(table.__contains__, single):
        yield from ((key, say("study.lists.beside", key=other)) for other in single[key] if other in table)
    models = lists.models or []
    if len(models) > 1 and "price" in table:
        yield "price", say("study.lists.one_price")
    if any(isinstance(model, dict) and not isinstance(model.get("model"), str) for model in models):
        yield "models", say("study.lists.no_model")
    elif (size := len(_models(lists)) * len(_prompts(lists))) > MAX_COMBINATIONS:
        yield "models", say("study.lists.too_many", count=size, limit=MAX_COMBINATIONS)
    traits = TRAITS.get(str(table.get("kind")))
    if traits and not traits.api and any(isinstance(model, str) for model in models):
        yield "models", say("study.lists.only_a_name")


def _models(lists: Lists) -> list[Variant]:
    tables = [{"model": model} if isinstance(model, str) else model for model in lists.models or ()]
    short = Counter(PurePath(table["model"]).name for table in tables)
    names = [name if short[name := PurePath(table["model"]).name] == 1 else table["model"] for table in tables]
    found: list[Variant] = [(str(table.get("name", name)), table) for name, table in zip(names, tables, strict=True)]
    return found or [("", {})]


def _prompts(lists: Lists) -> list[Variant]:
    prompts = lists.prompts or {}
    named = prompts if isinstance(prompts, dict) else {f"prompt{n}": text for n, text in enumerate(prompts, 1)}
    files: list[Variant] = [(PurePath(file).stem, {"prompt_file": file}) for file in lists.prompt_files or ()]
    texts: list[Variant] = [(name, {"prompt": text}) for name, text in named.items()]
    return texts + files or [("", {})]


def _name(table: str, model: str, prompt: str) -> str:
    """It depends on no other entry's place in its list, so adding a model renames nothing."""
    model, prompt = (re.sub(r"[^\w.+]+", "-", part).strip("-.") for part in (model, prompt))
    model = model[: max(8, MAX_NAME - len(table) - len(prompt) - 2)].rstrip("-.")
    return "-".join(filter(None, (table, model, prompt)))
