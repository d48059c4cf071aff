"""A look over a source's columns before its rows are read, for what one row alone cannot show."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import islice
from typing import Any

from prober.errors import InputError
from prober.files.rows import Row, column_key, read_structure
from prober.records import Label
from prober.study.answer_turns import gives_an_answer, last_reply
from prober.study.cells import CellError, read_label, settled_by, still_structured
from prober.study.questions import Choice, Date, Number, Question, Tags
from prober.study.spec import Settings

HEAD_ROWS = 200
MAX_NAMES = 1000
ALIKE = 0.75  # "taem" for "team", and not "team_pred"
# Above what a yes or a no would match by chance.
ANSWER_TURN_SHARE = 0.75


@dataclass
class ColumnSurvey:
    questions: dict[str, Question]  # those with a label column, each with the convention that its column shows
    missing: list[str]  # of the columns that are not labels
    structured: list[str]  # state columns whose text is JSON
    head: list[Row] = field(default_factory=list)
    names: dict[str, Any] = field(default_factory=dict)  # the file's own columns

    @classmethod
    def of(
        cls, rows: Iterator[Row], settings: Settings, labels: Mapping[str, str], needed: list[str]
    ) -> "ColumnSurvey":
        """The first rows usually settle it. A number or date column is read to its end."""
        found = cls({name: settings.questions[name] for name in labels}, needed, list(settings.samples.state))
        figures = [name for name, question in found.questions.items() if isinstance(question, Number | Date)]
        cells: dict[str, set[str]] = defaultdict(set)
        for row in _readable(rows):
            if len(found.head) < HEAD_ROWS:
                found.head.append(row)
            elif not (figures or found.structured or (found.missing and row.typed)):
                break
            found.names.update(islice(row.values.items(), max(0, MAX_NAMES - len(found.names))))
            found.missing = [column for column in found.missing if not row.has(column)]
            found.structured = still_structured(found.structured, row)
            for name in figures:
                if type(cell := row.get(labels[name])) is str:
                    cells[name].add(cell)
        found.questions |= {name: settled_by(found.questions[name], cells[name]) for name in figures}
        return found

    def has(self, column: str) -> bool:
        return any(row.has(column) for row in self.head)

    def ending_in_answers(self, state: Iterable[str], labels: Mapping[str, str]) -> list[str]:
        """The state's columns that hold conversations whose last reply is an answer to the study's questions."""
        found = []
        for column in state:
            gives = []
            for row in self.head:
                cell = row.get(column)
                reply = last_reply(read_structure(cell) if cell and column in self.structured else cell)
                if reply is not None:
                    given = {name: _label(self.questions[name], row.get(labels[name])) for name in labels}
                    known = {name: label for name, label in given.items() if label is not None}
                    gives.append(gives_an_answer(reply, self.questions, known))
            if gives and sum(gives) >= ANSWER_TURN_SHARE * len(gives):
                found.append(column)
        return found

    def spelled_like(self, column: str, used: Iterable[str]) -> str | None:
        """A column that the study does not use, and that `column` was probably meant to name."""
        wanted = column_key(column)
        likeness = {name: SequenceMatcher(None, wanted, column_key(name)).ratio() for name in self._unused(used)}
        nearest = max(likeness, key=likeness.__getitem__, default=None)
        return nearest if nearest and likeness[nearest] >= ALIKE else None

    def filled_like(self, question: Question, used: Iterable[str]) -> str | None:
        """A column that the study does not use, and whose cells are all options of this question."""
        for name in self._unused(used) if isinstance(question, Choice | Tags) else ():
            cells = [cell for row in self.head if (cell := row.get(name)) is not None]
            if cells and all(_label(question, cell) for cell in cells):
                return name
        return None

    def _unused(self, used: Iterable[str]) -> list[str]:
        taken = {column_key(part) for column in used for part in (column, column.partition(".")[0])}
        return [name for name in self.names if column_key(name) not in taken]


def _readable(rows: Iterator[Row]) -> Iterator[Row]:
    """Unreadable rows among good ones are left to the full reading, which reports them."""
    row = None
    try:
        for row in rows:
            yield row
    except InputError:
        if row is None:
            raise


def _label(question: Question, cell: Any) -> Label | None:
    with suppress(CellError):
        return None if cell is None else read_label(question, cell)
    return None
