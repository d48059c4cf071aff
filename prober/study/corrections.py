"""The dispute table: corrections to frozen labels, each with both readings and a reason."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from prober.errors import Problem
from prober.files.problems import ProblemList
from prober.files.rows import Row
from prober.files.tables import read_rows
from prober.records import Label, Sample
from prober.study.cells import CellError, read_label, read_name
from prober.study.sampleset import SampleSet
from prober.study.spec import StudySpec
from prober.study.study import Correction
from prober.text import suggest

COLUMNS = ("source", "sample", "question", "frozen", "corrected", "reason")


def read_corrections(path: Path, spec: StudySpec, samples: SampleSet, findings: ProblemList) -> list[Correction]:
    by_sample: dict[tuple[str, str], list[tuple[Row, Correction]]] = defaultdict(list)
    discreet = any(source.private for source in spec.sources.values())
    for row in read_rows(path, COLUMNS):
        try:
            correction = _correction(row, spec)
            by_sample[correction.source, correction.sample].append((row, correction))
        except ValueError as error:
            cause = f"a value {error.cause}" if isinstance(error, CellError) and discreet else str(error)
            findings.problems.append(Problem(path, row.place, cause))
    corrections = [correction for rows in by_sample.values() for _, correction in rows]
    for sample in samples.in_file_order():
        if rows := by_sample.pop((sample.source, sample.id), None):
            findings.problems += (Problem(path, row.place, cause) for row, cause in _conflicts(spec, sample, rows))
    for (source, _), rows in by_sample.items():
        findings.problems += (Problem(path, row.place, f"{source} has no sample with this id") for row, _ in rows)
    return corrections


def _correction(row: Row, spec: StudySpec) -> Correction:
    source, question = _one_of(row, "source", list(spec.sources)), _one_of(row, "question", list(spec.label_columns))
    for column in ("sample", "reason"):
        if row.get(column) is None:
            raise ValueError(f"{column} is blank; the columns are {', '.join(COLUMNS)}")
    frozen, corrected = (
        None if (cell := row.get(column)) is None else read_label(spec.questions[question], cell)
        for column in ("frozen", "corrected")
    )
    if not row.has("corrected"):
        raise ValueError("corrected is missing; to withdraw a label, leave it blank")
    if frozen == corrected:
        raise ValueError("frozen and corrected are the same")
    sample, reason = read_name(row.get("sample")), read_name(row.get("reason"))
    return Correction(
        source=source, sample=sample, question=question, frozen=frozen, corrected=corrected, reason=reason
    )


def _one_of(row: Row, column: str, known: list[str]) -> str:
    if (cell := row.get(column)) is None and len(known) == 1:
        return known[0]
    name = "" if cell is None else read_name(cell)
    if match := next((other for other in known if other.casefold() == name.casefold()), None):
        return match
    raise ValueError(f"{column} is {'unknown' if name else 'blank'}; {suggest(name[:200], known)}")


def _conflicts(spec: StudySpec, sample: Sample, rows: list[tuple[Row, Correction]]) -> Iterator[tuple[Row, str]]:
    """The corrected labels must meet the rules that the frozen ones met."""
    corrected: dict[str, Label | None] = {}
    for row, correction in rows:
        name = correction.question
        if name in corrected:
            yield row, f"{name} of this sample is corrected twice"
        elif correction.frozen != (label := sample.labels.get(name)):
            shown = "" if spec.sources[sample.source].private else f", which is {'blank' if label is None else label}"
            yield row, f"frozen is not this sample's label for {name}{shown}"
        elif name in sample.options and correction.corrected not in (None, *sample.options[name]):
            yield row, "corrected is not among this sample's options"
        corrected[name] = correction.corrected
    labels = {name: label for name, label in (sample.labels | corrected).items() if label is not None}
    for name in labels:
        if not spec.can_be_labelled(name, labels):
            yield rows[-1][0], f"once corrected, only_if does not hold for {name}; correct that label to blank as well"
