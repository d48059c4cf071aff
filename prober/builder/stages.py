"""One stage of a build as a run of the engine, which paces it, resumes it and counts its cost."""

import shutil
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from prober.builder.ids import digest
from prober.builder.recipe import Recipe
from prober.builder.requests import SOURCE, describe_questions
from prober.errors import InputError, StoppedError
from prober.files.text import refusal
from prober.records import Sample, Usage, Value
from prober.run.options import RunOptions
from prober.run.stages import StageRunner
from prober.store.folder import RunFolder, read_lines
from prober.study.questions import Questions
from prober.study.study import Study
from prober.study.targets import Price, Prompted, TargetSpec
from prober.targets.identity import comparable
from prober.targets.prompts import Prompter
from prober.targets.registry import Prepared, prepare
from prober.wording import say


class InterruptedBuildError(StoppedError):
    exit_status = 130


@dataclass(frozen=True)
class Stage:
    """What one role answered. The usage is that of every invocation, since all of it was paid for."""

    models: list[str]
    prompt: str
    answers: dict[str, dict[str, Value | None]]  # by sample; an unavailable one is missing
    usage: Usage


class Runner:
    """Runs the stages of one invocation under one set of caps."""

    def __init__(self, recipe: Recipe, options: RunOptions) -> None:
        self._recipe, self._stages = recipe, StageRunner(options)
        self.folder = options.out or options.results / f"corpus-{recipe.study.name}-{recipe.spec.output.stem}"
        self.notices: list[str] = []

    def check(self, role: str, target: TargetSpec, questions: Questions, samples: list[Sample]) -> Prepared:
        prepared = prepare(self._study(role, target, questions, samples), role)
        if prepared.blocked:
            raise refusal(self._recipe.path, prepared.blocked, f"{role}.target")
        return prepared

    def run(
        self, role: str, target: TargetSpec, questions: Questions, samples: list[Sample], wording: Any = None
    ) -> Stage:
        if target.traits.replayed:
            # Replaying costs nothing, and the file may have been edited, so it starts afresh.
            folder = RunFolder(self.folder / f"{role}-recorded")
            if folder.exists():
                shutil.rmtree(folder.path)
        else:
            folder = self._folder_for(role, self.check(role, target, questions, samples).identity, questions, wording)
        study = self._study(role, target, questions, _with_earlier(samples, folder))
        result = self._stages.run(study, folder)
        self.notices += result.notices
        if status := result.exit_status:
            error = StoppedError if status == StoppedError.exit_status else InterruptedBuildError
            raise error(say("running.stages.stopped", role=role, why=result.stops[role].message))

        wanted = {sample.id for sample in samples}
        answers, models = {}, set()
        for trial in folder.trials():
            if trial["sample"] in wanted and trial["answers"] is not None:
                answers[trial["sample"]] = {name: answer["value"] for name, answer in trial["answers"].items()}
                models.add(trial["model"])
        prompt = Prompter(study, role).wording if isinstance(target, Prompted) else describe_questions(questions)
        return Stage(sorted(filter(None, models)), prompt, answers, _usage(folder, target.price))

    def _folder_for(self, role: str, identity: dict[str, Any], questions: Questions, wording: Any) -> RunFolder:
        """Another model or wording is another measurement, so it gets a folder of its own."""
        asked = {name: question.model_dump_json() for name, question in questions.items()}

        def named_after(identity: dict[str, Any]) -> RunFolder:
            return RunFolder(self.folder / f"{role}-{digest(identity, asked, wording)[:10]}")

        # A stored identity may have keys that no longer count.
        for folder in filter(RunFolder.exists, map(RunFolder, sorted(self.folder.glob(f"{role}-*")))):
            with suppress(InputError, KeyError):
                stored = folder.manifest().targets[role].identity
                if comparable(stored) == identity and folder == named_after(stored):
                    return folder
        return named_after(identity)

    def _study(self, role: str, target: TargetSpec, questions: Questions, samples: list[Sample]) -> Study:
        study = self._recipe.study
        return Study.assemble(
            role, self._recipe.path.absolute(), questions, {role: target}, samples, currency=study.currency
        )


def _with_earlier(samples: list[Sample], folder: RunFolder) -> list[Sample]:
    """A run folder never loses a sample, though a plan or a screen may."""
    wanted = {sample.id for sample in samples}
    rows = (row for row in read_lines(folder.states_path) if row["sample"] not in wanted)
    return [*samples, *(Sample(SOURCE, row["sample"], row["state"], options=row.get("options") or {}) for row in rows)]


def _usage(folder: RunFolder, price: Price | None) -> Usage:
    total = Usage()
    for trial in chain(read_lines(folder.trials_path), read_lines(folder.superseded_path)):
        usage = Usage(*map(trial.get, Usage.__slots__))
        total += replace(usage, cost=price.of(usage)) if price and usage.cost is None else usage
    return total
