"""Reading a study file and everything that it names. Every problem is reported together, before anything is sent."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from prober.errors import Problem
from prober.files.git import check_kept_from_git
from prober.files.problems import ProblemList
from prober.files.tables import MAX_PROBLEMS
from prober.files.text import refusal
from prober.files.toml import read_toml, validate
from prober.records import Sample
from prober.study.cards import card_path as card_path
from prober.study.cards import read_card
from prober.study.checks import spec_faults
from prober.study.corrections import read_corrections
from prober.study.freezing import held_to_lock
from prober.study.label_columns import LabelTwins
from prober.study.samples import SampleReader
from prober.study.sampleset import SampleSet
from prober.study.spec import Source, StudySpec
from prober.study.states import state_key
from prober.study.study import Study
from prober.study.targets import LocalTarget, TargetSpec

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
    samples = SampleSet(_read_sources(spec, examples, findings), spec.seed)
    corrections, deviations = [], []
    if spec.corrections and not findings.problems:
        with findings.collecting():
            corrections = read_corrections(spec.corrections, spec, samples, findings)
    for source in spec.sources.values():
        with findings.collecting():
            deviations += card.deviations if (card := read_card(source.path)) else []
    findings.raise_problems()
    return Study(
        spec,
        samples,
        path.absolute(),
        examples={name: [sample for _, sample in examples[file]] for name, file in trainers.items()},
        corrections=corrections,
        deviations=deviations,
        notices=findings.notices,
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
        raise refusal(Path(STUDY_FILE), "only a local target has examples", f"targets.{target_name}")
    examples = _read_examples(spec, target.examples, findings)
    findings.raise_problems()
    return [sample for _, sample in examples]


def _study_file(path: Path) -> Path:
    return path / STUDY_FILE if path.is_dir() else path


def _read_spec(path: Path, findings: ProblemList, added: TargetTables | None = None) -> StudySpec:
    tables, spec = read_toml(path), None
    for name, table in (added or {}).items():
        with suppress(TypeError, AttributeError):  # a [targets] of the wrong shape is reported below
            tables.setdefault("targets", {}).setdefault(name, {}).update(table)
    with findings.collecting():
        spec = validate(StudySpec, tables, path)
    if (spec := spec or _salvage(tables, path)) is None:
        raise findings.error()
    targets = tables.get("targets")
    faults = spec_faults(spec, targets if isinstance(targets, dict) else {})
    findings.problems += (Problem(path, key, cause) for key, cause in faults)
    return spec


class _Salvaged(StudySpec):
    name: str = "study"
    targets: dict[str, TargetSpec] = {}  # noqa: RUF012 (pydantic copies defaults)


def _salvage(tables: dict[str, Any], path: Path) -> StudySpec | None:
    """Enough of a faulty study file to check its rows in the same go. It is never run."""

    def lenient(parts: dict[str, Any]) -> StudySpec | None:
        try:
            return _Salvaged.model_validate(parts, extra="ignore", context={"folder": path.absolute().parent})
        except ValidationError:
            return None

    core = {key: tables.get(key) for key in ("samples", "questions", "sources")}
    spec = lenient(tables) or lenient(core | {"targets": tables.get("targets")}) or lenient(core)
    if spec is None:
        return None
    # The faulty key may have been meant as `private`.
    for name, source in spec.sources.items():
        if not tables["sources"][name].keys() <= Source.model_fields.keys():
            spec.sources[name] = source.model_copy(update={"private": True})
    return spec


def _read_examples(spec: StudySpec, path: Path, findings: ProblemList) -> list[tuple[str, Sample]]:
    """Each example with its place. They are often cut from a source, so they are as private as any."""
    private = any(source.private for source in spec.sources.values())
    own = ProblemList()
    reader = SampleReader(spec, "examples", Source(path=path, role="report", private=private), own)
    examples = [(row.place, sample) for row, sample in reader]
    findings.problems += own.problems
    if examples and (untaught := spec.label_columns.keys() - {name for _, e in examples for name in e.labels}):
        findings.notices.append(f"{path.name}: no example has a label for {', '.join(sorted(untaught))}")
    return examples


def _read_sources(
    spec: StudySpec, examples: dict[Path, list[tuple[str, Sample]]], findings: ProblemList
) -> Iterator[Sample]:
    trained = {state_key(sample.state): (file, place) for file, rows in examples.items() for place, sample in rows}
    overlaps = 0
    for name, source in spec.sources.items():
        if source.private:
            check_kept_from_git(source.path, findings)
        twins = LabelTwins(spec)
        for row, sample in SampleReader(spec, name, source, findings):
            twins.see(sample)
            if trained and (example := trained.get(state_key(sample.state))) and overlaps < MAX_PROBLEMS:
                overlaps += 1
                cause = f"this example overlaps {source.path.name} {row.place}; a target must not train on a sample"
                findings.problems.append(Problem(*example, cause))
            yield sample
        for twin, certain in twins.found():
            if certain:
                findings.problems.append(Problem(source.path, "", f"{twin}; name only the other fields in `state`"))
            else:
                findings.notices.append(f"{source.path.name}: {twin}, so targets see the answer")
