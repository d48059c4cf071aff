"""Labels, lists and numbers, as people type them in a cell."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from prober.files.rows import Row, read_structure
from prober.records import Label, Value
from prober.study.figures import date_readings, number_readings
from prober.study.questions import Choice, Date, Noul, Number, Question, Score, Tags, Text
from prober.text import normalise, printable, suggest
from prober.wording import say

T = TypeVar("T")
YES_NO = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "是", "对", "真", "有", "да", "истина", "✓", "√"), True),
    **dict.fromkeys(("wahr", "ja", "vrai", "oui", "verdadero", "sí"), True),
    **dict.fromkeys(
        ("false", "f", "no", "n", "0", "0.0", "否", "不是", "错", "假", "无", "没有", "нет", "ложь"), False
    ),
    **dict.fromkeys(("falsch", "nein", "faux", "non", "falso"), False),
}
_WHOLE = re.compile(r"(-?\d+)[.,]0{1,2}")
_FLOAT_ID = re.compile(r"(-?[0-9]+)\.0+")
# What a failed formula leaves in a cell, in LibreOffice and in any language of Excel.
_SPREADSHEET_ERROR = re.compile(r"#(?:[^\W\da-z]/[^\W\da-z]|NV|[¡¿]?[^\W\da-z]+(?:/0)?[!?])|Err:\d{3}")
_QUOTE_PAIRS = frozenset(('""', "''", "``", "“”", "‘’", "«»", "「」"))
# What programs and people write for a missing value. "None" is left out: it is as often a class.
_PLACEHOLDER = re.compile(r"(?i)nan|nat|null|n/a|<na>|\\N|[-–—?？]+")
_NO_TAGS = frozenset(("", "none", "无"))


class CellError(ValueError):
    """`cause` is the rest of a sentence that starts with the cell. It never quotes the cell; `hint` may."""

    def __init__(self, cell: object, cause: str, hint: str = "") -> None:
        self.cause = cause
        shown = printable(repr(cell), 80)
        self._message = say(
            "study.cell.fault_and_hint" if hint else "study.cell.fault", cell=shown, cause=cause, hint=hint
        )
        super().__init__(self._message)

    def told(self, private: bool) -> str:
        return say("study.cell.private_fault", cause=self.cause) if private else self._message


def scalar_text(value: object) -> str:
    """As `read_name`, for a value that is only searched for, and so need not be exact."""
    return value.strip() if isinstance(value, str) else str(value).lower().removesuffix(".0")


def read_name(cell: Any) -> str:
    """An id, a stratum or any other single name. 7 and 7.0 give "7", and "007" stays."""
    if type(cell) is str:
        return cell.strip()
    if isinstance(cell, float) and abs(cell) >= 2**53:
        raise CellError(cell, say("study.cell.too_long_a_number"), say("study.cell.put_in_quotes"))
    if isinstance(cell, int | float):
        return scalar_text(cell)
    raise CellError(cell, say("study.cell.not_single"))


def id_key(name: str) -> str:
    """What two files' ways of writing one id have in common: pandas saves 7 as the text "7.0"."""
    return whole[1] if (whole := _FLOAT_ID.fullmatch(name)) else name


def is_spreadsheet_error(cell: Any) -> bool:
    return type(cell) is str and _SPREADSHEET_ERROR.fullmatch(cell.strip()) is not None


def is_placeholder(cell: Any) -> bool:
    return type(cell) is str and _PLACEHOLDER.fullmatch(cell.strip()) is not None


def unwrap(cell: Any) -> Any:
    """A label without the quotes, JSON text, one-item list or one-key object around it. None if it is no label."""
    if type(cell) is str:
        cell = cell.strip()
        if not cell or is_spreadsheet_error(cell):
            return None
        if len(cell) > 1 and cell[0] + cell[-1] in _QUOTE_PAIRS and cell[-1] not in cell[1:-1]:
            return unwrap(cell[1:-1])
        return cell if (parsed := read_structure(cell)) is None else unwrap(parsed)
    if isinstance(cell, list | dict) and len(cell) == 1:
        return unwrap(next(iter(cell.values() if isinstance(cell, dict) else cell)))
    return cell


