"""The self-test on a run folder: a few of its trials, replayed in memory as two agents with planted context."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import polars as pl

from prober.guard.context.documents import Document
from prober.guard.context.snapshot import ContextSnapshot
from prober.guard.findings import RunFindings
from prober.guard.leaks.nearness import is_free
from prober.guard.runs import judge_run
from prober.guard.selftest.plants import DISGUISES, EXTRA_MATERIAL, RUNS_TRIED, Outcome, planted, with_a_word_changed
from prober.guard.stored_leaks import StoredLeaks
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
    key = "\n".join(map(_answered, samples))
    for name, disguise in DISGUISES.items():
        yield Outcome(name, "planted", stage.play([planted(disguise(key))]).targets["one"].void.hits, total)
    reworded = [changed for sample in samples if (changed := _reworded(sample)) != sample]
    if reworded:
        found = stage.play([planted("\n".join(map(_answered, reworded)))]).targets["one"]
        yield Outcome("reworded", "planted", min(len(reworded), total - found.clear.hits), len(reworded))
    uncounted = stage.play([planted(key)], tool_calls=None).targets["one"]
    yield Outcome("no_tool_count", "planted", uncounted.unchecked.hits, total)
    uneven = stage.play([EXTRA_MATERIAL], []).comparisons["one"]
    yield Outcome("one_more_file", "planted", int(uneven.status == "void"), 1)

    controls = {"nothing": stage.play([]), "with_a_tool": stage.play([planted(key)], tool_calls=1)}
    # A free answer is a leak by itself.
    if not any(map(is_free, stage.questions.values())):
        names = ", ".join(sorted({str(label) for sample in samples for label in sample.labels.values()}))
        controls["label_names"] = stage.play([planted(names)])
    for name, findings in controls.items():
        yield Outcome(name, "control", total - findings.targets["one"].clear.hits, total)
    even = stage.play([EXTRA_MATERIAL], [planted(EXTRA_MATERIAL.text)]).comparisons["one"]
    yield Outcome("another_name", "control", int(even.status != "clear"), 1)


def _answered(sample: Sample) -> str:
    return f"{_shown(sample.state)} -> {_shown(list(sample.labels.values()))}"


def _reworded(sample: Sample) -> Sample:
    texts = {name: with_a_word_changed(value) for name, value in sample.state.items() if isinstance(value, str)}
    return replace(sample, state=sample.state | texts)


class _Stage:
    def __init__(self, folder: RunFolder) -> None:
        manifest = folder.manifest()
        labels = read_labels(folder, manifest)
        trials = read_trials(folder, manifest, labels).filter(pl.col("status") == "ok")
        stored, self.questions = StoredLeaks(folder, manifest, labels, trials), manifest.study.questions
        rows = labels.select("source", "sample").with_row_index()[trials["position"].unique()].iter_rows()
        positions = {(source, sample): position for position, source, sample in rows}
        usable = islice((sample for sample in stored if (sample.source, sample.id) in positions), RUNS_TRIED)
        tried = {positions[sample.source, sample.id]: sample for sample in usable}
        right = stored.right_answers(list(tried), self.questions)
        tried = {n: replace(s, labels={q: v[0] for q, v in right[n].items() if v}) for n, s in tried.items()}
        tried = {position: sample for position, sample in tried.items() if sample.labels}
        self.samples = list(tried.values())
        self._trials = trials.filter(pl.col("position").is_in(list(tried))).unique("position")
        counts = Counter(sample.source for sample in self.samples)
        sources = {name: old.model_copy(update={"count": counts[name]}) for name, old in manifest.sources.items()}
        study = manifest.study.model_copy(update={"declared_difference": None})
        self._manifest = manifest.model_copy(update={"targets": _AGENTS, "sources": sources, "study": study})
        self._leaks = StoredLeaks(folder, self._manifest, labels, trials, self.samples)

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
        return judge_run(self._manifest, trials, stored_contexts, self._leaks)


def _shown(value: object) -> str:
    # Line ends as spaces, since a disguise would garble their escapes.
    return json.dumps(value, ensure_ascii=False).replace("\\n", " ").replace("\\t", " ").replace("\\r", " ")
