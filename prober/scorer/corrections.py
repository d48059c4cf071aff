"""The labels as the dispute table would have them, or as they stood when answers were first seen."""

from collections.abc import Iterable

import orjson
import polars as pl

from prober.records import Label
from prober.study.study import Correction

Change = tuple[int, str, Label | None]  # a position, a question, and its other label


def placed(labels: pl.DataFrame, corrections: list[Correction]) -> list[Change]:
    """`labels` must still have the samples' ids."""
    ids = labels.select("source", "sample").with_row_index()
    named = ids.filter(pl.col("sample").is_in([each.sample for each in corrections])) if corrections else ids.clear()
    rows = {(source, sample): row for row, source, sample in named.rows()}
    return [
        (rows[key], each.question, each.corrected)
        for each in corrections
        if (key := (each.source, each.sample)) in rows
    ]


def relabelled(labels: pl.DataFrame, changes: Iterable[Change]) -> pl.DataFrame:
    by_column: dict[str, dict[int, Label | None]] = {}
    for row, question, label in changes:
        if (name := f"label:{question}") in labels and row < labels.height:
            by_column.setdefault(name, {})[row] = label
    for name, others in by_column.items():
        cells = pl.Series(list(map(_cell, others.values())), dtype=labels[name].dtype, strict=False)
        rows = pl.int_range(labels.height, eager=True).scatter(
            list(others), range(labels.height, labels.height + len(cells))
        )
        labels = labels.with_columns(pl.concat([labels[name], cells]).gather(rows))
    return labels


def _cell(label: Label | None) -> str | list[str] | None:
    """A level, a number or a yes-no label is held as its JSON text."""
    return label if label is None or isinstance(label, str | list) else orjson.dumps(label).decode()
