"""Storing what a target has in front of it, so that the question can be answered whatever happens to the files."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import orjson

from prober import __version__
from prober.guard.context.documents import Document, material_of, read_listed
from prober.guard.context.launch import context_of, launch_of, load_context
from prober.guard.context.prompts import prompts_of, wording_of
from prober.guard.context.redaction import possible_answers, storable, without_keys, without_private_text
from prober.guard.context.snapshot import PHRASE_DIGEST_CHARS, ContextSnapshot, questions_path, snapshot_path
from prober.guard.leaks.nearness import SEEN, is_free
from prober.guard.leaks.quotations import LINES_AFTER
from prober.guard.leaks.search import Leak, Search
from prober.secrets import secrets_in
from prober.store.folder import RunFolder
from prober.store.privacy import hide
from prober.study.context import Context
from prober.study.home import key_id
from prober.study.study import Study

MAX_PHRASES = 200_000  # of one file

Row = tuple[str, str]  # a source and a sample


def record_evidence(
    study: Study, name: str, folder: RunFolder, secrets: Iterable[str] = (), cwd: Path | None = None
) -> None:
    """Call it before a target's first request and after its last. It repeats no search that it has made."""
    _Recorder(study, folder, secrets).record(name, asking=True, cwd=cwd)


def refresh_evidence(study: Study, folder: RunFolder, secrets: Iterable[str] = ()) -> None:
    """Call it when a run is opened, once its manifest is saved: for new samples, labels and declarations."""
    recorder = _Recorder(study, folder, secrets)
    for name in study.spec.targets:
        recorder.record(name, asking=False)


def carry_evidence(
    name: str, earlier: RunFolder, folder: RunFolder, rows: Mapping[Row, Row], earlier_name: str | None = None
) -> None:
    """Take along the evidence of reused answers. `rows` has what each earlier sample is called now."""

    def renamed(leaks: list[Leak]) -> list[Leak]:
        return [leak._replace(source=row[0], sample=row[1]) for leak in leaks if (row := rows.get(leak[:2]))]

    old = ContextSnapshot.read(snapshot_path(earlier, earlier_name or name))
    old.own_leaks, old.hidden_leaks = renamed(old.own_leaks), renamed(old.hidden_leaks)
    stored = ContextSnapshot.read(snapshot_path(folder, name))
    stored.include(old)
    stored.snapshots += [each for each in old.snapshots if _contents(each) not in map(_contents, stored.snapshots)]
    stored.listed = old.listed | stored.listed
    stored.declared, stored.declaration = stored.declared or old.declared, old.declaration
    stored.key_id, stored.searched = old.key_id, None
    stored.write(snapshot_path(folder, name))


def context_differs(study: Study, name: str, earlier: RunFolder, earlier_name: str | None = None) -> bool:
    """Whether a target would now load other text than it did for its earlier answers."""
    target = study.spec.targets[name]
    stored = ContextSnapshot.read(snapshot_path(earlier, earlier_name or name))
    known = [snapshot for snapshot in stored.snapshots if material_of(snapshot) is not None]
    if not known or target.traits.replayed or (declared := context_of(target)) is None:
        return False
    if stored.declaration not in (None, _name_of(declared)):  # declaring more costs no new run
        return False
    now = _contents(load_context(declared, launch_of(study, target)))
    return any(_contents(snapshot) != now for snapshot in known)


