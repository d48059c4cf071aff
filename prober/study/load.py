"""Reading a study file and everything that it names. Every problem is reported together, before anything is sent."""

from pathlib import Path

from prober.records import Sample
from prober.study.samples import Findings, SampleReader
from prober.study.sampleset import SampleSet
from prober.study.schema import read_toml, validate
from prober.study.spec import Source, StudySpec
from prober.study.study import Study
from prober.study.targets import LocalTarget


def load_spec(path: Path) -> StudySpec:
    return validate(StudySpec, read_toml(path), path)


def load_study(path: Path) -> Study:
    spec, findings = load_spec(path), Findings()
    readers = [SampleReader(spec, name, source, findings) for name, source in spec.sources.items()]
    samples = SampleSet((sample for reader in readers for _, sample in reader), spec.seed)
    findings.raise_problems()
    examples = {name: load_examples(spec, name) for name, t in spec.targets.items() if isinstance(t, LocalTarget)}
    return Study(spec, samples, path.absolute(), examples, notices=findings.notices)


def load_examples(spec: StudySpec, target_name: str) -> list[Sample]:
    target, findings = spec.targets[target_name], Findings()
    assert isinstance(target, LocalTarget)
    examples = [s for _, s in SampleReader(spec, "examples", Source(path=target.examples, role="report"), findings)]
    findings.raise_problems()
    return examples
