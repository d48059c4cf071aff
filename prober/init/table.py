"""A user's table, with columns that were named by position found, and answers taken out of its conversations."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from prober.errors import Problem
from prober.files.rows import Row, column_key, overlap
from prober.files.tables import read_records, read_rows
from prober.init.logs.records import opened
from prober.init.options import InitOptions
from prober.study.answer_turns import last_reply, without_last_reply
from prober.study.states import leaves, text_key
from prober.wording import say

HEAD_ROWS = 200


class UserTable:
    def __init__(self, typed: InitOptions) -> None:
        self._typed = typed
        self.notices: list[str] = []
        head = [row for row in islice(self._read(), HEAD_ROWS) if isinstance(row, Row)]
        self.options = options = _by_name(typed, list(head[0].values)) if head else typed
        given = [*options.labels, *options.answers]
        columns = dict.fromkeys(column for row in head for column in row.values)
        self._answered = [column for column in columns if _ends_in_answer(head, column, given)]
        self.notices += (say("init.last_turn_cut", column=column) for column in self._answered)
        # A label inside the turn that is cut needs a column of its own.
        self._moved: dict[str, str] = {}
        for column in given:
            if any(overlap(column, conversation) for conversation in self._answered):
                name = "label" if column in options.labels else "answer"
                while column_key(name) in map(column_key, [*columns, *self._moved.values()]):
                    name += "2"
                self._moved[column] = name
        labels, ordered, answers = (
            [self._moved.get(column, column) for column in named]
            for named in (options.labels, options.ordered, options.answers)
        )
        self.options = replace(options, labels=labels, ordered=ordered, answers=answers)
        self.head = [self._without_answer_turns(row) for row in head]

    def rows(self, notices: list[str] | None = None) -> Iterator[Row]:
        typed = self._typed
        rows = read_rows(typed.file, typed.columns, sheet=typed.sheet, encoding=typed.encoding, notices=notices)
        return map(self._without_answer_turns, rows) if self._answered else rows

    def records(self) -> Iterator[Row | Problem]:
        for row in self._read(self.notices):
            yield self._without_answer_turns(row) if self._answered and isinstance(row, Row) else row

    def _read(self, notices: list[str] | None = None) -> Iterator[Row | Problem]:
        typed = self._typed
        return read_records(typed.file, typed.columns, sheet=typed.sheet, encoding=typed.encoding, notices=notices)

    def _without_answer_turns(self, row: Row) -> Row:
        row.values |= {name: row.get(column) for column, name in self._moved.items()}
        for column in self._answered:
            row.values[column] = without_last_reply(opened(row.values.get(column)))
        return row


def _by_name(typed: InitOptions, columns: Sequence[str]) -> InitOptions:
    def name(given: Any) -> Any:
        is_position = given and given not in columns and given.isdecimal() and len(given) < 9
        return columns[int(given) - 1] if is_position and 0 < int(given) <= len(columns) else given

    def names(given: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(map(name, given)))

    return replace(
        typed,
        labels=names(typed.labels),
        ordered=names(typed.ordered),
        answers=names(typed.answers),
        state=names(typed.state),
        id=name(typed.id),
        stratum=name(typed.stratum),
        cluster=name(typed.cluster),
    )


def _ends_in_answer(rows: Sequence[Row], column: str, given: Sequence[str]) -> bool:
    """Whether the column holds conversations whose last turn mostly spells out a label of their own row."""
    replies = [(row, text_key(reply)) for row in rows if (reply := last_reply(opened(row.values.get(column))))]
    for label in given:
        pairs = [(cell, reply) for row, reply in replies if (cell := row.get(label)) is not None]
        held = sum(all(text_key(part) in reply for _, part in leaves(cell)) for cell, reply in pairs)
        # A short label such as 1 or "no" is found in ordinary sentences too, but not in most of them.
        if held > len(pairs) / 2:
            return True
    return False
