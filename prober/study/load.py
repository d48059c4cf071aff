"""Reading a study file and everything that it names. Problems are reported together, before anything is sent."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from prober.errors import InputError, Problem
from prober.files.git import check_kept_from_git
from prober.files.problems import ProblemList
from prober.files.tables import MAX_PROBLEMS
from prober.files.text import refusal
from prober.files.toml import read_toml, validate
from prober.records import Sample
from prober.study.cards import read_card
from prober.study.checks import spec_faults
from prober.study.corrections import read_corrections
from prober.study.expansion import expand
from prober.study.freezing import held_to_lock
from prober.study.label_columns import LabelTwins
from prober.study.prices import with_list_prices
from prober.study.samples import SampleReader
from prober.study.sampleset import SampleSet
from prober.study.spec import Source, StudySpec
from prober.study.states import state_key
from prober.study.study import Study
from prober.study.targets import LocalTarget
from prober.wording import say

STUDY_FILE = "study.toml"
TargetTables = Mapping[str, Mapping[str, Any]]


def load_study(path: Path, targets: TargetTables | None = None) -> Study:
    """`path` is a study file, or the folder of a study.toml. `targets` are merged into its [targets]."""
    return held_to_lock(read_study(path, targets))


def read_study(path: Path, targets: TargetTables | None = None) -> Study:
    """The study as its files stand now, whatever its lock says."""
    path, findings = _study_file(path), ProblemList()
    spec = _read_spec(path, findings, targets)
    trainers = {name: target.examples for name, target in spec.targets.items() if isinstance(target, LocalTarget)}
    examples = {file: _read_examples(spec, file, findings) for file in dict.fromkeys(trainers.values())}
    readers = [SampleReader(spec, name, source, findings) for name, source in spec.sources.items()]
    samples = SampleSet(_read_sources(spec, readers, examples, findings), spec.seed)
    shown = [pair for reader in readers for pair in reader.settled.items()]
    corrections, deviations = [], []
    if spec.corrections and not findings.problems:
        with findings.collecting():
            corrections = read_corrections(spec.corrections, spec, samples, findings)
    for source in spec.sources.values():
        with findings.collecting():
            deviations += card.deviations if (card := read_card(source.path)) else []
    findings.raise_problems()
    return Study(
        with_list_prices(spec, findings),
        samples,
        path.absolute(),
        examples={name: [sample for _, sample in examples[file]] for name, file in trainers.items()},
        corrections=corrections,
        deviations=deviations,
        notices=findings.notices,
        settled={name: one for name, one in shown if all(other == one for same, other in shown if same == name)},
    )


def load_spec(path: Path) -> StudySpec:
    """The study file alone; no sample is read."""
    findings = ProblemList()
    spec = _read_spec(_study_file(path), findings)
    findings.raise_problems()
    return spec


def load_examples(spec: StudySpec, target_name: str) -> list[Sample]:
    """The rows that a local target trains on."""
    target, findings = spec.targets[target_name], ProblemList()
    if not isinstance(target, LocalTarget):
        raise refusal(Path(STUDY_FILE), say("study.examples.not_local"), f"targets.{target_name}")
    examples = _read_examples(spec, target.examples, findings)
    findings.raise_problems()
    return [sample for _, sample in examples]


def _study_file(path: Path) -> Path:
    return path / STUDY_FILE if path.is_dir() else path


def _read_spec(path: Path, findings: ProblemList, added: TargetTables | None = None) -> StudySpec:
    tables, added = read_toml(path), added or {}
    origins: dict[str, str] = {}
    if added:
        tables.setdefault("targets", {})
    if isinstance(stated := tables.get("targets"), dict):  # any other shape is reported below
        # `added` may name a table of the file, or one of the targets that such a table stands for.
        own = {name: table for name, table in added.items() if name in stated or "kind" in table}
        targets, origins = expand(_merged(stated, own), path)
        tables["targets"] = _merged(targets, {name: added[name] for name in added if name not in own})
    try:
        spec = validate(StudySpec, tables, path)
    except InputError as error:
        raise InputError(*dict.fromkeys(_as_written(problem, origins) for problem in error.problems)) from None
    findings.problems += (_as_written(Problem(path, key, cause), origins) for key, cause in spec_faults(spec))
    return spec


def _merged(stated: dict[str, Any], added: TargetTables) -> dict[str, Any]:
    return stated | {
        name: table | dict(keys) for name, keys in added.items() if isinstance(table := stated.get(name, {}), dict)
    }


def _as_written(problem: Problem, origins: Mapping[str, str]) -> Problem:
    """A fault of a target that came from a list is placed in the table that has the list."""
    for name in sorted(origins, key=len, reverse=True):
        if f"{problem.place}.".startswith(place := f"targets.{name}."):
            return replace(problem, place=f"targets.{origins[name]}{problem.place[len(place) - 1 :]}")
    return problem


def _read_examples(spec: StudySpec, path: Path, findings: ProblemList) -> list[tuple[str, Sample]]:
    """Each labelled example with its place. They are often cut from a source, so they are as private as any."""
    private = any(source.private for source in spec.sources.values())
    own = ProblemList()
    reader = SampleReader(spec, "examples", Source(path=path, role="report", private=private), own, to_train_on=True)
    examples = [(row.place, sample) for row, sample in reader if sample.labels or not spec.label_columns]
    findings.problems += own.problems
    if not examples and not own.problems:
        findings.problems.append(
            Problem(path, "", say("study.examples.no_labels", columns=[*spec.label_columns.values()]))
        )
    elif examples and (untaught := spec.label_columns.keys() - {name for _, e in examples for name in e.labels}):
        findings.notices.append(say("study.examples.untaught", file=path.name, questions=sorted(untaught)))
    return examples


def _read_sources(
    spec: StudySpec, readers: list[SampleReader], examples: dict[Path, list[tuple[str, Sample]]], findings: ProblemList
) -> Iterator[Sample]:
    trained = {state_key(sample.state): (file, place) for file, rows in examples.items() for place, sample in rows}
    overlaps = 0
    for reader in readers:
        if (source := reader.source).private:
            check_kept_from_git(source.path, findings)
        twins = LabelTwins(spec)
        for row, sample in reader:
            twins.see(sample)
            if trained and (example := trained.get(state_key(sample.state))) and overlaps < MAX_PROBLEMS:
                overlaps += 1
                cause = say("study.examples.overlap", file=source.path.name, place=row.place)
                findings.problems.append(Problem(*example, cause))
            yield sample
        for field, question, certain in twins.found():
            if certain:
                cause = say("study.source.label_in_state", field=field, question=question)
                findings.problems.append(Problem(source.path, "", cause))
            else:
                findings.notices.append(
                    say("study.source.label_twin", file=source.path.name, field=field, question=question)
                )
