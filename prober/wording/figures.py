"""How figures are written, the same in the scorer's sentences and in every report."""

import math
from fractions import Fraction

UNKNOWN = "–"
Figure = float | Fraction | None


def percent(share: Figure) -> str:
    """One error in a million is not 0.0%, and all but one is not 100.0%."""
    if share is None:
        return UNKNOWN
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 else f"{float(share):z.1%}"


def round_percent(share: float) -> str:
    """A limit or a tick, as somebody would type it: 3%, 2.5%."""
    return f"{100 * share:z.6g}%".replace("-", "−")


def points(difference: Figure, places: int = 1) -> str:
    """A difference of two shares, in percentage points and with its sign."""
    if difference is None:
        return UNKNOWN
    return f"{100 * float(difference):{'+' if difference else ''}z.{places}f}".replace("-", "−")


def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return UNKNOWN
    if milliseconds >= 10_000:
        return f"{milliseconds / 1000:,.1f} s"
    return f"{milliseconds:,.{1 if 0 < milliseconds < 10 else 0}f} ms"


def money(amount: float | None, currency: str = "") -> str:
    """Three significant digits, since a call can cost a few millionths."""
    if amount is None:
        return UNKNOWN
    places = max(2, 2 - math.floor(math.log10(abs(amount)))) if amount else 0
    return f"{amount:,.{places}f} {currency}".rstrip()
