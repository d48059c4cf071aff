"""The labels given through `prober label`, kept beside the study so that every later run has them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any, NamedTuple

import orjson
from filelock import FileLock

from prober.files.text import refusal
from prober.records import Label, Sample
from prober.store.chosen import ChosenLabel, write_chosen
from prober.store.folder import RunFolder, read_lines
from prober.store.privacy import hide
from prober.store.writer import Journal
from prober.study.states import state_key
from prober.study.study import Study
from prober.wording import say


class GivenLabel(NamedTuple):
    """What a person said of one question; the fields mean what they do in `ChosenLabel`."""

    right: list[Label]
    wrong: list[Label]
    complete: bool


UNSURE = GivenLabel([], [], complete=False)


def text_digest(sample: Sample) -> str:
    """A label belongs to a text, so it holds for the text's copies and wherever the row moves."""
    return sha256(orjson.dumps((state_key(sample.state), sample.options))).hexdigest()[:32]


class LabelStore:
    """A file that only grows. The last line about a text and a question counts, and one with no `right` withdraws."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self.path = study.path.with_suffix(".labels") / "labels.jsonl"
        self.given: dict[tuple[str, str], GivenLabel] = {}  # by text digest and question
        self._ids: dict[str, tuple[str, str]] = {}
        self._size = 0
        self.refresh()

    def refresh(self) -> bool:
        """Whether another process had added to the file."""
        if (size := self.path.stat().st_size if self.path.exists() else 0) == self._size:
            return False
        self.given.clear()
        for number, line in enumerate(read_lines(self.path), 1):
            try:
                self._take(line)
            except (KeyError, TypeError):
                raise refusal(self.path, say("labels.damaged"), say("common.line", number=number)) from None
        self._size = size
        return True

    def add(self, entries: Iterable[tuple[Sample, str, GivenLabel | None]]) -> None:
        """Returns once they are on disk."""
        now = datetime.now(UTC).isoformat(timespec="seconds")
        lines = [
            {"source": sample.source, "sample": sample.id, "text": text_digest(sample), "question": question, "at": now}
            | (label._asdict() if label else {})
            for sample, question, label in entries
        ]
        self._make_folder()
        with FileLock(self.path.with_name(".lock")), closing(Journal(self.path)) as journal:
            self.refresh()
            journal.append(b"".join(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE) for line in lines))
            journal.sync()
            self._size = self.path.stat().st_size
        for line in lines:
            self._take(line)

    def chosen(self, rows: "RunRows") -> Iterator[ChosenLabel]:
        """As the run folder keeps them. A label in the source wins, and one for an option that is gone is left out."""
        spec = self._study.spec
        for (text, name), (right, wrong, complete) in self.given.items():
            question = spec.questions.get(name)
            if name not in spec.label_columns or question is None or not all(map(question.accepts, right)):
                continue
            for position, private, labelled in rows.with_text(text, self._ids[text]):
                if name not in labelled:
                    kept = ([hide(question, v) for v in values] if private else values for values in (right, wrong))
                    yield ChosenLabel(position, name, next(kept), next(kept), complete)

    def _take(self, line: dict[str, Any]) -> None:
        key = line["text"], line["question"]
        self._ids[line["text"]] = line["source"], line["sample"]
        if "right" in line:
            self.given[key] = GivenLabel(list(line["right"]), list(line["wrong"]), bool(line["complete"]))
        else:
            self.given.pop(key, None)

    def _make_folder(self) -> None:
        private = any(source.private for source in self._study.spec.sources.values())
        self.path.parent.mkdir(exist_ok=True)
        if private:  # a typed label can repeat its sample
            self.path.parent.chmod(0o700)
        ignored = self.path.with_name(".gitignore")
        if private or not ignored.exists():
            ignored.write_text("*\n" if private else ".lock\n")


class RunRows:
    """Where the study's samples are in a run folder."""

    def __init__(self, study: Study, folder: RunFolder) -> None:
        self._samples = study.samples
        self.positions = {(row["source"], row["sample"]): at for at, row in enumerate(read_lines(folder.labels_path))}
        self._in_study = [0] * len(self.positions)
        self._facts: dict[int, tuple[int, bool, tuple[str, ...]]] = {}
        self._by_text: dict[str, list[int]] = defaultdict(list)
        for place, sample in enumerate(study.samples):
            position = self.positions[sample.source, sample.id]
            self._in_study[position] = place
            self._facts[position] = position, study.spec.sources[sample.source].private, tuple(sample.labels)
            self._by_text[text_digest(sample)].append(position)

    def __getitem__(self, position: int) -> Sample:
        return self._samples[self._in_study[position]]

    def __len__(self) -> int:
        return len(self._in_study)

    def with_text(self, text: str, key: tuple[str, str]) -> list[tuple[int, bool, tuple[str, ...]]]:
        """Each such row's position, whether it is private, and the questions that its source labels."""
        positions = self._by_text.get(text, [])
        # Sending other columns changes every text. An id still finds the row then, unless it is a row number.
        if not positions and not key[1].isdecimal() and key in self.positions:
            positions = [self.positions[key]]
        return [self._facts[position] for position in positions]


def copy_to_run(study: Study, folder: RunFolder) -> None:
    """Call it once the folder's samples are stored, since the copy names samples by their rows there."""
    store = LabelStore(study)
    write_chosen(folder, store.chosen(RunRows(study, folder)) if store.given else [])
