"""A study that has been read and validated: everything that a run needs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from prober.files.toml import Table
from prober.records import Label, Sample
from prober.study.questions import Questions
from prober.study.sampleset import SampleSet
from prober.study.spec import Columns, Source, StudySpec
from prober.study.targets import TargetSpec


class Correction(Table):
    """One row of the dispute table: both readings of a frozen label, and why."""

    source: str
    sample: str
    question: str
    frozen: Label | None
    corrected: Label | None
    reason: str


@dataclass(frozen=True)
class Study:
    spec: StudySpec
    samples: SampleSet
    path: Path  # the file that it came from; commands run in its folder
    examples: Mapping[str, list[Sample]] = field(default_factory=dict, repr=False)  # by local target
    frozen: bool = False  # a lock file vouches for the labels and gates
    corrections: list[Correction] = field(default_factory=list, repr=False)
    deviations: list[str] = field(default_factory=list)  # kept in the run's record
    notices: list[str] = field(default_factory=list)  # told to the user once, before the run
    settled: Questions = field(default_factory=dict)  # questions whose labels show a decimal mark or a date order

    @property
    def questions(self) -> Questions:
        """The questions by which answers are read."""
        return {**self.spec.questions, **self.settled}

    @classmethod
    def assemble(
        cls,
        name: str,
        path: Path,
        questions: Questions,
        targets: Mapping[str, TargetSpec],
        samples: Iterable[Sample],
        *,
        currency: str = "USD",
        declared_difference: str | None = None,
    ) -> Self:
        """A study made in code, as corpus building and audits do; `path` is the file that asked for it."""
        packed = SampleSet(samples)
        spec = StudySpec(
            name=name,
            currency=currency,
            declared_difference=declared_difference,
            samples=Columns(state=list(packed[0].state)),
            questions=dict(questions),
            sources={source: Source(path=path) for source in packed.counts},
            targets=dict(targets),
        )
        return cls(spec, packed, path)
