"""A run folder's labels and trials as polars frames.

A question Q has columns named "label:Q", "value:Q" and so on. The labels and values of Choice, Score and Noul
questions are Enums over `options_of(question)`; those of a tags question are List(String), and those of a number or
date question String, since a private source has digests there. A text question has List(String) labels.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import cast

import numpy as np
import orjson
import polars as pl
from numpy.typing import NDArray

from prober.errors import InputError, Problem
from prober.records import Value
from prober.store.batches import DamageError, Lines, Recall, joined, line_of, read_batches
from prober.store.folder import RunFolder
from prober.store.manifest import Manifest
from prober.store.parsed import FILE, MIN_BYTES, ParsedBatches
from prober.study.gates import labels_of
from prober.study.questions import Noul, Number, Question, Score, Tags, Text
from prober.wording import say

Fields = Mapping[str, pl.DataType | type[pl.DataType]]
# From a question's name, a batch's positions and its probabilities by option, to one figure a trial.
Reducer = Callable[[str, NDArray[np.uint32], NDArray[np.float64]], NDArray[np.float32]]

TOKENS = ("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens", "reasoning_tokens")
DETAILS: Fields = {
    **dict.fromkeys(("queue_ms", "backoff_ms", "server_ms", "finished_at"), pl.Float64),
    "attempts": pl.Int32,
    "request_id": pl.String,
}
_COUNTS = ("repeat", "tool_calls", "unmetered_attempts", *TOKENS)
_AMOUNTS = ("latency_ms", "cost", *_COUNTS)
_NAMES = ("model", "fingerprint", "provider", "reason")
_TAG_SEPARATOR = "\0"


def options_of(question: Question) -> list[str]:
    """Empty for a question that takes any text or figure."""
    return [] if isinstance(question, Tags) else labels_of(question)


def stored_value(question: Question, cell: str | pl.Series | None) -> Value | None:
    """A frame's cell as the run's files have it."""
    if isinstance(cell, pl.Series):
        return cell.to_list()
    if cell is not None and isinstance(question, Score | Noul | Number):
        with suppress(orjson.JSONDecodeError):  # a private number is a digest
            return cast(Value, orjson.loads(cell))
    return cell


def read_labels(folder: RunFolder, manifest: Manifest) -> pl.DataFrame:
    """A row a sample, in the seeded order: source, sample, stratum, cluster, tags, and label:Q for every question."""
    questions = manifest.study.questions
    fields = {name: pl.List(pl.String) if isinstance(q, Text) else _value_type(q) for name, q in questions.items()}
    texts: Fields = dict.fromkeys(("source", "sample", "stratum", "cluster"), pl.String)
    schema = pl.Schema({**texts, "tags": pl.List(pl.String), "labels": pl.Struct(fields)})

    def convert(batch: pl.DataFrame, _: Lines) -> pl.DataFrame:
        _require(batch, "source", "sample")
        labels = batch["labels"].struct.unnest()
        return batch.drop("labels").with_columns(
            _one_of(batch["source"], list(manifest.sources), "frames.unknown_source"),
            *(_typed(labels[name], name, question).alias(f"label:{name}") for name, question in questions.items()),
        )

    labels = joined(read_batches(folder.labels_path, schema, convert, growing=False))
    if labels.height != manifest.sample_count:
        cause = say("frames.sample_count", count=labels.height, expected=manifest.sample_count)
        raise InputError(Problem(folder.labels_path, "", cause))
    _refuse_repeats(folder.labels_path, _keys(labels), "frames.same_sample")
    return labels


def packed(labels: pl.DataFrame) -> pl.DataFrame:
    """The labels in a quarter of the memory: `sample` and `cluster` become hashes, and `tags` are for `tags_of`."""
    return labels.with_columns(
        pl.col("sample").hash(),
        pl.col("stratum").cast(pl.Categorical),
        pl.when(pl.col("cluster").is_not_null()).then(pl.col("cluster").hash()),
        pl.col("tags").list.join(_TAG_SEPARATOR).cast(pl.Categorical),
    )


def tags_of(packed_tags: pl.Series) -> pl.Series:
    return packed_tags.cast(pl.String).fill_null("").str.split(_TAG_SEPARATOR).list.filter(pl.element() != "")


def read_trials(folder: RunFolder, manifest: Manifest, labels: pl.DataFrame | None = None) -> pl.DataFrame:
    """All of `trial_batches`. Pass `labels` if they are at hand."""
    return joined(trial_batches(folder, manifest, read_labels(folder, manifest) if labels is None else labels))


def trial_batches(
    folder: RunFolder,
    manifest: Manifest,
    labels: pl.DataFrame,
    *,
    details: bool = False,
    reduce: Reducer | None = None,
    keep: bool = False,
) -> Iterator[pl.DataFrame]:
    """A row a finished trial, in file order. A repeated trial is refused only at the end. `labels` may be `packed`.

    Columns: target, source, position (its row in `labels`), repeat, status, model, fingerprint, provider, reason,
    context, latency_ms, cost, tool_calls, unmetered_attempts, TOKENS and, with `details`, DETAILS; for each question
    value:Q, raw:Q (what `only_if` nulled) and confidence:Q. Probabilities would not fit in memory, so they are reduced
    as they are read: to top:Q, the largest, and, with `reduce`, to reduced:Q.

    `keep` stores the frames of a large file for every later reader, so it is for the scorer, with its `reduce`.
    """
    path, questions = folder.trials_path, manifest.study.questions
    parsed = None
    if (keep or (folder.path / FILE).exists()) and path.exists() and path.stat().st_size >= MIN_BYTES:
        rows = labels.select(_keys(labels), pl.selectors.starts_with("label:")).hash_rows().to_numpy().tobytes()
        about = repr((questions, list(manifest.targets), list(manifest.sources))).encode()
        parsed = ParsedBatches(folder, [rows, about], keep=keep)
    unwanted = [*DETAILS] * (not details) + [f"reduced:{name}" for name in questions if not reduce]
    extra = DETAILS if details or (keep and parsed) else {}
    keys = []
    for batch in _read(path, manifest, labels, questions, extra, reduce, parsed.recall if parsed else None):
        repeat, target, position = (batch[name].to_physical().to_numpy() for name in ("repeat", "target", "position"))
        keys.append((repeat.astype(np.uint64) * len(manifest.targets) + target) * labels.height + position)
        yield batch.drop(unwanted, strict=False)
    _refuse_repeats(path, pl.Series(np.concatenate(keys)), "frames.same_trial")
    if parsed:
        parsed.save()


def read_superseded(folder: RunFolder, manifest: Manifest, labels: pl.DataFrame) -> pl.DataFrame:
    """Like `read_trials` without the answers. One trial can be set aside many times."""
    return joined(_read(folder.superseded_path, manifest, labels, {}, {}, None, None))


def _read(
    path: Path,
    manifest: Manifest,
    labels: pl.DataFrame,
    questions: Mapping[str, Question],
    extra: Fields,
    reduce: Reducer | None,
    recall: Recall | None,
) -> Iterator[pl.DataFrame]:
    answers = {"answers": pl.Struct({name: _answer_type(q) for name, q in questions.items()})} if questions else {}
    texts = dict.fromkeys(("target", "source", "sample", "status", *_NAMES), pl.String)
    amounts = dict.fromkeys(_AMOUNTS, pl.Float64)  # read as integers, 1.5 would pass as 1
    schema = pl.Schema({**texts, "context": pl.List(pl.String), **amounts, **extra, **answers})
    # Sorted hashes find a sample's row in a tenth of the memory of a dict, and with no join to build for each batch.
    keys = _keys(labels).to_numpy() if path.exists() else np.empty(0, np.uint64)
    order = np.argsort(keys).astype(np.uint32)
    keys = keys[order]

    def convert(batch: pl.DataFrame, lines: Lines) -> pl.DataFrame:
        _require(batch, "target", "source", "sample", "repeat", "status")
        for name in _AMOUNTS:
            _check_range(batch[name], name, low=1 if name == "repeat" else 0)
        wanted = _keys(batch).to_numpy()
        found = np.searchsorted(keys, wanted)
        if (found == len(keys)).any() or (keys[found] != wanted).any():
            raise DamageError("frames.unknown_sample")
        positions = order[found]
        columns = [
            pl.Series("position", positions),
            _in_numpy(batch["latency_ms"]),
            *(_whole(batch[name]) for name in _COUNTS),
            _one_of(batch["target"], list(manifest.targets), "frames.unknown_target"),
            batch["source"].cast(labels["source"].dtype),
            _one_of(batch["status"], ["ok", "unavailable"], "frames.unknown_status"),
            *(batch[name].cast(pl.Categorical) for name in _NAMES),
        ]
        if questions:
            ok = batch["status"] == "ok"
            if (ok & batch["answers"].is_null()).any():
                raise DamageError("frames.no_answers")
            given = batch["answers"].struct.unnest()
            for name, question in questions.items():
                parts = given[name].struct.unnest()
                if parts["value"].has_nulls():
                    blank = ok & parts["value"].is_null() & parts["raw_value"].is_null()
                    _require_value(name, map(lines.__getitem__, blank.arg_true().to_list()))
                columns += _answer_columns(parts, name, question, positions, reduce)
        return batch.drop(*answers, "sample", *(each.name for each in columns), strict=False).hstack(columns)

    return read_batches(path, schema, convert, growing=True, recall=recall)


def _keys(frame: pl.DataFrame) -> pl.Series:
    sample = frame["sample"].hash() if frame["sample"].dtype == pl.String else frame["sample"]
    return pl.DataFrame([frame["source"].cast(pl.String).hash(), sample]).hash_rows()


def _value_type(question: Question) -> pl.DataType:
    return pl.List(pl.String) if isinstance(question, Tags) else pl.String()


def _answer_type(question: Question) -> pl.Struct:
    value = _value_type(question)
    fields: dict[str, pl.DataType] = {"value": value, "raw_value": value, "confidence": pl.Float64()}
    if options := options_of(question):
        fields["probabilities"] = pl.Struct(dict.fromkeys(options, pl.Float64))
    return pl.Struct(fields)


def _answer_columns(
    parts: pl.DataFrame, name: str, question: Question, positions: NDArray[np.uint32], reduce: Reducer | None
) -> list[pl.Series]:
    _check_range(parts["confidence"], name, high=1, key="frames.bad_confidence")
    top, reduced = np.full(parts.height, np.nan), np.full(parts.height, np.nan, np.float32)
    if "probabilities" in parts and parts["probabilities"].null_count() < parts.height:
        matrix = np.array([each.to_numpy() for each in parts["probabilities"].struct.unnest()]).T
        if (matrix < 0).any() or (matrix > 1 + 1e-6).any():
            raise DamageError("frames.bad_probability", name)
        top = np.fmax.reduce(matrix, axis=1)
        reduced = reduce(name, positions, matrix) if reduce else reduced
    return [
        _typed(parts["value"], name, question).alias(f"value:{name}"),
        _typed(parts["raw_value"], name, question).alias(f"raw:{name}"),
        _in_numpy(parts["confidence"]).alias(f"confidence:{name}"),
        pl.Series(f"top:{name}", top, nan_to_null=True),
        *[pl.Series(f"reduced:{name}", reduced, nan_to_null=True)] * bool(reduce),
    ]


def _in_numpy(figures: pl.Series) -> pl.Series:
    """Memory that numpy owns can be used again as soon as it is freed; polars keeps its own for over a second."""
    return pl.Series(figures.name, figures.to_numpy(writable=True), nan_to_null=True)


def _typed(values: pl.Series, name: str, question: Question) -> pl.Series:
    options = options_of(question)
    return _one_of(values, options, "frames.unknown_option", name) if options else values


def _one_of(values: pl.Series, known: list[str], key: str, name: str = "") -> pl.Series:
    typed = values.cast(pl.Enum(known), strict=False)
    if typed.null_count() != values.null_count():
        raise DamageError(key, name)
    return typed


def _require(batch: pl.DataFrame, *names: str) -> None:
    for name in names:
        if batch[name].has_nulls():
            raise DamageError("frames.no_field", name)


def _require_value(name: str, lines: Iterable[bytes]) -> None:
    """A frame cannot tell a null answer, which is a miss, from one whose key was lost, which is damage."""
    as_written = b'%b:{"value":null' % orjson.dumps(name)
    for line in (line for line in lines if as_written not in line):
        try:
            orjson.loads(line)["answers"][name]["value"]
        except (ValueError, KeyError, TypeError):
            raise DamageError("frames.no_answer", name) from None


def _check_range(
    values: pl.Series, name: str, low: float = 0, high: float = 2**31 - 1, key: str = "frames.out_of_range"
) -> None:
    figures = values.to_numpy()
    if (figures < low).any() or (figures > high + 1e-6).any():
        raise DamageError(key, name)


def _whole(counts: pl.Series) -> pl.Series:
    whole = counts.cast(pl.Int32)
    if (whole != counts).any():
        raise DamageError("frames.not_whole", counts.name)
    return whole


def _refuse_repeats(path: Path, keys: pl.Series, key: str) -> None:
    ordered = np.sort(keys.to_numpy())
    if (ordered[1:] == ordered[:-1]).any():
        again = keys.is_first_distinct().not_().arg_true()[0]
        first = line_of(path, (keys == keys[again]).arg_true()[0])
        raise InputError(Problem(path, line_of(path, again), say(key, first=first)))
