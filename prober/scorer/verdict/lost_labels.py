"""Labels that the incumbent finds and the candidate drops, which a rare label can hide in the overall accuracy."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
import scipy

from prober.scorer.grading.columns import codes
from prober.scorer.stats import ALPHA, Flags, Floats, Ints, estimate
from prober.scorer.verdict.bounds import Bounds
from prober.scorer.verdict.pairing import OUTRIGHT, Pairing
from prober.scorer.verdict.results import LabelAgreement
from prober.study.gates import labels_of

ENOUGH_LABELLED = 10  # of the samples where a label was dropped, to tell that the dropping did little harm
FEW_MISSES = 3  # fewer say nothing of a label, whatever share of it they are
SELDOM = 3  # a label is seldom found when the incumbent finds it this many times as often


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
    doubted: Flags  # it may be lost, and blocks until labels or more samples tell
    seldom: Flags  # doubted, whatever the missing labels say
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
    both_wrong: Ints  # how often both give it to a sample that is labelled otherwise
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

        gained, dropped = np.setdiff1d(said, other, assume_unique=True), np.setdiff1d(other, said, assume_unique=True)
        drops = claims(dropped, theirs.known_right, theirs.known_wrong, ours.known_right)
        gains = claims(gained, ours.known_right, ours.known_wrong, theirs.known_right)
        likely = given[~(bounds.labelled | theirs.known_wrong)[given // size]]
        possible = gained[(gains.true | gains.unknown) & ~bounds.labelled[gains.rows]]
        sizes = np.bincount(np.concatenate([truth, likely, possible]) % size, minlength=size)
        watched = (sizes > 0) & ~np.isin(labels, list(pairing.limits.labels.get(question, ())))
        agreed = np.setdiff1d(given[bounds.labelled[given // size]], dropped, assume_unique=True)
        counts = (np.bincount(keys % size, minlength=size) for keys in (given, np.setdiff1d(agreed, truth, True)))
        return cls(question, labels, limit, watched, sizes, next(counts), next(counts), drops, gains)

    def at(self, step: int, family: int, outright: LabelFindings | None = None) -> LabelFindings:
        """`family` is how many labels are watched, over all questions.

        In a cascade, a label that is lost or doubted `outright` is judged by the size of its fall alone.
        """
        size, drops, gains = len(self.labels), self.drops, self.gains
        lost, won = drops.count(drops.true, step, size), gains.count(gains.true | gains.unknown, step, size)
        rival = gains.count((gains.true | gains.unknown) & gains.independent, step, size)
        p = family * _as_few(rival, drops.count(drops.true & drops.independent, step, size))
        is_lost = self.watched & ((p <= ALPHA) | (outright.lost if outright else False)) & self._large(lost - won)
        unknown = drops.count(drops.unknown, step, size)
        unlabelled = unknown + gains.count(gains.unknown, step, size)
        possible = lost + unknown
        fallen = self._large(possible - won)
        if outright:
            doubted, seldom = outright.doubted & fallen, outright.seldom & self._large(lost - won)
        else:
            doubted = self._seldom_found(drops.true | drops.unknown, gains.true, family)
            seldom = self._seldom_found(drops.true, gains.true | gains.unknown, family)
        if unlabelled.any():
            # Without labels: the plan mostly departs from this answer of the incumbent's, or gives it far less often.
            departs = family * _as_few(self.given - possible, possible) <= ALPHA
            rarer = (family * _as_few(won, possible) <= ALPHA) & fallen
            seen = drops.count(~drops.unknown, step, size)
            harmless = (seen >= ENOUGH_LABELLED) & ~self._large(lost * (seen + unknown) / np.maximum(seen, 1))
            doubted = (doubted | (unlabelled > 0) & (departs | rarer)) & ~harmless
        doubted = (doubted | seldom) & self.watched & ~is_lost
        return LabelFindings(is_lost, doubted, doubted & seldom, lost, won, unlabelled, np.minimum(p, 1))

    def _seldom_found(self, missed: Flags, gained: Flags, family: int) -> Flags:
        """The labels that the candidate all but never finds, if these drops and gains are the true ones.

        A sign test cannot see them in a few samples, because it ignores how rarely the two differ. An equal candidate
        drops a right answer about half as often as they differ, so the misses are tested against that rate.
        """
        size, drops = len(self.labels), self.drops
        misses, own = drops.count(missed, OUTRIGHT, size), self.gains.count(gained, OUTRIGHT, size)
        shared = self._same() - self.both_wrong
        seldom = (SELDOM * (shared + own) <= shared + misses) & (misses - own >= FEW_MISSES) & self._large(misses - own)
        separate = drops.count(missed & drops.independent, OUTRIGHT, size)
        usual = (len(drops.rows) + 1) / (2 * self.given.sum() + 2)
        return seldom & np.asarray(family * scipy.special.bdtr(shared, shared + separate, 1 - usual) <= ALPHA)

    def agreements(self, step: int = OUTRIGHT) -> list[LabelAgreement]:
        """What is known of each of `labels`, as counts with no bound among them."""
        size, sides = len(self.labels), (self.gains, self.drops)
        wins, losses = (side.count(side.true, step, size).tolist() for side in sides)
        unknown = np.add(*(side.count(side.unknown, step, size) for side in sides)).tolist()
        pairs = zip(self._same(step).tolist(), self.given.tolist(), strict=True)
        same = [estimate(hits, total, "samples that the incumbent gave this answer") for hits, total in pairs]
        return list(map(LabelAgreement, self.labels, same, wins, losses, unknown))

    def _same(self, step: int = OUTRIGHT) -> Ints:
        return self.given - np.bincount(self.drops.label[self.drops.reach > step], minlength=len(self.labels))

    def to_label(self, doubted: Flags, step: int) -> Ints:
        sides = (self.drops, self.gains)
        return np.concatenate([c.rows[c.open & doubted[c.label] & (c.reach > step)] for c in sides])

    def _large(self, net: Ints | Floats) -> Flags:
        return net >= self.limit * self.sizes - 1e-9


def _as_few(few: Ints, many: Ints) -> Floats:
    """The chance that fair coins split at least this unevenly: the exact McNemar test."""
    return np.asarray(scipy.special.bdtr(few, few + many, 0.5), np.float64)
