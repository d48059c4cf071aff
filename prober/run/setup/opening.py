"""Everything before the first request: find the folder, lock it, and put the study on record."""

import errno
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from prober.errors import InputError, Problem, StoppedError
from prober.guard.context.recorder import record_evidence
from prober.guard.forecast import forecast
from prober.records import Trial
from prober.run.keys import Keys
from prober.run.options import RunOptions
from prober.run.setup.open_files import fit_open_files
from prober.run.setup.readiness import notices_of, passes_of, prepare_targets
from prober.run.setup.resume import Finished, changes, default_folder, read_finished, read_positions
from prober.run.setup.snapshot import record_study, record_targets
from prober.store.folder import RunFolder, read_lines
from prober.store.manifest import Manifest
from prober.store.writer import Journal, Reserve, claimed, set_aside
from prober.study.study import Study
from prober.targets.registry import Prepared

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
    prepared = prepare_targets(study, options)
    ready = [name for name, target in prepared.items() if not target.blocked]
    folder, notices = _choose_folder(study, options, prepared)
    notices += notices_of(study, prepared)
    if len(study.samples) <= MAX_FORECAST_SAMPLES and any(spec.replaces for spec in study.spec.targets.values()):
        notices += forecast(study, ready)
    with ExitStack() as stack:
        try:
            stack.enter_context(claimed(folder))
            manifest = record_study(study, folder, _earlier_manifest(study, options, prepared, folder))
            finished = _plan(study, options, prepared, folder, manifest, notices)
            # Searching for leaks takes a while, so it is done before any latency is being measured.
            for name in ready:
                if study.spec.targets[name].kind != "command":
                    record_evidence(study, name, folder, prepared[name].secrets)
            trials, log = (stack.enter_context(closing(Journal(p))) for p in (folder.trials_path, folder.log_path))
        except OSError as error:
            if error.errno in NO_ROOM:
                raise StoppedError(f"{folder.path}: cannot write to the run folder: {error.strerror}") from None
            cause = f"cannot use the run folder: {error.strerror}"
            raise InputError(Problem(error.filename or folder.path, "", cause)) from None
        reserve = Reserve(folder)
        stack.callback(reserve.release)
        if options.out is None or (options.link_latest and options.results.is_dir()):
            _link_latest(options.results, folder)
        if cut := dict(fit_open_files(study, ready)):
            notices += [f"{n}: concurrency is held to {spec.concurrency} by `ulimit -Hn`" for n, spec in cut.items()]
        fitted = replace(study, spec=study.spec.model_copy(update={"targets": study.spec.targets | cut}))
        keys = Keys(prepared.values(), study.spec.questions)
        yield OpenRun(fitted, options, folder, manifest, prepared, finished, notices, keys, trials, log, reserve)


def _choose_folder(study: Study, options: RunOptions, prepared: Mapping[str, Prepared]) -> tuple[RunFolder, list[str]]:
    if options.out is None:
        return default_folder(study, prepared, options.results)
    # Another run may point results/latest elsewhere while this one writes.
    return RunFolder(options.out.resolve() if options.out.is_symlink() else options.out), []


def _earlier_manifest(
    study: Study, options: RunOptions, prepared: Mapping[str, Prepared], folder: RunFolder
) -> Manifest | None:
    if not folder.exists():
        return None
    earlier = folder.manifest()
    if not options.extend and folder.labels_sha256() != earlier.labels_sha256:
        raise InputError(Problem(folder.labels_path, "", "edited since this run began; use another folder with --out"))
    if options.out and (changed := changes(study, prepared, folder, earlier, extend=options.extend)):
        causes = (f"{change} since this run began; use another folder" for change in changed)
        raise InputError(*(Problem(folder.path, "", cause) for cause in causes))
    return earlier


def _plan(
    study: Study,
    options: RunOptions,
    prepared: Mapping[str, Prepared],
    folder: RunFolder,
    manifest: Manifest,
    notices: list[str],
) -> dict[str, Finished]:
    """Store this invocation's plan, and return what of it is already done."""
    passes, ready = passes_of(study, options), [name for name, target in prepared.items() if not target.blocked]
    finished = read_finished(study, folder)
    started = {name for name, target in finished.items() if target.done}
    started |= {trial["target"] for trial in read_lines(folder.superseded_path)}
    notices += record_targets(study, manifest, prepared, started, passes)
    folder.save_manifest(manifest)

    positions = read_positions(folder) if options.retry_unavailable else {}

    def asked_again(trial: Trial) -> bool:
        if not positions or trial["status"] != "unavailable" or trial["target"] not in ready:
            return False
        planned = passes[trial["repeat"] - 1] if trial["repeat"] <= len(passes) else 0
        return positions[trial["source"]][trial["sample"]] < planned

    if (positions or folder.superseded_path.exists()) and set_aside(folder, asked_again):
        finished = read_finished(study, folder)
    for name in ready:
        stored, missing = manifest.targets[name].passes, sum(passes) - finished[name].count(passes)
        for path in folder.report_paths if missing else ():
            path.unlink(missing_ok=True)  # if this invocation is cut short, they must not pass for its result
        if left := sum(stored) - finished[name].count(stored) - missing:
            notices.append(f"{name}: {left:,} trials of an earlier plan stay pending; pass its --repeats or --limit")
    return finished


def _link_latest(results: Path, folder: RunFolder) -> None:
    place, link = folder.path.resolve(), results / "latest"
    with suppress(OSError):  # Windows grants symbolic links only in developer mode
        link.unlink(missing_ok=True)
        link.symlink_to(place.name if place.parent == results.resolve() else place, target_is_directory=True)
