"""A study's last full run, open for labelling. The page and the sheets both work through it."""

import random
from collections.abc import Iterable

from prober.files.text import refusal
from prober.labels.store import GivenLabel, LabelStore, RunRows, text_digest
from prober.records import Label, Sample
from prober.scorer.loading import GradedRun
from prober.scorer.verdict.next_rows import LabelQueue
from prober.store.chosen import write_chosen
from prober.store.folder import RunFolder
from prober.store.manifest import Manifest
from prober.store.privacy import has_our_key, is_hidden
from prober.store.search import runs_of, study_file_of
from prober.store.writer import is_locked
from prober.study.digests import source_digests
from prober.study.questions import Choice, Question
from prober.study.study import Study
from prober.wording import say


class Labelling:
    def __init__(self, study: Study) -> None:
        self.study = study
        self._digests = {name: (each.labels, each.states) for name, each in source_digests(study.samples).items()}
        self.folder = self._fullest_run()
        if is_locked(self.folder):
            raise refusal(self.folder.path, say("labels.running"))
        run = GradedRun.read(self.folder.path)
        finished = _asked_in_full(run.manifest) - {n for n, t in run.graded_targets.items() if t.status == "unfinished"}
        if any(spec.replaces for spec in study.spec.targets.values()) and not self._pairs_among(finished):
            raise refusal(study.path, say("labels.no_full_run"))
        self.store, self.rows = LabelStore(study), RunRows(study, self.folder)
        self.queue = LabelQueue(run)
        self._disputed: dict[tuple[int, str], list[Label]] = {}
        self._publish()

    def next_rows(self, count: int) -> dict[int, list[str]]:
        """By position, the questions to ask, the most useful row first."""
        if self.store.refresh():
            self._publish()
        rows = self.queue.rows(count)
        self._disputed |= {(row.position, name): values for row in rows for name, values in row.disputed.items()}
        return {row.position: list(row.disputed) for row in rows}

    def disputed(self, position: int, name: str) -> list[Label]:
        """The models' answers, in an order that tells nothing of who gave them and is the same after a reload."""
        sample = self.rows[position]
        if self.is_private(sample) and is_hidden(self.study.spec.questions[name]):
            return []  # the run folder has only their digests
        values = sorted(self._disputed.get((position, name), []), key=str)
        random.Random(text_digest(sample) + name).shuffle(values)
        return values

    def question(self, position: int, name: str) -> Question:
        question, options = self.study.spec.questions[name], self.rows[position].options.get(name)
        return question.narrowed(options) if options and isinstance(question, Choice) else question

    def is_private(self, sample: Sample) -> bool:
        return self.study.spec.sources[sample.source].private

    def given(self, position: int, name: str) -> GivenLabel | None:
        return self.store.given.get((text_digest(self.rows[position]), name))

    def give(self, labels: Iterable[tuple[int, str, GivenLabel | None]]) -> None:
        """None withdraws a label."""
        self.store.add((self.rows[position], name, label) for position, name, label in labels)
        self._publish()

    def _publish(self) -> None:
        chosen = list(self.store.chosen(self.rows))
        self.queue.update(chosen)
        # A later run may have changed the folder's rows. It then copies the labels itself.
        if self.folder.exists() and self._is_current(self.folder.manifest()):
            write_chosen(self.folder, chosen)

    def _fullest_run(self) -> RunFolder:
        """The newest of those that judge the most candidates, so that a pilot or a drift check does not displace it."""
        study = self.study
        runs = [run for run in runs_of(study) if study_file_of(*run, study) == study.path]
        if not runs:
            raise refusal(study.path, say("labels.not_run"))
        if not (current := [(folder, manifest) for folder, manifest in runs if self._is_current(manifest)]):
            raise refusal(study.path, say("labels.changed", folder=runs[0][0].path))
        return max(current, key=lambda run: self._pairs_among(_asked_in_full(run[1])))[0]

    def _pairs_among(self, targets: set[str]) -> int:
        """How many of the study's candidates are among these, each with its incumbent."""
        return sum({name, spec.replaces} <= targets for name, spec in self.study.spec.targets.items())

    def _is_current(self, manifest: Manifest) -> bool:
        spec = self.study.spec
        stored = {name: (source.labels_sha256, source.states_sha256) for name, source in manifest.sources.items()}
        private = any(source.private for source in spec.sources.values())
        same_questions = manifest.study.questions == spec.questions
        return stored == self._digests and same_questions and (has_our_key(manifest) or not private)


def _asked_in_full(manifest: Manifest) -> set[str]:
    """The targets that were to answer every sample, and were not cut off. An early stop is a finished judgement."""
    return {
        name
        for name, record in manifest.targets.items()
        if record.passes[:1] == [manifest.sample_count] and (not record.stop or record.stop.cause == "early_stop")
    }
