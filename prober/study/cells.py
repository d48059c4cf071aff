"""Labels, lists and numbers, as people type them in a cell."""

import ast
import math
import re
import unicodedata
import warnings
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import orjson

from prober.files.rows import Row, nests_too_deeply
from prober.records import Label, Value
from prober.study.questions import Choice, Noul, Number, Question, Score, Text
from prober.text import normalise, printable, suggest

YES_NO = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "是", "对", "真", "有", "да", "истина", "✓", "√"), True),
    **dict.fromkeys(("wahr", "ja", "vrai", "oui", "verdadero", "sí"), True),
    **dict.fromkeys(
        ("false", "f", "no", "n", "0", "0.0", "否", "不是", "错", "假", "无", "没有", "нет", "ложь"), False
    ),
    **dict.fromkeys(("falsch", "nein", "faux", "non", "falso"), False),
}
MAX_LITERAL_CHARACTERS = 2**20
_WHOLE = re.compile(r"(-?\d+)[.,]0{1,2}")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)


class CellError(ValueError):
    """`cause` alone never quotes the cell, so it is safe for a private source."""

    def __init__(self, cell: object, cause: str, hint: str = "") -> None:
        self.cause = cause
        super().__init__(f"{printable(repr(cell), 80)} {cause}" + (f"; {hint}" if hint else ""))


def read_name(cell: Any) -> str:
    """An id, a stratum or any other single name. 7 and 7.0 give "7", and "007" stays."""
    if type(cell) is str:
        return cell.strip()
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float) and abs(cell) >= 2**53:
        raise CellError(cell, "is too long a number to be read exactly", "put it in quotes")
    if isinstance(cell, int | float):
        return str(cell).removesuffix(".0")
    raise CellError(cell, "is not a single value")


def read_label(question: Question, cell: Any) -> Label:
    if isinstance(question, Text):
        # Commas and semicolons belong to an answer.
        if answers := read_list(cell, separators="|\n"):
            return answers
        raise CellError(cell, "has no accepted answer")
    # As text, so that 3 in JSON and in a CSV are the same level.
    return read_value(question, read_name(cell))


def read_value(question: Question, cell: Any) -> Value:
    match question:
        case Choice():
            return read_option(question, cell)
        case Score():
            return _read_level(question, cell)
        case Noul():
            if (value := YES_NO.get(spelling(read_name(cell)))) is None:
                raise CellError(cell, "is not a yes or a no", "write true or false")
            return value
        case Number():
            if not question.accepts(number := read_number(cell)):
                raise CellError(cell, f"is outside {question.minimum:g} to {question.maximum:g}")
            return number
        case Text():
            return read_name(cell)


def read_option(question: Choice, cell: Any) -> str:
    name = read_name(cell)
    if name in question.criteria:
        return name
    matches = _spelled_like(name, question.criteria)
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise CellError(cell, "could be more than one option", f"write {' or '.join(map(repr, matches))}")
    raise CellError(cell, "is not one of the options", suggest(name[:200], question.criteria))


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
        raise CellError(cell, "is not one of the levels", suggest(name[:200], texts))
    if (index := spelling(name)).isdecimal() and len(index) < 9 and question.accepts(int(index)):
        return int(index)
    raise CellError(cell, f"is not a level's text, or its index from 0 to {len(question.criteria) - 1}")


def spelling(name: str) -> str:
    """What the ways of typing one label have in common."""
    folded = normalise(name.replace("\u200b", "").replace("\ufeff", "").replace("’", "'"))
    if folded.endswith((".", "。")) and folded[-2:-1].isalpha():
        folded = folded[:-1]
    return whole[1] if (whole := _WHOLE.fullmatch(folded)) else folded


def _spelled_like(name: str, known: Iterable[str]) -> list[str]:
    wanted = spelling(name)
    return [other for other in known if spelling(other) == wanted]


def read_structure(text: str) -> list[Any] | dict[str, Any] | None:
    """The array or object in a text cell, written as JSON or as pandas saves it; None if it holds neither."""
    text = text.strip()
    if text[:1] + text[-1:] not in ("[]", "{}"):
        return None
    parsed = None
    with suppress(orjson.JSONDecodeError):
        parsed = orjson.loads(text)
    # Python would join the items of numpy's ['a' 'b'] into one.
    if parsed is None and "' '" not in text and len(text) <= MAX_LITERAL_CHARACTERS:
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            # The round trip refuses what is Python but not data, such as a set.
            parsed = orjson.loads(orjson.dumps(ast.literal_eval(text)))
    return parsed if isinstance(parsed, list | dict) and not nests_too_deeply([parsed]) else None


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


def read_number(cell: Any) -> float:
    """A figure, with a decimal point or comma. 85% is 0.85."""
    text = unicodedata.normalize("NFKC", str(cell)).replace("−", "-").replace(" ", "")
    if _THOUSANDS.fullmatch(digits := text.removesuffix("%")):
        raise CellError(cell, "is ambiguous: the comma may mark thousands or decimals", "write it without one")
    if "," in digits and "." in digits:
        digits = digits.replace(min(",.", key=digits.rindex), "")
    if not _NUMBER.fullmatch(digits := digits.replace(",", ".")) or not math.isfinite(number := float(digits)):
        raise CellError(cell, "is not a number")
    return number / 100 if text.endswith("%") else number
