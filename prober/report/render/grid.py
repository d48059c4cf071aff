"""Tables as plain text, built once and then drawn as HTML, as Markdown or in a terminal."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from markupsafe import Markup

from prober.report.render import figures
from prober.report.render.charts import Tone
from prober.scorer.metrics.results import Estimate, Paired
from prober.wording import Words


@dataclass(frozen=True)
class Cell:
    text: str
    basis: str = ""  # what the figure rests on, such as its counts; shown wherever the figure is
    note: str = ""  # such as its interval; left out where room is short
    tone: Tone | None = None
    style: Literal["text", "figure", "badge", "code"] = "text"
    plot: Markup | None = None  # HTML only
    link: str = ""  # HTML only, to a place in the same page

    def __str__(self) -> str:
        if not self.basis:
            return self.text
        return f"{self.text} {self.basis}" if self.basis.startswith("[") else f"{self.text} ({self.basis})"


@dataclass(frozen=True)
class GridRow:
    cells: Sequence[Cell]
    style: Literal["", "group", "chosen"] = ""  # a group's row has one cell, its heading


@dataclass(frozen=True)
class Grid:
    head: Sequence[Cell]
    rows: Sequence[GridRow]

    def part(self, start: int, end: int) -> "Grid":
        return Grid(self.head, self.rows[start:end])

    def is_figure(self, column: int) -> bool:
        return any(len(row.cells) > column and row.cells[column].style == "figure" for row in self.rows)


def heads(words: Words, *keys: str) -> list[Cell]:
    return [Cell(words(key)) for key in keys]


def group(heading: str, rows: Sequence[GridRow]) -> list[GridRow]:
    return [GridRow([Cell(heading)], "group"), *rows] if rows else []


def shortened(rows: Sequence[GridRow], limit: int, words: Words) -> list[GridRow]:
    """The first `limit` rows, and a last one that says how many were left out."""
    kept = list(rows[:limit])
    while kept and kept[-1].style == "group":
        kept.pop()
    left_out = sum(row.style != "group" for row in rows[len(kept) :])
    return (
        [*kept, GridRow([Cell(words("more_in_json", count=left_out), tone="muted")], "group")]
        if left_out
        else list(rows)
    )


def figure(text: str, basis: str = "", note: str = "") -> Cell:
    return Cell(text, basis, note, style="figure")


def absent(words: Words, key: str = "not_applicable") -> Cell:
    return Cell(words(key), tone="muted", style="figure")


def rate_cell(rate: Estimate | None, words: Words) -> Cell:
    if rate is None:
        return absent(words)
    bounds = f"[{figures.percent(rate.low)}, {figures.percent(rate.high)}]"
    return figure(figures.share(rate), figures.counts(rate), bounds)


def brief_rate_cell(rate: Estimate | None) -> Cell:
    """Without its interval."""
    return figure(figures.share(rate), figures.counts(rate)) if rate else figure(figures.UNKNOWN)


def difference_cell(paired: Paired | None, words: Words, places: int = 1) -> Cell:
    if paired is None:
        return absent(words)
    points = words("points", points=figures.points(paired.difference, places))
    tally = words("won_lost", wins=paired.wins, losses=paired.losses)
    return figure(points, point_bounds(paired.low, paired.high, places), tally)


def point_bounds(low: float, high: float, places: int = 1) -> str:
    return f"[{figures.points(low, places)}, {figures.points(high, places)}]"
