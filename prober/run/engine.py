"""Run a study: find its folder, put it on record, send what is missing, and note how that ended."""

import sys
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import anyio
import orjson

from prober.errors import InputError, Problem, StoppedError
from prober.records import Trial
from prober.run.bars import progress_bars
from prober.run.logs import open_log
from prober.run.options import RunOptions, RunResult
from prober.run.privacy import MIN_KEY_LENGTH
from prober.run.readiness import notices_of, passes_of, prepare_targets
from prober.run.record import now, record_study, record_targets
from prober.run.resume import Finished, changes, default_folder, read_finished, read_positions
from prober.run.sitting import Sitting
from prober.store.folder import RunFolder
from prober.store.manifest import Manifest, Stop
from prober.store.writer import Journal, Reserve, locked, set_aside
from prober.study.study import Study
from prober.targets.registry import Prepared
from prober.text import printable


async def run_study(study: Study, options: RunOptions, interrupt: anyio.Event | None = None) -> RunResult:
    """Setting `interrupt` stops the run promptly and resumably. Raises InputError before anything is sent."""
    prepared = prepare_targets(study, options)
    folder, notices = (RunFolder(options.out), []) if options.out else default_folder(study, prepared, options.results)
    notices += notices_of(study, prepared)
    if not folder.exists() and folder.trials_path.exists():
        raise InputError(Problem(folder.path, "", "it has a trials.jsonl but no manifest.json; choose another folder"))
    is_new = not folder.path.exists()
    folder.path.mkdir(parents=True, exist_ok=True)
    with locked(folder), ExitStack() as stack:
        try:
            if is_new:
                (folder.path / ".gitignore").write_text("*\n")  # it holds copies of the user's samples
            manifest, finished = _open(study, options, prepared, folder, notices)
            trials = stack.enter_context(closing(Journal(folder.trials_path)))
            log_file = stack.enter_context(closing(Journal(folder.log_path)))
        except OSError as error:
            raise StoppedError(f"{folder.path}: cannot write to the run folder: {error.strerror}") from None
        reserve = Reserve(folder)
        stack.callback(reserve.release)
        if options.out is None or (options.link_latest and options.results.is_dir()):
            _link_latest(options.results, folder)

        secrets = {secret for target in prepared.values() for secret in target.secrets}
        keys = [orjson.dumps(secret)[1:-1] for secret in secrets if len(secret) >= MIN_KEY_LENGTH]
        on_terminal = options.display == "auto" and sys.stderr.isatty()
        log = open_log(log_file, keys, echo=options.display == "auto" and not on_terminal)
        log.info("run.started", study=study.spec.name, folder=str(folder.path), samples=len(study.samples))
        for notice in notices:
            log.info("notice", message=notice)
            if on_terminal:
                print(f"note: {printable(notice, 1000)}", file=sys.stderr)
        blocked = {name: target.blocked for name, target in prepared.items() if target.blocked}
        for name, reason in blocked.items():
            log.warning("target.blocked", target=name, reason=reason)

        sitting = Sitting(
            study, options, folder, manifest, prepared, finished, trials=trials, reserve=reserve, log=log, keys=keys
        )
        try:
            with progress_bars(shown=on_terminal) as show:
                await sitting.run(interrupt or anyio.Event(), show)
        finally:
            reserve.release()
            stops = _close(sitting, folder, manifest)
            with suppress(OSError):
                trials.sync()
        result = RunResult(folder.path, stops, blocked, notices, sitting.budget.cost, round(sitting.budget.tokens))
        log.info("run.finished", exit_status=result.exit_status)
        return result


def _open(
    study: Study, options: RunOptions, prepared: Mapping[str, Prepared], folder: RunFolder, notices: list[str]
) -> tuple[Manifest, dict[str, Finished]]:
    earlier = folder.manifest() if folder.exists() else None
    if earlier and options.out and (changed := changes(study, prepared, folder, earlier, extend=options.extend)):
        causes = (f"{change} since this run began; use another folder" for change in changed)
        raise InputError(*(Problem(folder.path, "", cause) for cause in causes))
    if earlier and not options.extend and folder.labels_sha256() != earlier.labels_sha256:
        raise InputError(Problem(folder.labels_path, "", "edited since this run began; use another folder with --out"))
    manifest, passes = record_study(study, folder, earlier), passes_of(study, options)
    finished = read_finished(study, folder)
    started = {name for name, target in finished.items() if target.done}
    notices += record_targets(study, manifest, prepared, started, passes)
    folder.save_manifest(manifest)
    if options.retry_unavailable:
        ready = {name for name, target in prepared.items() if not target.blocked}
        positions = read_positions(folder)

        def asked_again(trial: Trial) -> bool:
            if trial["status"] != "unavailable" or trial["target"] not in ready or trial["repeat"] > len(passes):
                return False
            return positions[trial["source"]][trial["sample"]] < passes[trial["repeat"] - 1]

        set_aside(folder, asked_again)
        finished = read_finished(study, folder)
    return manifest, finished


def _close(sitting: Sitting, folder: RunFolder, manifest: Manifest) -> dict[str, Stop]:
    stops = {}
    for name, lane in sitting.lanes.items():
        record = manifest.targets[name]
        record.latency_notes = sorted({*record.latency_notes, *lane.gate.window.notes})
        if lane.done < lane.planned:
            record.stop = stops[name] = lane.pool.stop or Stop(cause="interrupted", message="interrupted")
            lane.log.error("target.stopped", cause=record.stop.cause, message=record.stop.message)
        else:
            lane.log.info("target.finished", done=lane.done, latency_notes=record.latency_notes)
    manifest.sittings[-1].finished = now()
    with suppress(OSError):  # on a full disk the earlier manifest stands, and the trials tell the rest
        folder.save_manifest(manifest)
    return stops


def _link_latest(results: Path, folder: RunFolder) -> None:
    place, link = folder.path.resolve(), results / "latest"
    with suppress(OSError):  # Windows grants symbolic links only in developer mode
        link.unlink(missing_ok=True)
        link.symlink_to(place.name if place.parent == results.resolve() else place, target_is_directory=True)
