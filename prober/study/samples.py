"""Turning the rows of one file into samples, and noting all that is wrong with them."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import islice
from typing import Any, TypeVar

from prober.errors import InputError, Problem
from prober.files.problems import ProblemList, counted, name_rows
from prober.files.rows import ABSENT, Row, find, no_column
from prober.files.tables import MAX_PROBLEMS, guessed_encoding, read_rows
from prober.records import Label, Sample
from prober.study.cells import (
    CellError,
    read_label,
    read_list,
    read_name,
    read_option,
    read_structure,
    spelling,
    still_structured,
)
from prober.study.questions import Choice
from prober.study.spec import Settings, Source
from prober.study.states import over_limit

T = TypeVar("T")
_NESTED = frozenset((list, dict))
EMPTY_STATE = "with an empty state, sent as it is"


def _remembering(read: Callable[[Any], T]) -> Callable[[Any], T]:
    """A file has few distinct labels and many rows."""
    single = lru_cache(maxsize=4096, typed=True)(read)
    several = lru_cache(maxsize=4096, typed=True)(lambda *items: read(list(items)))

    def remembered(cell: Any) -> T:
        if type(cell) is list and _NESTED.isdisjoint(map(type, cell)):
            return several(*cell)
        return read(cell) if type(cell) in _NESTED else single(cell)

    return remembered


def _read_options(question: Choice, cell: Any) -> list[str]:
    # An option's own name may hold a separator.
    if type(cell) is str and cell.strip() in question.criteria:
        return [cell.strip()]
    return list(dict.fromkeys(read_option(question, name) for name in read_list(cell)))


class SampleReader:
    """Yields the sound rows of a source as samples, and adds the rest to `findings`."""

    def __init__(self, settings: Settings, name: str, source: Source, findings: ProblemList) -> None:
        self.name, self.source, self._findings = name, source, findings
        self._settings, self._columns, self._questions = settings, settings.samples, settings.questions
        self._label_columns = settings.label_columns
        self._labels = [
            (name, self._questions[name], column, _remembering(partial(read_label, self._questions[name])))
            for name, column in self._label_columns.items()
        ]
        self._narrowed = [
            (name, question.options_from, _remembering(partial(_read_options, question)))
            for name, question in self._questions.items()
            if isinstance(question, Choice) and question.options_from
        ]
        self._id_column = self._columns.id or "id"
        self._read_stratum = _remembering(self._stratum)
        self._read_tags = _remembering(read_list)
        self._strata: dict[str, str] = {}
        self._problems: list[Problem] = []
        self._gaps: dict[str, array[int]] = defaultdict(partial(array, "L"))
        self._missing: set[str] = set()
        self._structured: list[str] = []

    def __iter__(self) -> Iterator[tuple[Row, Sample]]:
        try:
            if self._survey():
                if not self.source.encoding and (guess := guessed_encoding(self.source.path)):
                    self._findings.notices.append(
                        f"{self.source.path.name}: read as {guess}; `encoding` overrides that"
                    )
                yield from self._samples()
        except InputError as error:
            self._problems += error.problems
        self._findings.problems += self._problems
        for gap, rows in self._gaps.items():
            notice = f"{self.source.path.name}: {counted(len(rows), 'sample')} {gap} ({name_rows(rows)})"
            self._findings.notices.append(notice)

    def _rows(self) -> Iterator[Row]:
        expect = [*self._columns.state, *self._label_columns.values(), self._id_column, *self._other_columns()]
        return read_rows(self.source.path, expect, sheet=self.source.sheet, encoding=self.source.encoding)

    def _readable_rows(self) -> Iterator[Row]:
        """For the survey. Unreadable rows among good ones are left to the full reading, which reports them."""
        row = None
        try:
            for row in self._rows():
                yield row
        except InputError:
            if row is None:
                raise

    def _other_columns(self) -> list[str]:
        named = (self._columns.stratum, self._columns.cluster, self._columns.tags)
        return [column for column in named if column] + [column for _, column, _ in self._narrowed]

    def _survey(self) -> bool:
        """Look over the columns before the rows, so that a missing one is one problem. Usually one row settles it."""
        labels = list(self._label_columns.values())
        unseen = dict.fromkeys(
            [*self._columns.state, *labels, *self._other_columns(), *filter(None, [self._columns.id])]
        )
        structured = list(self._columns.state)
        known: dict[str, Any] = {}
        for row in self._readable_rows():
            known.update(islice(row.values.items(), max(0, 1000 - len(known))))
            unseen = {column: None for column in unseen if not row.has(column)}
            structured = still_structured(structured, row)
            if not structured and not (unseen and row.typed):
                break
        self._structured = structured
        if not known:
            self._problems.append(Problem(self.source.path, "", "it has no rows"))
            return False
        # Without these, every row would have the same problem.
        essential = {self._columns.id}
        for column in unseen:
            cause = no_column(column, known, self.source.private)
            if column in labels:
                self._findings.notices.append(f"{self.source.path.name}: {cause}")
            elif column in essential or column in self._columns.state or self.source.role == "test":
                self._problems.append(Problem(self.source.path, "", cause))
            elif any(column == narrowing for _, narrowing, _ in self._narrowed):
                self._findings.notices.append(f"{self.source.path.name}: {cause}")
        self._missing = set(unseen)
        return essential.isdisjoint(unseen)

    def _samples(self) -> Iterator[tuple[Row, Sample]]:
        columns, problems = self._columns, self._problems
        first_rows: dict[str, int] = {}
        has_ids, position, sendable = None, 0, self._missing.isdisjoint(columns.state)
        for position, row in enumerate(self._rows(), 1):
            if len(problems) >= MAX_PROBLEMS:
                self._fail(row, f"reading stopped here, after {MAX_PROBLEMS:,} problems")
                return
            before = len(problems)
            if has_ids is None:
                has_ids = bool(columns.id) or row.has(self._id_column)
            sample_id = self._id(row, first_rows) if has_ids else self._position(row, position)
            labels = self._read_labels(row)
            sample = Sample(
                self.name,
                sample_id,
                self._state(row) if sendable else {},
                labels,
                self._options(row, labels) if self._narrowed else {},
                self._cell(row, columns.stratum, self._read_stratum) if columns.stratum else None,
                self._cell(row, columns.cluster, read_name) if columns.cluster else None,
                (self._cell(row, columns.tags, self._read_tags) if columns.tags else None) or [],
            )
            if columns.stratum and sample.stratum is None and columns.stratum not in self._missing:
                self._note(row, "without a stratum, counted only in the totals")
            if sendable and len(problems) == before:
                yield row, sample
        if len(self._gaps.get(EMPTY_STATE, ())) == position:
            problems.append(
                Problem(self.source.path, "", f"nothing to send: no row has any {' or '.join(columns.state)}")
            )

    def _id(self, row: Row, first_rows: dict[str, int]) -> str:
        sample_id = self._cell(row, self._id_column, read_name)
        if sample_id is None:
            if row.get(self._id_column) is None:
                self._fail(row, f"{self._id_column} is blank; give every row an id")
            return ""
        if (first := first_rows.setdefault(sample_id, row.number)) != row.number:
            shown = "" if self.source.private else f" {sample_id[:80]!r}"
            self._fail(row, f"duplicate id{shown}; row {first} has it too")
        return sample_id

    def _position(self, row: Row, position: int) -> str:
        if row.typed and self._id_column in row.values:
            self._fail(row, "this row has an id and the first has none; give every row an id")
        return str(position)

    def _state(self, row: Row) -> dict[str, Any]:
        state, values, blank = {}, row.values, True
        for column in self._columns.state:
            cell = values[column] if column in values else find(values, column)
            if cell is ABSENT or (cell == "" and not row.typed):
                cell = None
            elif column in self._structured:
                cell = read_structure(cell)
            state[column] = cell
            blank = blank and cell in (None, "")
        if blank and any(map(row.has, state)):
            self._note(row, EMPTY_STATE)
        elif blank:
            self._fail(row, f"nothing to send: the row has no {' or '.join(map(repr, state))}")
        elif cause := over_limit(state):
            self._fail(row, cause)
        return state

    def _read_labels(self, row: Row) -> dict[str, Label]:
        labels: dict[str, Label] = {}
        before = len(self._problems)
        for name, question, column, read in self._labels:
            label = self._cell(row, column, read)
            if question.only_if and not self._settings.can_be_labelled(name, labels):
                if label is not None and len(self._problems) == before:
                    wanted = " and ".join(f"{other} is {value!r}" for other, value in question.only_if.items())
                    self._fail(row, f"{column} has a label, but applies only if {wanted}; leave it blank")
            elif label is not None:
                labels[name] = label
            elif column not in self._missing:
                self._note(row, f"without a label for {name}, asked in full and left out of its denominator")
        return labels

    def _options(self, row: Row, labels: dict[str, Label]) -> dict[str, list[str]]:
        narrowed = {}
        for name, column, read in self._narrowed:
            if options := self._cell(row, column, read):
                narrowed[name] = options
                if name in labels and labels[name] not in options:
                    shown = "" if self.source.private else f" {labels[name]!r}"
                    self._fail(row, f"{self._label_columns[name]}: the label{shown} is not among this row's {column}")
        return narrowed

    def _stratum(self, cell: Any) -> str:
        name = read_name(cell)
        return self._strata.setdefault(spelling(name), name)

    def _cell(self, row: Row, column: str, read: Callable[[Any], T]) -> T | None:
        if (cell := row.get(column)) is None:
            return None
        try:
            return read(cell)
        except CellError as error:
            self._fail(row, f"{column}: " + (f"the value {error.cause}" if self.source.private else str(error)))
            return None

    def _fail(self, row: Row, cause: str) -> None:
        self._problems.append(Problem(self.source.path, row.place, cause))

    def _note(self, row: Row, gap: str) -> None:
        self._gaps[gap].append(row.number)
