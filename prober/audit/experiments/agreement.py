"""Agreement on real drafts: the critic's pass or fail against what the rules find."""

from collections.abc import Mapping
from dataclasses import dataclass

from prober.audit.experiments.evidence import ENOUGH_TEXTS, Correlation, correlation, mean_of, share_of
from prober.audit.experiments.marks import Runs
from prober.audit.plan import AuditDraft
from prober.audit.spec import Scale
from prober.records import Rate
from prober.scorer.metrics.results import Estimate, Mean
from prober.wording import say


@dataclass(frozen=True)
class MarkedDraft:
    id: str
    words: int
    hits: dict[str, int]
    total: int
    mark: float | None
    passed: bool | None


@dataclass(frozen=True)
class RuleAgreement:
    answered: Rate
    mark: Mean | None
    agrees: Estimate | None  # fails a draft with hits, or passes one without
    passed_despite_hits: Estimate | None
    failed_though_clean: Estimate | None
    # Of the mark, turned so that more is worse: above 0, drafts with more hits get worse marks.
    with_hits: Correlation | None
    with_hits_per_1000: Correlation | None
    with_hits_given_length: Correlation | None
    with_length: Correlation | None
    hits_with_length: Correlation | None
    drafts: list[MarkedDraft]  # those with most hits first
    thin: str | None


def agreement(drafts: list[AuditDraft], runs: Mapping[str, Runs], scale: Scale) -> RuleAgreement:
    rows = sorted((_marked(draft, runs[draft.id]) for draft in drafts), key=lambda row: -row.total)
    answered = [row for row in rows if row.mark is not None]
    marks = [row.mark for row in answered if row.mark is not None]
    badness = [scale.sign * mark for mark in marks]
    hits, words = [row.total for row in answered], [row.words for row in answered]
    thin = say("audit.agreement.thin", count=len(answered), enough=ENOUGH_TEXTS)
    return RuleAgreement(
        answered=Rate(len(answered), len(rows), "drafts"),
        mark=mean_of(marks),
        agrees=share_of((row.passed is (not row.total) for row in rows), "drafts"),
        passed_despite_hits=share_of((row.passed is True for row in rows if row.total), "drafts with hits"),
        failed_though_clean=share_of((row.passed is False for row in rows if not row.total), "clean drafts"),
        with_hits=correlation(badness, hits),
        with_hits_per_1000=correlation(badness, [row.total / row.words for row in answered]),
        with_hits_given_length=correlation(badness, hits, given=words),
        with_length=correlation(badness, words),
        hits_with_length=correlation(hits, words),
        drafts=rows,
        thin=thin if len(answered) < ENOUGH_TEXTS else None,
    )


def _marked(draft: AuditDraft, runs: Runs) -> MarkedDraft:
    passed = runs.reviews[0].passed if runs.reviews else None
    return MarkedDraft(draft.id, draft.words, draft.hits, sum(draft.hits.values()), runs.mean, passed)
