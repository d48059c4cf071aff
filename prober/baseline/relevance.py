"""How much each field of the state should count for one question."""

import numpy as np

from prober.baseline.features import Floats, Integers, Matrix

TRIAL_ROWS = 1000
LEAST_SKILL = 0.005  # no field is ruled out on a sample of the rows


def column_scales(rows: Matrix, classes: Integers, spans: list[slice]) -> Floats:
    """A factor for each column, such that a field's share of the cosine follows what it tells of the class.

    Without it, two replies to the same question look alike whatever they say.
    """
    weights: Floats = np.ones(len(spans))
    rows, classes = rows[:TRIAL_ROWS], classes[:TRIAL_ROWS]
    if len(spans) > 1 and np.ptp(classes):
        weights = np.maximum([_skill(rows[:, span], classes) for span in spans], LEAST_SKILL)  # type: ignore[index]
    return np.repeat(np.sqrt(weights / weights.sum()), [span.stop - span.start for span in spans]).astype(np.float32)


def _skill(field: Matrix, classes: Integers) -> float:
    """The leave-one-out R² of a ridge regression on this field alone, which has a closed form."""
    wanted = (classes[:, None] == np.unique(classes)).astype(float)
    wanted -= wanted.mean(axis=0)
    inverse = np.linalg.inv((field @ field.T).toarray() + np.eye(len(classes)))
    misses = inverse @ wanted / inverse.diagonal()[:, None]
    return float(1 - np.square(misses).sum() / np.square(wanted).sum())
