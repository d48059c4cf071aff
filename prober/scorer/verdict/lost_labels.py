"""Labels that the incumbent finds and the candidate drops, which a rare label can hide in the overall accuracy."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
import scipy

from prober.scorer.grading.columns import codes
from prober.scorer.stats import ALPHA, Flags, Floats, Ints
from prober.scorer.verdict.bounds import Bounds
from prober.scorer.verdict.pairing import Pairing
from prober.study.gates import labels_of

ENOUGH_LABELLED = 10  # of the samples where a label was dropped, to tell that the dropping did little harm


def mentions(column: pl.Series, labels: list[str], rows: Ints) -> Ints:
    """A key for each label that each of `rows` holds: the row times the number of labels, plus the label's index."""
    if not len(rows):
        return np.empty(0, np.int64)
    held = column.gather(rows)
    if held.dtype == pl.List:
        pairs = pl.DataFrame({"row": rows, "label": held}).explode("label")
        rows, held = pairs["row"].to_numpy(), pairs["label"]
    places = codes(held.cast(pl.String).cast(pl.Enum(labels)))
    keys: Ints = (rows.astype(np.int64) * len(labels) + places)[places >= 0]
    return keys


@dataclass(frozen=True)
class Claims:
    """Each place where one side gives a label and the other does not."""

    rows: Ints
    label: Ints
    reach: Ints
    true: Flags
    unknown: Flags
    open: Flags
    independent: Flags  # the first of its kind in its cluster

    def count(self, among: Flags, step: int, labels: int) -> Ints:
        return np.bincount(self.label[among & (self.reach > step)], minlength=labels)


@dataclass(frozen=True)
class LabelFindings:
    """By label."""

    lost: Flags
    doubted: Flags  # it may be lost, and blocks until labels tell
    drops: Ints  # known to be true
    gains: Ints  # not known to be false
    unlabelled: Ints
    p: Floats  # corrected for the number of labels


@dataclass(frozen=True)
class LabelCheck:
    question: str
    labels: list[str]
    limit: float
    watched: Flags  # by label: it occurs, and the study has no gate of its own for it
    sizes: Ints  # the samples that have it, or may have
    given: Ints  # how often the incumbent gives it
    drops: Claims
    gains: Claims

    @classmethod
    def of(cls, pairing: Pairing, question: str, bounds: Bounds, limit: float) -> Self | None:
        ours, theirs = pairing.candidate.marks[question], pairing.incumbent.marks[question]
        # Two runs that are compared may list different options.
        labels = list(dict.fromkeys([*labels_of(ours.question), *labels_of(theirs.question)]))
        if not (size := len(labels)):
            return None
        # An outage of the candidate drops no label; it already counts against its accuracy.
        among = pairing.distinct & bounds.counted & pairing.candidate.answered
        rows, differing = np.flatnonzero(among), np.flatnonzero(among & bounds.differs)
        said, given = mentions(ours.values, labels, differing), mentions(theirs.values, labels, rows)
        truth = mentions(ours.labels, labels, rows[bounds.labelled[rows]])
        other, disputed_truth = (keys[bounds.differs[keys // size]] for keys in (given, truth))

        def claims(keys: Ints, own: Flags, wrong: Flags, rival: Flags) -> Claims:
            at, label = np.divmod(keys, size)
            true = np.where(
                bounds.labelled[at], np.isin(keys, disputed_truth, assume_unique=True), own[at] & ~rival[at]
            )
            unknown = ~bounds.labelled[at] & ~own[at] & ~wrong[at] & ~rival[at]
            independent = np.ones(len(keys), bool)
            if (clusters := pairing.population.clusters_of(at)) is not None:
                kinds = ((clusters.astype(np.int64) * size + label) * 2 + true) * 2 + unknown
                independent = np.isin(np.arange(len(keys)), np.unique(kinds, return_index=True)[1])
            return Claims(at, label, pairing.reach[at], true, unknown, unknown & bounds.open[at], independent)

        gained = np.setdiff1d(said, other, assume_unique=True)
        drops = claims(np.setdiff1d(other, said, True), theirs.known_right, theirs.known_wrong, ours.known_right)
        gains = claims(gained, ours.known_right, ours.known_wrong, theirs.known_right)
        likely = given[~(bounds.labelled | theirs.known_wrong)[given // size]]
        possible = gained[(gains.true | gains.unknown) & ~bounds.labelled[gains.rows]]
        sizes = np.bincount(np.concatenate([truth, likely, possible]) % size, minlength=size)
        watched = (sizes > 0) & ~np.isin(labels, list(pairing.limits.labels.get(question, ())))
        return cls(question, labels, limit, watched, sizes, np.bincount(given % size, minlength=size), drops, gains)

    def at(self, step: int, family: int, outright: LabelFindings | None = None) -> LabelFindings:
        """`family` is how many labels are watched, over all questions.

        A label that the candidate loses `outright` is known to suffer, so in a cascade the size of its fall decides.
        """
        size, drops, gains = len(self.labels), self.drops, self.gains
        lost, won = drops.count(drops.true, step, size), gains.count(gains.true | gains.unknown, step, size)
        rival = gains.count((gains.true | gains.unknown) & gains.independent, step, size)
        p = family * _as_few(rival, drops.count(drops.true & drops.independent, step, size))
        is_lost = self.watched & ((p <= ALPHA) | (outright.lost if outright else False)) & self._large(lost - won)
        unknown = drops.count(drops.unknown, step, size)
        unlabelled = unknown + gains.count(gains.unknown, step, size)
        doubted = np.zeros(size, bool)
        if unlabelled.any():
            # Without labels: the plan mostly departs from this answer of the incumbent's, or gives it far less often.
            possible = lost + unknown
            departs = family * _as_few(self.given - possible, possible) <= ALPHA
            shown = (family * _as_few(won, possible) <= ALPHA) | (outright.doubted if outright else False)
            rarer = shown & self._large(possible - won)
            seen = drops.count(~drops.unknown, step, size)
            harmless = (seen >= ENOUGH_LABELLED) & ~self._large(lost * (seen + unknown) / np.maximum(seen, 1))
            doubted = self.watched & (unlabelled > 0) & (departs | rarer) & ~harmless & ~is_lost
        return LabelFindings(is_lost, doubted, lost, won, unlabelled, np.minimum(p, 1))

    def to_label(self, doubted: Flags, step: int) -> Ints:
        sides = (self.drops, self.gains)
        return np.concatenate([c.rows[c.open & doubted[c.label] & (c.reach > step)] for c in sides])

    def _large(self, net: Ints | Floats) -> Flags:
        return net >= self.limit * self.sizes - 1e-9


def _as_few(few: Ints, many: Ints) -> Floats:
    """The chance that fair coins split at least this unevenly: the exact McNemar test."""
    return np.asarray(scipy.special.bdtr(few, few + many, 0.5), np.float64)
