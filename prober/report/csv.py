"""A run's trials as CSV for a spreadsheet."""

import codecs
from collections.abc import Iterator
from io import BytesIO
from itertools import islice
from typing import Any

import orjson
import polars as pl

from prober.errors import InputError, Problem
from prober.files.spreadsheet import inert
from prober.scorer.grading.columns import mark
from prober.scorer.metrics.usage import priced
from prober.store.folder import RunFolder, read_lines
from prober.store.frames import TOKENS, read_labels, read_trials
from prober.store.manifest import Manifest
from prober.wording import say

BATCH_ROWS, BATCH_BYTES = 20_000, 16 * 2**20
_TIMES = ("queue_ms", "backoff_ms", "server_ms", "finished_at")
_EXTRA = {**dict.fromkeys(_TIMES, pl.Float64), "attempts": pl.Int32, "request_id": pl.String}


class Export:
    """One row for each finished trial of a source that is not private."""

    def __init__(self, folder: RunFolder, *, text: bool = True) -> None:
        self._manifest = manifest = folder.manifest()
        self._labels = labels = read_labels(folder, manifest)
        trials = read_trials(folder, manifest, labels, _EXTRA)
        public = [name for name, source in manifest.sources.items() if not source.private]
        self._trials = trials.filter(pl.col("source").is_in(public))
        self.rows, self.private_rows = self._trials.height, trials.height - self._trials.height
        self._about = labels.select("stratum", "cluster", "tags")
        self._batch_rows = BATCH_ROWS
        if text and folder.states_path.exists():
            self._batch_rows = min(
                BATCH_ROWS, 1 + BATCH_BYTES * labels.height // (1 + folder.states_path.stat().st_size)
            )
            keys = labels.select(pl.col("source").cast(pl.String), "sample")
            states = keys.join(
                _states(folder, manifest, self._batch_rows), on=["source", "sample"], how="left", maintain_order="left"
            )
            self._about = self._about.hstack(states.drop("source", "sample"))

    def frame(self) -> pl.DataFrame:
        return self._rows(self._trials)

    def chunks(self, separator: str = ",") -> Iterator[bytes]:
        # Without the mark, Excel reads UTF-8 in the system's code page.
        yield codecs.BOM_UTF8
        for start in range(0, max(self.rows, 1), self._batch_rows):
            written = BytesIO()
            rows = inert(self._rows(self._trials.slice(start, self._batch_rows)))
            rows.write_csv(written, include_header=not start, separator=separator, line_terminator="\r\n")
            yield written.getvalue()

    def _rows(self, trials: pl.DataFrame) -> pl.DataFrame:
        questions = self._manifest.study.questions
        marked = mark(trials, self._labels, questions).hstack(self._about[trials["position"]])
        parts = ("label", "value", "right", "confidence")
        answers = [f"{p}:{name}" for name, q in questions.items() for p in (*parts, *["raw"] * bool(q.only_if))]
        prices = (
            pl.when(pl.col("target") == name).then(priced(record)) for name, record in self._manifest.targets.items()
        )
        return marked.select(
            *("target", "source", "sample", "repeat", "status", "reason", "stratum", "cluster", "tags"),
            *(name for name in self._about.columns if name.startswith("state:")),
            *("right", "confidence"),
            *(name for name in answers if name in marked),
            *("model", "latency_ms", "queue_ms", "backoff_ms", "server_ms", "attempts", *TOKENS),
            pl.coalesce("cost", *prices).round(12),
            *("tool_calls", "request_id"),
            finished_utc=(pl.col("finished_at") * 1000).cast(pl.Int64).cast(pl.Datetime("ms")).dt.strftime("%F %T"),
        )


def _states(folder: RunFolder, manifest: Manifest, batch_rows: int) -> pl.DataFrame:
    columns = manifest.study.samples.state
    schema = dict.fromkeys(["source", "sample", *(f"state:{column}" for column in columns)], pl.String)
    lines, batches = read_lines(folder.states_path), [pl.DataFrame(schema=schema)]
    try:
        while batch := list(islice(lines, batch_rows)):
            keys = [[line[key] for line in batch] for key in ("source", "sample")]
            texts = [[_as_text(line["state"].get(column)) for line in batch] for column in columns]
            batches.append(pl.DataFrame([*keys, *texts], schema=schema, orient="col"))
    except (KeyError, AttributeError, TypeError):
        raise InputError(Problem(folder.states_path, "", say("frames.states_differ"))) from None
    return pl.concat(batches).unique(["source", "sample"])


def _as_text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else orjson.dumps(value).decode()