class _Recorder:
    def __init__(self, study: Study, folder: RunFolder, secrets: Iterable[str]) -> None:
        self._study, self._folder, self._questions = study, folder, study.spec.questions
        environments = (launch_of(study, target).env for target in study.spec.targets.values())
        self._keys = {*secrets, *(key for environment in environments for key in secrets_in(environment))}
        self._private = {name for name, source in study.spec.sources.items() if source.private}
        self._free = [question for question in self._questions.values() if is_free(question) and self._private]
        self._search = Search(self._questions, study.samples)
        manifest = folder.manifest()
        # Only a free answer is looked for by its label.
        labels = manifest.labels_sha256 if any(map(is_free, self._questions.values())) else None
        self._rows = labels, [(source.count, source.states_sha256) for source in manifest.sources.values()]
        self._own: dict[tuple[str, str], list[Leak]] = {}  # by a prompt's path and text

    def record(self, name: str, *, asking: bool, cwd: Path | None = None) -> None:
        target = self._study.spec.targets[name]
        launch = launch_of(self._study, target, cwd)
        if not target.traits.replayed:
            wording = ContextSnapshot.read(questions_path(self._folder))
            asked = wording_of(self._questions)
            if wording.searched != self._digest(asked):  # they cannot have changed since they were answered
                self._store(ContextSnapshot(), questions_path(self._folder), asked, [])

        path = snapshot_path(self._folder, name)
        answered = target.traits.replayed or next(self._trials(name), None) is not None
        stored = ContextSnapshot.read(path)
        prompts = list(prompts_of(name, target, launch))
        # What no answer rests on is no evidence, so a fault that is mended before the first request leaves no mark.
        if not answered and stored.searched != self._digest(prompts):
            stored = ContextSnapshot()
        declared = None if target.traits.sees_only_request else context_of(target)
        loaded = [] if declared is None else load_context(declared, launch)
        if declared is not None:
            _add_snapshot(stored, declared, loaded, answered=answered, watched=asking and not target.traits.replayed)
        for listed in self._listed_paths(name) if target.traits.replayed else ():
            documents = list(read_listed([Path(listed)]))
            loaded += documents
            if material_of(stored.listed.get(listed)) is None:
                stored.listed[listed], stored.searched = documents, None
        self._store(stored, path, prompts, loaded, name)

    def _digest(self, prompts: list[Document]) -> str:
        key = key_id() if self._free else None
        return hashlib.sha256(
            repr((__version__, self._rows, key, [each.text for each in prompts])).encode()
        ).hexdigest()

    def _store(
        self, stored: ContextSnapshot, path: Path, prompts: list[Document], loaded: list[Document], name: str = ""
    ) -> None:
        """Search for whatever scoring will not be able to see, and then write the texts as they may be kept."""
        searched = self._digest(prompts)
        if stored.searched != searched:
            self._check_key(stored)
            prompts = [each.holding(each.text) for each in prompts if each.text.strip()]
            stored.prompts = list({(d.path, d.content): d for d in stored.prompts + prompts}.values())
            own = self._in_prompts(stored.prompts)
            if examples := self._study.examples.get(name):
                own += self._search.in_examples(examples, f"targets.{name}.examples")
            # A file that is still what it was can be searched whole, with the lines that were not stored.
            whole = {(each.path, each.content): each for each in loaded}
            context = list(dict.fromkeys(whole.get((each.path, each.content), each) for each in stored.documents))
            kept = self._storable([*stored.prompts, *context])
            edited = {each.path for each in context if kept[each.path, each.content].text != each.text}
            hidden = self._search.in_documents([d for d in context if self._private or d.path in edited], own=False)
            hidden = [leak for leak in hidden if leak.source in self._private or leak.where in edited]
            phrases = self._phrases(context, stored.prompts, own) if self._free else {}
            stored.include(ContextSnapshot(own_leaks=self._safe(own), hidden_leaks=self._safe(hidden), phrases=phrases))
            for group in (stored.prompts, *stored.snapshots, *stored.listed.values()):
                group[:] = [replace(each, text=kept[each.path, each.content].text, modified=None) for each in group]
            stored.searched = searched
        stored.write(path)

    def _in_prompts(self, prompts: list[Document]) -> list[Leak]:
        """The first search takes in every prompt of the study, since its cost is in reading the samples."""
        if prompts and not self._own:
            targets = self._study.spec.targets.items()
            others = (
                each for name, target in targets for each in prompts_of(name, target, launch_of(self._study, target))
            )
            self._search_prompts({each.path: each for each in (*others, *prompts)}.values())
        for each in prompts:
            if (each.path, each.text) not in self._own:
                self._search_prompts([each])
        return [leak for each in prompts for leak in self._own[each.path, each.text]]

    def _search_prompts(self, prompts: Collection[Document]) -> None:
        leaks = self._search.in_documents(list(prompts), own=True)
        self._own |= {(each.path, each.text): [leak for leak in leaks if leak.where == each.path] for each in prompts}

    def _check_key(self, stored: ContextSnapshot) -> None:
        """Digests under another user's key match nothing, so what was found with them stands as it is."""
        if self._free and stored.key_id not in (None, key_id()):
            for leaks in (stored.own_leaks, stored.hidden_leaks):
                leaks[:] = [leak._replace(value=None) if self._is_digest(leak) else leak for leak in leaks]
        stored.key_id = key_id() if self._free else None

    def _is_digest(self, leak: Leak) -> bool:
        return leak.source in self._private and is_free(self._questions[leak.question]) and leak.value != SEEN

    def _storable(self, documents: list[Document]) -> dict[tuple[str, str | None], Document]:
        texts = [document.text for document in documents]
        if self._private and any(texts):
            private = (sample for sample in self._study.samples.in_file_order() if sample.source in self._private)
            texts = without_private_text(documents, private, self._questions)
        pairs = zip(documents, texts, strict=True)
        return {(each.path, each.content): storable(replace(each, text=text), self._keys) for each, text in pairs}

    def _safe(self, leaks: Iterable[Leak]) -> list[Leak]:
        safe = []
        for leak in leaks:
            if self._is_digest(leak):
                leak = leak._replace(value=str(hide(self._questions[leak.question], leak.value or "")))
            if leak.source in self._private:
                leak = leak._replace(match=None)
            elif leak.match and (match := without_keys(leak.match, self._keys)) != leak.match:
                leak = leak._replace(match=match, value=None)
            safe.append(leak)
        return safe

    def _phrases(
        self, context: Sequence[Document], prompts: Sequence[Document], own: Sequence[Leak]
    ) -> dict[str, dict[str, list[int]]]:
        """Of all the context, and of the lines of a prompt that follow a private sample."""
        quoted = (leak for leak in own if leak.value == SEEN and leak.source in self._private)
        beside = {(leak.where, (leak.line or 0) + step) for leak in quoted for step in range(LINES_AFTER + 1)}
        phrases: dict[str, dict[str, list[int]]] = defaultdict(dict)
        for document in (*context, *prompts):
            answers = (
                (number, hide(question, answer))
                for number, line in enumerate(document.text.split("\n"), 1)
                if document in context or (document.path, number) in beside
                for question in self._free
                for answer in possible_answers(line, question)
            )
            for number, digest in islice(answers, MAX_PHRASES):
                lines = phrases[document.path].setdefault(str(digest)[:PHRASE_DIGEST_CHARS], [])
                lines += [number] * (number not in lines[-1:])
        return phrases

    def _listed_paths(self, name: str) -> list[str]:
        trials = self._trials(name, b'"context":["')
        return list(dict.fromkeys(path for trial in trials for path in trial.get("context") or ()))

    def _trials(self, name: str, mark: bytes = b"") -> Iterator[dict[str, list[str]]]:
        """A target's answered trials. Others may be in flight, so only the lines with `mark` are parsed."""
        if self._folder.trials_path.exists():
            mark = mark or orjson.dumps(name)
            with self._folder.trials_path.open("rb") as file:
                trials = (orjson.loads(line) for line in file if mark in line and line.endswith(b"\n"))
                yield from (trial for trial in trials if trial["target"] == name and trial["status"] == "ok")


