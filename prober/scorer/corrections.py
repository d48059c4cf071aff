"""The labels as the dispute table would have them."""

import orjson
import polars as pl

from prober.records import Label
from prober.study.study import Correction


def corrected_labels(labels: pl.DataFrame, corrections: list[Correction]) -> pl.DataFrame:
    for question in {correction.question for correction in corrections}:
        column = f"label:{question}"
        own = {(each.source, each.sample): _cell(each.corrected) for each in corrections if each.question == question}
        changes = pl.DataFrame(
            [(*key, label, True) for key, label in own.items()],
            {"source": labels["source"].dtype, "sample": pl.String, "new": labels[column].dtype, "changed": pl.Boolean},
            orient="row",
        )
        joined = labels.join(changes, ["source", "sample"], "left", maintain_order="left")
        labels = joined.with_columns(pl.when("changed").then("new").otherwise(column).alias(column)).drop(
            "new", "changed"
        )
    return labels


def _cell(label: Label | None) -> str | list[str] | None:
    """A level or a yes-no label is held as its JSON text."""
    return label if label is None or isinstance(label, str | list) else orjson.dumps(label).decode()
