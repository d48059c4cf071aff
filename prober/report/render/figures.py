"""Every way in which a report writes a figure: those of the scorer's sentences, and counts, rates and times."""

from typing import Protocol

from prober.wording.figures import UNKNOWN, Figure, duration, money, percent, points, round_percent

__all__ = ["UNKNOWN", "duration", "money", "percent", "points", "round_percent"]


class Counted(Protocol):
    @property
    def hits(self) -> int: ...

    @property
    def total(self) -> int: ...


def count(value: Figure) -> str:
    return UNKNOWN if value is None else f"{round(value):,}"


def decimal(value: Figure, places: int = 3) -> str:
    return UNKNOWN if value is None else f"{float(value):z,.{places}f}".replace("-", "−")


def share(rate: Counted | None) -> str:
    return percent(rate.hits / rate.total) if rate and rate.total else UNKNOWN


def counts(rate: Counted) -> str:
    return f"{rate.hits:,}/{rate.total:,}"


def rate(rate: Counted | None) -> str:
    return f"{share(rate)} ({counts(rate)})" if rate and rate.total else UNKNOWN


def period(first: str, last: str | None = None) -> str:
    """From one ISO time in UTC to another, to the minute."""
    start, end = (stamp[:16].replace("T", " ") for stamp in (first, last or first))
    return f"{start} UTC" if start == end else f"{start} – {end.removeprefix(start[:11])} UTC"
