"""Turning the rows of one file into samples, and noting all that is wrong with them."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeVar

import orjson

from prober.errors import InputError, Problem
from prober.files.problems import ROWS_NAMED, ProblemList, first_few
from prober.files.rows import ABSENT, Row, find, no_column, overlap, read_structure
from prober.files.tables import MAX_PROBLEMS, guessed_encoding, read_rows
from prober.records import Label, Sample
from prober.study.answer_turns import without_last_reply
from prober.study.cells import (
    CellError,
    is_blank,
    is_spreadsheet_error,
    read_label,
    read_list,
    read_name,
    read_option,
    spelling,
)
from prober.study.questions import Choice, Question, Tags
from prober.study.spec import Source, StudySpec
from prober.study.states import over_limit
from prober.study.survey import ColumnSurvey
from prober.wording import say

T = TypeVar("T")
REMEMBERED = 4096
_NESTED = frozenset((list, dict))
# What some rows lack: a key of the catalogue, and the question that it concerns.
Gap = tuple[str, str]
_EMPTY_STATE, _NO_STRATUM = ("study.rows.empty_state", ""), ("study.rows.no_stratum", "")


class _Notes(NamedTuple):
    """What a row says about its sample. Rows that say the same share one, so nothing may change it."""

    labels: dict[str, Label]
    options: dict[str, list[str]]
    stratum: str | None
    tags: list[str]
    gaps: list[Gap]


def _remembering(read: Callable[[Any], T]) -> Callable[[Any], T]:
    """A file has few distinct labels and many rows."""
    single = lru_cache(maxsize=REMEMBERED, typed=True)(read)
    several = lru_cache(maxsize=REMEMBERED, typed=True)(lambda *items: read(list(items)))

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


def _read_label(question: Question, cell: Any) -> Label | None:
    return None if is_blank(question, cell) else read_label(question, cell)


def _no_label(name: str, question: Question) -> Gap:
    return "study.rows.no_tags" if isinstance(question, Tags) else "study.rows.no_label", name


class SampleReader:
    """Yields the sound rows of a source as samples, and adds the rest to `findings`.

    `to_train_on`: the rows are a local target's examples, for which the incumbent's answers serve as labels.
    """

    def __init__(
        self, spec: StudySpec, name: str, source: Source, findings: ProblemList, *, to_train_on: bool = False
    ) -> None:
        self.name, self.source, self._findings, self._to_train_on = name, source, findings, to_train_on
        self._spec, self._columns, self._questions = spec, spec.samples, spec.questions
        self._label_columns = spec.label_columns
        self._labels: list[tuple[str, Question, str, Callable[[Any], Label | None]]] = []
        self._narrowed = [
            (name, question.options_from, _remembering(partial(_read_options, question)))
            for name, question in self._questions.items()
            if isinstance(question, Choice) and question.options_from
        ]
        named = (self._columns.stratum, self._columns.cluster, self._columns.tags)
        self._other_columns = [*filter(None, named), *(column for _, column, _ in self._narrowed)]
        self._id_column = self._columns.id or "id"
        self._named_columns = [
            *self._columns.state,
            *self._label_columns.values(),
            self._id_column,
            *self._other_columns,
        ]
        self._read_stratum = _remembering(self._stratum)
        self._read_tags = _remembering(read_list)
        self.settled: dict[str, Question] = {}
        self._strata: dict[str, str] = {}
        self._problems: list[Problem] = []
        self._file_notices: list[str] = []
        self._gaps: dict[Gap, array[int]] = defaultdict(partial(array, "L"))
        self._labelled: set[str] = set()
        self._missing: list[str] = []
        self._structured: list[str] = []
        self._answered: list[str] = []  # columns of conversations that end in the answer

    def __iter__(self) -> Iterator[tuple[Row, Sample]]:
        try:
            if survey := self._survey():
                if not self.source.encoding and (guess := guessed_encoding(self.source.path)):
                    self._tell(say("study.source.encoding", encoding=guess))
                yield from self._samples()
                self._findings.notices += dict.fromkeys(self._file_notices)
                self._account_for_missing_labels(survey)
        except InputError as error:
            self._problems += error.problems
        self._findings.problems += self._problems
        for (key, question), rows in self._gaps.items():
            self._tell(say(key, count=len(rows), question=question, rows=first_few(rows, ROWS_NAMED)))

    def _rows(self) -> Iterator[Row]:
        return read_rows(
            self.source.path,
            self._named_columns,
            sheet=self.source.sheet,
            encoding=self.source.encoding,
            notices=self._file_notices,
        )

    def _survey(self) -> ColumnSurvey | None:
        """Look over the columns first, so that a missing one is one problem. None if no row could be sound."""
        columns = self._columns
        needed = list(dict.fromkeys([*columns.state, *self._other_columns, *filter(None, [columns.id])]))
        survey = ColumnSurvey.of(self._rows(), self._spec, self._label_columns, needed)
        if not survey.head:
            self._refuse(say("study.source.no_rows"))
            return None
        for column in survey.missing:
            cause = no_column(column, survey.names, self.source.private)
            if column == columns.id or column in columns.state or self.source.role == "test":
                self._refuse(cause)
            elif any(column == narrowing for _, narrowing, _ in self._narrowed):
                self._tell(cause)
        self._missing, self._structured = survey.missing, list(dict.fromkeys(survey.structured))
        self._answered = survey.ending_in_answers(columns.state, self._label_columns)
        for column in self._answered:
            self._tell(say("study.source.answer_turn", column=column))
        self.settled = {name: found for name, found in survey.questions.items() if found != self._questions[name]}
        for name, question in survey.questions.items():
            if label_column := self._label_column(name, survey):
                self._labels.append((name, question, label_column, _remembering(partial(_read_label, question))))
        return None if columns.id in survey.missing else survey

    def _label_column(self, name: str, survey: ColumnSurvey) -> str | None:
        """An incumbent's own answers are no labels: against them it is never wrong. A local model may learn them."""
        column = self._label_columns[name]
        for target, path, answers in self._spec.incumbent_columns(name):
            if self._to_train_on and not survey.has(column) and survey.has(answers):
                return answers
            if not self._to_train_on and overlap(column, answers) and path.resolve() == self.source.path.resolve():
                self._tell(say("study.source.own_answers", column=column, target=target, question=name))
                return None
        return column

    def _account_for_missing_labels(self, survey: ColumnSurvey) -> None:
        """A question with no label at all gets one message, which says if its column seems to be misnamed."""
        recorded = [column for name in self._questions for _, _, column in self._spec.incumbent_columns(name)]
        used, unlabelled = self._named_columns + recorded, []
        for name, question, column, _ in self._labels:
            if name in self._labelled:
                continue
            # With only_if, no row need call for a label.
            lacking = self._gaps.pop(_no_label(name, question), None)
            if self._problems or (survey.has(column) and not lacking):
                continue
            if survey.has(column):
                unlabelled.append(name)
            elif other := survey.spelled_like(column, used):
                cause = say("study.source.misspelled_labels", column=column, other=other, question=name)
                (self._refuse if self.source.role == "test" else self._tell)(cause)
            elif other := survey.filled_like(question, used):
                self._tell(say("study.source.labels_elsewhere", column=column, other=other, question=name))
            elif question.label or not any(self._spec.incumbent_columns(name)):
                self._tell(say("study.source.no_label_column", column=column, question=name))
        if unlabelled:
            self._tell(say("study.source.no_labels", questions=unlabelled))

    def _samples(self) -> Iterator[tuple[Row, Sample]]:
        columns, problems = self._columns, self._problems
        first_rows: dict[str, int] = {}
        # Most rows have the very labels, options, stratum and tags of an earlier row.
        known: dict[bytes, _Notes] = {}
        repeating = [column for _, _, column, _ in self._labels] + [column for _, column, _ in self._narrowed]
        repeating += filter(None, (columns.stratum, columns.tags))
        has_ids, position, sendable = None, 0, not set(self._missing) & set(columns.state)
        for position, row in enumerate(self._rows(), 1):
            if (before := len(problems)) >= MAX_PROBLEMS:
                self._fail(row, say("study.row.too_many_problems", count=MAX_PROBLEMS))
                return
            if has_ids is None:
                has_ids = bool(columns.id) or row.has(self._id_column)
            sample_id = self._id(row, first_rows) if has_ids else self._position(row, position)
            values = row.values
            cells = orjson.dumps([values[column] if column in values else row.get(column) for column in repeating])
            if (notes := known.get(cells)) is None:
                notes = self._notes(row)
                if len(problems) == before and len(known) < REMEMBERED:
                    known[cells] = notes
            labels, options, stratum, tags, gaps = notes
            for gap in gaps:
                self._gaps[gap].append(row.number)
            state = self._state(row) if sendable else {}
            cluster = self._cell(row, columns.cluster, read_name) if columns.cluster else None
            sample = Sample(self.name, sample_id, state, labels, options, stratum, cluster, tags)
            if sendable and len(problems) == before:
                yield row, sample
        if len(self._gaps.get(_EMPTY_STATE, ())) == position:
            self._refuse(say("study.source.nothing_to_send", columns=columns.state))

    def _notes(self, row: Row) -> _Notes:
        columns = self._columns
        gaps: list[Gap] = []
        labels = self._read_labels(row, gaps)
        stratum = self._cell(row, columns.stratum, self._read_stratum) if columns.stratum else None
        if columns.stratum and stratum is None and columns.stratum not in self._missing:
            gaps.append(_NO_STRATUM)
        tags = self._cell(row, columns.tags, self._read_tags) if columns.tags else None
        return _Notes(labels, self._options(row, labels), stratum, tags or [], gaps)

    def _id(self, row: Row, first_rows: dict[str, int]) -> str:
        sample_id = self._cell(row, self._id_column, read_name)
        if sample_id is None:
            if row.get(self._id_column) is None:
                self._fail(row, say("study.row.blank_id", column=self._id_column))
            return ""
        if (first := first_rows.setdefault(sample_id, row.number)) != row.number:
            key = "study.row.duplicate_private_id" if self.source.private else "study.row.duplicate_id"
            self._fail(row, say(key, id=sample_id[:80], first=first))
        return sample_id

    def _position(self, row: Row, position: int) -> str:
        if row.typed and self._id_column in row.values:
            self._fail(row, say("study.row.late_id"))
        return str(position)

    def _state(self, row: Row) -> dict[str, Any]:
        state: dict[str, Any] = {}
        values = row.values
        for column in self._columns.state:
            cell = values[column] if column in values else find(values, column)
            state[column] = None if cell is ABSENT or (not row.typed and cell == "") else cell
        for column in self._structured:
            state[column] = state[column] and read_structure(state[column])
        for column in self._answered:
            state[column] = without_last_reply(state[column])
        blank = not any(state.values()) and all(cell in (None, "") for cell in state.values())
        if blank and any(map(row.has, state)):
            self._gaps[_EMPTY_STATE].append(row.number)
        elif blank:
            self._fail(row, say("study.row.nothing_to_send", columns=list(map(repr, state))))
        elif cause := over_limit(state):
            self._fail(row, cause)
        return state

    def _read_labels(self, row: Row, gaps: list[Gap]) -> dict[str, Label]:
        labels: dict[str, Label] = {}
        before = len(self._problems)
        for name, question, column, read in self._labels:
            label = self._cell(row, column, read)
            if question.only_if and self._spec.rules_out(name, labels):
                if label is not None and len(self._problems) == before:
                    wanted = [say("study.row.condition", question=q, value=v) for q, v in question.only_if.items()]
                    self._fail(row, say("study.row.label_does_not_apply", column=column, conditions=wanted))
            elif label is not None:
                labels[name] = label
                self._labelled.add(name)
            elif (cell := row.get(column)) is None:
                gaps.append(_no_label(name, question))
            elif len(self._problems) == before:
                gaps.append(
                    ("study.rows.formula_error", name) if is_spreadsheet_error(cell) else _no_label(name, question)
                )
        return labels

    def _options(self, row: Row, labels: dict[str, Label]) -> dict[str, list[str]]:
        narrowed = {}
        for name, column, read in self._narrowed:
            if options := self._cell(row, column, read):
                narrowed[name] = options
                if name in labels and labels[name] not in options:
                    key = (
                        "study.row.private_label_not_offered" if self.source.private else "study.row.label_not_offered"
                    )
                    self._fail(row, say(key, column=self._label_columns[name], label=labels[name], options=column))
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
            self._fail(row, say("study.at", place=column, message=error.told(self.source.private)))
            return None

    def _fail(self, row: Row, cause: str) -> None:
        self._problems.append(Problem(self.source.path, row.place, cause))

    def _refuse(self, cause: str) -> None:
        self._problems.append(Problem(self.source.path, "", cause))

    def _tell(self, notice: str) -> None:
        self._findings.notices.append(say("study.at", place=self.source.path.name, message=notice))
