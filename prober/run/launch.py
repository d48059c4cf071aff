"""Running a study from code that is not async: on a fast event loop of its own, with Ctrl-C handled."""

import asyncio
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import anyio

from prober.run.engine import invoke
from prober.run.options import RunOptions, RunResult
from prober.run.setup.opening import OpenRun, open_run
from prober.run.signals import on_stop_signals
from prober.study.study import Study


def run_blocking(study: Study, options: RunOptions) -> RunResult:
    """Until the first request, Ctrl-C is the usual KeyboardInterrupt; from then on it ends in a result."""
    with open_run(study, options) as run:
        return _invoke_in_a_thread(run)


def _invoke_in_a_thread(run: OpenRun) -> RunResult:
    """The loop gets a thread of its own, so this also works where one is already running, as in a notebook."""
    asked_to_stop = threading.Event()

    async def main() -> RunResult:
        interrupt = anyio.Event()

        async def relay() -> None:
            while not asked_to_stop.is_set():
                await anyio.sleep(0.05)
            interrupt.set()

        relaying = asyncio.create_task(relay())
        try:
            return await invoke(run, interrupt)
        finally:
            relaying.cancel()

    with on_stop_signals(asked_to_stop.set), ThreadPoolExecutor(1, "prober") as thread:
        running = thread.submit(lambda: anyio.run(main, backend_options={"use_uvloop": sys.platform != "win32"}))
        while True:
            try:
                return running.result(timeout=0.2)  # a wait without a timeout cannot be interrupted on Windows
            except TimeoutError:
                if running.done():
                    return running.result()
