"""Label Studio's exports, where a task may have several annotations and the first need not be the label."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from prober.errors import Problem
from prober.files.problems import ROWS_NAMED, first_few
from prober.files.rows import ABSENT, Row, find
from prober.wording import say

_PATH = re.compile(r"(annotations|completions)\.(-?\d+)\.(result\b.*)")


def settled(
    path: Path, rows: Iterator[Row | Problem], expect: Sequence[str], notices: list[str]
) -> Iterator[Row | Problem]:
    """Without cancelled annotations. Where the others disagree and none is the ground truth, the row has no label."""
    paths = [found for found in map(_PATH.fullmatch, expect) if found]
    # A study that names several places in the list compares the annotators itself.
    if len({found.group(1, 2) for found in paths}) != 1:
        return rows
    return _settled(path, rows, paths[0][1], [found[3] for found in paths], notices)


def _settled(
    path: Path, rows: Iterator[Row | Problem], column: str, paths: list[str], notices: list[str]
) -> Iterator[Row | Problem]:
    disputed = []
    for row in rows:
        if isinstance(row, Row) and isinstance(given := row.values.get(column), list):
            done = [
                one for one in given if isinstance(one, dict) and one.get("result") and not one.get("was_cancelled")
            ]
            done = [one for one in done if one.get("ground_truth")] or done
            if any(_label(one, at) != _label(done[0], at) for one in done[1:] for at in paths):
                disputed.append(row.number)
                done = []
            row.values[column] = done
        yield row
    if disputed:
        notice = say("files.annotators_disagree", count=len(disputed), rows=first_few(disputed, ROWS_NAMED))
        notices.append(say("files.in_file", file=path.name, notice=notice))


def _label(annotation: object, path: str) -> object:
    label = find(annotation, path)
    return None if label is ABSENT else sorted(map(repr, label)) if isinstance(label, list) else label
