"""Everything before the first request: plan the run, lock its folder, and put the study on record."""

import errno
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from prober.errors import StoppedError
from prober.files.text import refusal
from prober.guard.context.recorder import refresh_evidence
from prober.guard.forecast import forecast
from prober.labels.store import copy_to_run
from prober.records import Trial
from prober.run.keys import Keys
from prober.run.options import RunOptions
from prober.run.setup.explaining import explain
from prober.run.setup.open_files import fit_open_files
from prober.run.setup.planning import RunPlan, plan_run
from prober.run.setup.readiness import notices_of
from prober.run.setup.resume import PENDING, Finished
from prober.run.setup.writing import write_plan
from prober.store.folder import RunFolder
from prober.store.manifest import Manifest
from prober.store.search import remember
from prober.store.writer import Journal, Reserve, claimed, set_aside
from prober.study.study import Study
from prober.targets.registry import Prepared
from prober.wording import say

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
MAX_FORECAST_SAMPLES = 20_000  # it takes a second pass over them; `prober check` makes it at any size


@dataclass(frozen=True)
class OpenRun:
    """A locked folder that is ready for trials."""

    study: Study
    options: RunOptions
    folder: RunFolder
    manifest: Manifest
    prepared: Mapping[str, Prepared]  # the selected targets
    finished: Mapping[str, Finished]
    notices: list[str]
    keys: Keys
    trials: Journal
    log: Journal
    reserve: Reserve


@contextmanager
def open_run(study: Study, options: RunOptions) -> Iterator[OpenRun]:
    """Raises InputError, or StoppedError on a full disk. Being killed at any point in here loses nothing."""
    with ExitStack() as stack:
        yield _open(plan_run(study, options), stack)  # the plan's tables of samples are freed before the first request


def _open(plan: RunPlan, stack: ExitStack) -> OpenRun:
    study, options, folder, prepared = plan.study, plan.options, plan.folder, plan.prepared
    try:
        stack.enter_context(claimed(folder))
        _refuse_if_overtaken(plan)
        rewritten = write_plan(plan)
        _ask_again(plan)
        if rewritten or any(plan.have(name) < sum(plan.passes) for name in plan.ready):
            for path in folder.derived_paths:
                path.unlink(missing_ok=True)  # if this invocation is cut short, they must not pass for its result
        if not options.stage:
            copy_to_run(study, folder)
            remember(study, folder)
        # Searching for leaks takes a while, so it is done before any latency is being measured.
        refresh_evidence(study, folder, {key for target in prepared.values() for key in target.secrets})
        trials, log = (stack.enter_context(closing(Journal(p))) for p in (folder.trials_path, folder.log_path))
    except OSError as error:
        if error.errno in NO_ROOM:
            raise StoppedError(say("reuse.no_room", folder=folder.path, cause=error.strerror)) from None
        raise refusal(error.filename or folder.path, say("reuse.unusable_folder", cause=error.strerror)) from None
    reserve = Reserve(folder)
    stack.callback(reserve.release)
    if options.out is None or (options.link_latest and options.results.is_dir()):
        _link_latest(options.results, folder)
    warnings = notices_of(study, prepared)
    if len(study.samples) <= MAX_FORECAST_SAMPLES and any(spec.replaces for spec in study.spec.targets.values()):
        warnings += forecast(study, plan.ready)
    cut = dict(fit_open_files(study, plan.ready))
    warnings += [say("reuse.open_files", name=name, concurrency=spec.concurrency) for name, spec in cut.items()]
    notices = [*explain(plan), *plan.notices, *_left_pending(plan), *warnings]
    fitted = replace(study, spec=study.spec.model_copy(update={"targets": study.spec.targets | cut}))
    keys = Keys(prepared.values(), study.spec.questions)
    finished = {name: plan.trials.finished[name] for name in plan.manifest.targets}
    return OpenRun(fitted, options, folder, plan.manifest, prepared, finished, notices, keys, trials, log, reserve)


def _refuse_if_overtaken(plan: RunPlan) -> None:
    """The plan was made without the lock, so another prober may have written since."""
    if plan.resumed:
        overtaken = plan.folder.manifest() != plan.resumed.manifest or plan.resumed.has_grown()
    else:
        overtaken = plan.folder.exists()
    origins = {run for runs in plan.trials.origins.values() for run in runs}
    if overtaken or any(run.folder.manifest().sources != run.manifest.sources for run in origins):
        raise refusal(plan.folder.path, say("store.locked"))


def _ask_again(plan: RunPlan) -> None:
    """Set unavailable trials aside for `--retry-unavailable`, and finish such a move that a kill cut short."""
    passes, ready = plan.passes, plan.ready if plan.options.retry_unavailable else []

    def position(trial: Trial) -> int:
        return plan.study.samples.positions[plan.matcher.rows[trial["source"], trial["sample"]]]

    def chosen(trial: Trial) -> bool:
        return (
            trial["target"] in ready
            and trial["repeat"] <= len(passes)
            and position(trial) < passes[trial["repeat"] - 1]
        )

    if ready or plan.folder.superseded_path.exists():
        for trial in set_aside(plan.folder, chosen):
            plan.trials.finished[trial["target"]].flags(trial["repeat"])[position(trial)] = PENDING


def _left_pending(plan: RunPlan) -> Iterator[str]:
    for name in plan.ready:
        stored, missing = plan.manifest.targets[name].passes, sum(plan.passes) - plan.have(name)
        if left := sum(stored) - plan.trials.finished[name].count(stored) - missing:
            yield say("reuse.left_pending", name=name, count=left)


def _link_latest(results: Path, folder: RunFolder) -> None:
    place, link = folder.path.resolve(), results / "latest"
    with suppress(OSError):  # Windows grants symbolic links only in developer mode
        results.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(place.name if place.parent == results.resolve() else place, target_is_directory=True)
