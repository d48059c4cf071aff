"""A build file that has been read and checked against its study and its pool."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from prober.builder.prompt_pool import Prompt, read_pool
from prober.builder.spec import BuildSpec, Kind
from prober.builder.style import Style, measure
from prober.errors import InputError, Problem
from prober.files.tables import read_rows
from prober.files.text import read_text, refusal
from prober.files.toml import read_toml, validate
from prober.records import Value
from prober.study.cells import read_value
from prober.study.load import STUDY_FILE, load_examples, load_spec
from prober.study.questions import Choice, Noul, Question, Score
from prober.study.spec import StudySpec
from prober.study.states import state_key
from prober.study.targets import LocalTarget
from prober.targets.prompts import as_text
from prober.text import suggest

MIN_ANCHOR = 30
DEFAULT_QUARTILES = (6, 15, 40)
NAME_BREAK = re.compile(r"[\r\n\t,;，；、]")


@dataclass(frozen=True)
class Recipe:
    path: Path
    spec: BuildSpec
    study: StudySpec
    questions: dict[str, Question]  # those that the corpus has labels for
    labels: dict[str, dict[str, Value]]  # by kind
    pool: dict[str, list[Prompt]]  # by stratum
    names: list[str]
    examples: set[str]  # the states that the study's local targets train on, which no sample may repeat
    anchor: Style | None  # aggregates only: its text goes no further than this module

    @property
    def quartiles(self) -> tuple[int, int, int]:
        anchor = self._usable_anchor
        return self.spec.lengths.quartiles or (anchor.quartiles if anchor else DEFAULT_QUARTILES)

    @property
    def quartiles_from(self) -> str:
        return "the build file" if self.spec.lengths.quartiles else "the anchor" if self._usable_anchor else "default"

    @property
    def _usable_anchor(self) -> Style | None:
        return self.anchor if self.anchor and self.anchor.count >= MIN_ANCHOR else None

    @property
    def disputed_path(self) -> Path:
        return self.spec.disputed or self.spec.output.with_name("disputed.jsonl")

    @property
    def study_path(self) -> Path:
        return self.spec.study / STUDY_FILE if self.spec.study.is_dir() else self.spec.study

    @property
    def inputs(self) -> list[Path]:
        spec = self.spec
        targets = [spec.writer.target, spec.reviewer.target, *self.study.targets.values()]
        paths = [self.path, self.study_path, spec.pool, spec.names]
        paths += [getattr(target, key, None) for target in targets for key in ("examples", "path")]
        paths += [source.path for source in self.study.sources.values() if source.role == "anchor"]
        return [path for path in paths if path]

    @property
    def outputs(self) -> list[Path]:
        return [self.spec.output, self.disputed_path, self.card_path("md"), self.card_path("json")]

    def state(self, prompt: Prompt, text: str) -> dict[str, Any]:
        return {column: prompt.context.get(column, text) for column in self.study.samples.state}

    def card_path(self, suffix: str) -> Path:
        return self.spec.output.with_name(f"{self.spec.output.stem}.card.{suffix}")


def load_recipe(path: Path) -> Recipe:
    tables = read_toml(path)
    if "questions" in tables and "study" not in tables:
        raise refusal(path, "this is a study; `prober corpus` takes a build file, which names a study in `study`")
    spec = validate(BuildSpec, tables, path)
    study = load_spec(spec.study)
    questions = {name: question for name, question in study.questions.items() if name in study.label_columns}
    spec = _with_defaults(spec, study, questions)
    faults = list(_faults(spec, study, questions))
    labels = {}
    for name, kind in spec.kinds.items():
        try:
            labels[name] = _read_labels(kind.labels, study, questions)
        except ValueError as error:
            faults.append((f"kinds.{name}.labels", str(error)))
    if faults:
        raise InputError(*(Problem(path, place, cause) for place, cause in faults))
    names = _read_names(spec.names) if spec.names else []
    pool, anchor = read_pool(spec, study), _measure_anchor(spec, study)
    recipe = Recipe(path, spec, study, questions, labels, pool, names, _example_states(study), anchor)
    _refuse_to_overwrite_inputs(recipe)
    return recipe


def _with_defaults(spec: BuildSpec, study: StudySpec, questions: dict[str, Question]) -> BuildSpec:
    """What the build file leaves out and the study settles."""
    kinds, state = spec.kinds, study.samples.state
    if not kinds and len(questions) == 1:
        [(name, question)] = questions.items()
        kinds = {as_text(label): Kind(labels={name: label}) for label in _answers_to(question)}
    alike = dict.fromkeys(kinds, 1.0)
    strata = {name: one.model_copy(update={"quotas": one.quotas or alike}) for name, one in spec.strata.items()}
    text = spec.text or (state[0] if len(state) == 1 else "")
    return spec.model_copy(update={"text": text, "kinds": kinds, "strata": strata})


def _answers_to(question: Question) -> Iterable[Value]:
    if isinstance(question, Choice):
        return question.criteria
    return range(len(question.criteria)) if isinstance(question, Score) else (True, False)


def _faults(spec: BuildSpec, study: StudySpec, questions: dict[str, Question]) -> Iterator[tuple[str, str]]:
    state = study.samples.state
    if not spec.kinds:
        yield "kinds", "this key is required, unless the study has exactly one labelled question"
    if not spec.text:
        yield "text", f"this key is required; name the column to write, of {', '.join(state)}"
    elif spec.text not in state:
        yield "text", f"{spec.text!r} is not in the study's state; {suggest(spec.text, state)}"
    elif not spec.pool and len(state) > 1:
        yield "pool", "this key is required, since the study's state has more columns than the text"
    if spec.output.suffix != ".jsonl":
        yield "output", "a corpus is written as JSONL; end the name in .jsonl"
    if len(spec.strata) > 1 and not study.samples.stratum:
        yield "strata", "the study has no stratum column, so there can be only one"
    for name, question in questions.items():
        if not isinstance(question, Choice | Noul | Score):
            yield "study", f"the question {name!r} is free text, which a blind review cannot confirm"
    uses = {f"strata.{name}.quotas": list(stratum.quotas) for name, stratum in spec.strata.items()}
    uses |= {f"personas.{name}.fits": persona.fits or [] for name, persona in spec.personas.items()}
    for place, kinds in uses.items():
        for kind in kinds:
            if kind not in spec.kinds:
                yield place, f"unknown kind {kind!r}; {suggest(kind, spec.kinds)}"
    for role, part in (("writer", spec.writer), ("reviewer", spec.reviewer)):
        for key in ("replaces", "optional"):
            if getattr(part.target, key):
                yield f"{role}.target.{key}", "this key has no meaning in a build; remove it"


def _read_labels(given: dict[str, Value], study: StudySpec, questions: dict[str, Question]) -> dict[str, Value]:
    for name in given:
        if name not in questions:
            raise ValueError(f"the study has no labelled question {name!r}; {suggest(name, questions)}")
    labels: dict[str, Value] = {}
    for name, question in questions.items():
        if not study.can_be_labelled(name, labels):
            if name in given:
                raise ValueError(f"{name} must be left out, since its only_if does not hold")
        elif name not in given:
            raise ValueError(f"{name} needs a label")
        else:
            labels[name] = read_value(question, given[name])
    return labels


def _read_names(path: Path) -> list[str]:
    if names := [name.strip() for name in NAME_BREAK.split(read_text(path)) if name.strip()]:
        return names
    raise refusal(path, "it lists no names, so none would be kept out")


def _example_states(study: StudySpec) -> set[str]:
    trainers = {target.examples: name for name, target in study.targets.items() if isinstance(target, LocalTarget)}
    return {state_key(example.state) for name in trainers.values() for example in load_examples(study, name)}


def _measure_anchor(spec: BuildSpec, study: StudySpec) -> Style | None:
    texts = []
    for source in study.sources.values():
        if source.role == "anchor":
            for row in read_rows(source.path, study.samples.state, sheet=source.sheet, encoding=source.encoding):
                if (text := row.get(spec.text)) is not None:
                    texts.append(str(text))
            if not texts:
                raise refusal(source.path, f"this anchor has no text in the column {spec.text!r}")
    return measure(texts, spec.particles)


def _refuse_to_overwrite_inputs(recipe: Recipe) -> None:
    taken = {path.resolve() for path in recipe.inputs}
    for path in recipe.outputs:
        if path.resolve() in taken:
            raise refusal(recipe.path, f"the build would write over {path.name}, which it uses; choose another name")
        taken.add(path.resolve())
