"""A first look through a user's table: its columns, its label values and a fair sample of its rows."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from prober.errors import Problem
from prober.files.problems import ProblemList
from prober.files.rows import Row, column_key, no_column, overlap
from prober.files.tables import MAX_PROBLEMS
from prober.init.infer_questions import MAX_OPTIONS, Cell, read_cell
from prober.init.logs.records import opened
from prober.init.table import HEAD_ROWS, UserTable
from prober.study.cells import CellError, is_placeholder, read_name, still_structured
from prober.text import suggest
from prober.wording import say

SAMPLED_ROWS = 2000


@dataclass
class Survey:
    labels: dict[str, Counter[Cell]]  # each label column's values, as typed
    id_column: str
    has_ids: bool = True  # False: `id_column` is a new column, for the rows' positions
    sampled: list[Row] = field(default_factory=list)  # labelled rows only
    structured: list[str] = field(default_factory=list)  # a spreadsheet's columns of arrays or objects


def survey_table(table: UserTable) -> Survey:
    options, problems = table.options, ProblemList()
    survey = Survey({column: Counter() for column in options.labels}, options.id or "id")
    chance, unseen, labelled, named = random.Random(options.seed), list(options.columns), 0, 0
    known: dict[str, None] = {}
    head: list[Row] = []
    ids = set()
    for row in table.rows(table.notices):
        if not known and not row.typed:
            survey.structured = list(row.values)
        if not known.keys() >= row.values.keys():
            known |= dict.fromkeys(row.values)
        if len(head) < HEAD_ROWS:
            head.append(row)
        elif not options.labels:
            break
        unseen = [column for column in unseen if not row.has(column)]
        survey.structured = still_structured(survey.structured, row)
        has_label = _count_labels(row, survey, problems, table)
        # A row with neither, such as a total, is no reason to give up the others' ids.
        if (own_id := row.get(survey.id_column)) is not None or has_label:
            named += 1
            with suppress(CellError):
                ids.add(read_name(own_id))
        if not has_label:
            continue
        labelled += 1
        if len(survey.sampled) < SAMPLED_ROWS:
            survey.sampled.append(row)
        elif (slot := chance.randrange(labelled)) < SAMPLED_ROWS:
            survey.sampled[slot] = row
    causes = [no_column(column, known, options.private) for column in unseen] if known else [say("init.no_rows")]
    if known and not options.labels:
        causes = [say("init.name_a_column"), *([] if options.private else [suggest("", known)])]
    if (causes or problems.problems) and (paths := label_paths(head, options.labels)):
        # One line with the way out serves better than the same fault in every row.
        del problems.problems[1:]
        causes.append(say("init.nested_label", flags=[f"--label {path}" for path in paths]))
    if len(ids) < named and options.id and not causes:
        causes = [say("init.bad_id", column=options.id)]
    problems.problems += (Problem(options.file, "", cause) for cause in causes)
    problems.raise_problems()
    if len(ids) < named:
        taken = set(map(column_key, known))
        survey.id_column = next(name for n in count() if column_key(name := f"id{n or ''}") not in taken)
        survey.has_ids = False
    for column, counts in survey.labels.items():
        # An empty list among single labels is a row that nobody labelled.
        if not any(isinstance(cell, tuple) and cell for cell in counts):
            del survey.labels[column][()]
        missing = [cell for cell in counts if is_placeholder(cell)]
        # Beside "+" alone, or any one other value, "-" is a class.
        if missing and len(counts) - len(missing) > 1 and "+" not in counts:
            table.notices.append(say("init.placeholders", column=column, cells=list(map(repr, missing))))
            for cell in missing:
                del counts[cell]
    return survey


def _count_labels(row: Row, survey: Survey, problems: ProblemList, table: UserTable) -> bool:
    """Whether the row has any label."""
    labelled = False
    for column, counts in survey.labels.items():
        try:
            if (cell := read_cell(row.get(column))) is None:
                continue
            # Spellings of one label are merged later, so there is room for several of each.
            if cell in counts or len(counts) <= 10 * MAX_OPTIONS:
                counts[cell] += 1
        except CellError as error:
            if len(problems.problems) < MAX_PROBLEMS:
                cause = say("init.bad_label", column=column, cause=error.cause)
                problems.problems.append(Problem(table.options.file, row.place, cause))
        labelled = True
    return labelled


def label_paths(rows: Sequence[Row], named: Sequence[str]) -> list[str]:
    """Nested places whose words recur as labels do. Those under a column that the user named come first."""
    values: dict[str, list[Cell]] = defaultdict(list)
    for row in rows:
        for path, cell in _nested({column: opened(cell) for column, cell in row.values.items()}):
            if "." in path and any(map(str.isalpha, str(cell))) and not any(map(str.isdigit, str(cell)[:4])):
                values[path].append(cell)
    found = [path for path, cells in values.items() if 2 <= len(set(cells)) <= 0.75 * len(cells) > len(rows) / 4]
    under = [path for path in found if any(overlap(path, column) for column in named)]
    return (under or found)[:3]


def _nested(value: Any, path: str = "") -> Iterator[tuple[str, Cell]]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, list) and value and all(isinstance(item, str) for item in value):
        yield path, tuple(value)
    elif isinstance(value, dict | list) and path.count(".") < 10:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value[:5]):
            yield from _nested(item, f"{path}.{key}" if path else str(key))
