"""Noticing a field of the state that gives a label away."""

from collections.abc import Iterator
from contextlib import suppress

from prober.files.rows import column_key, find
from prober.records import Label, Sample
from prober.study.cells import CellError, read_label
from prober.study.spec import Settings
from prober.study.states import leaves

# Fewer matches than this can be chance, unless the field is named like the label too.
CONVINCING_ROWS = 20


class LabelTwins:
    """Suspects come from a question's first labelled sample, and the first mismatch clears each."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._watched = list(settings.label_columns)
        self._suspects: dict[str, list[str]] = {}
        self._labels: dict[str, list[Label]] = {name: [] for name in self._watched}

    def see(self, sample: Sample) -> None:
        for name in self._watched:
            if (label := sample.labels.get(name)) is None:
                continue
            if name in self._suspects:
                fields = ((path, find(sample.state, path)) for path in self._suspects[name])
                self._suspects[name] = [path for path, cell in fields if self._gives(name, cell, label)]
            else:
                self._suspects[name] = [path for path, cell in leaves(sample.state) if self._gives(name, cell, label)]
            if not self._suspects[name]:
                self._watched = [other for other in self._watched if other != name]
            elif len(seen := self._labels[name]) < CONVINCING_ROWS or label != seen[0]:
                seen.append(label)

    def found(self) -> Iterator[tuple[str, str, bool]]:
        """Each such field, its question, and whether its name shows that it is the label itself."""
        for name, paths in self._suspects.items():
            seen = self._labels[name]
            label_name = column_key(self._settings.label_columns[name].rpartition(".")[2])
            for path in paths:
                certain = "." in path and column_key(path.rpartition(".")[2]) == label_name
                if certain or (len(seen) >= CONVINCING_ROWS and seen.count(seen[0]) < len(seen)):
                    yield path, name, certain

    def _gives(self, name: str, cell: object, label: Label) -> bool:
        with suppress(CellError):
            return cell is not None and read_label(self._settings.questions[name], cell) == label
        return False
