"""Ctrl-C, SIGTERM and a closed terminal all ask for the same thing."""

import math
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

ECHO_S = 0.05  # a wrapper such as `timeout` or `uv run` can deliver one signal twice
UNATTENDED_GRACE_S = 5  # after SIGTERM or SIGHUP nobody is there to ask again, and a supervisor will soon kill us


class Interrupts:
    """The first stops the sending. The second also gives up the answers in flight."""

    def __init__(self) -> None:
        self.first_at = self.give_up_at = math.inf  # by time.monotonic()

    def add(self, number: int) -> None:
        now = time.monotonic()
        if now - self.first_at > ECHO_S:
            self.give_up_at = now
        elif number != signal.SIGINT:
            self.give_up_at = now + UNATTENDED_GRACE_S
        self.first_at = min(self.first_at, now)


def exit_at_once(_: int) -> None:
    """For when nothing needs unwinding. A KeyboardInterrupt inside an import can be swallowed, with its lock held."""
    os._exit(130)


@contextmanager
def on_stop_signals(stop: Callable[[int], None]) -> Iterator[None]:
    names = ("SIGINT", "SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ()
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    # nohup asks for SIGHUP to be ignored, and that wish stands.
    wanted = [n for n in numbers if n.name != "SIGHUP" or signal.getsignal(n) != signal.SIG_IGN]
    before = {number: signal.signal(number, lambda number, _: stop(number)) for number in wanted}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
