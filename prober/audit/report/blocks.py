"""What a section of the report is made of, and how its figures are written."""

from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, Literal

from markupsafe import Markup

from prober.audit.analysis import Blocked
from prober.audit.experiments.evidence import Correlation
from prober.records import Rate
from prober.report.render import figures
from prober.report.render.charts import Tone
from prober.report.render.grid import Cell, Grid, GridRow, figure, rate_cell
from prober.scorer.metrics.results import Estimate, Mean
from prober.wording import Language, Message, Words, say

CRITIC_TONES: tuple[Tone, ...] = ("first", "second", "third", "good", "warn", "muted")
NOTHING = Cell(figures.UNKNOWN, tone="muted", style="figure")


@dataclass(frozen=True)
class Line:
    text: str
    style: Literal["text", "heading", "note"] | Tone = "text"  # a tone makes it a notice
    lead: str = ""  # in bold, before the text


@dataclass(frozen=True)
class Charts:
    charts: list[Callable[[Words], Markup]]  # HTML only; a table beside them has the same figures


@dataclass(frozen=True)
class Folded:
    """A table that the page shows on request."""

    summary: str
    grid: Grid


Block = Line | Grid | Charts | Folded


@dataclass(frozen=True)
class Section:
    anchor: str
    title: str
    blocks: list[Block]


def translated(part: Any, language: Language) -> Any:
    """A part of the report, with each message in it in this language."""
    if isinstance(part, Message):
        return part.to(language)
    if isinstance(part, list):
        return [translated(item, language) for item in part]
    if is_dataclass(part) and not isinstance(part, type):
        return replace(part, **{one.name: translated(getattr(part, one.name), language) for one in fields(part)})
    return part


def heads(*keys: str) -> list[Cell]:
    return [Cell(say(f"audit.head.{key}")) for key in keys]


def table(head: list[Cell], rows: list[list[Cell]]) -> Grid:
    return Grid(head, [GridRow(cells) for cells in rows])


def blocked_line(who: str, blocked: Blocked) -> Line:
    return Line(say("audit.blocked.for", who=who, why=blocked.blocked), "muted")


def warnings(*texts: str | None) -> list[Line]:
    return [Line(text, "warn") for text in dict.fromkeys(texts) if text]


def count_cell(rate: Rate | None) -> Cell:
    return figure(figures.counts(rate)) if rate and rate.total else NOTHING


def share_cell(rate: Estimate | None) -> Cell:
    return rate_cell(rate, Words("en", "report")) if rate else NOTHING


def number_cell(value: float | None, places: int = 0) -> Cell:
    return NOTHING if value is None else figure(figures.decimal(value, places))


def interval_cell(found: Mean | Correlation | None) -> Cell:
    if found is None:
        return NOTHING
    bounds = f"[{figures.decimal(found.low, 2)}, {figures.decimal(found.high, 2)}]"
    return figure(figures.decimal(found.value, 2), note="" if found.low is None else bounds)
