"""A run's trials as CSV for a spreadsheet."""

import codecs
from collections.abc import Iterator
from io import BytesIO
from typing import Any

import orjson
import polars as pl

from prober.errors import InputError, Problem
from prober.files.spreadsheet import inert
from prober.scorer.grading.columns import mark
from prober.scorer.metrics.usage import priced
from prober.store.batches import joined, read_pieces
from prober.store.folder import RunFolder
from prober.store.frames import TOKENS, read_labels, trial_batches
from prober.store.manifest import Manifest
from prober.wording import say

BATCH_ROWS, BATCH_BYTES = 20_000, 16 * 2**20


class Export:
    """One row for each finished trial of a source that is not private."""

    def __init__(self, folder: RunFolder, *, text: bool = True) -> None:
        self._folder = folder
        self._manifest = manifest = folder.manifest()
        self._labels = labels = read_labels(folder, manifest).rechunk()
        self._public = [name for name, source in manifest.sources.items() if not source.private]
        self.rows = self.private_rows = 0  # counted as they are read
        self._about = labels.select("sample", "stratum", "cluster", "tags")
        self._batch_rows = BATCH_ROWS
        if text and folder.states_path.exists():
            self._batch_rows = min(
                BATCH_ROWS, 1 + BATCH_BYTES * labels.height // (1 + folder.states_path.stat().st_size)
            )
            self._about = self._about.hstack(_states(folder, manifest, labels, self._public))

    def frame(self) -> pl.DataFrame:
        """A batch at a time, since making the columns takes several times their own memory."""
        return joined(map(self._rows, self._trials()))

    def _trials(self) -> Iterator[pl.DataFrame]:
        for batch in trial_batches(self._folder, self._manifest, self._labels, details=True):
            public = batch.filter(batch["source"].is_in(self._public))
            self.rows += public.height
            self.private_rows += batch.height - public.height
            yield public

    def chunks(self, separator: str = ",") -> Iterator[bytes]:
        trials = joined(self._trials())  # damage is found before a byte is written
        # Without the mark, Excel reads UTF-8 in the system's code page.
        yield codecs.BOM_UTF8
        for start in range(0, max(trials.height, 1), self._batch_rows):
            rows = self._rows(trials.slice(start, self._batch_rows))
            written = BytesIO()
            inert(rows).write_csv(written, include_header=not start, separator=separator, line_terminator="\r\n")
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
            finished_utc=_to_the_second(trials["finished_at"]),
        )


def _to_the_second(times: pl.Series) -> pl.Series:
    """Many trials finish in one second, and share its text."""
    seconds = (times * 1000).cast(pl.Int64).cast(pl.Datetime("ms")).dt.truncate("1s")
    distinct = seconds.unique().sort()
    return distinct.dt.strftime("%F %T").gather(distinct.search_sorted(seconds))


def _states(folder: RunFolder, manifest: Manifest, labels: pl.DataFrame, public: list[str]) -> pl.DataFrame:
    """A row for each of `labels`. states.jsonl has the public ones, in the same order."""
    columns = manifest.study.samples.state
    schema = dict.fromkeys(["sample", *(f"state:{column}" for column in columns)], pl.String)
    batches = [pl.DataFrame(schema=schema)]
    damaged = InputError(Problem(folder.states_path, "", say("frames.states_differ")))
    try:
        for lines in read_pieces(folder.states_path, growing=False):
            rows = list(map(orjson.loads, lines))
            texts = [[_as_text(row["state"].get(column)) for row in rows] for column in columns]
            batches.append(pl.DataFrame([[row["sample"] for row in rows], *texts], schema=schema, orient="col"))
    except (KeyError, AttributeError, TypeError, ValueError):
        raise damaged from None
    states, is_public = pl.concat(batches, rechunk=True), labels["source"].is_in(public)
    if not states["sample"].equals(labels["sample"].filter(is_public)):
        raise damaged
    return states.drop("sample")[pl.select(pl.when(is_public).then(is_public.cum_sum() - 1)).to_series()]


def _as_text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else orjson.dumps(value).decode()
