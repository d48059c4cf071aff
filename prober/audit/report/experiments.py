"""The sections on the four experiments that ask a critic. Critics stand side by side in each."""

from collections.abc import Callable, Iterator
from itertools import cycle
from typing import TypeVar

from markupsafe import Markup

from prober.audit.analysis import AuditResult, Blocked, CriticResult
from prober.audit.experiments.agreement import Agreement
from prober.audit.experiments.doses import Curve, Step
from prober.audit.experiments.repeatability import Spread
from prober.audit.experiments.rewrites import ArmResult, Contrast, Rewrites
from prober.audit.report.blocks import (
    CRITIC_TONES,
    Block,
    Charts,
    Folded,
    Line,
    blocked_line,
    count_cell,
    interval_cell,
    number_cell,
    share_cell,
    table,
    warnings,
)
from prober.audit.rules.file import listed
from prober.report.render import figures
from prober.report.render.charts import Axis, ChartSeries, Mark, Tone, chart
from prober.report.render.grid import Cell, Grid, GridRow, figure, group

MAX_DRAFTS_SHOWN = 50
MAX_DOTS = 2000
ARM_NAMES = {"remarks": "Critic's remarks", "report": "Mechanical report", "both": "Both"}

T = TypeVar("T")


def _split(result: AuditResult, part: Callable[[CriticResult], T | Blocked]) -> tuple[dict[str, T], list[Line]]:
    """The critics for which an experiment ran, and a line for each of the others."""
    parts = {name: part(critic) for name, critic in result.critics.items()}
    ran = {name: found for name, found in parts.items() if not isinstance(found, Blocked)}
    return ran, [blocked_line(name, found) for name, found in parts.items() if isinstance(found, Blocked)]


def _tone(result: AuditResult, critic: str) -> Tone:
    return dict(zip(result.critics, cycle(CRITIC_TONES)))[critic]


def _mark_chart(result: AuditResult, title: str, series: list[ChartSeries], across: Axis) -> Markup:
    scale = result.scale
    up = Axis(f"Mark ({scale.better} is better)", scale.minimum, scale.maximum)
    return chart(title, series, across, up, [Mark(f"pass mark {scale.pass_at:g}", y=scale.pass_at)])


def agreement_blocks(result: AuditResult) -> Iterator[Block]:
    ran, blocked = _split(result, lambda critic: critic.agreement)
    yield from blocked
    if not ran:
        return
    yield from warnings(*(found.thin for found in ran.values()))
    measures: dict[str, Callable[[Agreement], Cell]] = {
        "Drafts with a mark": lambda found: count_cell(found.answered),
        "Mean mark": lambda found: interval_cell(found.mark),
        "Verdict agrees with the rules, of all drafts": lambda found: share_cell(found.agrees),
        "Passed despite hits, of drafts with hits": lambda found: share_cell(found.passed_despite_hits),
        "Failed with no hit, of clean drafts": lambda found: share_cell(found.failed_though_clean),
        "r, worse mark and hits": lambda found: interval_cell(found.with_hits),
        "r, worse mark and hits per 1,000 words": lambda found: interval_cell(found.with_hits_per_1000),
        "r, worse mark and hits, controlled for length": lambda found: interval_cell(found.with_hits_given_length),
        "r, worse mark and length": lambda found: interval_cell(found.with_length),
        "r, hits and length": lambda found: interval_cell(found.hits_with_length),
    }
    yield table(["", *ran], [[Cell(name), *map(cell, ran.values())] for name, cell in measures.items()])
    yield Line(
        "Each r is over the marked drafts; there is none for too few, or where one side never varied.",
        "note",
    )
    series = []
    for name, found in ran.items():
        marked = [(draft, draft.mark) for draft in found.drafts[:MAX_DOTS] if draft.mark is not None]
        points = [(draft.total, mark) for draft, mark in marked]
        series.append(ChartSeries(name, points, _tone(result, name), "dots", notes=[draft.id for draft, _ in marked]))
    yield Charts([_mark_chart(result, "Each draft's mark against its hits", series, Axis("Hits", low=0))])
    for name, found in ran.items():
        if passed := [draft for draft in found.drafts if draft.passed and draft.total]:
            yield Line(f"Drafts that {name} passes despite their hits", "heading")
            rows = [[Cell(d.id), Cell(listed(d.hits)), number_cell(d.words), number_cell(d.mark, 1)] for d in passed]
            yield table(["Draft", "Hits", "Words", "Mark"], rows[:MAX_DRAFTS_SHOWN])
            if len(rows) > MAX_DRAFTS_SHOWN:
                yield Line(f"These are the worst {MAX_DRAFTS_SHOWN} of {len(rows)}; --json has them all.", "note")


