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
from prober.wording import say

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

    def quota_of(self, stratum: str, kind: str) -> str | None:
        """The quota that a kind counts towards: its own, or else the first with its labels."""
        quotas = self.spec.strata[stratum].quotas
        return kind if kind in quotas else next((one for one in quotas if self.labels[one] == self.labels[kind]), None)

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
        raise refusal(path, say("corpus.file.is_study"))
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
    for stratum, sizes in spec.added:
        if outside := [kind for kind in sizes if not recipe.quota_of(stratum, kind)]:
            raise refusal(path, say("corpus.file.no_quota", kinds=outside), f"additions.{stratum}")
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
        yield "kinds", say("corpus.file.needs_kinds")
    if not spec.text:
        yield "text", say("corpus.file.needs_text", columns=state)
    elif spec.text not in state:
        yield "text", say("corpus.file.unknown_text", name=spec.text, hint=suggest(spec.text, state))
    elif not spec.pool and len(state) > 1:
        yield "pool", say("corpus.file.needs_pool")
    if spec.output.suffix != ".jsonl":
        yield "output", say("corpus.file.not_jsonl")
    if len(spec.strata) > 1 and not study.samples.stratum:
        yield "strata", say("corpus.file.one_stratum")
    for name, question in questions.items():
        if not isinstance(question, Choice | Noul | Score):
            yield "study", say("corpus.file.question_type", name=name, type=question.type)
    uses = {f"strata.{name}.quotas": list(stratum.quotas) for name, stratum in spec.strata.items()}
    uses |= {f"personas.{name}.fits": persona.fits or [] for name, persona in spec.personas.items()}
    for name, sizes in spec.added:
        uses.setdefault(f"additions.{name}", []).extend(sizes)
        if name not in spec.strata:
            yield "additions", say("corpus.file.unknown_stratum", name=name, hint=suggest(name, spec.strata))
    for place, kinds in uses.items():
        for kind in kinds:
            if kind not in spec.kinds:
                yield place, say("corpus.file.unknown_kind", name=kind, hint=suggest(kind, spec.kinds))
    for role, part in (("writer", spec.writer), ("reviewer", spec.reviewer)):
        for key in ("replaces", "optional"):
            if getattr(part.target, key):
                yield f"{role}.target.{key}", say("corpus.file.meaningless")


def _read_labels(given: dict[str, Value], study: StudySpec, questions: dict[str, Question]) -> dict[str, Value]:
    for name in given:
        if name not in questions:
            raise ValueError(say("corpus.file.unknown_question", name=name, hint=suggest(name, questions)))
    labels: dict[str, Value] = {}
    for name, question in questions.items():
        if not study.can_be_labelled(name, labels):
            if name in given:
                raise ValueError(say("corpus.file.left_out", name=name))
        elif name not in given:
            raise ValueError(say("corpus.file.needs_label", name=name))
        else:
            labels[name] = read_value(question, given[name])
    return labels


def _read_names(path: Path) -> list[str]:
    if names := [name.strip() for name in NAME_BREAK.split(read_text(path)) if name.strip()]:
        return names
    raise refusal(path, say("corpus.file.no_names"))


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
                raise refusal(source.path, say("corpus.file.empty_anchor", column=spec.text))
    return measure(texts, spec.particles)


def _refuse_to_overwrite_inputs(recipe: Recipe) -> None:
    taken = {path.resolve() for path in recipe.inputs}
    for path in recipe.outputs:
        if path.resolve() in taken:
            raise refusal(recipe.path, say("corpus.file.overwrites", name=path.name))
        taken.add(path.resolve())
