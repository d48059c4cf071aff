"""Prompts for a writer or a reviewer elsewhere, whose answers come back as a `recorded` target.

They are addressed to a model, as the requests are, so they do not follow the user's language.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import TypeVar

import orjson

from prober.builder.plan import Item
from prober.builder.recipe import Recipe
from prober.builder.requests import describe_questions, writer_instructions, writer_questions, writer_sample
from prober.files.text import refusal, replace_file
from prober.records import Sample
from prober.study.questions import Choice, Questions
from prober.targets.prompts import as_text, wire_questions
from prober.wording import say

T = TypeVar("T")


def export_plan(
    recipe: Recipe, items: Sequence[Item], path: Path, parts: int = 1, rejections: Mapping[str, str] | None = None
) -> str:
    ordered = sorted(items, key=lambda item: (item.stratum, item.prompt.key, item.id))
    if path.suffix == ".jsonl":
        samples = [writer_sample(recipe, item) for item in ordered]
        return _save(recipe, samples, path, parts, lambda part: _requests(part, writer_questions(recipe)))
    return _save(recipe, ordered, path, parts, lambda part: _plan_sheet(recipe, part, rejections or {}))


def export_review(recipe: Recipe, samples: Sequence[Sample], path: Path, parts: int = 1) -> str:
    """It is handed only what the reviewer may see, and orders it by digests of that."""
    ordered = sorted(samples, key=lambda sample: (_heading(recipe, sample), sample.id))
    if path.suffix == ".jsonl":
        return _save(recipe, ordered, path, parts, lambda part: _requests(part, recipe.questions))
    return _save(recipe, ordered, path, parts, lambda part: _review_sheet(recipe, part))


def _save(recipe: Recipe, entries: list[T], path: Path, parts: int, render: Callable[[list[T]], Iterator[str]]) -> str:
    """Gives back the line that tells the user where it went."""
    parts = min(parts, len(entries)) or 1
    paths = [path] if parts == 1 else [path.with_stem(f"{path.stem}-{number + 1}") for number in range(parts)]
    kept = {file.resolve() for file in (*recipe.inputs, *recipe.outputs)}
    if clash := next((file for file in paths if file.resolve() in kept), None):
        raise refusal(clash, say("corpus.export.in_use"))
    path.parent.mkdir(parents=True, exist_ok=True)
    for number, part_path in enumerate(paths):
        part = entries[len(entries) * number // parts : len(entries) * (number + 1) // parts]
        replace_file(part_path, (f"{line}\n".encode() for line in render(part)))
    return say("corpus.export.done", count=len(entries), paths=paths)


def _requests(samples: list[Sample], questions: Questions) -> Iterator[str]:
    """A whole request a line, for a script or a batch service."""
    for sample in samples:
        asked = dict(questions)
        for name, options in sample.options.items():
            if isinstance(question := asked.get(name), Choice):
                asked[name] = question.narrowed(options)
        yield as_text({"sample": sample.id, "state": sample.state, "questions": wire_questions(asked)})


def _plan_sheet(recipe: Recipe, items: list[Item], rejections: Mapping[str, str]) -> Iterator[str]:
    spec = recipe.spec
    yield f"# Write {len(items)} messages\n\n{writer_instructions(recipe)}\n\n# Kinds\n"
    for name, kind in spec.kinds.items():
        yield f"- {name}: {as_text(recipe.labels[name])} {kind.brief or ''}".rstrip()
    yield "\n# Personas\n"
    yield from (f"- {name}: {persona.voice}" for name, persona in spec.personas.items())
    yield "\n# Items\n\nUnder each context, a line an item: id, kind, persona, length in characters."
    yield f"Answer with a line of JSON an item: {as_text({'sample': 'ID', 'answers': {spec.text: 'MESSAGE'}})}"
    for context, group in groupby(items, lambda item: as_text(item.prompt.context)):
        yield f"\n## {context}"
        for item in group:
            again = f" (last try rejected: {rejections[item.id]})" if item.id in rejections else ""
            yield f"{item.id} {item.kind} {item.persona} {item.length[0]}-{item.length[1]}{again}"


def _review_sheet(recipe: Recipe, samples: list[Sample]) -> Iterator[str]:
    text = recipe.spec.text
    yield f"# Label {len(samples)} messages\n\nJudge each on its own, by these questions.\n"
    yield describe_questions(recipe.questions)
    yield f"\n# Messages\n\nUnder each context, a line a message: id, then `{text}` in quotes."
    answers = dict.fromkeys(recipe.questions, "ANSWER")
    yield f"Answer with a line of JSON a message: {as_text({'sample': 'ID', 'answers': answers})}"
    for heading, group in groupby(samples, lambda sample: _heading(recipe, sample)):
        yield f"\n## {heading}"
        yield from (f"{sample.id} {orjson.dumps(sample.state[text]).decode()}" for sample in group)


def _heading(recipe: Recipe, sample: Sample) -> str:
    context = {column: value for column, value in sample.state.items() if column != recipe.spec.text}
    narrowed = [
        f"\n{name} is one of: {', '.join(options)}"
        for name, options in sample.options.items()
        if isinstance(question := recipe.questions.get(name), Choice) and len(options) < len(question.criteria)
    ]
    return as_text(context) + "".join(narrowed)
