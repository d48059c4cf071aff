"""A run's samples as arrays in the seeded order: which source, stratum and cluster each belongs to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from prober.scorer.metrics.results import NO_STRATUM
from prober.scorer.stats import Flags, Ints
from prober.store.manifest import Manifest


@dataclass(frozen=True)
class Population:
    labels: pl.DataFrame  # packed
    source: Ints  # an index into the manifest's sources
    stratum: Ints  # an index into `strata`
    strata: list[str]
    cluster: Ints | None
    test: Flags
    anchor: Flags
    private: Flags
    copy_of: Ints  # the first row, in any source, with the same text; its own position if there is none before it

    @classmethod
    def of(cls, manifest: Manifest, labels: pl.DataFrame, copies: Sequence[tuple[int, int]] = ()) -> Self:
        source = labels["source"].to_physical().to_numpy()
        records = list(manifest.sources.values())
        named = labels["stratum"].fill_null(NO_STRATUM)
        strata = sorted(named.unique())
        cluster = _clusters(labels["cluster"])
        copy_of = np.arange(labels.height, dtype=np.int32)
        pairs = np.array(copies, np.int32).reshape(-1, 2)
        pairs = pairs[((pairs >= 0) & (pairs < labels.height)).all(axis=1)]
        copy_of[pairs[:, 0]] = pairs[:, 1]
        return cls(
            copy_of=copy_of,
            labels=labels if cluster is None else labels.with_columns(cluster=pl.Series(cluster)),
            source=source,
            stratum=named.cast(pl.Enum(strata)).to_physical().to_numpy(),
            strata=strata,
            cluster=cluster,
            test=np.array([record.role == "test" for record in records], bool)[source],
            anchor=np.array([record.role == "anchor" for record in records], bool)[source],
            private=np.array([record.private for record in records], bool)[source],
        )

    def __len__(self) -> int:
        return self.labels.height

    def by_stratum(self, among: Flags) -> dict[str, Ints]:
        """The rows of each stratum; empty when none of these samples has one."""
        groups = {self.strata[code]: rows for code, rows in grouped(self.stratum, among)}
        return {} if list(groups) == [NO_STRATUM] else groups

    def clusters_of(self, rows: Ints) -> Ints | None:
        return None if self.cluster is None else self.cluster[rows]


def rows_of(among: Flags) -> Ints:
    return np.flatnonzero(among).astype(np.int32)


def grouped(codes: Ints, among: Flags) -> Iterator[tuple[int, Ints]]:
    """Each code with its rows in ascending order. One sort serves any number of groups."""
    rows = rows_of(among)
    rows = rows[np.argsort(codes[rows], kind="stable")]
    for group in np.split(rows, np.flatnonzero(np.diff(codes[rows])) + 1):
        if len(group):
            yield int(codes[group[0]]), group


def _clusters(hashes: pl.Series) -> Ints | None:
    if hashes.null_count() == len(hashes):
        return None
    codes = np.unique(hashes.fill_null(0).to_numpy(), return_inverse=True)[1]
    # A sample that names no cluster is one of its own.
    return np.where(hashes.is_null().to_numpy(), len(hashes) + np.arange(len(hashes)), codes).astype(np.int32)