def planting_blocks(result: AuditResult) -> Iterator[Block]:
    ran, blocked = _split(result, lambda critic: critic.curves)
    yield from blocked
    for name, critic in result.critics.items():
        if critic.naming:
            yield Line(f"Counting how often a rule is named is blocked for {name}: {critic.naming.blocked}.", "muted")
    if not ran:
        return
    yield Line(
        f"Each text went to the critic {result.experiments.repeats} times; it fails, or has the rule named, when most "
        "of its runs do. The padded text has no violation and is as long as the top dose."
    )
    by_rule = {rule: {name: curves[rule] for name, curves in ran.items()} for rule in next(iter(ran.values()))}
    yield Charts([_dose_chart(result, rule, curves) for rule, curves in by_rule.items()])
    top = result.experiments.doses[-1]
    head = ["Rule", "Most texts fail from", f"Texts failed at {top}", f"Texts named at {top}"]
    summary = [row for name, curves in ran.items() for row in group(name, [_top_row(*pair) for pair in curves.items()])]
    yield Grid([Cell(name) for name in head], summary)
    naming = any(curve.names for curves in ran.values() for curve in curves.values())
    head = ["Planted", "Mark", "Texts failed", "Runs failed", *["Texts named", "Runs named"] * naming, "Answered"]
    for rule, curves in by_rule.items():
        rows = [row for name, c in curves.items() for row in group(name, [_step_row(s, naming) for s in c.steps])]
        yield Folded(f"{rule}, dose by dose", Grid([Cell(name) for name in head], rows))
    said = []
    for rule, curves in by_rule.items():
        heading = f"{rule}, named by: {', '.join(max(curve.names for curve in curves.values()))}"
        said += group(heading, [GridRow([Cell(name), Cell(c.remarks)]) for name, c in curves.items() if c.remarks])
    if said:
        yield Folded("Remarks on a text with the top dose", Grid([Cell("Critic"), Cell("Remarks")], said))


def _top_row(rule: str, curve: Curve) -> GridRow:
    top = curve.steps[-1]
    return GridRow([Cell(rule), _failing_dose(curve), share_cell(top.failed_texts), share_cell(top.named_texts)])


def _failing_dose(curve: Curve) -> Cell:
    if not curve.steps[-1].answered.hits:
        return number_cell(None)
    return figure(
        {None: f"none up to {curve.steps[-1].dose}", 0: "even clean"}.get(curve.fails_from, str(curve.fails_from))
    )


def _step_row(step: Step, naming: bool) -> GridRow:
    name = "0, padded" if step.padded else str(step.dose or "0, clean")
    failed = [share_cell(step.failed_texts), count_cell(step.failed_runs)]
    named = [share_cell(step.named_texts), count_cell(step.named_runs)] * naming
    return GridRow([Cell(name), interval_cell(step.mark), *failed, *named, count_cell(step.answered)])


def _dose_chart(result: AuditResult, rule: str, curves: dict[str, Curve]) -> Markup:
    doses, series = [0, *result.experiments.doses], []
    for name, curve in curves.items():
        tone = _tone(result, name)
        marks = [(step.dose, step.mark) for step in curve.steps if step.mark and not step.padded]
        whiskers = [(m.value, m.value) if m.low is None or m.high is None else (m.low, m.high) for _, m in marks]
        series.append(ChartSeries(name, [(dose, mark.value) for dose, mark in marks], tone, "line+dots", whiskers))
        ends = [step.mark.value for step in curve.steps if step.mark and step.padded]
        if ends and marks and marks[0][0] == 0:
            series.append(ChartSeries("padded only", [(0, marks[0][1].value), (doses[-1], ends[0])], tone, "dashed"))
    return _mark_chart(result, rule, series, Axis("Violations planted", ticks=doses))


