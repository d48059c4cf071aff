"""What an invocation will do: its folder, the answers that it reuses, and the requests that are left to send.

Nothing is written here, so `prober check` tells exactly what `prober run` would do.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from prober.errors import InputError, Problem
from prober.files.text import refusal
from prober.guard.context.recorder import context_differs
from prober.run.options import RunOptions
from prober.run.setup.earlier import EarlierRun
from prober.run.setup.history import HistoryBuilder
from prober.run.setup.matching import SampleMatcher
from prober.run.setup.readiness import passes_of, prepare_targets
from prober.run.setup.recording import ManifestBuilder
from prober.run.setup.reuse import ReusedTrials
from prober.store.folder import RunFolder
from prober.store.history import History
from prober.store.manifest import Manifest
from prober.store.search import named_folders, new_folder, runs_of
from prober.store.writer import claimed
from prober.study.study import Study
from prober.targets.registry import Prepared, prepare
from prober.wording import say


@dataclass(frozen=True)
class RunPlan:
    study: Study  # with its samples in the folder's order
    options: RunOptions
    prepared: Mapping[str, Prepared]  # the selected targets
    folder: RunFolder
    resumed: EarlierRun | None  # the folder as it is now, unless it is new
    earlier: list[EarlierRun]  # the study's folders, newest first
    trials: ReusedTrials
    manifest: Manifest
    history: History
    matcher: SampleMatcher
    notices: list[str]

    @property
    def passes(self) -> list[int]:
        return passes_of(self.study, self.options)

    @property
    def ready(self) -> list[str]:
        return [name for name, target in self.prepared.items() if not target.blocked]

    def have(self, name: str) -> int:
        """How many of the trials that this invocation plans need no request."""
        return self.trials.finished[name].count(self.passes)


def plan_run(study: Study, options: RunOptions) -> RunPlan:
    """Raises InputError."""
    return _Planner(study, options).plan()


class _Planner:
    def __init__(self, study: Study, options: RunOptions) -> None:
        self._study, self._options = study, options
        self._prepared = prepare_targets(study, options)
        self._targets = dict(self._every_target())
        self._matcher = SampleMatcher(study)
        self._notices: list[str] = []
        self._earlier: list[EarlierRun] = []
        self._stale: set[tuple[Path, str]] = set()  # folders, each with a target whose answers there will not do

    def _every_target(self) -> Iterator[tuple[str, Prepared]]:
        """A target that this invocation leaves out is still the other half of a comparison."""
        for name in self._study.spec.targets:
            with suppress(InputError):
                yield name, self._prepared.get(name) or prepare(self._study, name)

    def plan(self) -> RunPlan:
        options, out = self._options, self._options.out
        # Another run may point results/latest elsewhere while this one writes.
        folder = RunFolder(out.resolve() if out.is_symlink() else out) if out else self._unfinished_folder()
        if folder:
            _finish_update(folder)
        if not options.stage:
            self._earlier = [self._read(*run) for run in runs_of(self._study, options.results)]
            # The newest is needed in any case. Older ones are read only if they may have what it lacks.
            while self._earlier and not self._is_readable(self._earlier[0]):
                del self._earlier[0]
        if out and folder and folder.exists():
            return self._in_named_folder(folder)
        if out or options.fresh:
            return self._finish(folder, None, *self._begin(self._parent()))
        while True:
            plan = self._in_default_folder(folder)
            if not (stale := set(self._with_other_context(plan))):
                return plan
            self._stale |= stale

    def _read(self, folder: RunFolder, manifest: Manifest) -> EarlierRun:
        return EarlierRun(folder, manifest, self._study, self._targets, self._matcher)

    def _is_readable(self, run: EarlierRun) -> bool:
        try:
            return run.history is not None and bool(run.rows)
        except (InputError, OSError) as error:
            self._notices.append(say("reuse.unreadable", error=error))
            return False

    def _unfinished_folder(self) -> RunFolder | None:
        """The newest, if it is still being set up, when its lock will refuse us, or was killed at that."""
        for path in named_folders(self._options.results, self._study.spec.name)[:1]:
            folder = RunFolder(path)
            _finish_update(folder)
            if not folder.exists() and not folder.trials_path.exists():
                return None if self._options.fresh else folder
            try:
                folder.manifest()
            except InputError as error:
                self._notices.append(say("reuse.unreadable", error=error))
        return None

    def _parent(self) -> EarlierRun | None:
        """The folder whose order and history a new one carries on."""
        runs = sorted(self._earlier, key=lambda run: run.study_file != self._study.path)
        related = (run for run in runs if run.shares_a_question and self._is_readable(run))
        return next((run for run in related if any(row is not None for row in run.seen_rows.values())), None)

    def _begin(self, parent: EarlierRun | None) -> tuple[EarlierRun | None, Study, ReusedTrials]:
        """Samples keep their stored order, and new ones follow in the seeded order."""
        study = self._study
        if parent and parent.manifest.study.seed == study.spec.seed:
            first = (row for row in parent.seen_rows.values() if row is not None)
            study = replace(study, samples=study.samples.starting_with(first))
        limit = passes_of(study, self._options)[0]
        return parent, study, ReusedTrials(study, self._targets, limit)

    def _in_named_folder(self, folder: RunFolder) -> RunPlan:
        """It takes no answer from another folder, and loses none of its own."""
        if self._options.fresh:
            raise refusal(folder.path, say("reuse.fresh_needs_new_folder"))
        run = self._read(folder, folder.manifest())
        if not (conflicts := list(dict.fromkeys(run.conflicts()))):
            parent, study, trials = self._begin(run)
            conflicts = list(self._resume(run, trials))
            if not conflicts:
                self._earlier = [run, *(r for r in self._earlier if not r.folder.path.samefile(folder.path))]
                return self._finish(folder, run, parent, study, trials)
        key = "reuse.stage_refused" if self._options.stage else "reuse.out_refused"
        raise InputError(*(Problem(folder.path, "", say(key, change=change)) for change in conflicts))

    def _resume(self, run: EarlierRun, trials: ReusedTrials) -> Iterator[str]:
        """Count the folder's trials, and yield each change of a target that has some.

        One that has none is free to change: a mistyped model name should not cost a folder.
        """
        edited = trials.resume(run, retrying=self._options.retry_unavailable)
        for stored in trials.stored_targets:
            if stored not in run.names.values() and stored in self._targets:
                yield run.target_change(stored)
        yield from (say("reuse.why.recording_changed", name=name) for name in sorted(edited))

    def _in_default_folder(self, unfinished: RunFolder | None) -> RunPlan:
        """The study goes on in its newest folder while that is still the same study. Otherwise it gets a new one."""
        last = next((run for run in self._earlier if run.study_file == self._study.path), None)
        resumable = False
        if last and not unfinished and self._may_resume(last):
            parent, study, trials = self._begin(last)
            unchanged = not any(self._resume(last, trials))
            resumable = unchanged and all(
                last.names.get(n) == n and self._may_reuse(last, n) for n in trials.stored_targets
            )
            if resumable:
                self._copy(trials, last)
                if not (trials.copied and last.manifest.fresh):
                    return self._finish(last.folder, last, parent, study, trials)
        parent, study, trials = self._begin(self._parent())
        if last and resumable:
            trials.copy_from(last, self._reusable(last))
        self._copy(trials, last if resumable else None)
        return self._finish(unfinished, None, parent, study, trials)

    def _may_resume(self, run: EarlierRun) -> bool:
        made_by_default = not run.manifest.named and os.access(run.folder.path, os.W_OK)
        planned = (name for name in run.names if run.manifest.targets[run.names[name]].passes)
        if not made_by_default or not all(map(run.can_vouch_for, planned)):
            return False
        return self._is_readable(run) and run.same_samples and not any(run.conflicts())

    def _copy(self, trials: ReusedTrials, last: EarlierRun | None) -> None:
        """Fill in from the other folders what `last`, the one that the run carries on, lacks."""
        if last:
            trials.reserve(last)
        for run in self._earlier:
            if run is not last:
                trials.copy_from(run, self._reusable(run))
                trials.reserve(run)

    def _reusable(self, run: EarlierRun) -> list[str]:
        return [name for name in run.names if self._may_reuse(run, name) and not run.question_changes]

    def _may_reuse(self, run: EarlierRun, name: str) -> bool:
        return run.can_vouch_for(name) and (run.folder.path, name) not in self._stale

    def _with_other_context(self, plan: RunPlan) -> Iterator[tuple[Path, str]]:
        """Old answers cannot be mixed with new ones from a program that now loads other text."""
        for name in plan.ready:
            traits = plan.prepared[name].traits
            if traits.live and not traits.sees_only_request and plan.have(name) < sum(plan.passes):
                for run in plan.trials.origins[name]:
                    if context_differs(self._study, name, run.folder, run.names[name]):
                        yield run.folder.path, name

    def _finish(
        self,
        folder: RunFolder | None,
        resumed: EarlierRun | None,
        parent: EarlierRun | None,
        study: Study,
        trials: ReusedTrials,
    ) -> RunPlan:
        options = self._options
        folder = folder or RunFolder(new_folder(options.results, study.spec.name))
        trials.other_context = {name for _, name in self._stale}
        builder = ManifestBuilder(study, options, self._targets, trials, self._earlier)
        manifest = builder.build(folder, resumed)
        history = History() if options.stage else HistoryBuilder(study, manifest, parent).build(self._earlier, resumed)
        notices = list(dict.fromkeys([*self._notices, *trials.notices, *builder.notices]))
        return RunPlan(
            study,
            options,
            self._prepared,
            folder,
            resumed,
            self._earlier,
            trials,
            manifest,
            history,
            self._matcher,
            notices,
        )


def _finish_update(folder: RunFolder) -> None:
    if folder.update_path.exists():
        with claimed(folder):
            pass