def _add_snapshot(
    stored: ContextSnapshot, declared: Context, loaded: list[Document], *, answered: bool, watched: bool
) -> None:
    """Only a reading beside a request shows a change. A later one adds what was not known, and takes nothing away."""
    unreadable = all(material_of(snapshot) is None for snapshot in stored.snapshots)
    redeclared = stored.declaration != _name_of(declared) and (stored.declaration or stored.snapshots == [[]])
    stored.declaration = _name_of(declared)
    if _contents(loaded) in map(_contents, stored.snapshots):
        return
    if not answered:
        stored.snapshots, stored.hidden_leaks, stored.phrases, stored.declared = (
            [loaded],
            [],
            {},
            declared in ("none", []),
        )
    elif watched and stored.snapshots:
        stored.snapshots.append(loaded)
    elif unreadable or redeclared:
        read = ({each.path: each for each in snapshot if not each.problem} for snapshot in stored.snapshots or [[]])
        stored.snapshots = [list(({each.path: each for each in loaded} | then).values()) for then in read]
        stored.declared = not watched or declared in ("none", [])
    else:
        return
    stored.searched = None


def _name_of(declared: Context) -> str:
    return hashlib.sha256(repr(declared).encode()).hexdigest()[:16]


def _contents(documents: Iterable[Document]) -> set[str]:
    # Paths do not count: an empty folder has a new name in every invocation.
    return {mark for document in documents if (mark := document.content or document.problem)}
