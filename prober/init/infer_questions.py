"""The question that a label column implies."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection

from prober.files.rows import column_key
from prober.files.text import refusal
from prober.init.options import InitOptions
from prober.init.survey import MAX_OPTIONS, Survey
from prober.study.cells import YES_NO, CellError, read_number, spelling
from prober.study.questions import Choice, Noul, Score

Inferred = Choice | Score | Noul
MAX_LEVELS = 101


def infer_questions(request: InitOptions, survey: Survey) -> dict[str, Inferred]:
    questions: dict[str, Inferred] = {}
    for column, counts in survey.labels.items():
        questions[safe_name(column, "label", questions)] = _question(request, column, counts)
    return questions


def lookalikes(question: Inferred) -> list[list[str]]:
    """Options that differ only in punctuation. They may be one label, but "C" and "C++" are two, so none is merged."""
    groups: dict[str, list[str]] = defaultdict(list)
    for option in question.criteria if isinstance(question, Choice) else ():
        groups[re.sub(r"[\W_]", "", spelling(option)) or option].append(option)
    return [group for group in groups.values() if len(group) > 1]


def rare_labels(question: Inferred, counts: Counter[str]) -> list[str]:
    """Options that a single row has, among others that recur: often typos, or marks such as "?"."""
    rows: Counter[str] = Counter()
    for name, count in counts.items():
        rows[spelling(name)] += count
    if not isinstance(question, Choice) or rows.total() < 5 * len(rows):
        return []
    return [option for option in question.criteria if rows[spelling(option)] == 1]


def safe_name(text: str, fallback: str, taken: Collection[str] = ()) -> str:
    name = re.sub(r"\W+", "_", text).strip("_")[:56] or fallback
    return f"{name}_{len(taken) + 1}" if name.casefold() in map(str.casefold, taken) else name


def _question(request: InitOptions, column: str, counts: Counter[str]) -> Inferred:
    # The commonest spelling of each label names it.
    names: dict[str, str] = {}
    for name in sorted(counts, key=lambda name: (-counts[name], len(name), name.swapcase())):
        names.setdefault(spelling(name), name)
    subject = column.replace("_", " ")
    is_yes_no = names.keys() <= YES_NO.keys() and len({YES_NO[name] for name in names}) == 2
    if len(names) < 2:
        raise refusal(request.file, f"{column} has {'only one value' if names else 'no values'}; a label needs two")
    if len(names) > MAX_OPTIONS or (len(names) > 20 and len(names) > 0.9 * counts.total()):
        cause = (
            f"{column} has too many different values for a label (the limit is {MAX_OPTIONS:,}, and they must recur)"
        )
        raise refusal(request.file, cause)
    if column_key(column) in map(column_key, request.ordered):
        try:
            levels = sorted(names.values(), key=read_number)
        except CellError:
            raise refusal(request.file, f"--ordered needs figures, and {column} holds other values") from None
        if len(levels) > MAX_LEVELS:
            raise refusal(request.file, f"{column} has more than the limit of {MAX_LEVELS} levels")
        return Score(instructions=f"Rate this on the scale: {subject}.", criteria=list(levels), label=column)
    if is_yes_no:
        return Noul(instructions=f"Is this true of the input: {subject}?", label=column)
    criteria = {name: name.replace("_", " ") for _, name in sorted(names.items())}
    return Choice(instructions=f"Which {subject} fits the input best?", criteria=dict(criteria), label=column)
