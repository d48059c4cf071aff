"""Running a study from code that is not async: on a fast event loop of its own, with Ctrl-C handled."""

import asyncio
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import anyio

from prober.run.engine import run_study
from prober.run.options import RunOptions, RunResult
from prober.study.study import Study


def run_blocking(study: Study, options: RunOptions) -> RunResult:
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
            return await run_study(study, options, interrupt)
        finally:
            relaying.cancel()

    with _on_stop_signals(asked_to_stop.set), ThreadPoolExecutor(1, "prober") as thread:
        running = thread.submit(lambda: anyio.run(main, backend_options={"use_uvloop": sys.platform != "win32"}))
        while True:
            try:
                return running.result(timeout=0.2)  # a wait without a timeout cannot be interrupted on Windows
            except TimeoutError:
                if running.done():
                    return running.result()


@contextmanager
def _on_stop_signals(stop: Callable[[], None]) -> Iterator[None]:
    names = ("SIGINT", "SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ()
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    # nohup asks for SIGHUP to be ignored, and that wish stands.
    wanted = [n for n in numbers if n.name != "SIGHUP" or signal.getsignal(n) != signal.SIG_IGN]
    before = {number: signal.signal(number, lambda *_: stop()) for number in wanted}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
