"""The structured log: one JSON line an event, on disk at once."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import cast

import orjson
import structlog
from structlog.typing import FilteringBoundLogger

from prober.store.writer import LINE, Journal

QUOTING = {"message", "reason"}  # the fields that may hold what the other side said


class _Sink:
    def __init__(self, journal: Journal, *, echo: bool) -> None:
        self._journal, self._echo = journal, echo

    def info(self, line: bytes) -> None:
        # A full disk or a closed pipe must not cost a trial; writing trials is what notices a full disk.
        with suppress(OSError):
            self._journal.append(line)
        if self._echo:
            with suppress(OSError, UnicodeError):
                print(line.decode(), end="", file=sys.stderr, flush=True)

    warning = error = info


def open_log(journal: Journal, strike: Callable[[str], str], *, echo: bool) -> FilteringBoundLogger:
    """A logger of its own, so that the host program's structlog settings are neither used nor changed."""
    logger = structlog.wrap_logger(
        _Sink(journal, echo=echo),
        processors=[
            lambda _, __, event: {k: strike(v) if k in QUOTING and v else v for k, v in event.items()},
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso", utc=True),
            lambda _, __, event: {"timestamp": None, "event": None, **event},  # these two first, for the eye
            structlog.processors.JSONRenderer(orjson.dumps, option=LINE),
        ],
        wrapper_class=structlog.make_filtering_bound_logger("info"),
        context_class=dict,
    )
    return cast(FilteringBoundLogger, logger.bind())
