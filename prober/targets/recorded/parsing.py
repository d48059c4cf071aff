"""One row of a file of recorded answers, trial-shaped or flat."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from prober.files.rows import ABSENT, Row, find, read_structure
from prober.records import Answer
from prober.secrets import quote
from prober.study.cells import YES_NO, read_list, read_name, read_number
from prober.study.questions import Noul, Question, Questions, Score
from prober.study.targets import AnswerColumns, RecordedColumns, RecordedTarget
from prober.targets.base import Failure, Fault
from prober.targets.replies.reader import TOKEN_FIELDS, read_answers, with_certainty
from prober.targets.replies.text import TextReader
from prober.targets.replies.values import confidence_of, levels_are_figures
from prober.text import normalise
from prober.wording import say

# A trial's own fields, as far as the row has them, and `reason` and `detail` in place of `answers` if it failed.
Recorded = dict[str, Any]

_FIELDS = [field for field in RecordedColumns.model_fields if field != "answers"]
_ZERO_GROUPS = {"cost": ("cost",), "latency": ("latency_ms", "latency_s"), "tokens": TOKEN_FIELDS, "confidence": ()}
_NOT_RECORDED = ("nan", "na", "n/a", "#n/a", "null", "none", "-")
_SUCCESS = re.compile(
    r"(status[_ ]?code[._ ])?(ok(ay)?|success(ful)?|succeeded|completed?|done|finished|pass(ed)?"
    r"|processed|stop|end_turn)|(http )?2\d\d(\.0)?( \w+)?|成功|完成|已完成|正常"
)
_NO_ERROR = {*_NOT_RECORDED, "nil", "<nil>", "<na>", r"\n", "undefined", "false", "0", "0.0", "{}", "[]", '""', "无"}
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:([.,])\d{3})+")


class RowError(ValueError):
    pass


class RowReader:
    def __init__(
        self, spec: RecordedTarget, questions: Questions, several_sources: bool, secrets: tuple[str, ...] = ()
    ) -> None:
        self._spec, self._questions, self._secrets = spec, questions, secrets
        self.odd_confidences = 0
        self._in_percent: set[str] = set()  # questions whose confidences have run from 0 to 100
        self._whole = TextReader(questions, pattern=spec.pattern)
        self._each = {name: TextReader({name: question}, pattern=spec.pattern) for name, question in questions.items()}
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
        self._short_cell = lru_cache(maxsize=4096)(self._cell)  # a column of labels has few different cells
        self._present = lru_cache(maxsize=256)(self._candidates_among)
        self._readers: dict[str, Callable[[Any], Any]] = {
            **dict.fromkeys(("sample", "source", "status", "model"), read_name),
            **dict.fromkeys((*TOKEN_FIELDS, "tool_calls", "repeat"), _whole),
            **dict.fromkeys(("cost", "latency_ms", "latency_s"), _amount),
            "error": _complaint,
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
                    raise RowError(say("targets.recorded.in_column", column=column, cause=error.args[0])) from None
                if value is not None and (value != 0 or field not in self._zero_is_unknown):
                    record[field] = value
        if "sample" not in record:
            raise RowError(say("targets.recorded.no_id", column=self._mapped.get("sample", "sample")))
        if record.get("repeat") == 0:
            raise RowError(say("targets.recorded.repeat_zero"))
        if "latency_s" in record:
            record.setdefault("latency_ms", round(record.pop("latency_s") * 1e3, 6))
        status, complaint = normalise(record.pop("status", "ok")), record.pop("error", None)
        if complaint or not (_SUCCESS.fullmatch(status) or YES_NO.get(status)):
            why = quote(str(complaint or row.get("reason") or status), self._secrets)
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
        if not self._answers and not row.has("answers"):
            raise RowError(say("targets.recorded.no_answers", question=next(iter(self._questions))))
        try:
            answers = self._flat_answers(row) if self._answers else self._trial_answers(row)
        except Failure as failure:
            if failure.fault is Fault.TRANSIENT:
                raise RowError(quote(failure.detail, self._secrets)) from None
            return {"reason": failure.reason, "detail": quote(failure.detail, self._secrets)}
        if "confidence" in self._spec.zero_is_unknown:
            for answer in answers.values():
                if answer.get("confidence") == 0:
                    del answer["confidence"]
        return {"answers": answers}

    def _trial_answers(self, row: Row) -> dict[str, Answer]:
        given = _structure(row.get("answers"))
        if isinstance(given, str):
            return self._whole.read(given)
        return read_answers(self._questions, with_certainty(given, row.values), indexed=True)

    def _flat_answers(self, row: Row) -> dict[str, Answer]:
        answers: dict[str, Answer] = {name: {"value": None} for name in self._questions}
        for name, columns in self._answers.items():
            answer = answers[name] = self._flat_answer(name, columns, row)
            if columns.confidence and answer["value"] is not None and (cell := row.get(columns.confidence)) is not None:
                if (confidence := self._confidence(name, cell)) is not None:
                    answer["confidence"] = confidence
                elif normalise(str(cell)) not in _NOT_RECORDED:
                    self.odd_confidences += 1
        return answers

    def _confidence(self, name: str, cell: object) -> float | None:
        """Among percentages a 1 is the least sure of answers, and not a certain one."""
        with suppress(ValueError):
            if 10 < (figure := float(str(cell))) <= 100:
                self._in_percent.add(name)
            if name in self._in_percent and 1 <= figure <= 100:
                return figure / 100
        return confidence_of(cell)

    def _flat_answer(self, name: str, columns: AnswerColumns, row: Row) -> Answer:
        asked, shares = {name: self._questions[name]}, {}
        if columns.probabilities and (cell := _structure(row.get(columns.probabilities))) is not None:
            with suppress(ValueError):
                shares["probabilities"] = cell if isinstance(cell, dict | float) else _amount(cell)
        if not columns.value:
            return read_answers(asked, {name: shares})[name]
        cell = row.get(columns.value)
        short = isinstance(cell, str) and len(cell) < 100
        answer = self._short_cell(name, cell).copy() if short else self._cell(name, cell)
        if shares and answer["value"] is not None:
            with suppress(Failure):
                answer = read_answers(asked, {name: shares})[name] | answer
        return answer

    def _cell(self, name: str, cell: Any) -> Answer:
        """From the bare value, or from the model's whole reply."""
        question = self._questions[name]
        if isinstance(cell := _value(question, cell), str):
            return self._each[name].read(cell)[name]
        whole = isinstance(cell, dict) and find(cell, name) is not ABSENT
        return read_answers({name: question}, cell if whole else {name: cell})[name]


def _complaint(cell: Any) -> str | None:
    return None if not cell or normalise(str(cell)) in _NO_ERROR else str(cell)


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
        raise ValueError(say("targets.recorded.out_of_range", number=number))
    return float(number)


def _whole(cell: Any) -> int | None:
    if isinstance(cell, str) and (grouped := _GROUPED.fullmatch(cell.strip())):
        if grouped[1] == ".":
            raise ValueError(say("targets.recorded.ambiguous", number=grouped[0]))
        cell = cell.replace(",", "")
    if (number := _amount(cell)) is None:
        return None
    if not number.is_integer():
        raise ValueError(say("targets.recorded.not_whole", number=number))
    return int(number)
