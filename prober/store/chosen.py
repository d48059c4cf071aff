"""chosen.jsonl: the labels given through `prober label`.

Their rows were picked because the models differ, so they are no random sample. They bound a difference between two
models, and never give an accuracy.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

import orjson

from prober.errors import InputError, Problem
from prober.files.text import replace_file
from prober.records import Label
from prober.store.folder import RunFolder, read_lines
from prober.wording import say

FILE = "chosen.jsonl"


@dataclass(frozen=True, slots=True)
class ChosenLabel:
    """What a person said about one question of one sample. With both lists empty, they could not tell."""

    position: int  # the sample's row in labels.jsonl
    question: str
    # Values as trials.jsonl has them, so digests where a private source's answers are digests.
    right: list[Label] = field(default_factory=list)  # several: "both are fine"
    wrong: list[Label] = field(default_factory=list)  # "neither"
    complete: bool = False  # every value that is not in `right` is wrong; otherwise one in neither list is unknown


def read_chosen(folder: RunFolder) -> list[ChosenLabel]:
    try:
        return [ChosenLabel(**row) for row in read_lines(folder.path / FILE)]
    except TypeError:
        raise InputError(Problem(folder.path / FILE, "", say("labels.damaged_copy"))) from None


def write_chosen(folder: RunFolder, labels: Iterable[ChosenLabel]) -> None:
    if lines := [orjson.dumps(label, option=orjson.OPT_APPEND_NEWLINE) for label in labels]:
        replace_file(folder.path / FILE, lines)
    else:
        (folder.path / FILE).unlink(missing_ok=True)
