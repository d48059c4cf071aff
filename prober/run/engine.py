"""Run a study: open its folder, send what is missing, and note how that ended."""

import sys
from contextlib import suppress

from prober.run.invocation import Invocation
from prober.run.options import RunOptions, RunResult
from prober.run.progress.bars import progress_bars
from prober.run.progress.logs import open_log
from prober.run.setup.opening import OpenRun, open_run
from prober.run.signals import Interrupts
from prober.store.history import now
from prober.store.manifest import Stop
from prober.study.study import Study
from prober.text import printable
from prober.wording import say


async def run_study(study: Study, options: RunOptions) -> RunResult:
    """Raises InputError before anything is sent. If it is cancelled, what finished is kept."""
    with open_run(study, options) as run:
        return await invoke(run, Interrupts())


async def invoke(run: OpenRun, interrupts: Interrupts) -> RunResult:
    shown = run.options.display == "auto"
    on_terminal = shown and sys.stderr.isatty()
    log = open_log(run.log, run.keys.strike, echo=shown and not on_terminal)
    log.info("run.started", study=run.study.spec.name, folder=str(run.folder.path), samples=len(run.study.samples))
    for notice in run.notices:
        log.info("notice", message=notice)
        if on_terminal:
            print(printable(say("run.note", notice=run.keys.strike(notice)), 1000), file=sys.stderr)
    blocked = {name: target.blocked for name, target in run.prepared.items() if target.blocked}
    for name, reason in blocked.items():
        log.warning("target.blocked", target=name, reason=reason)

    with progress_bars(shown=on_terminal) as display:
        invocation = Invocation(run, log, display)
        try:
            await invocation.run(interrupts)
        finally:
            stops, budget = _close(run, invocation), invocation.budget
            result = RunResult(run.folder.path, stops, blocked, run.notices, budget.cost, round(budget.tokens))
            log.info("run.finished", exit_status=result.exit_status)
    return result


def _close(run: OpenRun, invocation: Invocation) -> dict[str, Stop]:
    run.reserve.release()
    stops = {}
    for name, target_run in invocation.target_runs.items():
        with suppress(OSError):  # a full disk or a deleted folder has been reported as a stop
            target_run.close()
        record = run.manifest.targets[name]
        record.latency_notes = sorted({*record.latency_notes, *target_run.throttle.window.notes})
        if stop := invocation.stop_of(target_run):
            record.stop = stops[name] = Stop(cause=stop.cause, message=run.keys.strike(stop.message))
            target_run.log.error("target.stopped", cause=stop.cause, message=record.stop.message)
        else:
            target_run.log.info("target.finished", done=target_run.done, latency_notes=record.latency_notes)
    run.manifest.sittings[-1].finished = now()
    with suppress(OSError):  # on a full disk the earlier manifest stands, and the trials tell the rest
        run.trials.sync()
        if run.folder.exists():
            run.folder.save_manifest(run.manifest)
    return stops
