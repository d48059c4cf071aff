"""Running a study from code that is not async: on a fast event loop of its own, with Ctrl-C handled."""

import sys
from concurrent.futures import ThreadPoolExecutor

import anyio

from prober.run.engine import invoke
from prober.run.options import RunOptions, RunResult
from prober.run.setup.opening import OpenRun, open_run
from prober.run.signals import Interrupts, on_stop_signals
from prober.study.study import Study


def run_blocking(study: Study, options: RunOptions) -> RunResult:
    """Until the first request, Ctrl-C is the usual KeyboardInterrupt; from then on it ends in a result."""
    with open_run(study, options) as run:
        return _invoke_in_a_thread(run)


def _invoke_in_a_thread(run: OpenRun) -> RunResult:
    """The loop gets a thread of its own, so this also works where one is already running, as in a notebook."""
    interrupts, options = Interrupts(), {"use_uvloop": sys.platform != "win32"}
    with on_stop_signals(interrupts.add), ThreadPoolExecutor(1, "prober") as thread:
        running = thread.submit(lambda: anyio.run(invoke, run, interrupts, backend_options=options))
        while True:
            try:
                return running.result(timeout=0.2)  # a wait without a timeout cannot be interrupted on Windows
            except TimeoutError:
                if running.done():
                    return running.result()
