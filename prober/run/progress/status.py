"""How far a run has got, seen from outside the process that runs it."""

import os
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import orjson

from prober.store.folder import RunFolder
from prober.store.writer import is_locked

LOG_TAIL_BYTES = 2**20
FOLLOW_FROM_BYTES, FOLLOW_POLL_S = 4096, 0.25


@dataclass(frozen=True)
class TargetStatus:
    done: int
    planned: int
    unavailable: int
    blocked: str | None
    stopped: str | None
    progress: dict[str, Any] | None  # the latest progress event, while it is being probed


@dataclass(frozen=True)
class Status:
    study: str
    state: str  # running, finished or stopped
    targets: dict[str, TargetStatus]


def read_status(folder: RunFolder) -> Status:
    manifest, running = folder.manifest(), is_locked(folder)
    progress = _latest_progress(folder) if running else {}
    plans = {name: sum(record.passes) for name, record in manifest.targets.items()}
    counts: Counter[tuple[str, str]] = Counter()
    if all(progress.get(name, {}).get("planned", 0) == planned for name, planned in plans.items()):
        # The log has every figure, so a run of any size is followed without reading its trials.
        for name, event in progress.items():
            counts[name, "ok"], counts[name, "unavailable"] = event["done"] - event["unavailable"], event["unavailable"]
    else:
        counts.update((trial.get("target"), trial.get("status")) for trial in folder.trials())
    targets = {}
    for name, record in manifest.targets.items():
        done, planned = counts[name, "ok"] + counts[name, "unavailable"], plans[name]
        stopped, latest = record.stop.message if record.stop else None, progress.get(name) if done < planned else None
        targets[name] = TargetStatus(done, planned, counts[name, "unavailable"], record.blocked, stopped, latest)
    abandoned = {name for name, record in manifest.targets.items() if record.stop and record.stop.cause == "early_stop"}
    unfinished = any(target.done < target.planned for name, target in targets.items() if name not in abandoned)
    return Status(manifest.study.name, "running" if running else "stopped" if unfinished else "finished", targets)


def follow_log(folder: RunFolder) -> Iterator[bytes]:
    """The log's last lines, then each new one, for ever. It follows the path, which may come to lead to a new run."""
    following, offset = None, 0
    while True:
        with suppress(FileNotFoundError), folder.log_path.open("rb") as log:
            found = os.fstat(log.fileno())
            if following is None and found.st_size > FOLLOW_FROM_BYTES:
                offset = log.seek(-FOLLOW_FROM_BYTES, os.SEEK_END) + len(log.readline())
            elif following is None or not os.path.samestat(following, found) or found.st_size < offset:
                offset = 0
            following = found
            log.seek(offset)
            for line in log:
                if not line.endswith(b"\n"):
                    break
                offset += len(line)
                yield line
        time.sleep(FOLLOW_POLL_S)


def _latest_progress(folder: RunFolder) -> dict[str, dict[str, Any]]:
    latest: dict[str, dict[str, Any]] = {}
    with suppress(FileNotFoundError), folder.log_path.open("rb") as log:
        log.seek(max(0, log.seek(0, os.SEEK_END) - LOG_TAIL_BYTES))
        for line in log:
            with suppress(orjson.JSONDecodeError, KeyError, TypeError):  # the first line is cut, the last may be
                event = orjson.loads(line)
                if event["event"] == "run.started":
                    latest.clear()
                elif event["event"] == "progress":
                    latest[event["target"]] = event
    return latest
