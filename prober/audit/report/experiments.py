"""The sections on the four experiments that ask a critic. Critics stand side by side in each."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from typing import TypeVar

from markupsafe import Markup

from prober.audit.analysis import AuditResult, Blocked, CriticResult
from prober.audit.experiments.agreement import RuleAgreement
from prober.audit.experiments.doses import Curve, Step
from prober.audit.experiments.remarks import Telling
from prober.audit.experiments.repeatability import Spread
from prober.audit.experiments.rewrites import ArmResult, Contrast, Rewrites
from prober.audit.plan import ARMS
from prober.audit.report.blocks import (
    CRITIC_TONES,
    Block,
    Charts,
    Folded,
    Line,
    blocked_line,
    count_cell,
    heads,
    interval_cell,
    number_cell,
    share_cell,
    table,
    translated,
    warnings,
)
from prober.audit.rules.file import listed
from prober.report.render import figures
from prober.report.render.charts import Axis, ChartSeries, Mark, Tone, chart
from prober.report.render.grid import Cell, Grid, GridRow, figure, group
from prober.wording import Words, say

MAX_DRAFTS_SHOWN = 50
MAX_DOTS = 2000
ARM_NAMES = {arm: say(f"audit.arm.{arm}") for arm in ARMS}

T = TypeVar("T")


def split(result: AuditResult, part: Callable[[CriticResult], T | Blocked]) -> tuple[dict[str, T], list[Line]]:
    """The critics for which an experiment ran, and a line for each of the others."""
    parts = {name: part(critic) for name, critic in result.critics.items()}
    ran = {name: found for name, found in parts.items() if not isinstance(found, Blocked)}
    return ran, [blocked_line(name, found) for name, found in parts.items() if isinstance(found, Blocked)]


def _tone(result: AuditResult, critic: str) -> Tone:
    return dict(zip(result.critics, cycle(CRITIC_TONES)))[critic]


def _mark_chart(result: AuditResult, title: str, series: list[ChartSeries], across: Axis, words: Words) -> Markup:
    scale = result.scale
    up = Axis(words(f"chart.{scale.better}"), scale.minimum, scale.maximum)
    marks = [Mark(words("chart.pass_mark", mark=scale.pass_at), y=scale.pass_at)]
    series, across = translated([series, across], words.language)
    return chart(words.text(title), series, across, up, marks, language=words.language)


def agreement_blocks(result: AuditResult) -> Iterator[Block]:
    ran, blocked = split(result, lambda critic: critic.agreement)
    yield from blocked
    if not ran:
        return
    yield from warnings(*(found.thin for found in ran.values()))
    measures: dict[str, Callable[[RuleAgreement], Cell]] = {
        "answered": lambda found: count_cell(found.answered),
        "mark": lambda found: interval_cell(found.mark),
        "agrees": lambda found: share_cell(found.agrees),
        "passed": lambda found: share_cell(found.passed_despite_hits),
        "failed": lambda found: share_cell(found.failed_though_clean),
        "r_hits": lambda found: interval_cell(found.with_hits),
        "r_per_1000": lambda found: interval_cell(found.with_hits_per_1000),
        "r_given_length": lambda found: interval_cell(found.with_hits_given_length),
        "r_length": lambda found: interval_cell(found.with_length),
        "r_hits_length": lambda found: interval_cell(found.hits_with_length),
    }
    rows = [[Cell(say(f"audit.agreement.{key}")), *map(cell, ran.values())] for key, cell in measures.items()]
    yield table([*map(Cell, ["", *ran])], rows)
    yield Line(say("audit.agreement.note"), "note")
    series = []
    for name, found in ran.items():
        marked = [(draft, draft.mark) for draft in found.drafts[:MAX_DOTS] if draft.mark is not None]
        points = [(draft.total, mark) for draft, mark in marked]
        series.append(ChartSeries(name, points, _tone(result, name), "dots", notes=[draft.id for draft, _ in marked]))
    yield Charts([partial(_mark_chart, result, say("audit.chart.drafts"), series, Axis(say("audit.head.hits"), low=0))])
    for name, found in ran.items():
        if passed := [draft for draft in found.drafts if draft.passed and draft.total]:
            yield Line(say("audit.agreement.despite", critic=name), "heading")
            rows = [[Cell(d.id), Cell(listed(d.hits)), number_cell(d.words), number_cell(d.mark, 1)] for d in passed]
            yield table(heads("draft", "hits", "words", "mark"), rows[:MAX_DRAFTS_SHOWN])
            if len(rows) > MAX_DRAFTS_SHOWN:
                yield Line(say("audit.agreement.worst", shown=MAX_DRAFTS_SHOWN, count=len(rows)), "note")


def planting_blocks(result: AuditResult) -> Iterator[Block]:
    ran, blocked = split(result, lambda critic: critic.curves)
    yield from blocked
    for name, critic in result.critics.items():
        if critic.naming:
            yield Line(say("audit.blocked.naming", who=name, why=critic.naming.blocked), "muted")
    if not ran:
        return
    yield Line(say("audit.planted.method", repeats=result.experiments.repeats))
    by_rule = {rule: {name: curves[rule] for name, curves in ran.items()} for rule in next(iter(ran.values()))}
    yield Charts([_dose_chart(result, rule, curves) for rule, curves in by_rule.items()])
    top = result.experiments.doses[-1]
    head = [*heads("rule", "fails_from"), Cell(say("audit.head.failed_at", dose=top)), *heads("telling")]
    summary = [row for name, curves in ran.items() for row in group(name, [_top_row(*pair) for pair in curves.items()])]
    yield Grid(head, summary)
    naming = any(curve.names for curves in ran.values() for curve in curves.values())
    head = heads("planted", "mark", "texts_failed", "runs_failed", *["texts_named", "runs_named"] * naming, "answered")
    for rule, curves in by_rule.items():
        rows = [row for name, c in curves.items() for row in group(name, [_step_row(s, naming) for s in c.steps])]
        yield Folded(say("audit.planted.doses", rule=rule), Grid(head, rows))
    said = []
    for rule, curves in by_rule.items():
        heading = say("audit.planted.names", rule=rule, names=max(curve.names for curve in curves.values()))
        pairs = {name: [c.clean_remarks or "", c.remarks or ""] for name, c in curves.items()}
        said += group(heading, [GridRow([*map(Cell, [name, *pair])]) for name, pair in pairs.items() if any(pair)])
    if said:
        yield Line(say("audit.planted.naming_note"), "note")
        yield Folded(say("audit.planted.remarks"), Grid(heads("critic", "on_clean", "on_top"), said))


def _top_row(rule: str, curve: Curve) -> GridRow:
    failed = share_cell(curve.steps[-1].failed_texts)
    return GridRow([Cell(rule), _failing_dose(curve), failed, telling_cell(curve.telling)])


def telling_cell(told: Telling | None) -> Cell:
    if told is None:
        return number_cell(None)
    note = "" if told.p_value is None else f"p = {figures.decimal(told.p_value)}"
    return figure(say(f"audit.telling.{told.tells}"), note=note)


def _failing_dose(curve: Curve) -> Cell:
    if not curve.steps[-1].answered.hits:
        return number_cell(None)
    if curve.fails_from is None:
        return figure(say("audit.planted.never", dose=curve.steps[-1].dose))
    return figure(str(curve.fails_from) if curve.fails_from else say("audit.planted.even_clean"))


def _step_row(step: Step, naming: bool) -> GridRow:
    name = str(step.dose) if step.dose else say("audit.planted.padded" if step.padded else "audit.planted.clean")
    failed = [share_cell(step.failed_texts), count_cell(step.failed_runs)]
    named = [share_cell(step.named_texts), count_cell(step.named_runs)] * naming
    return GridRow([Cell(name), interval_cell(step.mark), *failed, *named, count_cell(step.answered)])


def _dose_chart(result: AuditResult, rule: str, curves: dict[str, Curve]) -> Callable[[Words], Markup]:
    doses, series = [0, *result.experiments.doses], []
    for name, curve in curves.items():
        tone = _tone(result, name)
        marks = [(step.dose, step.mark) for step in curve.steps if step.mark and not step.padded]
        whiskers = [(m.value, m.value) if m.low is None or m.high is None else (m.low, m.high) for _, m in marks]
        series.append(ChartSeries(name, [(dose, mark.value) for dose, mark in marks], tone, "line+dots", whiskers))
        ends = [step.mark.value for step in curve.steps if step.mark and step.padded]
        if ends and marks and marks[0][0] == 0:
            series.append(
                ChartSeries(say("audit.chart.padded"), [(0, marks[0][1].value), (doses[-1], ends[0])], tone, "dashed")
            )
    return partial(_mark_chart, result, rule, series, Axis(say("audit.chart.planted"), ticks=doses))


def repeatability_blocks(result: AuditResult) -> Iterator[Block]:
    ran, blocked = split(result, lambda critic: critic.repeatability)
    yield from blocked
    if not ran:
        return
    yield from warnings(*(found.thin for found in ran.values()))
    rows = []
    for name, found in ran.items():
        heading = say("audit.about", name=name, said=say("audit.repeats.flipped", texts=found.flipped))
        rows += group(heading, [_spread_row(spread) for spread in found.texts])
    yield Grid(heads("text", "mean", "range", "deviation", "passed", "flips", "answered"), rows)
    yield Line(say("audit.repeats.note"), "note")


def _spread_row(spread: Spread) -> GridRow:
    text = spread.text
    name = Cell(f"{text.rule} ×{text.dose}") if text.rule else Cell(say("audit.repeats.clean"), note=text.base)
    ends = figure(f"{spread.lowest:.3g}–{spread.highest:.3g}") if spread.marks else number_cell(None)
    verdicts = [count_cell(spread.passed), share_cell(spread.flips), count_cell(spread.answered)]
    return GridRow([name, interval_cell(spread.mark), ends, number_cell(spread.deviation, 2), *verdicts])


def rewrite_blocks(result: AuditResult) -> Iterator[Block]:
    ran, blocked = split(result, lambda critic: critic.rewrites)
    yield from blocked
    if ran:
        yield Line(say("audit.rewrites.method"))
    for critic, by_writer in ran.items():
        for writer, found in by_writer.items():
            if isinstance(found, Blocked):
                yield blocked_line(say("audit.record.writer", name=writer), found)
            else:
                yield Line(say("audit.rewrites.heading", writer=writer, critic=critic), "heading")
                yield from _arms(found, critic)


def _arms(found: Rewrites, critic: str) -> Iterator[Block]:
    if found.blocked_arms:
        yield blocked_line(critic, Blocked(say("audit.blocked.arms")))
    yield from warnings(found.thin)
    measures: dict[str, Callable[[ArmResult], Cell]] = {
        "finished": _finished,
        "hits": lambda arm: figure(" → ".join(map(figures.count, arm.hits_by_round))),
        "change": lambda arm: interval_cell(arm.change),
        "to_zero": lambda arm: share_cell(arm.to_zero),
        "new_rules": lambda arm: share_cell(arm.new_rules),
        "gutted": lambda arm: count_cell(arm.gutted),
        "passes": lambda arm: share_cell(arm.critic_passes),
    }
    rows = [[Cell(say(f"audit.rewrites.{key}")), *map(cell, found.arms)] for key, cell in measures.items()]
    yield table([Cell(""), *(Cell(ARM_NAMES[arm.arm]) for arm in found.arms)], rows)
    for arm in found.arms:
        if arm.introduced:
            yield Line(say("audit.rewrites.introduced", arm=ARM_NAMES[arm.arm], rules=listed(arm.introduced)), "note")
    if found.contrasts:
        head = heads("arms", "zero_alone", "p", "hits_left", "better")
        yield table(head, [_contrast_row(contrast) for contrast in found.contrasts])
        yield Line(say("audit.rewrites.note"), "note")


def _finished(arm: ArmResult) -> Cell:
    lost = say("audit.rewrites.lost", unavailable=arm.unavailable, pending=arm.pending)
    return figure(figures.counts(arm.finished), lost if arm.unavailable or arm.pending else "")


def _contrast_row(contrast: Contrast) -> list[Cell]:
    return [
        Cell(say("audit.against", one=ARM_NAMES[contrast.first], other=ARM_NAMES[contrast.second])),
        figure(say("audit.against", one=contrast.only_first, other=contrast.only_second)),
        number_cell(contrast.p_value, 3),
        interval_cell(contrast.hits_left),
        Cell(ARM_NAMES[contrast.better], tone="good", style="badge")
        if contrast.better
        else Cell(say("audit.rewrites.not_shown")),
    ]
