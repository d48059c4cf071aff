"""Which columns targets should see. A doubtful one stays out: a missing column shows, and a leak does not."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from prober.files.rows import Row, column_key, overlap, read_structure
from prober.files.text import refusal
from prober.init.options import InitOptions
from prober.study.states import leaves, text_key
from prober.wording import say

_ID = re.compile(
    r"(.* )?(u?u?id|idx|index|no\.?|nr\.?|number|#|key|url|file ?name|path)|row|unnamed.*|.*(编号|序号|单号|号码)"
)
_ABOUT_THE_LABEL = re.compile(
    r"\b(label(l?ed|l?er|s)?|annotat\w*|predict\w*|pred|gold|truth|expected|reason|rationale|explanation|notes?)\b"
    r"|标签|标注|备注|理由|预测"
)
_TEXT = re.compile(r"(.* )?(text|message|query|utterance|sentence|content|body|input)|.*(文本|内容|消息)")
_CODE = re.compile(r"(?=.*[\d@])[!-~]+")
_SENTENCE = re.compile(r"[?!。]|\.$")


@dataclass(frozen=True)
class StateChoice:
    columns: list[str]
    main: str  # the text itself; rows that share it stay on one side of the split
    left_out: dict[str, str]  # each other column, and why

    def told(self) -> list[str]:
        seen = say("init.state.chosen" if self.left_out else "init.state.all", columns=self.columns)
        return [seen, *(say("init.state.left_out", column=column, why=why) for column, why in self.left_out.items())]


def infer_state(options: InitOptions, rows: Sequence[Row]) -> StateChoice:
    if len(options.state) == 1:
        return StateChoice(list(options.state), options.state[0], {})
    columns = options.state or list(dict.fromkeys(path for row in rows for path in _paths(row.values)))
    texts = {column: [text_key(row.get(column)) for row in rows] for column in columns}
    if options.state:
        return StateChoice(list(columns), max(columns, key=lambda column: _textiness(column, texts[column])), {})
    labels = {column: [text_key(row.get(column)) for row in rows] for column in (*options.labels, *options.answers)}
    named = options.columns
    texts = {column: cells for column, cells in texts.items() if not any(overlap(column, other) for other in named)}
    left_out = {column: why for column, cells in texts.items() if (why := _why_not_text(column, cells, labels))}
    if not (kept := [column for column in texts if column not in left_out]):
        raise refusal(options.file, say("init.state.none"))
    main = max(kept, key=lambda column: _textiness(column, texts[column]))
    for column in kept:
        if column != main and (why := _why_it_may_leak(column, texts[column], labels, rows)):
            left_out[column] = why
    return StateChoice([column for column in kept if column not in left_out], main, left_out)


def _paths(values: dict[str, Any], prefix: str = "") -> Iterator[str]:
    """Objects are opened, so that a label inside one does not take its neighbours with it."""
    for key, value in values.items():
        if isinstance(value, dict) and value and prefix.count(".") < 8:
            yield from _paths(value, f"{prefix}{key}.")
        elif value is not None and value != "":
            yield prefix + key


def _words(column: str) -> str:
    return column_key(column.replace(".", " "))


def _textiness(column: str, cells: list[str]) -> tuple[bool, bool, bool, bool, int]:
    name, varied, full = _words(column), len(set(cells)) > len(cells) / 2, cells.count("") <= len(cells) // 20
    return not _ABOUT_THE_LABEL.search(name), varied, bool(_TEXT.fullmatch(name)), full, sum(map(len, set(cells)))


def _why_not_text(column: str, cells: list[str], labels: dict[str, list[str]]) -> str | None:
    filled = [cell for cell in cells if cell]
    if not filled:
        return say("init.state.blank")
    if _ID.fullmatch(_words(column)):
        return say("init.state.id")
    if column == "split" and len(set(filled)) < 20:
        return say("init.state.split")
    if twin := next((name for name, label in labels.items() if cells == label), None):
        return say("init.state.copy", label=twin)
    if _TEXT.fullmatch(_words(column)):
        return None
    start = "".join(cell[:100] for cell in filled)
    if sum(map(str.isdigit, start)) >= sum(map(str.isalpha, start)):
        return say("init.state.figures")
    return say("init.state.code") if all(_CODE.fullmatch(cell[:100]) for cell in filled) else None


def _why_it_may_leak(column: str, cells: list[str], labels: dict[str, list[str]], rows: Sequence[Row]) -> str | None:
    if _ABOUT_THE_LABEL.search(_words(column)):
        return say("init.state.about_label")
    for name, label in labels.items():
        if _determines(cells, label) or _singles_out(cells, label):
            return say("init.state.gives_away", label=name)
    values = [cell for row in rows if (cell := row.get(column)) is not None]
    if any(isinstance(read_structure(cell) if isinstance(cell, str) else cell, list | dict) for cell in values):
        inside = (column_key(path.rpartition(".")[2]) for cell in values for path, _ in leaves(cell))
        return say("init.state.holds_label") if set(inside) & set(map(column_key, labels)) else None
    filled = [cell for cell in cells if cell]
    few = len(set(filled)) <= len(filled) / 2 or not any(" " in cell or len(cell) > 12 for cell in filled)
    prose = sum(len(cell) > 60 or bool(_SENTENCE.search(cell)) for cell in filled) > len(filled) / 4
    return say("init.state.other_label") if few and not prose else None


def _determines(cells: list[str], labels: list[str]) -> bool:
    """Whether its values recur, and each nearly always comes with one label."""
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for cell, label in zip(cells, labels, strict=True):
        groups[cell][label] += 1
    misses = sum(group.total() - max(group.values()) for group in groups.values())
    by_guessing = len(labels) - max(Counter(labels).values())
    return len(groups) <= len(cells) / 2 and misses <= by_guessing / 10


def _singles_out(cells: list[str], labels: list[str]) -> bool:
    """Whether it nearly always spells out the row's own label, and not the others as a list of options does."""
    pairs = [(cell, label) for cell, label in zip(cells, labels, strict=True) if cell and label]
    others = list(dict.fromkeys(label for _, label in pairs))[:20]
    own = sum(label in cell for cell, label in pairs)
    foreign = sum(any(other in cell and other not in label for other in others) for cell, label in pairs)
    return own > 0.9 * len(pairs) and foreign < 0.5 * len(pairs)