def is_blank(question: Question, cell: Any) -> bool:
    """Whether a label cell holds no label: nothing, nan, a formula's error, or an empty list where one is no answer."""
    if isinstance(question, Choice | Tags) and type(cell) is str and cell.strip() in question.criteria:
        return False
    if isinstance(question, Text):
        return cell is None or is_spreadsheet_error(cell)
    if is_placeholder(inner := unwrap(cell)):
        offered = question.criteria if isinstance(question, Choice | Tags | Score) else ()
        return not _spelled_like(inner, map(str, offered))
    return inner is None or (inner == [] and not isinstance(question, Tags))


def read_label(question: Question, cell: Any) -> Label:
    """As `read_value`, except that a label may list several accepted texts, and 1.234 is not taken on trust."""
    if isinstance(question, Text):
        # Commas and semicolons belong to an answer.
        if answers := read_list(cell, separators="|\n"):
            return answers
        raise CellError(cell, say("study.cell.no_accepted_answer"))
    if isinstance(question, Number):
        return _read_figure(question, _single(cell), question.decimal_mark)
    # As text, so that 3 in JSON and in a CSV are the same level.
    return read_value(question, read_name(_single(cell)) if isinstance(question, Score) else cell)


def read_value(question: Question, cell: Any) -> Value:
    """Any cell or model's answer, as the value that trials and labels hold."""
    match question:
        case Choice():
            return read_option(question, cell)
        case Tags():
            return _read_tags(question, cell)
        case Score():
            return _read_level(question, _single(cell))
        case Noul():
            if (value := YES_NO.get(spelling(read_name(_single(cell))))) is None:
                raise CellError(cell, say("study.cell.not_yes_or_no"), say("study.cell.write_true_or_false"))
            return value
        case Number():
            cell = _single(cell)
            return _read_figure(question, cell, question.decimal_mark or _usual_mark(cell))
        case Date():
            return read_date(_single(cell), question.order)
        case Text():
            return read_name(cell)


def _single(cell: Any) -> Any:
    if isinstance(inner := unwrap(cell), dict) and inner:
        raise CellError(cell, say("study.cell.not_single"), say("study.cell.name_the_field", field=next(iter(inner))))
    return cell if inner is None else inner


def read_option(question: Choice | Tags, cell: Any) -> str:
    if type(cell) is str and cell.strip() in question.criteria:
        return cell.strip()
    matches = _spelled_like(cell, question.criteria) if type(cell) is str else []
    if not matches:
        name = read_name(_single(cell))
        matches = [name] if name in question.criteria else _spelled_like(name, question.criteria)
        if not matches:
            raise CellError(cell, say("study.cell.not_an_option"), suggest(name[:200], question.criteria))
    if len(matches) > 1:
        raise CellError(cell, say("study.cell.several_options"), say("study.cell.write_one_of", names=matches))
    return matches[0]


def _read_tags(question: Tags, cell: Any) -> list[str]:
    """From a list, separated text, or an object of yes and no by tag."""
    if type(cell) is str:
        # A tag's own name may hold a separator.
        if _spelled_like(cell, question.criteria):
            return [read_option(question, cell)]
        cell = read_structure(cell) or cell
    if isinstance(cell, dict) and all(isinstance(flag, int) for flag in cell.values()):
        cell = [tag for tag, flag in cell.items() if flag]
    elif type(inner := unwrap(cell)) is str and inner != cell:
        return _read_tags(question, inner)
    elif isinstance(inner, list | dict):
        cell = inner
    if type(cell) is str and spelling(cell) in _NO_TAGS:
        return []
    named = {read_option(question, name) for name in read_list(cell)}
    return [tag for tag in question.criteria if tag in named]


def _read_figure(question: Number, cell: Any, mark: str | None) -> float:
    number = float(cell) if type(cell) in (int, float) else _read_number(cell, mark)
    if not question.accepts(number):
        low, high = ("…" if bound is None else f"{bound:g}" for bound in (question.minimum, question.maximum))
        raise CellError(cell, say("study.cell.out_of_range", minimum=low, maximum=high))
    return number


