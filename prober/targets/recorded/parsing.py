"""One row of a file of recorded answers, trial-shaped or flat."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from prober.files.rows import ABSENT, Row, find
from prober.secrets import quote
from prober.study.cells import YES_NO, read_list, read_name, read_number, read_structure
from prober.study.questions import Noul, Question, Questions, Score
from prober.study.targets import AnswerColumns, RecordedColumns, RecordedTarget
from prober.targets.base import Failure, Fault
from prober.targets.replies.reader import TOKEN_FIELDS, levels_are_figures, read_answers, with_certainty
from prober.text import normalise

# A trial's own fields, as far as the row has them, and `reason` and `detail` in place of `answers` if it failed.
Recorded = dict[str, Any]

_FIELDS = [field for field in RecordedColumns.model_fields if field != "answers"]
_ZERO_GROUPS = {"cost": ("cost",), "latency": ("latency_ms", "latency_s"), "tokens": TOKEN_FIELDS, "confidence": ()}
_NOT_RECORDED = ("nan", "na", "n/a", "#n/a", "null", "none")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:([.,])\d{3})+")


class RowError(ValueError):
    pass


class RowReader:
    def __init__(self, spec: RecordedTarget, questions: Questions, several_sources: bool) -> None:
        self._spec, self._questions = spec, questions
        self._answers = {
            name: AnswerColumns(value=columns) if isinstance(columns, str) else columns
            for name, columns in spec.columns.answers.items()
        }
        self._mapped: dict[str, str] = spec.columns.model_dump(exclude={"answers"}, exclude_none=True)
        # In a flat table a column called `context` or `status` could be anything, so none is guessed.
        guessed = (["sample", "source"] if several_sources else ["sample"]) if self._answers else _FIELDS
        self._candidates = [(field, field) for field in guessed if field not in self._mapped]
        self._candidates += [*self._mapped.items(), *([] if "sample" in self._mapped else [("sample", "id")])]
        if not self._answers:
            self._candidates += [(field, f"usage.{field}") for field in (*TOKEN_FIELDS, "cost")]
        self._zero_is_unknown = {field for group in spec.zero_is_unknown for field in _ZERO_GROUPS[group]}
        self._present = lru_cache(maxsize=256)(self._candidates_among)
        self._readers: dict[str, Callable[[Any], Any]] = {
            **dict.fromkeys(("sample", "source", "status", "model"), read_name),
            **dict.fromkeys((*TOKEN_FIELDS, "tool_calls", "repeat"), _whole),
            **dict.fromkeys(("cost", "latency_ms", "latency_s"), _amount),
            "error": lambda cell: None if cell is False else str(cell),
            "context": lambda cell: [str(spec.path.parent / Path(path).expanduser()) for path in read_list(cell)],
        }

    @property
    def named_columns(self) -> list[str]:
        """Every column that the study file names."""
        in_answers = (column for columns in self._answers.values() for column in columns.model_dump().values())
        return [*self._mapped.values(), *filter(None, in_answers), *self._spec.select]

    def selects(self, row: Row) -> bool:
        return all(
            not isinstance(cell := row.get(column), dict | list | None) and read_name(cell) == read_name(wanted)
            for column, wanted in self._spec.select.items()
        )

    def read(self, row: Row) -> Recorded:
        record: Recorded = {}
        for field, column in self._present(tuple(row.values)):
            if field not in record and (cell := row.get(column)) is not None:
                try:
                    value = self._readers[field](cell)
                except (ValueError, RuntimeError) as error:
                    raise RowError(f"{column}: {error}") from None
                if value is not None and (value != 0 or field not in self._zero_is_unknown):
                    record[field] = value
        if "sample" not in record:
            raise RowError(f"no sample id in `{self._mapped.get('sample', 'sample')}`; see `columns.sample`")
        if record.get("repeat") == 0:
            raise RowError("repeats are counted from 1")
        if "latency_s" in record:
            record.setdefault("latency_ms", round(record.pop("latency_s") * 1e3, 6))
        status, complaint = normalise(record.pop("status", "ok")), record.pop("error", None)
        if complaint or not (status in ("ok", "success", "200") or YES_NO.get(status)):
            why = quote(str(complaint or row.get("reason") or status), ())
            return record | {"reason": "recorded_unavailable", "detail": why}
        return record | self._outcome(row)

    def _candidates_among(self, keys: tuple[str, ...]) -> list[tuple[str, str]]:
        """Most rows have the same keys, and looking for a column that is not there is slow."""
        shape = dict.fromkeys(keys)
        return [
            (field, column)
            for field, column in self._candidates
            if find(shape, column) is not ABSENT or find(shape, column.partition(".")[0]) is not ABSENT
        ]

    def _outcome(self, row: Row) -> Recorded:
        given = self._flat_answers(row) if self._answers else _structure(row.get("answers"))
        if given is None and not row.has("answers"):
            example = f'columns.answers."{next(iter(self._questions))}" = "COLUMN"'
            raise RowError(f"no `answers`; for a flat table, name each question's column in the study: {example}")
        try:
            entries = given if self._answers else with_certainty(self._questions, given, row.values)
            answers = read_answers(self._questions, entries, indexed=entries is given and not self._answers)
        except Failure as failure:
            if failure.fault is Fault.TRANSIENT:
                raise RowError(quote(failure.detail, ())) from None
            return {"reason": failure.reason, "detail": quote(failure.detail, ())}
        if "confidence" in self._spec.zero_is_unknown:
            for answer in answers.values():
                if answer.get("confidence") == 0:
                    del answer["confidence"]
        return {"answers": answers}

    def _flat_answers(self, row: Row) -> dict[str, Any]:
        given = {}
        for name, columns in self._answers.items():
            entry: dict[str, Any] = {}
            if columns.value:
                entry["value"] = _value(self._questions[name], row.get(columns.value))
            for part, column in (("confidence", columns.confidence), ("probabilities", columns.probabilities)):
                if column and (cell := _structure(row.get(column))) is not None:
                    try:
                        entry[part] = cell if isinstance(cell, dict | float) else _amount(cell)
                    except ValueError as error:
                        raise RowError(f"{column}: {error}") from None
            given[name] = None if columns.value and entry["value"] is None else entry
        return given


def _value(question: Question, cell: Any) -> Any:
    """0.93 is a probability or a mean in any format, and a spreadsheet's 1.0 is a yes or a level."""
    if isinstance(cell, str) and isinstance(question, Noul | Score) and not levels_are_figures(question):
        with suppress(ValueError):
            cell = read_number(cell)
    return int(cell) if type(cell) is float and cell.is_integer() else cell


def _structure(cell: Any) -> Any:
    return (read_structure(cell) or cell) if isinstance(cell, str) else cell


def _amount(cell: Any) -> float | None:
    if isinstance(cell, str) and cell.strip().lower() in _NOT_RECORDED:
        return None
    number = cell if type(cell) in (int, float) else read_number(cell)
    if not 0 <= number < 1e12:
        raise ValueError(f"{number:g} is out of range")
    return float(number)


def _whole(cell: Any) -> int | None:
    if isinstance(cell, str) and (grouped := _GROUPED.fullmatch(cell.strip())):
        if grouped[1] == ".":
            raise ValueError(f"{grouped[0]} is ambiguous: the point may mark thousands or decimals; write it without")
        cell = cell.replace(",", "")
    if (number := _amount(cell)) is None:
        return None
    if not number.is_integer():
        raise ValueError(f"{number:g} is not a whole number")
    return int(number)