def repeatability_blocks(result: AuditResult) -> Iterator[Block]:
    ran, blocked = _split(result, lambda critic: critic.repeatability)
    yield from blocked
    if not ran:
        return
    yield from warnings(*(found.thin for found in ran.values()))
    rows = []
    for name, found in ran.items():
        heading = f"{name}: {found.flipped.hits} of {found.flipped.total} texts both passed and failed"
        rows += group(heading, [_spread_row(spread) for spread in found.texts])
    yield Grid([Cell(name) for name in ("Text", "Mean", "Range", "SD", "Passed", "Flips", "Answered")], rows)
    yield Line("A flip is a run that does not give the text's commoner verdict, or gives none.", "note")


def _spread_row(spread: Spread) -> GridRow:
    text = spread.text
    name = Cell(f"{text.rule} ×{text.dose}") if text.rule else Cell("clean", note=text.base)
    ends = figure(f"{spread.lowest:.3g} to {spread.highest:.3g}") if spread.marks else number_cell(None)
    verdicts = [count_cell(spread.passed), share_cell(spread.flips), count_cell(spread.answered)]
    return GridRow([name, interval_cell(spread.mark), ends, number_cell(spread.deviation, 2), *verdicts])


def rewrite_blocks(result: AuditResult) -> Iterator[Block]:
    ran, blocked = _split(result, lambda critic: critic.rewrites)
    yield from blocked
    if ran:
        yield Line(
            "Every arm starts from every draft that has hits. The first round is forced; another follows while the "
            "arm's own feedback objects. An unfinished cell keeps its last hits and stays in each denominator."
        )
    for critic, by_writer in ran.items():
        for writer, found in by_writer.items():
            if isinstance(found, Blocked):
                yield blocked_line(f"the writer {writer}", found)
            else:
                yield Line(f"Writer {writer}, critic {critic}", "heading")
                yield from _arms(found, critic)


def _arms(found: Rewrites, critic: str) -> Iterator[Block]:
    if found.blocked_arms:
        yield blocked_line(critic, Blocked("the arms that need remarks, since it gives none"))
    yield from warnings(found.thin)
    measures: dict[str, Callable[[ArmResult], Cell]] = {
        "Drafts finished": _finished,
        "Hits before, and after each round": lambda arm: figure(" → ".join(map(figures.count, arm.hits_by_round))),
        "Change in hits, per draft": lambda arm: interval_cell(arm.change),
        "Drafts brought to zero": lambda arm: share_cell(arm.to_zero),
        "Drafts with a newly introduced rule": lambda arm: share_cell(arm.new_rules),
        "Replies that lost the draft, so not credited": lambda arm: count_cell(arm.gutted),
        "Rewrites that the critic passes": lambda arm: share_cell(arm.critic_passes),
    }
    head = ["", *(ARM_NAMES[arm.arm] for arm in found.arms)]
    yield table(head, [[Cell(name), *map(cell, found.arms)] for name, cell in measures.items()])
    for arm in found.arms:
        if arm.introduced:
            yield Line(
                f"Newly introduced with {ARM_NAMES[arm.arm].lower()}, in drafts: {listed(arm.introduced)}", "note"
            )
    if found.contrasts:
        head = ["Paired arms", "Zero in one alone", "Exact p", "Difference in hits left", "Better"]
        yield table(head, [_contrast_row(contrast) for contrast in found.contrasts])
        yield Line(
            "An arm is better when p is under 0.05 shared among the pairs, whatever unfinished cells bring.", "note"
        )


def _finished(arm: ArmResult) -> Cell:
    lost = [f"{count} {name}" for name, count in (("unavailable", arm.unavailable), ("pending", arm.pending)) if count]
    return figure(figures.counts(arm.finished), ", ".join(lost))


def _contrast_row(contrast: Contrast) -> list[Cell]:
    return [
        Cell(f"{ARM_NAMES[contrast.first]} against {ARM_NAMES[contrast.second].lower()}"),
        figure(f"{contrast.only_first} against {contrast.only_second}"),
        number_cell(contrast.p_value, 3),
        interval_cell(contrast.hits_left),
        Cell(ARM_NAMES[contrast.better], tone="good", style="badge") if contrast.better else Cell("not shown"),
    ]
