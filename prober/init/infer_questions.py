"""The question that a column of labels, or of a model's answers, implies."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from prober.files.problems import first_few
from prober.study.cells import YES_NO, CellError, read_list, read_name, read_number, settled_by, spelling, unwrap
from prober.study.figures import date_readings, number_readings
from prober.study.questions import Choice, Date, Noul, Number, Question, Score, Tags
from prober.wording import say

Cell = str | tuple[str, ...]  # one name, or the names in a list
MAX_OPTIONS = 1000
MAX_LEVELS = 101
MOST = 0.9
OPTIONS_NAMED = 8


class NoQuestionError(ValueError):
    """`why` is a key of the catalogue."""

    def __init__(self, why: str) -> None:
        self.why = why


def read_cell(cell: Any) -> Cell | None:
    """None for a blank. Raises CellError for a structure that is no list of names."""
    if (inner := unwrap(cell)) is None:
        return None
    if isinstance(inner, dict) and inner and all(isinstance(flag, bool) for flag in inner.values()):
        return tuple(tag for tag, flag in inner.items() if flag)
    return tuple(read_list(inner)) if isinstance(inner, list) else read_name(inner)


def infer_question(subject: str, counts: Counter[Cell], ordered: bool = False) -> Question:
    subject = subject.replace("_", " ")
    singles = Counter({cell: count for cell, count in counts.items() if isinstance(cell, str)})
    names = commonest_spellings(singles)
    if ordered:
        return _scale(subject, names.values())
    if _most(singles, date_readings) and not _most(singles, lambda name: name.isdecimal() and len(name) <= 8):
        return settled_by(Date(instructions=str(say("init.ask.date", subject=subject))), singles)
    if _are_amounts(singles):
        return settled_by(Number(instructions=str(say("init.ask.number", subject=subject))), singles)
    if tags := _tags(counts):
        return Tags(instructions=str(say("init.ask.tags", subject=subject)), criteria=_criteria(tags))
    if len(names) < 2:
        raise NoQuestionError("one_value" if names else "no_values")
    if names.keys() <= YES_NO.keys() and len({YES_NO[name] for name in names}) == 2:
        yes, no = (str(say(f"init.ask.{side}", subject=subject)) for side in ("yes", "no"))
        return Noul(instructions=str(say("init.ask.noul", subject=subject)), criteria={"true": yes, "false": no})
    return Choice(instructions=str(say("init.ask.choice", subject=subject)), criteria=_criteria(singles))


def commonest_spellings(counts: Counter[str]) -> dict[str, str]:
    """The name of each label, by what its spellings share."""
    names: dict[str, str] = {}
    for name in sorted(counts, key=lambda name: (-counts[name], len(name), name.swapcase())):
        names.setdefault(spelling(name), name)
    return names


def _criteria(counts: Counter[str]) -> dict[str, Any]:
    names = commonest_spellings(counts)
    if len(names) > MAX_OPTIONS or (len(names) > 20 and len(names) > MOST * counts.total()):
        raise NoQuestionError("too_many")
    return {name: name.replace("_", " ") for _, name in sorted(names.items())}


def _scale(subject: str, names: Collection[str]) -> Score:
    try:
        levels = sorted(names, key=read_number)
    except CellError:
        raise NoQuestionError("not_figures") from None
    if not 2 <= len(levels) <= MAX_LEVELS:
        raise NoQuestionError("too_many_levels" if len(levels) > 2 else "one_value")
    return Score(instructions=str(say("init.ask.score", subject=subject)), criteria=list(levels))


def _most(counts: Counter[str], test: Any) -> bool:
    commonest = counts.most_common(MAX_OPTIONS)
    return sum(count for name, count in commonest if test(name)) > MOST * sum(count for _, count in commonest)


def _are_amounts(counts: Counter[str]) -> bool:
    """Figures that recur, that run without gaps or that start with 0 are the names of classes."""
    if not _most(counts, number_readings) or any(re.match(r"0\d", name) for name in counts):
        return False
    values = {min(readings.values()) for name in counts if (readings := number_readings(name))}
    if all(value.is_integer() for value in values):
        recur = counts.total() >= 5 * len(values) and len(values) <= 200
        numbered = max(values) - min(values) < 1.5 * len(values) and counts.total() >= 2 * len(values)
        return len(values) > 5 and not recur and not numbered
    return len(values) > min(20, counts.total() / 2)


def _tags(counts: Counter[Cell]) -> Counter[str]:
    """Each tag's rows, or nothing if the cells are single labels, whose names may well hold a comma."""
    sets: Counter[tuple[str, ...]] = Counter()
    for cell, count in counts.items():
        sets[cell if isinstance(cell, tuple) else tuple(read_list(cell))] += count
    if not any(isinstance(cell, tuple) for cell in counts):
        distinct = {frozenset(map(spelling, tags)) for tags in sets}
        cells_with = Counter(tag for tags in distinct for tag in tags)
        combined = {tag for tags in distinct if len(tags) > 1 for tag in tags}
        several = sum(count for tags, count in sets.items() if len(tags) > 1)
        # Tags turn up in different company; the halves of one name do not.
        if sum(cells_with[tag] > 1 for tag in combined) <= len(combined) / 2 or several <= max(1, sets.total() / 100):
            return Counter()
    rows: Counter[str] = Counter()
    for tags, count in sets.items():
        rows.update(dict.fromkeys(tags, count))
    return rows


def described(name: str, question: Question, counts: Counter[Cell]) -> Iterator[str]:
    """What to tell the user about a question."""
    yield say(f"init.question.{question.type}", name=name, count=len(getattr(question, "criteria", ())))
    if isinstance(question, Date) and not question.order and _differ(map(date_readings, map(str, counts))):
        yield say("init.unclear_dates", name=name)
    if not isinstance(question, Choice | Tags):
        return
    rows: Counter[str] = Counter()
    groups: dict[str, list[str]] = defaultdict(list)
    for cell, count in counts.items():
        for part in (cell,) if isinstance(question, Choice) else read_list(cell if type(cell) is str else list(cell)):
            rows[spelling(str(part))] += count
    for option in question.criteria:
        groups[re.sub(r"[\W_]", "", spelling(option)) or option].append(option)
    # They may be one label, but "C" and "C++" are two.
    for group in groups.values():
        if len(group) > 1:
            yield say("init.kept_apart", options=first_few(map(repr, group), OPTIONS_NAMED))
    if rows.total() >= 5 * len(rows) and (rare := [one for one in question.criteria if rows[spelling(one)] == 1]):
        yield say("init.rare", options=first_few(map(repr, rare), OPTIONS_NAMED))


def _differ(readings: Iterable[dict[Any, str]]) -> bool:
    return any(len(set(each.values())) > 1 for each in readings)


def safe_name(text: str, fallback: str, taken: Collection[str] = ()) -> str:
    """A column that has only a position for a name gives way to `fallback`."""
    name = "" if re.fullmatch(r"(column )?\d+", text) else re.sub(r"\W+", "_", text).strip("_")[:56]
    name = start = name or fallback
    number = 1
    while name.casefold() in map(str.casefold, taken):
        name = f"{start}_{(number := number + 1)}"
    return name
