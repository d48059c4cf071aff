"""Labelling through a spreadsheet: the next rows out as CSV, and the filled sheet back in."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from prober.errors import Problem
from prober.files.rows import Row, column_key
from prober.files.spreadsheet import inert
from prober.files.tables import read_records
from prober.files.text import refusal, replace_file
from prober.labels.labelling import Labelling
from prober.labels.options import shown
from prober.labels.store import UNSURE, GivenLabel
from prober.records import Label, Sample
from prober.study.cells import CellError, is_blank, read_label, read_list, spelling
from prober.study.questions import Question, Tags, Text
from prober.study.states import state_text
from prober.wording import LANGUAGES, Words, say

SEPARATOR = " | "


@dataclass
class Imported:
    added: int = 0
    changed: int = 0
    known: int = 0  # given before, just so
    problems: list[Problem] = field(default_factory=list)


def export_sheet(labelling: Labelling, path: Path, count: int, words: Words) -> int:
    """Returns how many rows it wrote. With none to label, it writes no file."""
    if path.exists():
        raise refusal(path, say("labels.sheet.exists"))
    layout, wanted = _Layout(labelling), labelling.next_rows(count)
    if not wanted:
        return 0
    hints = {name: words("sheet.hint_column", question=name) for name in layout.questions}
    lines = [[*layout.keys, *layout.state.values(), *layout.questions, *hints.values()]]
    for position, asked in wanted.items():
        sample = labelling.rows[position]
        answers = (
            _answers(labelling, position, name, words) if name in asked else words("sheet.skip") for name in hints
        )
        lines.append(
            [*(sample.id, sample.source)[: len(layout.keys)], *layout.texts(sample), *[""] * len(hints), *answers]
        )
    cells = pl.DataFrame([[cell or None for cell in line] for line in lines], orient="row", infer_schema_length=None)
    sheet = inert(cells).write_csv(include_header=False)
    private = any(labelling.is_private(labelling.rows[position]) for position in wanted)
    # Excel needs the byte-order mark to read anything but ASCII.
    replace_file(path, [sheet.encode("utf-8-sig")], private=private)
    return len(wanted)


def import_sheet(labelling: Labelling, path: Path) -> Imported:
    """Every good cell is kept, whatever is wrong with the others."""
    layout, result = _Layout(labelling), Imported()
    records = list(read_records(path, [*layout.keys, *layout.state.values(), *layout.questions]))
    rows = [record for record in records if isinstance(record, Row)]
    result.problems += (record for record in records if isinstance(record, Problem))
    for wanted in (layout.keys[:1], list(layout.questions)):
        if not any(row.has(column) for row in rows for column in wanted):
            raise refusal(path, say("labels.sheet.no_column", columns=wanted))
    labels: dict[tuple[int, str], tuple[Row, GivenLabel]] = {}
    for row in rows:
        filled = [name for name in layout.questions if row.get(name) is not None]
        if filled and (position := layout.find(row)) is None:
            result.problems.append(Problem(path, row.place, say("labels.sheet.unknown_sample")))
            continue
        for name in filled:
            assert position is not None
            try:
                label = _read_cell(labelling, position, name, row)
                if (first := labels.setdefault((position, name), (row, label)))[1] != label:
                    del labels[position, name]
                    raise _Refused(say("labels.sheet.twice", place=first[0].place))
            except (CellError, _Refused) as error:
                private = labelling.is_private(labelling.rows[position])
                cause = error.told(private) if isinstance(error, CellError) else error.args[0]
                result.problems.append(Problem(path, row.place, say("labels.sheet.bad_cell", column=name, cause=cause)))
    new = [(*key, label) for key, (_, label) in labels.items() if labelling.given(*key) != label]
    result.known, result.added = len(labels) - len(new), sum(labelling.given(*entry[:2]) is None for entry in new)
    result.changed = len(new) - result.added
    if new:
        labelling.give(new)
    return result


class _Refused(Exception):
    """A cell that can be read, and may not be taken."""


class _Layout:
    """The sheet's columns, and how its rows lead back to samples."""

    def __init__(self, labelling: Labelling) -> None:
        spec, self._rows = labelling.study.spec, labelling.rows
        self.keys = ["sample", "source"][: 1 + (len(spec.sources) > 1)]
        self.questions = list(spec.label_columns)
        taken = set(map(column_key, (*self.keys, *self.questions)))
        self.state = {name: f"state:{name}" if column_key(name) in taken else name for name in spec.samples.state}

    def texts(self, sample: Sample) -> Iterator[str]:
        return (state_text({name: sample.state[name]}) for name in self.state)

    def find(self, row: Row) -> int | None:
        """The text decides where it can: Excel rewrites ids such as 007 and 3-4, and rows with no id can move."""
        by_id, by_text = self._index
        named = by_id.get(_as_read(row.get("sample")), [])
        if (source := row.get("source")) is not None and len(self.keys) > 1:
            named = [position for position in named if _as_read(self._rows[position].source) == _as_read(source)]
        same = by_text.get(tuple(_as_read(row.get(column)) for column in self.state.values()), [])
        found = [position for position in named if position in same] or same or named
        return found[0] if found and (same or len(found) == 1) else None

    @cached_property
    def _index(self) -> tuple[dict[str, list[int]], dict[tuple[str, ...], list[int]]]:
        by_id, by_text = defaultdict(list), defaultdict(list)
        for position in range(len(self._rows)):
            sample = self._rows[position]
            by_id[_as_read(sample.id)].append(position)
            by_text[tuple(map(_as_read, self.texts(sample)))].append(position)
        return by_id, by_text


