"""The two ways to learn. Each takes examples of classes numbered from 0, and gives a state one score for each class."""

import warnings
from collections.abc import Callable

import numpy as np

from prober.baseline.features import Floats, Integers, Matrix, Vector

# Past this many examples the regularisation keeps step with them, which keeps the passes few and the margins to scale.
FULL_COST_ROWS = 10_000

Scorer = Callable[[Vector], Floats]
Method = Callable[[Matrix, Integers], Scorer]


def linear(rows: Matrix, classes: Integers) -> Scorer:
    """A linear support vector machine for each class; the score is its margin."""
    from sklearn.svm import LinearSVC  # a second of start-up that `nearest` does without

    cost = min(1, FULL_COST_ROWS / len(classes))
    with warnings.catch_warnings(action="ignore"):  # of few examples a class, or of stopping at max_iter
        machine = LinearSVC(C=cost, dual=True, tol=0.1, max_iter=100, random_state=0).fit(rows, classes)
    weights, bias = machine.coef_, machine.intercept_
    if len(bias) == 1:  # two classes share one machine
        weights, bias = np.vstack([-weights, weights]), np.hstack([-bias, bias])
    by_column = np.ascontiguousarray(weights.T, dtype=np.float32)
    return lambda vector: vector.values @ by_column.take(vector.columns, axis=0) + bias


def nearest(rows: Matrix, classes: Integers) -> Scorer:
    """The score of a class is the cosine to its nearest example."""
    order = np.argsort(classes, kind="stable")
    firsts = np.unique(classes[order], return_index=True)[1]
    by_column = rows[order].tocsc()
    return lambda vector: np.maximum.reduceat(by_column[:, vector.columns] @ vector.values, firsts)


METHODS: dict[str, Method] = {"linear": linear, "nearest": nearest}
