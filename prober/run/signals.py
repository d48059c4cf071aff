"""Ctrl-C, SIGTERM and a closed terminal all ask for the same thing."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def exit_at_once() -> None:
    """For when nothing needs unwinding. A KeyboardInterrupt inside an import can be swallowed, with its lock held."""
    os._exit(130)


@contextmanager
def on_stop_signals(stop: Callable[[], None]) -> Iterator[None]:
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
