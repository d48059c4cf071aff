"""A first look through a user's file: its columns, its label values and a fair sample of its rows."""

import random
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count

from prober.errors import Problem
from prober.files.problems import ProblemList
from prober.files.rows import Row, column_key, no_column
from prober.files.tables import MAX_PROBLEMS
from prober.init.options import InitOptions
from prober.study.cells import CellError, read_name, still_structured
from prober.text import suggest

SAMPLED_ROWS = 2000
MAX_OPTIONS = 1000


@dataclass
class Survey:
    labels: dict[str, Counter[str]]  # each label column's values, as typed
    id_column: str
    has_ids: bool = True  # False: `id_column` is a new column, for the rows' positions
    sampled: list[Row] = field(default_factory=list)  # labelled rows only
    structured: list[str] = field(default_factory=list)  # a spreadsheet's columns of arrays or objects


def survey_file(request: InitOptions) -> Survey:
    survey, findings = Survey({column: Counter() for column in request.labels}, request.id or "id"), ProblemList()
    chance, unseen, labelled = random.Random(request.seed), list(request.columns), 0
    known: dict[str, None] = {}
    ids = set()
    for row in request.rows():
        if not known and not row.typed:
            survey.structured = list(row.values)
        if not known.keys() >= row.values.keys():
            known |= dict.fromkeys(row.values)
        if not request.labels:
            break
        unseen = [column for column in unseen if not row.has(column)]
        survey.structured = still_structured(survey.structured, row)
        if not _count_labels(request, row, survey, findings):
            continue
        with suppress(CellError):
            ids.add(read_name(row.get(survey.id_column)))
        labelled += 1
        if len(survey.sampled) < SAMPLED_ROWS:
            survey.sampled.append(row)
        elif (slot := chance.randrange(labelled)) < SAMPLED_ROWS:
            survey.sampled[slot] = row
    causes = [no_column(column, known, request.private) for column in unseen] if known else ["it has no rows"]
    if known and not request.labels:
        causes = ["name the column of labels with --label" + ("" if request.private else f"; {suggest('', known)}")]
    if len(ids) < labelled and request.id and not causes:
        causes = [f"{request.id} is blank or repeated in some rows, so it cannot be the id"]
    findings.problems += (Problem(request.file, "", cause) for cause in causes)
    findings.raise_problems()
    if len(ids) < labelled:
        taken = set(map(column_key, known))
        survey.id_column = next(name for n in count() if column_key(name := f"id{n or ''}") not in taken)
        survey.has_ids = False
    return survey


def _count_labels(request: InitOptions, row: Row, survey: Survey, findings: ProblemList) -> bool:
    """Whether the row has any label."""
    labelled = False
    for column, counts in survey.labels.items():
        if (cell := row.get(column)) is None:
            continue
        labelled = True
        try:
            # Spellings of one label are merged later, so there is room for several of each.
            if (name := read_name(cell)) in counts or len(counts) <= 10 * MAX_OPTIONS:
                counts[name] += 1
        except CellError as error:
            if len(findings.problems) < MAX_PROBLEMS:
                findings.problems.append(Problem(request.file, row.place, f"{column}: the label {error.cause}"))
    return labelled
