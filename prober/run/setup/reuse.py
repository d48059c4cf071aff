"""Collecting the trials that a run need not pay for again: its folder's own, then those of earlier folders."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from tempfile import SpooledTemporaryFile
from typing import cast
from weakref import finalize

import orjson

from prober.errors import InputError
from prober.files.text import refusal
from prober.records import Trial
from prober.run.setup.contradiction import Readings, contradiction
from prober.run.setup.earlier import EarlierRun
from prober.run.setup.resume import Finished
from prober.store.folder import read_lines
from prober.store.writer import LINE
from prober.study.packing import IN_MEMORY_BYTES
from prober.study.study import Study
from prober.targets.registry import Prepared
from prober.wording import say


class ReusedTrials:
    """Take folders newest first. All the repeats of a target's sample come from the first folder that has it."""

    def __init__(self, study: Study, targets: Mapping[str, Prepared], limit: int) -> None:
        """Trials are copied only for the first `limit` samples."""
        positions = study.samples.positions
        self._study, self._targets, self._positions, self._limit = study, targets, positions, limit
        self.stored_targets: set[str] = set()  # those with trials in the folder that is resumed, by their names there
        self.finished: dict[str, Finished] = defaultdict(lambda: Finished(len(positions)))
        self.origins: dict[str, list[EarlierRun]] = defaultdict(list)  # by target
        self.outdated: dict[str, str] = {}  # by target, why older answers that it has will not do
        self.other_context: set[str] = set()  # targets that loaded other text for their earlier answers
        self.notices: list[str] = []
        self._taken: dict[str, bytearray] = defaultdict(lambda: bytearray(len(positions)))  # a mark for each row
        self._models: dict[str, set[str | None]] = defaultdict(set)
        self._copies = SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115
        finalize(self, self._copies.close)
        self.copied = False

    def resume(self, run: EarlierRun, *, retrying: bool) -> set[str]:
        """Count the trials of the folder that the run goes on in. Retrying its failures takes its measurement up again.

        Returns the recorded targets whose files no longer hold what was taken from them.
        """
        edited, checks = set(), {name: t.still_holds for name, t in self._targets.items() if t.still_holds}
        old_until = {name: run.old_until(name, reopened=retrying and run.same_samples) for name in run.manifest.targets}
        for path, counted in ((run.folder.trials_path, True), (run.folder.superseded_path, False)):
            for number, trial in enumerate(cast(Iterator[Trial], read_lines(path)), 1):
                try:
                    stored, row = trial["target"], run.rows[trial["source"], trial["sample"]]
                    if row is None or stored not in run.manifest.targets or not _is_sound(trial):
                        raise KeyError
                    self.stored_targets.add(stored)
                    name = run.renamed.get(stored, stored)
                    self._taken[name][row] = True
                    if counted:
                        self.finished[name].add(trial, self._positions[row], old_until[stored])
                        if trial["status"] == "ok":
                            self._models[name].add(trial["model"])
                    if name in checks and name in run.names:
                        run.adapt(trial, name, row)
                        if not checks[name](trial):
                            edited.add(name)
                except (KeyError, TypeError):
                    raise refusal(path, say("reuse.foreign_trial"), say("common.line", number=number)) from None
        for name in self._taken:
            self.origins[name].append(run)
        return edited

    def reserve(self, run: EarlierRun) -> None:
        """Keep older answers out of the trials that a fresh measurement has yet to make."""
        if not run.manifest.fresh or run.question_changes:
            return
        with suppress(InputError, OSError):  # copying from it has told of the damage
            for name in [name for name in run.names if self._gains_from(run, name)]:
                if not self._targets[name].replayed:
                    self.outdated.setdefault(name, say("reuse.why.fresh_begun", folder=run.folder.path))
                    for row in self._planned_rows(run, run.names[name]):
                        self._taken[name][row] = True

    def copy_from(self, run: EarlierRun, names: Sequence[str]) -> None:
        try:
            wanted = {run.names[name]: name for name in names if self._gains_from(run, name)}
            for name in [name for name in wanted.values() if not self._still_holds(run, name)]:
                del wanted[run.names[name]]
            if wanted:
                self._copy(run, wanted)
        except (InputError, OSError) as error:
            self.notices.append(say("reuse.unreadable", error=error))

    def lines(self, passes: Mapping[str, list[int]], *, superseded: bool) -> Iterator[bytes]:
        """The copied trials that lie within these plans."""
        self._copies.seek(0)
        for entry in self._copies:
            head, _, line = entry.partition(b"\0")
            name, repeat, position, set_aside = orjson.loads(head)
            if set_aside == superseded and repeat <= len(passes[name]) and position < passes[name][repeat - 1]:
                yield line

    def _planned_rows(self, run: EarlierRun, stored: str) -> Iterator[int]:
        planned = zip(range(max(run.manifest.targets[stored].passes, default=0)), run.rows.values(), strict=False)
        return (row for _, row in planned if row is not None)

    def _gains_from(self, run: EarlierRun, name: str) -> bool:
        taken = self._taken[name]
        if all(taken):
            return False
        return any(not taken[r] and self._positions[r] < self._limit for r in self._planned_rows(run, run.names[name]))

    def _still_holds(self, run: EarlierRun, name: str) -> bool:
        check = self._targets[name].still_holds
        if check:
            return all(check(trial) for trial, _ in self._offered(run, {run.names[name]: name}))
        if self.origins[name] and (
            counts := contradiction(self._read([run], name), self._read(self.origins[name], name))
        ):
            self.outdated.setdefault(name, say("reuse.why.contradicted", **counts))
            self._taken[name] = bytearray([True]) * len(self._positions)  # what is older still is no better
            return False
        return True

    def _read(self, runs: Sequence[EarlierRun], name: str) -> Readings:
        trials = (each for run in runs for each in self._offered(run, {run.names[name]: name}, taken_too=True))
        return Readings(trials, self._study.spec.label_columns or self._study.spec.questions)

    def _copy(self, run: EarlierRun, wanted: Mapping[str, str]) -> None:
        rows: dict[str, set[int]] = defaultdict(set)
        models: dict[str, set[str | None]] = defaultdict(set)
        old_until = {name: run.old_until(stored) for stored, name in wanted.items()}
        other_version: set[str] = set()
        try:
            for trial, row in self._offered(run, wanted):
                name, position = trial["target"], self._positions[row]
                if trial["status"] == "ok":
                    if self._models[name] and trial["model"] not in self._models[name]:
                        other_version.add(name)
                        continue
                    models[name].add(trial["model"])
                elif self._targets[name].replayed:  # its file may have gained the row
                    continue
                if not self.finished[name].flags(trial["repeat"])[position]:
                    self.finished[name].add(trial, position, old_until[name])
                    rows[name].add(row)
                    self._keep(trial, position, superseded=False)
            for trial, row in self._offered(run, wanted, superseded=True):
                if row in rows.get(trial["target"], ()):
                    self._keep(trial, self._positions[row], superseded=True)
        finally:  # what came before a damaged line is kept
            self.outdated |= dict.fromkeys(other_version, say("reuse.why.version"))
            for name in rows:
                for row in rows[name]:
                    self._taken[name][row] = True
                self._models[name] |= models[name]
                self.origins[name].append(run)

    def _offered(
        self, run: EarlierRun, wanted: Mapping[str, str], *, superseded: bool = False, taken_too: bool = False
    ) -> Iterator[tuple[Trial, int]]:
        path, sources = run.folder.superseded_path if superseded else run.folder.trials_path, self._study.spec.sources
        for number, trial in enumerate(cast(Iterator[Trial], read_lines(path)), 1):
            try:
                source, name = trial["source"], wanted.get(trial["target"])
                if name is None or (row := run.rows[source, trial["sample"]]) is None:
                    continue
                if not taken_too and (self._taken[name][row] or self._positions[row] >= self._limit):
                    continue
                run.adapt(trial, name, row)
                if not _is_sound(trial):
                    raise TypeError
            except (KeyError, TypeError, AttributeError):
                raise refusal(path, say("reuse.foreign_trial"), say("common.line", number=number)) from None
            if run.can_read(source, now_private=sources[trial["source"]].private):
                yield trial, row

    def _keep(self, trial: Trial, position: int, *, superseded: bool) -> None:
        head = orjson.dumps((trial["target"], trial["repeat"], position, superseded))
        self._copies.write(b"%b\0%b" % (head, orjson.dumps(trial, option=LINE)))
        self.copied = True


def _is_sound(trial: Trial) -> bool:
    dated = trial["repeat"] >= 1 and trial["finished_at"] >= 0 and isinstance(trial["model"], str | None)
    return dated and (trial["status"] == "unavailable" or (trial["status"] == "ok" and bool(trial["answers"])))
