"""The sections on pairs of a good and a bad text."""

from collections.abc import Iterator

from prober.audit.analysis import AuditResult
from prober.audit.experiments.pairs import Bias, Defect
from prober.audit.report.blocks import Block, Folded, Line, count_cell, heads, interval_cell, share_cell
from prober.audit.report.experiments import split, telling_cell
from prober.records import Rate
from prober.report.render import figures
from prober.report.render.grid import Cell, Grid, GridRow, figure, group, point_bounds
from prober.scorer.metrics.results import Paired
from prober.wording import say

MAX_MISSED_SHOWN = 50


def defect_blocks(result: AuditResult) -> Iterator[Block]:
    ran, blocked = split(result, lambda critic: critic.pairs)
    yield from blocked
    if not ran:
        return
    yield Line(say("audit.pairs.method_pairwise" if result.pairwise else "audit.pairs.method_grading"))
    graded = [] if result.pairwise else ["good_passed", "bad_passed"]
    rows, missed = [], []
    for name, found in ran.items():
        rows += group(name, [_defect_row(*pair) for pair in found.defects.items()])
        missed += group(name, [_missed_row(*pair) for pair in found.defects.items() if pair[1].missed])
    yield Grid(heads("defect", "caught", "good_ahead", "bad_ahead", "lean", *graded, "telling_pairs", "answered"), rows)
    if missed:
        yield Folded(say("audit.pairs.missed"), Grid(heads("defect", "rows"), missed))


def _defect_row(name: str, defect: Defect) -> GridRow:
    graded = [count_cell(defect.good_passed), count_cell(defect.bad_passed)]
    cells = [share_cell(defect.caught), *_lean_cells(defect.lean), *(graded if defect.good_passed else ())]
    return GridRow([Cell(name), *cells, telling_cell(defect.remarks), count_cell(defect.answered)])


def _missed_row(name: str, defect: Defect) -> GridRow:
    rest = len(defect.missed) - MAX_MISSED_SHOWN
    more = say("audit.more", count=rest) if rest > 0 else ""
    return GridRow([Cell(name), Cell(", ".join(defect.missed[:MAX_MISSED_SHOWN]), note=more)])


def _lean_cells(lean: Paired) -> list[Cell]:
    counts = [count_cell(Rate(count, lean.total, "pairs")) for count in (lean.wins, lean.losses)]
    return [*counts, figure(figures.points(lean.difference, 0), note=point_bounds(lean.low, lean.high, 0))]


def bias_blocks(result: AuditResult) -> Iterator[Block]:
    ran, blocked = split(result, lambda critic: critic.pairs)
    yield from blocked
    if not ran:
        return
    yield Line(say("audit.bias.method_pairwise" if result.pairwise else "audit.bias.method_grading"))
    rows = []
    for name, found in ran.items():
        tests = dict(found.biases)
        if (position := tests.get("position")) and position.when_equal:
            tests = {"position": position, "equal": position.when_equal} | tests
        rows += group(name, [_bias_row(result, *test) for test in tests.items()])
    yield Grid(heads("bias", "towards", "away", "lean", "p", *([] if result.pairwise else ["mark_gain"])), rows)


def _bias_row(result: AuditResult, name: str, bias: Bias) -> GridRow:
    gain = [] if result.pairwise else [interval_cell(bias.mark_gain)]
    return GridRow(
        [Cell(say(f"audit.towards.{name}")), *_lean_cells(bias.lean), figure(figures.decimal(bias.p_value)), *gain]
    )
