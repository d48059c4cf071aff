"""Everything that an audit's folder shows, worked out offline. Reports show this and compute nothing."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from prober.audit.experiments.agreement import RuleAgreement, agreement
from prober.audit.experiments.cells import read_cells
from prober.audit.experiments.doses import Curve, curve
from prober.audit.experiments.evidence import ENOUGH_TEXTS
from prober.audit.experiments.findings import RuleFinding, decide, remarks_tell, undecided
from prober.audit.experiments.marks import Ladder, Runs, read_runs
from prober.audit.experiments.naming import Namer
from prober.audit.experiments.pairs import PairResults, pair_results
from prober.audit.experiments.provenance import Provenance, provenance
from prober.audit.experiments.repeatability import Repeatability, repeatability
from prober.audit.experiments.rewrites import Rewrites, rewrites
from prober.audit.plan import DRAFTS, PAIRS, PLANTED, REPEATED, AuditFolder, AuditPlan, review_stage, rewrite_stage
from prober.audit.rules.scan import Coverage
from prober.audit.spec import Experiments, Scale
from prober.scorer.metrics.results import Estimate
from prober.scorer.stats import estimate
from prober.wording import Language, say


@dataclass(frozen=True)
class Blocked:
    blocked: str


@dataclass(frozen=True)
class CriticResult:
    record: Provenance
    findings: dict[str, RuleFinding]  # by rule
    agreement: RuleAgreement | Blocked
    curves: dict[str, Curve] | Blocked  # by rule
    naming: Blocked | None  # why the curves do not say how often a rule was named
    repeatability: Repeatability | Blocked
    rewrites: dict[str, Rewrites | Blocked] | Blocked  # by writer
    pairs: PairResults | Blocked


@dataclass(frozen=True)
class AuditResult:
    name: str
    rules: dict[str, str | None]  # each with its description
    rules_sha256: str
    scope: str | None
    scale: Scale
    experiments: Experiments
    currency: str
    drafts: int
    bases: int
    critics: dict[str, CriticResult]
    disputed: list[str]  # the rules on which critics reach different firm findings
    writers: dict[str, Provenance]
    blind_spots: Coverage
    texts_with_a_miss: dict[str, Estimate | None]  # by rule
    blind_spots_thin: str | None
    notices: list[str]
    limits: str
    language: Language
    pairs: dict[str, int]  # by defect
    pairwise: bool
    verdicts: list[str]


def analyse(path: Path) -> AuditResult:
    folder = AuditFolder(path)
    plan = folder.plan()
    rounds = range(1, plan.experiments.rounds + 1)
    writers = {
        name: provenance(name, writer, [folder.stage(c, rewrite_stage(name, n)) for c in plan.critics for n in rounds])
        for name, writer in plan.writers.items()
    }
    critics = {name: _critic(folder, plan, name, writers) for name in plan.critics}
    firm = {
        rule: {critic.findings[rule].kind for critic in critics.values()} - {"insufficient_data"}
        for rule in plan.rules.rules
    }
    return AuditResult(
        name=plan.name,
        rules={name: rule.description for name, rule in plan.rules.rules.items()},
        rules_sha256=plan.rules.sha256,
        scope=plan.rules.scope,
        scale=plan.scale,
        experiments=plan.experiments,
        currency=plan.currency,
        drafts=len(plan.drafts),
        bases=len({planting.base for planting in plan.plantings}),
        critics=critics,
        disputed=[rule for rule, kinds in firm.items() if len(kinds) > 1],
        writers=writers,
        blind_spots=plan.coverage,
        texts_with_a_miss={s.rule: estimate(s.texts.hits, s.texts.total, s.texts.of) for s in plan.coverage.rules},
        blind_spots_thin=_few_published(plan.coverage),
        notices=plan.notices,
        limits=say("audit.limits.rules" if plan.rules.rules else "audit.limits.pairs"),
        language=plan.language,
        pairs=dict(Counter(pair.defect for pair in plan.pairs)),
        pairwise=plan.pairwise,
        verdicts=plan.verdicts,
    )


def _few_published(coverage: Coverage) -> str | None:
    texts = max((spots.texts.total for spots in coverage.rules), default=0)
    if texts >= ENOUGH_TEXTS:
        return None
    return say("audit.spots.thin", count=texts, enough=ENOUGH_TEXTS)


def _critic(folder: AuditFolder, plan: AuditPlan, name: str, writers: dict[str, Provenance]) -> CriticResult:
    critic, design = plan.critics[name], plan.experiments
    reviews = [review_stage(writer, n) for writer in plan.writers for n in range(1, design.rounds + 1)]
    stages = (PAIRS, PLANTED, DRAFTS, REPEATED, *reviews)
    record = provenance(name, critic, [folder.stage(name, stage) for stage in stages])
    if critic.blocked:
        blocked = Blocked(critic.blocked)
        findings = dict.fromkeys(plan.rules.rules, undecided(say("audit.blocked.critic", why=critic.blocked)))
        return CriticResult(record, findings, blocked, blocked, None, blocked, blocked, blocked)

    def runs_of(stage: str, repeats: int, has_texts: bool, otherwise: str) -> dict[str, Runs] | Blocked:
        if not has_texts:
            return Blocked(otherwise)
        if stage in record.voided:
            return _voided(record.voided[stage])
        runs = read_runs(folder.stage(name, stage), plan.scale, repeats)
        return runs if any(text.reviews for text in runs.values()) else Blocked(say("audit.blocked.no_answer"))

    marks = runs_of(DRAFTS, 1, bool(plan.drafts), say("audit.blocked.no_drafts"))
    planted = runs_of(PLANTED, design.repeats, bool(plan.plantings), say("audit.blocked.unplanted"))
    repeats = runs_of(REPEATED, design.same_text_repeats, bool(plan.repeated), say("audit.blocked.unplanted"))
    paired = runs_of(PAIRS, 1, bool(plan.pairs), say("audit.blocked.no_pairs"))
    findings, curves = {}, {}
    for rule in plan.rules.rules:
        if rule in plan.unplanted:
            findings[rule] = undecided(plan.unplanted[rule])
        elif isinstance(planted, Blocked):
            findings[rule] = undecided(say("audit.blocked.planting", why=planted.blocked))
        else:
            ladders = [Ladder.of(planting, planted) for planting in plan.plantings if planting.rule == rule]
            namer = Namer(rule, plan.rules.rules[rule]) if critic.remarks else None
            told = remarks_tell(ladders, namer) if namer else None
            findings[rule], curves[rule] = decide(ladders, plan.scale, told), curve(ladders, namer, told)
    return CriticResult(
        record=record,
        findings=findings,
        agreement=marks if isinstance(marks, Blocked) else agreement(plan.drafts, marks, plan.scale),
        curves=planted if isinstance(planted, Blocked) else curves,
        naming=None if critic.remarks else Blocked(say("audit.blocked.no_remarks")),
        repeatability=repeats if isinstance(repeats, Blocked) else repeatability(plan.repeated, repeats),
        rewrites=_why_no_rewrites(plan) or {w: _rewrites(folder, plan, name, w, writers[w]) for w in writers},
        pairs=paired
        if isinstance(paired, Blocked)
        else pair_results(plan.pairs, paired, plan.scale, plan.pairwise, critic.remarks),
    )


def _why_no_rewrites(plan: AuditPlan) -> Blocked | None:
    if not plan.writers:
        return Blocked(say("audit.blocked.no_writer"))
    return None if any(draft.hits for draft in plan.drafts) else Blocked(say("audit.blocked.no_hits"))


def _rewrites(folder: AuditFolder, plan: AuditPlan, critic: str, writer: str, record: Provenance) -> Rewrites | Blocked:
    if record.blocked:
        return Blocked(record.blocked)
    if why := next(iter(record.voided.values()), None):
        return _voided(why)
    cells = read_cells(folder, plan, critic, writer)
    if not any(cell.versions[1:] for cell in cells):
        return Blocked(say("audit.blocked.not_rewritten"))
    return rewrites(cells, plan.experiments.rounds)


def _voided(why: str) -> Blocked:
    return Blocked(say("audit.blocked.voided", why=why))
