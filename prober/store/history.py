"""history.json: what had been seen of a study before its present form, carried from folder to folder.

A position is a sample's row in labels.jsonl.
"""

import mmap
import time
from datetime import UTC, datetime

import orjson
from pydantic import BaseModel, Field, ValidationError

from prober.records import Label
from prober.store.folder import RunFolder, damage
from prober.store.manifest import Manifest
from prober.study.targets import TRAITS


class Look(BaseModel, defer_build=True):
    """One set of candidates, judged on one set of test rows. Measuring it afresh is the same look."""

    candidates: dict[str, str] = {}  # by name, a digest of its model and wording
    rows: int = 0
    rows_digest: str = ""
    pilot: bool = False  # `--limit` left rows out, so it could adopt nothing
    date: str = ""


class LabelChange(BaseModel, defer_build=True):
    position: int
    question: str
    first: Label  # as it stood when the row's answers were first seen, or as it first came after that
    now: Label | None


class History(BaseModel, defer_build=True):
    earlier_looks: list[Look] = []  # oldest first
    look: Look = Field(default_factory=Look)  # this folder's
    # By candidate, the positions that an earlier wording had answered when this wording was first run.
    tuned_on: dict[str, list[int]] = {}
    # Each row whose text an earlier row has too, with the first such row.
    copies: list[tuple[int, int]] = []
    label_changes: list[LabelChange] = []
    late_labels: int = 0  # labels that came after their rows' answers
    seen_rows: int = 0  # answers may have been seen for the rows before this position

    def look_of(self, candidate: str) -> tuple[int, int]:
        """The look in which it first met these rows, from 0, and how many candidates did so then. Pilots are free."""
        looks = [*(look for look in self.earlier_looks if not look.pilot), self.look]
        met: set[str] = set()
        for at, look in enumerate(looks):
            if look.rows_digest == self.look.rows_digest:
                new = set(look.candidates.values()) - met
                if self.look.candidates.get(candidate) in new:
                    return at, len(new)
                met |= new
        return len(looks) - 1, max(1, len(self.look.candidates))


def read_history(folder: RunFolder) -> History:
    """Empty for a format 1 folder, which is judged as it was then."""
    path = folder.history_path
    try:
        return History.model_validate_json(path.read_bytes()) if path.exists() else History()
    except ValidationError as error:
        raise damage(path, error) from None


def answer_dates(folder: RunFolder, manifest: Manifest) -> tuple[str, str]:
    """When the oldest and the newest answer were given. Replayed files count only if nothing else answered."""
    if not folder.trials_path.exists() or not folder.trials_path.stat().st_size:
        return manifest.sittings[0].started, manifest.sittings[-1].started
    times: dict[bool, list[str]] = {True: [], False: []}
    with folder.trials_path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as lines:
        end = lines.rfind(b"\n")
        for name, record in manifest.targets.items():
            # A target's reused lines come first and its new ones are appended, so two lines tell the rest.
            start = b'{"target":%b,' % orjson.dumps(name)
            found = (at for at in (lines.find(start, 0, end), lines.rfind(start, 0, end)) if at >= 0)
            moments = (orjson.loads(lines[at : lines.find(b"\n", at)]).get("finished_at") for at in found)
            known = [iso_time(moment) for moment in moments if isinstance(moment, int | float) and 0 <= moment < 2**37]
            times[not TRAITS[record.kind].replayed] += known + (
                [record.reused.first, record.reused.last] if record.reused else []
            )
    dates = times[True] or times[False] or [manifest.sittings[0].started, manifest.sittings[-1].started]
    return min(dates), max(dates)


def now() -> str:
    return iso_time(time.time())


def iso_time(unix_time: float) -> str:
    return datetime.fromtimestamp(unix_time, UTC).isoformat(timespec="seconds")
