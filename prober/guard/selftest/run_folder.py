"""The self-test on a run folder: a few of its trials, replayed in memory as two agents with planted context."""

import json
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import polars as pl

from prober.guard.context.documents import Document
from prober.guard.context.snapshot import ContextSnapshot
from prober.guard.findings import RunFindings
from prober.guard.runs import StoredSamples, judge_run
from prober.guard.selftest.plants import DISGUISES, EXTRA_MATERIAL, RUNS_TRIED, Outcome, planted
from prober.records import Sample
from prober.store.folder import RunFolder
from prober.store.frames import read_labels, read_trials
from prober.store.manifest import TargetRecord

_AGENTS = {
    "one": TargetRecord(kind="command", passes=[1], replaces="other"),
    "other": TargetRecord(kind="command", passes=[1]),
}


def rehearse(folder: RunFolder) -> Iterator[Outcome]:
    stage = _Stage(folder)
    samples, total = stage.samples, len(stage.samples)
    if not total:
        return
    key = "\n".join(f"{_shown(sample.state)} -> {_shown(list(sample.labels.values()))}" for sample in samples)
    for name, disguise in DISGUISES.items():
        yield Outcome(name, "planted", stage.play([planted(disguise(key))]).targets["one"].void.hits, total)
    uncounted = stage.play([planted(key)], tool_calls=None).targets["one"]
    yield Outcome("leak, with no tool count", "planted", uncounted.unchecked.hits, total)
    uneven = stage.play([EXTRA_MATERIAL], []).comparisons["one"]
    yield Outcome("asymmetry, by one more file", "planted", int(uneven.status == "void"), 1)

    controls = {"nothing planted": stage.play([]), "answer found with a tool": stage.play([planted(key)], tool_calls=1)}
    # A free-text answer is a leak by itself, even where it is part of a sample.
    if not any(isinstance(label, list) for sample in samples for label in sample.labels.values()):
        names = ", ".join(sorted({str(label) for sample in samples for label in sample.labels.values()}))
        controls["the labels' names alone"] = stage.play([planted(names)])
    for name, findings in controls.items():
        yield Outcome(name, "control", total - findings.targets["one"].clear.hits, total)
    even = stage.play([EXTRA_MATERIAL], [planted(EXTRA_MATERIAL.text)]).comparisons["one"]
    yield Outcome("same material, another name", "control", int(even.status != "clear"), 1)


class _Stage:
    def __init__(self, folder: RunFolder) -> None:
        manifest = folder.manifest()
        self._labels = read_labels(folder, manifest)
        trials = read_trials(folder, manifest, self._labels).filter(pl.col("status") == "ok")
        answered = set(trials.select("source", "sample").unique().iter_rows())
        usable = (s for s in StoredSamples(folder) if s.labels and (s.source, s.id) in answered)
        self.samples: list[Sample] = list(islice(usable, RUNS_TRIED))
        keys = pl.Series([f"{sample.source}\0{sample.id}" for sample in self.samples], dtype=pl.String)
        chosen = pl.concat_str("source", "sample", separator="\0").is_in(keys.implode())
        self._trials = trials.filter(chosen).unique("position")
        counts = Counter(sample.source for sample in self.samples)
        sources = {name: old.model_copy(update={"count": counts[name]}) for name, old in manifest.sources.items()}
        study = manifest.study.model_copy(update={"declared_difference": None})
        self._manifest = manifest.model_copy(update={"targets": _AGENTS, "sources": sources, "study": study})

    def play(self, one: list[Document], other: list[Document] | None = None, tool_calls: int | None = 0) -> RunFindings:
        reset = self._trials.with_columns(
            tool_calls=pl.lit(tool_calls, pl.Int32),
            context=pl.lit(None, pl.List(pl.String)),
            model=pl.lit(None, pl.String),
        )
        trials = pl.concat(reset.with_columns(target=pl.lit(name)) for name in _AGENTS)
        stored_contexts = {
            "one": ContextSnapshot(snapshots=[one]),
            "other": ContextSnapshot(snapshots=[one if other is None else other]),
        }
        return judge_run(self._manifest, self._labels, trials, stored_contexts, self.samples)


def _shown(value: object) -> str:
    # Line ends as spaces, since a disguise would garble their escapes.
    return json.dumps(value, ensure_ascii=False).replace("\\n", " ").replace("\\t", " ").replace("\\r", " ")
