"""Puts each trial on disk, and knows when what has been kept, or could not be, means that a target should stop."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from operator import itemgetter

import orjson

from prober.files.text import owner_only, replace_file
from prober.records import Trial
from prober.run.early_stop import EarlyStopper
from prober.run.setup.opening import OpenRun
from prober.store.manifest import Stop
from prober.store.writer import LINE, Journal
from prober.targets.base import Failure, Request
from prober.wording import say

# Samples by which one of two rivals may lead. Unchecked, a quick candidate would finish before the pairs were in.
MAX_LEAD = 16


class Keeper:
    def __init__(self, run: OpenRun, names: list[str]) -> None:
        self.taken = dict.fromkeys(names, 0)  # trials begun, by the targets that are still sending
        self.disk_stop: Stop | None = None
        self.early_stopper = EarlyStopper(run, names) if run.options.early_stop else None
        self._run = run

    def keep(self, trial: Trial) -> bool:
        """False if it could not be written, and so stays pending."""
        line = self._run.keys.line(trial)
        try:
            self._run.trials.append(line)
        except OSError as error:
            self.disk_failed(error)
            try:
                self._run.trials.append(line)
            except OSError:
                return False
        if self.early_stopper:
            self.early_stopper.see(trial)
        return True

    def keep_spending(self, attempts: list[Trial]) -> None:
        """Paid attempts that made no trial."""
        folder = self._run.folder
        folder.superseded_path.touch(folder.trials_path.stat().st_mode & 0o666)
        with closing(Journal(folder.superseded_path)) as journal:
            journal.append(b"".join(map(self._run.keys.line, attempts)))

    def withdraw_cut(self, name: str, cut: Failure) -> int:
        """Makes unavailable, and counts, the answers to prompts that were cut before the server's limit was known."""
        folder, limit = self._run.folder, cut.usage.input_tokens if cut.usage else None

        def tokens_read(trial: Trial) -> int:
            return (trial["input_tokens"] or 0) if (trial["target"], trial["status"]) == (name, "ok") else 0

        counts = [(tokens_read(trial), trial["attempts"]) for trial in folder.trials()]
        count = sum(tokens == limit for tokens, _ in counts)
        # A server that once read more than this has no such limit. Several attempts add up, and so show nothing.
        if not limit or not count or any(tokens > limit and attempts == 1 for tokens, attempts in counts):
            return 0

        changes = {"status": "unavailable", "reason": cut.reason, "model": None, "answers": None, "latency_ms": None}
        self._revise(lambda trial: tokens_read(trial) == limit, changes)
        return count

    def withdraw_latency(self, name: str, requests: Iterable[Request]) -> None:
        keys = {(name, request.source, request.sample, request.repeat) for request in requests}
        key_of = itemgetter("target", "source", "sample", "repeat")
        self._revise(lambda trial: key_of(trial) in keys, {"latency_ms": None})

    def _revise(self, chosen: Callable[[Trial], bool], changes: Mapping[str, object]) -> None:
        folder = self._run.folder
        trials = ({**trial, **changes} if chosen(trial) else trial for trial in folder.trials())
        lines = (orjson.dumps(trial, option=LINE) for trial in trials)
        replace_file(folder.trials_path, lines, private=owner_only(folder.trials_path))

    def stop_for(self, name: str) -> Stop | None:
        return self.disk_stop or (self.early_stopper.stops.get(name) if self.early_stopper else None)

    def must_wait(self, name: str) -> bool:
        if self.early_stopper is None:
            return False
        rivals = (rival for rival in self.early_stopper.rivals[name] if rival in self.taken)
        return any(self.taken[name] > self.taken[rival] + MAX_LEAD for rival in rivals)

    def disk_failed(self, error: OSError) -> None:
        self._run.reserve.release()
        self.disk_stop = self.disk_stop or Stop(cause="disk", message=say("run.stop.disk", cause=error.strerror))

    def check_folder(self) -> None:
        """Writing to a deleted file raises no error."""
        try:
            self._run.folder.trials_path.stat()
        except FileNotFoundError:
            self.disk_stop = self.disk_stop or Stop(cause="disk", message=say("run.stop.deleted"))
        except OSError as error:
            self.disk_failed(error)

    async def sync(self) -> None:
        """Make the trials safe from a power cut. A network file system may report a full disk only now."""
        try:
            await asyncio.to_thread(self._run.trials.sync)
        except OSError as error:
            self.disk_failed(error)
