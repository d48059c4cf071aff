"""The figures of a build, and the limits that they are held to."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction

from prober.builder.pipeline import Build
from prober.builder.plan import Item
from prober.builder.style import Style, measure
from prober.records import Rate
from prober.targets.prompts import as_text
from prober.wording import say

MAX_DISPUTED = Fraction(15, 100)
MAX_DRIFT = Fraction(20, 100)
STALE = "reviews of no current reply"


@dataclass(frozen=True, slots=True)
class LabelQuota:
    stratum: str
    kind: str
    planned: int
    agreed: Rate
    share: float  # wanted, of the stratum
    drift: float | None  # of the agreed share from the wanted one, relative to it
    missed: bool


@dataclass(frozen=True, slots=True)
class Size:
    stratum: str
    wanted: int
    planned: int
    agreed: int


@dataclass(frozen=True)
class Tally:
    counts: dict[str, Rate]
    rejections: dict[str, Rate]
    disputes_by_label: dict[str, Rate]
    disputes_by_persona: dict[str, Rate]
    disputes_by_kind: dict[str, Rate]
    sizes: list[Size]
    quotas: list[LabelQuota]
    personas: dict[str, Rate]
    style: Style | None
    within_planned_length: Rate

    @property
    def dispute_failure(self) -> str | None:
        """A reply without a review counts against the limit, or a silent reviewer would pass it."""
        disputed, unreviewed = self.counts["disputed"], self.counts["unreviewed"]
        if Fraction(disputed.hits + unreviewed.hits, unreviewed.total or 1) <= MAX_DISPUTED:
            return None
        return say(
            "corpus.limit.unreviewed" if unreviewed.hits else "corpus.limit.disputed",
            screened=unreviewed.total,
            disputed=disputed.hits,
            unreviewed=unreviewed.hits,
            share=(disputed.hits + unreviewed.hits) / unreviewed.total,
            limit=float(MAX_DISPUTED),
        )

    @property
    def quota_failures(self) -> list[str]:
        limit = float(MAX_DRIFT)
        short: list[str] = [
            say("corpus.limit.short", stratum=size.stratum, agreed=size.agreed, wanted=size.wanted, limit=limit)
            for size in self.sizes
            if size.agreed < size.wanted * (1 - MAX_DRIFT)
        ]
        return short + [
            say("corpus.limit.quota", stratum=quota.stratum, kind=quota.kind, drift=quota.drift, limit=limit)
            for quota in self.quotas
            if quota.missed
        ]


def written_counts(build: Build) -> tuple[dict[str, Rate], dict[str, Rate]]:
    """What is known before the review: the counts, and the rejections by reason."""
    planned = len(build.items)
    written = planned - len(build.unwritten)
    counts = {
        "unwritten": Rate(len(build.unwritten), planned, "planned items"),
        "rejected": Rate(len(build.rejected), written, "written replies"),
    }
    reasons = Counter(rejection.reason for rejection in build.rejected.values())
    return counts, {reason: Rate(hits, written, "written replies") for reason, hits in sorted(reasons.items())}


def tally(build: Build) -> Tally:
    spec, labels = build.recipe.spec, build.recipe.labels
    agreed = [candidate.item for candidate in build.agreed]
    disputed = [dispute.candidate.item for dispute in build.disputes]
    counts, rejections = written_counts(build)
    counts |= {
        "unreviewed": Rate(len(build.unreviewed), len(build.candidates), "screened replies"),
        "disputed": Rate(len(disputed), len(disputed) + len(agreed), "reviewed replies"),
        "agreed": Rate(len(agreed), len(build.items), "planned items"),
    }

    if build.stale_reviews:
        counts[STALE] = build.stale_reviews

    def dispute_rates(groups_of: Callable[[Item], Iterable[str]]) -> dict[str, Rate]:
        hits = Counter(group for item in disputed for group in groups_of(item))
        totals = hits + Counter(group for item in agreed for group in groups_of(item))
        return {group: Rate(hits[group], totals[group], "reviewed replies") for group in sorted(totals)}

    named = {kind: [f"{name} = {as_text(label)}" for name, label in labels[kind].items()] for kind in labels}
    in_stratum = Counter(item.stratum for item in agreed)
    by_persona = Counter(item.persona for item in agreed)
    fitting = sum(one.item.length[0] <= len(one.text) <= one.item.length[1] for one in build.agreed)
    return Tally(
        counts=counts,
        rejections=rejections,
        disputes_by_label=dispute_rates(lambda item: named[item.kind]),
        disputes_by_persona=dispute_rates(lambda item: [item.persona]),
        disputes_by_kind=dispute_rates(lambda item: [item.kind]),
        sizes=[
            Size(name, stratum.count, spec.planned(name), in_stratum[name]) for name, stratum in spec.strata.items()
        ],
        quotas=list(_quotas(build, in_stratum)),
        personas={name: Rate(by_persona[name], len(agreed), "agreed samples") for name in spec.personas},
        style=measure([candidate.text for candidate in build.agreed], spec.particles),
        within_planned_length=Rate(fitting, len(agreed), "agreed samples"),
    )


def _quotas(build: Build, in_stratum: Counter[str]) -> Iterable[LabelQuota]:
    def by_quota(items: Iterable[Item]) -> Counter[tuple[str, str | None]]:
        return Counter((item.stratum, build.recipe.quota_of(item.stratum, item.kind)) for item in items)

    planned, agreed = by_quota(build.items), by_quota(candidate.item for candidate in build.agreed)
    for name, stratum in build.recipe.spec.strata.items():
        weights = {kind: Fraction(str(weight)) for kind, weight in stratum.quotas.items()}
        whole = sum(weights.values())
        for kind, weight in weights.items():
            rate = Rate(agreed[name, kind], in_stratum[name], "agreed samples of the stratum")
            due = weight / whole * rate.total
            gap = rate.hits - due
            # Less than one sample is rounding, however small the quota.
            missed = abs(gap) >= 1 and abs(gap) > MAX_DRIFT * due
            drift = float(gap / due) if due else None
            yield LabelQuota(name, kind, planned[name, kind], rate, float(weight / whole), drift, missed)