def _as_read(cell: object) -> str:
    """What is left of a cell after any spreadsheet has opened and saved it."""
    return "" if cell is None else spelling(str(cell).removeprefix("'"))


def _answers(labelling: Labelling, position: int, name: str, words: Words) -> str:
    question = labelling.question(position, name)
    return SEPARATOR.join(shown(question, value, words).name for value in labelling.disputed(position, name))


def _read_cell(labelling: Labelling, position: int, name: str, row: Row) -> GivenLabel:
    question, cell = labelling.question(position, name), row.get(name)
    if name in labelling.rows[position].labels:
        raise _Refused(say("labels.sheet.in_source"))
    outcome = _outcome(question, cell)
    if outcome in ("both", "neither"):
        # The sheet's own column says what the person was shown; candidates may have changed since.
        hints = (row.get(Words(language, "labels")("sheet.hint_column", question=name)) for language in LANGUAGES)
        hint = next((hint for hint in hints if hint not in (None, *_spellings("sheet.skip"))), None)
        if hint is None:
            raise _Refused(say("labels.sheet.no_answers"))
        values = _read_values(question, str(hint).removeprefix("'").split(SEPARATOR))
        label = GivenLabel(values, [], complete=False) if outcome == "both" else GivenLabel([], values, complete=False)
    elif outcome == "unsure":
        label = UNSURE
    else:
        whole = (
            isinstance(question, Tags)
            or not isinstance(cell, str)
            or cell in (getattr(question, "criteria", None) or ())
        )
        label = GivenLabel(_read_values(question, [cell] if whole else read_list(cell, "|")), [], complete=True)
    if labelling.study.frozen and labelling.given(position, name) not in (None, UNSURE, label):
        raise _Refused(say("labels.frozen"))
    return label


def _read_values(question: Question, cells: list[Any]) -> list[Label]:
    values: list[Label] = []
    for cell in cells:
        if is_blank(question, cell):
            raise _Refused(say("labels.sheet.no_value"))
        label = read_label(question, cell)
        values += label if isinstance(question, Text) and isinstance(label, list) else [label]
    return values


def _outcome(question: Question, cell: object) -> str | None:
    """One of "both", "neither" or "unsure", in either language, unless the question has an option of that name."""
    typed, options = _as_read(cell), getattr(question, "criteria", None) or ()
    if typed in {_as_read(option) for option in options}:
        return None
    return next(
        (key for key in ("both", "neither", "unsure") if typed in map(spelling, _spellings(f"typed.{key}"))), None
    )


def _spellings(key: str) -> list[str]:
    return [text for language in LANGUAGES for text in Words(language, "labels")(key).split(SEPARATOR)]
