"""Where things are in a run folder, and how to read them while a run may still be writing."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import orjson
from pydantic import ValidationError

from prober.errors import InputError
from prober.files.text import refusal, replace_file
from prober.records import Trial
from prober.store.formats import upgrade_manifest
from prober.store.manifest import FORMAT, Manifest
from prober.wording import say


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def manifest_path(self) -> Path:
        return self.path / "manifest.json"

    @property
    def labels_path(self) -> Path:
        """{source, sample, labels, stratum, cluster, tags} for every sample, in the order in which they are sent."""
        return self.path / "labels.jsonl"

    @property
    def states_path(self) -> Path:
        """{source, sample, state, options} for every sample that is not private, in the same order."""
        return self.path / "states.jsonl"

    @property
    def digests_path(self) -> Path:
        """{source, sample, digest} for every private sample: a keyed digest in place of its state and options."""
        return self.path / "digests.jsonl"

    @property
    def update_path(self) -> Path:
        """New files, complete, that are being moved into place. Until they all are, the folder cannot be read."""
        return self.path / ".update"

    @property
    def history_path(self) -> Path:
        return self.path / "history.json"

    @property
    def trials_path(self) -> Path:
        return self.path / "trials.jsonl"

    @property
    def superseded_path(self) -> Path:
        """The unavailable trials that `--retry-unavailable` set aside. Their tokens were still paid for."""
        return self.path / "superseded.jsonl"

    @property
    def log_path(self) -> Path:
        return self.path / "log.jsonl"

    @property
    def context_path(self) -> Path:
        """A folder of the guard's evidence: what each target had in front of it."""
        return self.path / "context"

    @property
    def report_paths(self) -> list[Path]:
        """What `prober report` derives from the rest."""
        return [self.path / name for name in ("report.html", "report.md", "thresholds.json")]

    @property
    def derived_paths(self) -> list[Path]:
        """The reports, and a large run's parsed trials. None may outlive the trials that it was made from."""
        return [*self.report_paths, self.path / "parsed.zip"]

    @property
    def lock_path(self) -> Path:
        return self.path / "run.lock"

    def exists(self) -> bool:
        return self.manifest_path.is_file()

    def manifest(self) -> Manifest:
        if self.update_path.exists():
            raise refusal(self.path, say("store.being_updated"))
        if not self.exists():
            raise refusal(self.path, say("store.not_a_run"))
        try:
            stored = orjson.loads(self.manifest_path.read_bytes())
            if isinstance(stored, dict) and stored.get("format", FORMAT) not in range(1, FORMAT + 1):
                raise refusal(self.manifest_path, say("store.newer", known=FORMAT, found=stored["format"]), "format")
            manifest = Manifest.model_validate(stored)
            if manifest.format < FORMAT:
                upgrade_manifest(manifest)
            return manifest
        except orjson.JSONDecodeError as error:
            place = say("common.line", number=error.lineno)
            raise refusal(self.manifest_path, say("store.not_json"), place) from None
        except ValidationError as error:
            raise damage(self.manifest_path, error) from None

    def save_manifest(self, manifest: Manifest) -> None:
        replace_file(self.manifest_path, [manifest.model_dump_json(indent=1).encode(), b"\n"])

    def labels_sha256(self) -> str:
        """The digest of labels.jsonl as it is now. Line ends do not count, since git may rewrite them."""
        digest = hashlib.sha256()
        with self.labels_path.open("rb") as file:
            while block := file.read(2**20):
                digest.update(block.replace(b"\r", b""))
        return digest.hexdigest()

    def trials(self) -> Iterator[Trial]:
        return cast(Iterator[Trial], read_lines(self.trials_path))


def damage(path: Path, error: ValidationError) -> InputError:
    first = error.errors()[0]
    return refusal(path, say("store.damaged", cause=first["msg"]), ".".join(map(str, first["loc"])))


def read_lines(path: Path) -> Iterator[dict[str, Any]]:
    """The finished lines of one of our own JSONL files. A last line with no end is still being written, or torn."""
    if not path.exists():
        return
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if not line.endswith(b"\n") or line.isspace():
                continue
            try:
                row = orjson.loads(line)
            except orjson.JSONDecodeError:
                row = None
            if not isinstance(row, dict):
                raise refusal(path, say("store.not_an_object"), say("common.line", number=number))
            yield row
