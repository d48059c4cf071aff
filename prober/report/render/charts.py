"""Small inline SVG charts. Positions are percentages, so a chart fills any width while its text keeps its size."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from markupsafe import Markup, escape

from prober.report.render.figures import percent, round_percent
from prober.wording import Language, Words

Tone = Literal["first", "second", "third", "good", "bad", "warn", "muted"]
Point = tuple[float, float]


@dataclass(frozen=True)
class Axis:
    """An end that is left out is taken from the data and rounded to a tick."""

    label: str = ""
    low: float | None = None
    high: float | None = None
    format: Callable[[float], str] = "{:,.6g}".format
    ticks: Sequence[float] = ()
    whole: bool = False  # of counts, so no tick falls between two integers
    exact: Callable[[float], str] = "{:,.6g}".format  # for the table of values


@dataclass(frozen=True)
class ChartSeries:
    name: str  # in the legend, unless empty
    points: Sequence[Point]
    tone: Tone = "first"
    style: Literal["line", "dashed", "dots", "line+dots", "bars"] = "line"
    whiskers: Sequence[Point] = ()  # each point's (low, high)
    notes: Sequence[str] = ()  # each dot's or bar's tooltip
    labels: Sequence[str] = ()  # written beside each dot


@dataclass(frozen=True)
class Mark:
    """A labelled rule across the chart, at an x or at a y."""

    label: str
    x: float | None = None
    y: float | None = None
    tone: Tone = "muted"


def share_axis(label: str = "", low: float | None = 0, high: float | None = 1) -> Axis:
    return Axis(label, low, high, round_percent, exact=percent)


class ChartScale:
    """Places values along an axis, from 0 to 100."""

    def __init__(self, axis: Axis, values: Iterable[float]) -> None:
        known = [*values, *axis.ticks, *(end for end in (axis.low, axis.high) if end is not None)] or [0]
        low = min(known) if axis.low is None else axis.low
        high = max(known) if axis.high is None else axis.high
        if math.isclose(low, high, abs_tol=1e-12):
            span = abs(low) if abs(low) > 1e-9 else 1
            low, high = (low, low + span) if axis.high is None else (high - span, high)
        step = max(_round_step((high - low) / 5), axis.whole)
        self.low = math.floor(low / step + 1e-9) * step if axis.low is None and not axis.ticks else low
        self.high = math.ceil(high / step - 1e-9) * step if axis.high is None and not axis.ticks else high
        steps = range(math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9) + 1)
        self.ticks = [(self(tick), axis.format(tick)) for tick in axis.ticks or [n * step for n in steps]]

    def __call__(self, value: float) -> float:
        return round(min(100.0, max(0.0, 100 * (value - self.low) / (self.high - self.low))), 2)


def _round_step(least: float) -> float:
    power: float = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least * (1 - 1e-9))


def chart(
    title: str,
    series: Sequence[ChartSeries],
    x: Axis,
    y: Axis,
    marks: Sequence[Mark] = (),
    *,
    language: Language = "en",
) -> Markup:
    """Lines, dots with whiskers and bars on one pair of axes, with a legend and a table of the values."""
    across = ChartScale(x, [*(p[0] for s in series for p in s.points), *(m.x for m in marks if m.x is not None)])
    heights = [p[1] for s in series for p in s.points] + [end for s in series for w in s.whiskers for end in w]
    up = ChartScale(y, [*heights, *(m.y for m in marks if m.y is not None)])
    shapes = [
        *_grid(across, up),
        *(shape for one in series for shape in _series(one, across, up)),
        *(shape for mark in marks for shape in _mark(mark, across, up)),
    ]
    legend = dict.fromkeys(_tag("span", s.name, class_=f"key {s.tone} {s.style}") for s in series if s.name)
    return _tag(
        "figure",
        _tag("figcaption", title, " ", _tag("small", y.label)),
        _tag("div", *legend, class_="legend"),
        _tag("div", _tag("svg", *shapes, role="img", aria_label=title), class_="plot"),
        _tag("div", x.label, class_="x-label"),
        _tag(
            "details", _tag("summary", Words(language, "report")("plot.values")), _values(series, x, y), class_="screen"
        ),
        class_="chart",
    )


def _values(series: Sequence[ChartSeries], x: Axis, y: Axis) -> Markup:
    """A column for each line, and a list for the points that have notes of their own."""
    notes = [_tag("li", f"{s.name}: {note}" if s.whiskers else note) for s in series for note in s.notes]
    columns: dict[str, dict[float, float]] = {}
    for one in (one for one in series if not one.notes):
        columns.setdefault(one.name or y.label, {}).update(one.points)
    rows = [
        _tag("tr", _tag("th", x.exact(at)), *(_tag("td", y.exact(c[at]) if at in c else "") for c in columns.values()))
        for at in sorted({at for column in columns.values() for at in column})
    ]
    head = _tag("thead", _tag("tr", *(_tag("th", name) for name in (x.label, *columns))))
    parts = [_tag("ul", *notes)] * bool(notes) + [_tag("table", head, _tag("tbody", *rows))] * bool(rows)
    return _tag("div", *parts, class_="values")


def interval(
    scale: ChartScale,
    value: float,
    bounds: Point | None = None,
    *,
    label: str,
    tone: Tone = "first",
    allowed: tuple[float | None, float | None] = (None, None),
) -> Markup:
    """One row of an interval plot: a dot, its bounds, and shading outside what is allowed. Rows share a scale."""
    shapes = [_tag("title", label), _line(0, 50, 100, 50, "grid")]
    for limit, end in zip(allowed, (0, 100), strict=True):
        if limit is not None:
            left, right = sorted((scale(limit), end))
            shapes.append(_tag("rect", x=f"{left}%", width=f"{right - left:.2f}%", height="100%", class_="outside"))
            shapes.append(_line(scale(limit), 0, scale(limit), 100, "limit"))
    if bounds:
        shapes.append(_line(scale(bounds[0]), 50, scale(bounds[1]), 50, f"bounds {tone}"))
    shapes.append(_tag("circle", cx=f"{scale(value)}%", cy="50%", r=4.5, class_=f"dot {tone}"))
    shapes += [_text(label, at, 100, "middle", dy=10) for at, label in scale.ticks]
    return _tag("svg", *shapes, role="img", class_="interval")


def interval_scale(axis: Axis, values: Iterable[float], labelled: Sequence[float] = ()) -> ChartScale:
    """A scale for `interval` rows with room around `values`. If given, only `labelled` get a tick."""
    known = [*values, *labelled]
    room = (max(known) - min(known)) * 0.08
    return ChartScale(replace(axis, ticks=labelled), [min(known) - room, max(known) + room])


def bar(share: float, tone: Tone = "first") -> Markup:
    """A horizontal bar for a table cell, beside the figure that it shows."""
    filled = _tag("rect", width=f"{100 * share:.1f}%", height="100%", class_=f"fill {tone}")
    return _tag("svg", filled, class_="bar", aria_hidden="true")


def _grid(across: ChartScale, up: ChartScale) -> Iterator[Markup]:
    for at, label in up.ticks:
        yield _line(0, 100 - at, 100, 100 - at, "grid")
        yield _text(label, 0, 100 - at, "end", dx=-8, dy=4)
    for at, label in across.ticks:
        yield _text(label, at, 100, "middle", dy=18)
    yield _line(0, 100, 100, 100, "axis")


def _series(series: ChartSeries, across: ChartScale, up: ChartScale) -> Iterator[Markup]:
    placed = [(across(x), round(100 - up(y), 2)) for x, y in series.points]
    notes = [_tag("title", note) for note in series.notes] or [Markup()] * len(placed)
    if series.style == "bars":
        width = 0.8 * min((b[0] - a[0] for a, b in pairwise(placed)), default=5)
        width = min(5, max(0.4, width))
        for (x, y), note in zip(placed, notes, strict=True):
            box = {"x": x - width / 2, "y": y, "width": width, "height": 100 - y}
            yield _tag("rect", note, class_=f"fill {series.tone}", **{k: f"{v:.2f}%" for k, v in box.items()})
        return
    if series.style != "dots":
        path = _tag("polyline", points=" ".join(f"{x},{y}" for x, y in placed), class_=f"{series.tone} {series.style}")
        yield _tag("svg", path, viewBox="0 0 100 100", preserveAspectRatio="none")
    for (x, _), (low, high) in zip(placed, series.whiskers, strict=False):
        yield _line(x, 100 - up(low), x, 100 - up(high), f"whisker {series.tone}")
    if "dots" in series.style or len(placed) == 1:
        for (x, y), note in zip(placed, notes, strict=True):
            yield _tag("circle", note, cx=f"{x}%", cy=f"{y}%", r=4, class_=f"dot {series.tone}")
    for (x, y), label in zip(placed, series.labels, strict=False):
        yield _text(label[:30], x, y, "end" if x > 70 else "start", dx=-8 if x > 70 else 8, dy=4, class_="marked")


def _mark(mark: Mark, across: ChartScale, up: ChartScale) -> Iterator[Markup]:
    if mark.x is not None:
        x = across(mark.x)
        yield _line(x, 0, x, 100, f"mark {mark.tone}")
        yield _text(mark.label, x, 0, "end" if x > 85 else "start" if x < 15 else "middle", dy=-6, class_="marked")
    if mark.y is not None:
        y = 100 - up(mark.y)
        yield _line(0, y, 100, y, f"mark {mark.tone}")
        yield _text(mark.label, 0, y, "start", dx=4, dy=-5, class_="marked")


def _line(x1: float, y1: float, x2: float, y2: float, classes: str) -> Markup:
    return _tag("line", x1=f"{x1:g}%", y1=f"{y1:g}%", x2=f"{x2:g}%", y2=f"{y2:g}%", class_=classes)


def _text(text: str, x: float, y: float, anchor: str, **attributes: object) -> Markup:
    return _tag("text", text, x=f"{x:g}%", y=f"{y:g}%", text_anchor=anchor, **attributes)


def _tag(name: str, *children: str, **attributes: object) -> Markup:
    # Markup's own format and join would escape the same, in five times as long.
    written = "".join(f' {key.rstrip("_").replace("_", "-")}="{escape(value)}"' for key, value in attributes.items())
    return Markup(f"<{name}{written}>{''.join(map(escape, children))}</{name}>")
