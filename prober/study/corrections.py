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
from prober.wording import say

COLUMNS = ("source", "sample", "question", "frozen", "corrected", "reason")


def read_corrections(path: Path, spec: StudySpec, samples: SampleSet, findings: ProblemList) -> list[Correction]:
    by_sample: dict[tuple[str, str], list[tuple[Row, Correction]]] = defaultdict(list)
    discreet = any(source.private for source in spec.sources.values())
    for row in read_rows(path, COLUMNS):
        try:
            correction = _correction(row, spec)
            by_sample[correction.source, correction.sample].append((row, correction))
        except ValueError as error:
            cause = error.told(discreet) if isinstance(error, CellError) else error.args[0]
            findings.problems.append(Problem(path, row.place, cause))
    corrections = [correction for rows in by_sample.values() for _, correction in rows]
    for sample in samples.in_file_order():
        if rows := by_sample.pop((sample.source, sample.id), None):
            findings.problems += (Problem(path, row.place, cause) for row, cause in _conflicts(spec, sample, rows))
    for (source, _), rows in by_sample.items():
        findings.problems += (
            Problem(path, row.place, say("study.correction.no_sample", source=source)) for row, _ in rows
        )
    return corrections


def _correction(row: Row, spec: StudySpec) -> Correction:
    source, question = _one_of(row, "source", list(spec.sources)), _one_of(row, "question", list(spec.label_columns))
    for column in ("sample", "reason"):
        if row.get(column) is None:
            raise ValueError(say("study.correction.blank", column=column, columns=COLUMNS))
    frozen, corrected = (
        None if (cell := row.get(column)) is None else read_label(spec.questions[question], cell)
        for column in ("frozen", "corrected")
    )
    if not row.has("corrected"):
        raise ValueError(say("study.correction.no_corrected"))
    if frozen == corrected:
        raise ValueError(say("study.correction.same"))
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
    raise ValueError(
        say(
            "study.correction.unknown" if name else "study.correction.unnamed",
            column=column,
            hint=suggest(name[:200], known),
        )
    )


def _conflicts(spec: StudySpec, sample: Sample, rows: list[tuple[Row, Correction]]) -> Iterator[tuple[Row, str]]:
    """The corrected labels must meet the rules that the frozen ones met."""
    corrected: dict[str, Label | None] = {}
    for row, correction in rows:
        name = correction.question
        if name in corrected:
            yield row, say("study.correction.twice", question=name)
        elif correction.frozen != (label := sample.labels.get(name)):
            key = (
                "study.correction.not_private_label"
                if spec.sources[sample.source].private
                else "study.correction.not_label"
            )
            yield row, say(key, question=name, label=say("study.correction.no_label") if label is None else str(label))
        elif name in sample.options and correction.corrected not in (None, *sample.options[name]):
            yield row, say("study.correction.not_offered")
        corrected[name] = correction.corrected
    labels = {name: label for name, label in (sample.labels | corrected).items() if label is not None}
    for name in labels:
        if spec.rules_out(name, labels):
            yield rows[-1][0], say("study.correction.breaks_condition", question=name)
