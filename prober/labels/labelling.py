"""A study's newest run, open for labelling. The page and the sheets both work through it."""

import random
from collections.abc import Iterable

from prober.files.text import refusal
from prober.labels.store import GivenLabel, LabelStore, RunRows, text_digest
from prober.records import Label, Sample
from prober.scorer.loading import GradedRun
from prober.scorer.verdict.next_rows import LabelQueue
from prober.store.chosen import write_chosen
from prober.store.privacy import has_our_key, is_hidden
from prober.store.search import find_run
from prober.store.writer import is_locked
from prober.study.digests import source_digests
from prober.study.questions import Choice, Question
from prober.study.study import Study
from prober.wording import say


class Labelling:
    def __init__(self, study: Study) -> None:
        if (folder := find_run(study)) is None:
            raise refusal(study.path, say("labels.not_run"))
        if is_locked(folder):
            raise refusal(folder.path, say("labels.running"))
        self.study, self.folder = study, folder
        if not self._is_current():
            raise refusal(study.path, say("labels.changed", folder=folder.path))
        self.store, self.rows = LabelStore(study), RunRows(study, folder)
        self.queue = LabelQueue(GradedRun.read(folder.path))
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
        if self.folder.exists() and self._is_current():
            write_chosen(self.folder, chosen)

    def _is_current(self) -> bool:
        manifest, spec = self.folder.manifest(), self.study.spec
        stored = {name: (source.labels_sha256, source.states_sha256) for name, source in manifest.sources.items()}
        now = {name: (each.labels, each.states) for name, each in source_digests(self.study.samples).items()}
        private = any(source.private for source in spec.sources.values())
        same_questions = manifest.study.questions == spec.questions
        return stored == now and same_questions and (has_our_key(manifest) or not private)
