"""Storing what a target has in front of it, so that the question can be answered whatever happens to the files."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import orjson

from prober.guard.context.documents import Document, material_of, read_listed
from prober.guard.context.launch import SelfLoading, context_of, launch_of, load_context
from prober.guard.context.prompts import prompts_of, wording_of
from prober.guard.context.redaction import without_private_text
from prober.guard.context.snapshot import ContextSnapshot, questions_path, snapshot_path
from prober.guard.leaks.identity import Identity
from prober.guard.leaks.search import Leak, find_in_examples, find_leaks
from prober.secrets import redact, redact_lookalikes, secrets_in
from prober.store.folder import RunFolder
from prober.study.study import Study
from prober.study.targets import RecordedTarget


def record_evidence(
    study: Study, name: str, folder: RunFolder, secrets: Iterable[str] = (), cwd: Path | None = None
) -> None:
    """Call it before a target's first request and after its last. It repeats no search that it has made."""
    target = study.spec.targets[name]
    launch = launch_of(study, target, cwd)
    recorder = _Recorder(study, [*secrets, *secrets_in(launch.env)])
    if not isinstance(target, RecordedTarget):
        wording = ContextSnapshot.read(questions_path(folder))
        if recorder.search_prompts(wording, wording_of(study.spec.questions)):
            wording.write(questions_path(folder))

    path = snapshot_path(folder, name)
    stored_context = ContextSnapshot.read(path)
    recorder.search_prompts(stored_context, list(prompts_of(name, target, launch)), name)
    if isinstance(target, SelfLoading):
        declared = context_of(target)
        stored_context.declared = declared in ("none", [])
        replayed = isinstance(target, RecordedTarget)
        # Recorded answers were given long ago, so only the first whole reading of their files counts.
        if replayed:
            stored_context.snapshots = [
                snapshot for snapshot in stored_context.snapshots if material_of(snapshot) is not None
            ]
            recorder.store_listed(stored_context, _listed_paths(folder, name))
        if declared is not None and not (replayed and stored_context.snapshots):
            recorder.snapshot(stored_context, load_context(declared, launch))
    stored_context.write(path)


class _Recorder:
    def __init__(self, study: Study, keys: list[str]) -> None:
        self._study, self._keys = study, keys
        self._private = {name for name, source in study.spec.sources.items() if source.private}

    @cached_property
    def _identity(self) -> Identity:
        return Identity(self._study.samples)

    def search_prompts(
        self, stored_context: ContextSnapshot, prompts: list[Document], target: str | None = None
    ) -> bool:
        """Whether a search was needed. Prompts are the user's own, so only what was found in them is stored."""
        samples = self._study.samples
        searched = hashlib.sha256(repr((len(samples), prompts)).encode()).hexdigest()
        if stored_context.searched == searched:
            return False
        if stored_context.searched and self._private:  # samples may have been added since the texts were stored
            self._redact_again(stored_context)
        found = self._leaks(prompts, own=True)
        if target and (examples := self._study.examples.get(target)):
            where = f"targets.{target}.examples"
            found += self._safe(find_in_examples(self._identity, samples.in_file_order(), examples, where))
        stored_context.searched, stored_context.own_leaks = (
            searched,
            list(dict.fromkeys(stored_context.own_leaks + found)),
        )
        return True

    def snapshot(self, stored_context: ContextSnapshot, documents: list[Document]) -> None:
        if _contents(documents) not in map(_contents, stored_context.snapshots):
            stored_context.snapshots.append(self._stored(stored_context, documents))

    def store_listed(self, stored_context: ContextSnapshot, paths: Iterable[str]) -> None:
        missing = [path for path in paths if material_of(stored_context.listed.get(path)) is None]
        groups = [list(read_listed([Path(path)])) for path in missing]
        stored = iter(self._stored(stored_context, [document for group in groups for document in group]))
        stored_context.listed |= {
            path: [next(stored) for _ in group] for path, group in zip(missing, groups, strict=True)
        }

    def _redact_again(self, stored_context: ContextSnapshot) -> None:
        for group in (*stored_context.snapshots, *stored_context.listed.values()):
            group[:] = self._stored(stored_context, group)

    def _stored(self, stored_context: ContextSnapshot, documents: Sequence[Document]) -> list[Document]:
        """The documents as they may be kept. Whatever this hides from a later search is searched for now."""
        texts = [document.text for document in documents]
        if self._private and any(texts):
            private = (sample for sample in self._study.samples.in_file_order() if sample.source in self._private)
            texts = without_private_text(documents, private)
        texts = [self._without_keys(text) for text in texts]
        edited = {document.path for document, text in zip(documents, texts, strict=True) if text != document.text}
        leaks = self._leaks([d for d in documents if self._private or d.path in edited], own=False)
        found = [leak for leak in leaks if leak.source in self._private or leak.where in edited]
        stored_context.hidden_leaks = list(dict.fromkeys(stored_context.hidden_leaks + found))
        return [replace(document, text=text) for document, text in zip(documents, texts, strict=True)]

    def _leaks(self, documents: Sequence[Document], *, own: bool) -> list[Leak]:
        if not documents:
            return []
        samples = self._study.samples.in_file_order()
        return self._safe(find_leaks(self._study.spec.questions, self._identity, samples, documents, own=own))

    def _safe(self, leaks: Iterable[Leak]) -> list[Leak]:
        return [
            leak._replace(match=None if leak.source in self._private else self._without_keys(leak.match or ""))
            for leak in leaks
        ]

    def _without_keys(self, text: str) -> str:
        return redact_lookalikes(redact(text, self._keys))


def _contents(documents: Iterable[Document]) -> set[str]:
    # Paths do not count: an empty folder has a new name in every invocation.
    return {mark for document in documents if (mark := document.content or document.problem)}


def _listed_paths(folder: RunFolder, name: str) -> list[str]:
    if not folder.trials_path.exists():
        return []
    with folder.trials_path.open("rb") as file:
        # Other targets may be in flight, so the lines that name no file are not parsed.
        trials = (orjson.loads(line) for line in file if b'"context":["' in line and line.endswith(b"\n"))
        return list(dict.fromkeys(path for t in trials if t["target"] == name for path in t.get("context") or ()))
