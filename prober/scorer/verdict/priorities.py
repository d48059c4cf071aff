"""Which samples to label first for one candidate."""

from collections.abc import Iterator

import numpy as np

from prober.scorer.stats import Ints, count
from prober.scorer.verdict.judgement import Judgement
from prober.scorer.verdict.pairing import GRID, OUTRIGHT
from prober.scorer.verdict.rule import MANY_LABELS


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


def _promising(judgement: Judgement) -> bool:
    for part in judgement.rules[0].parts:
        if part.kind == "pooled":
            total, start = part.evidence.labelled_start(OUTRIGHT)
            if count(start) >= MANY_LABELS and part.evidence.high[start].sum() < -2 / 3 * part.margin * total:
                return False
    return True