def read_number(cell: Any) -> float:
    """A figure, with a decimal point or comma. 1.234 is read as JSON reads it, and 1,234 is refused."""
    return _read_number(cell, _usual_mark(cell))


def _usual_mark(cell: Any) -> str | None:
    return None if "," in str(cell) else "."


def _read_number(cell: Any, mark: str | None) -> float:
    return _settled(cell, number_readings(str(cell)), mark, "study.cell.not_a_number", "study.cell.ambiguous_number")


def read_date(cell: Any, order: str | None = None) -> str:
    """YYYY-MM-DD. 01/02/2024 is refused unless `order` settles it."""
    return _settled(cell, date_readings(read_name(cell)), order, "study.cell.not_a_date", "study.cell.ambiguous_date")


def _settled(cell: Any, readings: Mapping[Any, T], convention: str | None, if_none: str, if_several: str) -> T:
    if convention in readings:
        return readings[convention]
    if len(values := set(readings.values())) != 1:
        raise CellError(cell, say(if_several if values else if_none))
    return values.pop()


def settled_by(question: Question, cells: Iterable[Any]) -> Question:
    """A number or date question with the convention that its label column shows, if only one fits every cell."""
    if isinstance(question, Number) and not question.decimal_mark:
        key, read = "decimal_mark", number_readings
    elif isinstance(question, Date) and not question.order:
        key, read = "order", date_readings  # type: ignore[assignment]
    else:
        return question
    texts = {inner for cell in cells if type(inner := unwrap(cell)) is str}
    fitting = [set(readings) for readings in map(read, texts) if readings]
    shared = set.intersection(*fitting) if fitting else set()
    return question.model_copy(update={key: shared.pop()}) if len(shared) == 1 else question


def _read_level(question: Score, cell: Any) -> int:
    if question.accepts(cell):
        return int(cell)
    name = read_name(cell)
    texts = [level for level in question.criteria if isinstance(level, str)]
    matches = [name] if name in texts else _spelled_like(name, texts)
    if len(matches) == 1:
        return question.criteria.index(matches[0])
    # Where the levels are figures themselves, an index would be read as the wrong one.
    if any(text.strip().isdecimal() for text in texts):
        raise CellError(cell, say("study.cell.not_a_level"), suggest(name[:200], texts))
    if (index := spelling(name)).isdecimal() and len(index) < 9 and question.accepts(int(index)):
        return int(index)
    raise CellError(cell, say("study.cell.not_a_level_or_index", last=len(question.criteria) - 1))


def spelling(name: str) -> str:
    """What the ways of typing one label have in common."""
    folded = normalise(name.replace("\u200b", "").replace("\ufeff", "").replace("’", "'"))
    if folded.endswith((".", "。")) and folded[-2:-1].isalpha():
        folded = folded[:-1]
    return whole[1] if (whole := _WHOLE.fullmatch(folded)) else folded


def _spelled_like(name: str, known: Iterable[str]) -> list[str]:
    wanted = spelling(name)
    return [other for other in known if spelling(other) == wanted]


def still_structured(columns: list[str], row: Row) -> list[str]:
    """A text column is sent as arrays or objects only if every cell is one, so that a stray "[1]" stays text."""
    if row.typed:
        return []
    return [column for column in columns if (cell := row.get(column)) is None or read_structure(cell) is not None]


def read_list(cell: Any, separators: str = "|\n;；,，、") -> list[str]:
    """An array, or text split at the first of `separators` that it holds. Order is kept; repeats and blanks go."""
    if isinstance(cell, str):
        if isinstance(parsed := read_structure(cell), list):
            cell = parsed
        elif separator := next((mark for mark in separators if mark in cell), None):
            cell = cell.split(separator)
    items = cell if isinstance(cell, list) else [cell]
    return list(dict.fromkeys(name for item in items if item is not None and (name := read_name(item))))
