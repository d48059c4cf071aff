"""How much each field of the state should count for one question."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from prober.baseline.features import Floats, Integers, Matrix

PROBES = 400
NEIGHBOURS = 1500
LEAST_WEIGHT = 0.02  # beside the strongest field's 1; no field is ruled out on a sample of the rows
PENALTY = 1e-4


def column_scales(rows: Matrix, classes: Integers, spans: list[slice]) -> Floats:
    """A factor for each column, such that examples of one class come out near each other.

    This is neighbourhood components analysis with one weight for each field. Without it, two replies to the same
    question look alike whatever they say.
    """
    weights = np.ones(len(spans))
    if len(spans) > 1:
        weights = _field_weights(rows[:NEIGHBOURS], classes[:NEIGHBOURS], spans)
    return np.repeat(np.sqrt(weights / weights.sum()), [span.stop - span.start for span in spans]).astype(np.float32)


def _field_weights(rows: Matrix, classes: Integers, spans: list[slice]) -> Floats:
    similarity = np.stack([(rows[:PROBES, span] @ rows[:, span].T).toarray() for span in spans])
    alike = classes[:PROBES, None] == classes

    def loss(weights: Floats) -> tuple[float, Floats]:
        closeness = np.tensordot(weights.astype(np.float32), similarity, 1)
        np.fill_diagonal(closeness, -np.inf)  # an example is not its own neighbour
        picked = softmax(closeness, axis=1)
        right = (picked * alike).sum(axis=1, keepdims=True) + 1e-3  # an example with no like must not dominate
        slope = np.tensordot(similarity, picked * (right - 1e-3 - alike) / right, 2) / len(alike)
        return float(-np.log(right).mean() + PENALTY * weights @ weights), slope + 2 * PENALTY * weights

    found = minimize(loss, np.ones(len(spans)), jac=True, bounds=[(1e-6, None)] * len(spans), tol=1e-4)
    weights: Floats = np.maximum(found.x / found.x.max(), LEAST_WEIGHT)
    return weights
