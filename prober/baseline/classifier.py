"""One question's classifier: a method's scores, turned into probabilities that held-out examples bear out."""

from collections.abc import Collection, Sequence

import numpy as np
from scipy.optimize import minimize_scalar

from prober.baseline.features import Floats, Integers, Matrix, Vector
from prober.baseline.methods import Method
from prober.baseline.relevance import column_scales

FOLDS = 5
CALIBRATION_ROWS = 10_000
ENOUGH_HELD_OUT = 400
MAX_SHARPNESS = 100


class Classifier:
    def __init__(self, method: Method, rows: Matrix, labels: Sequence[str], spans: list[slice]) -> None:
        """The rows must come in no meaningful order: the first ones serve as a fair sample."""
        self._classes = {label: number for number, label in enumerate(sorted(set(labels)))}
        self._examples = len(labels)
        if len(self._classes) > 1:
            classes = np.array([self._classes[label] for label in labels])
            self._scales = column_scales(rows, classes, spans)
            rows = rows.copy()
            rows.data *= self._scales[rows.indices]
            self._sharpness = _sharpness(method, rows[:CALIBRATION_ROWS], classes[:CALIBRATION_ROWS])
            self._score = method(rows, classes)

    def probabilities(self, vector: Vector, options: Sequence[str]) -> Floats:
        """Over `options` alone. One imagined example is spread over them all, so that none is ever impossible."""
        numbers = np.array([self._classes.get(option, -1) for option in options])
        seen = numbers >= 0
        shares = seen.astype(float)
        if np.count_nonzero(seen) > 1:
            scores = self._score(Vector(vector.columns, vector.values * self._scales[vector.columns]))[numbers[seen]]
            odds = np.exp(self._sharpness * (scores - scores.max()))
            shares[seen] = odds / odds.sum()
        counts: Floats = self._examples * shares + 1 / len(options)
        return counts / counts.sum()  # type: ignore[no-any-return]


class Tagger:
    """A yes-or-no classifier for each tag."""

    def __init__(self, method: Method, rows: Matrix, labels: Sequence[Collection[str]], spans: list[slice]) -> None:
        self._by_tag = {
            tag: Classifier(method, rows, [str(tag in label) for label in labels], spans)
            for tag in {tag for label in labels for tag in label}
        }
        self._unseen = 0.5 / (len(labels) + 1)

    def probabilities(self, vector: Vector, options: Sequence[str]) -> Floats:
        sides = [str(False), str(True)]
        known = (self._by_tag.get(tag) for tag in options)
        return np.array([each.probabilities(vector, sides)[1] if each else self._unseen for each in known])


def _sharpness(method: Method, rows: Matrix, classes: Integers) -> float:
    """Temperature scaling: the factor on the scores under which held-out examples are likeliest."""
    folds: list[tuple[Floats, Integers]] = []
    held_out = 0
    for fold in np.array_split(np.arange(len(classes)), FOLDS):
        rest = np.setdiff1d(np.arange(len(classes)), fold)
        known, renumbered = np.unique(classes[rest], return_inverse=True)
        fold = fold[np.isin(classes[fold], known)]
        if len(known) > 1 and len(fold) and held_out < ENOUGH_HELD_OUT:
            score, held = method(rows[rest], renumbered), rows[fold]
            vectors = map(Vector, np.split(held.indices, held.indptr[1:-1]), np.split(held.data, held.indptr[1:-1]))
            folds.append((np.array([score(vector) for vector in vectors], float), known.searchsorted(classes[fold])))
            held_out += len(fold)
    if not folds:
        return 1.0
    doubt = 1 / (held_out + 2)  # Platt's smoothing: a few examples, all right, do not prove certainty

    def loss(sharpness: float) -> float:
        total = 0.0
        for scores, right in folds:
            wanted = (1 - doubt) * scores[np.arange(len(right)), right] + doubt * scores.mean(axis=1)
            total += (np.logaddexp.reduce(sharpness * scores, axis=1) - sharpness * wanted).sum()
        return total

    # Never 0, which would erase the method's own ranking.
    return float(minimize_scalar(loss, bounds=(0.1, MAX_SHARPNESS), args=()).x)
