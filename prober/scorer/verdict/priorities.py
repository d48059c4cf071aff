"""Which samples to label first for one candidate, and what some more labels would probably buy."""

from collections.abc import Iterator

import numpy as np

from prober.scorer.stats import Ints, count
from prober.scorer.verdict.judgement import Judgement
from prober.scorer.verdict.pairing import GRID, OUTRIGHT
from prober.scorer.verdict.rule import MANY_LABELS
from prober.store.chosen import ChosenLabel

OUTLOOK = (10, 20, 30, 40, 60, 80, 100, 150, 200, 300, 500)  # labels
WORTH_LABELLING = 0.03  # of the traffic; a smaller gain is no goal
PRIOR_LABELS = 10  # the weight of the guess that the two are equally good
_GOLDEN = 0.6180339887  # its multiples fill 0 to 1 evenly, with no luck in it


def next_steps(judgement: Judgement) -> Iterator[int]:
    """The steps worth trying for, best first: replacing outright while that looks likely, else a wider cascade."""
    if judgement.obstructed or judgement.step == OUTRIGHT:
        return
    undecided = judgement.ruling.decision == "insufficient_data"
    if undecided and _promising(judgement):
        yield OUTRIGHT
    limit = len(GRID) if judgement.risk_step is None else judgement.risk_step
    if judgement.pairing.candidate.has_confidence and judgement.walked > limit:
        yield judgement.walked - 1
    if undecided:
        yield OUTRIGHT


def rows_to_label(judgement: Judgement) -> Ints:
    """The most useful first."""
    lists = [rule.to_label(step) for step in dict.fromkeys(next_steps(judgement)) for rule in judgement.rules]
    return in_order(np.concatenate([np.empty(0, int), *lists]))


def in_order(rows: Ints) -> Ints:
    """Each row once, where it first stands."""
    return rows[np.sort(np.unique(rows, return_index=True)[1])]


def share_of(judgement: Judgement, step: int | None = None) -> float:
    """Of the samples, those that the candidate keeps at `step`; by default the one that it is certified for."""
    step, pairing = judgement.step if step is None else step, judgement.pairing
    return 0.0 if step is None else float(np.mean(pairing.reach[pairing.judged] > step))


def outlook(judgement: Judgement, chosen: list[ChosenLabel]) -> Iterator[tuple[int, int]]:
    """Numbers of further labels, each with the better step that they would certify if they fall as those so far did."""
    record, judged = judgement.rules[0].record, judgement.pairing.judged
    if record is None:
        return
    known = judged & record.differs & judgement.pairing.answered & ~record.unknown
    weight = count(known) + PRIOR_LABELS
    winning, losing = ((count(known & side) + PRIOR_LABELS / 2) / weight for side in (record.low > 0, record.low < 0))
    given, chosen, best = 0, [*chosen], share_of(judgement)
    for size in OUTLOOK:
        if not len(rows := rows_to_label(judgement)[: size - given]):
            return
        for row in rows.tolist():
            luck = (0.25 + given * _GOLDEN) % 1
            chosen += _imagined(judgement, row, (luck < winning, luck >= 1 - losing))
            given += 1
        judgement = judgement.with_chosen(chosen, {})
        step, share = judgement.step, share_of(judgement)
        if step is not None and (step == OUTRIGHT or share >= best + WORTH_LABELLING):
            best = share
            yield given, step


def _imagined(judgement: Judgement, row: int, right: tuple[bool, bool]) -> Iterator[ChosenLabel]:
    sides = judgement.pairing.candidate, judgement.pairing.incumbent
    for question, bounds in judgement.rules[0].bounds.items():
        if bounds.open[row]:
            values = (side.marks[question].value_at(row) for side in sides)
            true = [value for value, is_right in zip(values, right, strict=True) if is_right and value is not None]
            yield ChosenLabel(row, question, right=[*true], complete=True)


def _promising(judgement: Judgement) -> bool:
    for part in judgement.rules[0].parts:
        if part.kind == "pooled":
            total, start = part.evidence.labelled_start(OUTRIGHT)
            if count(start) >= MANY_LABELS and part.evidence.high[start].sum() < -2 / 3 * part.margin * total:
                return False
    return True
