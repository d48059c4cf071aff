"""What is known of each answer once the labels chosen in `prober label` are counted with the source's own."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from prober.records import Label
from prober.scorer.stats import Flags
from prober.store.chosen import ChosenLabel
from prober.study.questions import Question
from prober.study.values import accepted_keys, answer_key

if TYPE_CHECKING:
    from prober.scorer.grading.answers import GradedQuestion


class Known(NamedTuple):
    known_right: Flags
    known_wrong: Flags
    not_applicable: Flags


def known_marks(
    marks: Mapping[str, "GradedQuestion"], answered: Flags, chosen: Iterable[ChosenLabel]
) -> dict[str, Known]:
    """A source's own label outranks a chosen one, and a later chosen label an earlier one."""
    labelled = {name: each.labels.is_not_null().to_numpy() for name, each in marks.items()}
    said: dict[str, dict[int, ChosenLabel]] = defaultdict(dict)
    for label in chosen:
        row = label.position
        if label.question in marks and 0 <= row < len(answered) and not labelled[label.question][row]:
            said[label.question][row] = label
    known: dict[str, Known] = {}
    for name, each in marks.items():
        right, wrong = each.right.copy(), labelled[name] & ~each.right
        rows = list(said[name])
        for row, key in zip(rows, each.keys[rows].to_list() if rows else (), strict=True):
            right[row], wrong[row] = _judged(each.question, said[name][row], key)
        ruled_out = np.zeros(len(answered), bool)
        for other, wanted in each.question.only_if.items():
            if other in marks:
                values: list[Label] = [*wanted] if isinstance(wanted, list) else [wanted]
                ruled_out |= known[other].not_applicable | _is_none_of(marks[other], said[other], values)
        ruled_out &= ~labelled[name]
        counted = answered & ~ruled_out
        known[name] = Known(right & counted, wrong & counted, ruled_out)
    return known


def _judged(question: Question, label: ChosenLabel, key: str | None) -> tuple[bool, bool]:
    """Whether an answer is known to be right, and known to be wrong."""
    if key is None:
        return False, bool(label.right)
    right = key in _keys(question, label.right)
    return right, not right and (label.complete or key in _keys(question, label.wrong))


def _is_none_of(marks: "GradedQuestion", said: Mapping[int, ChosenLabel], values: list[Label]) -> Flags:
    """The rows whose truth is known to be none of these values."""
    keys = [answer_key(marks.question, value) for value in values]
    excluded: Flags = (~marks.labels.is_in(keys)).fill_null(False).to_numpy(writable=True)
    for row, label in said.items():
        excluded[row] = all(_judged(marks.question, label, key)[1] for key in keys)
    return excluded


def _keys(question: Question, labels: list[Label]) -> set[str]:
    return {key for label in labels for key in accepted_keys(question, label)}
