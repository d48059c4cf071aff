"""What a reader must know before trusting any figure."""

from collections.abc import Iterator
from dataclasses import dataclass

from prober.files.problems import first_few
from prober.records import Rate
from prober.report.render import figures
from prober.report.render.charts import Tone
from prober.scorer.results import RunScore
from prober.study.targets import TRAITS
from prober.wording import Words


@dataclass(frozen=True)
class Notice:
    text: str
    tone: Tone = "warn"


def alerts(score: RunScore, words: Words) -> Iterator[Notice]:
    """What goes above everything else."""
    for name, target in score.targets.items():
        if target.status == "unfinished":
            parts = target.sources.values()
            pending, planned = sum(part.pending for part in parts), sum(part.planned for part in parts)
            stop = score.record.targets[name].stop
            cause = words(f"stop.{stop.cause}", message=words.text(stop.message).rstrip(".。")) if stop else ""
            yield Notice(
                words.sentences(words("notice.unfinished", name=name, pending=pending, planned=planned), cause)
            )
    if score.guard.status != "clear":
        yield Notice(words(f"notice.guard_{score.guard.status}"), "bad" if score.guard.status == "void" else "warn")
    said = any(plan.instruction.code == "plan.pilot" for plan in score.plans.values())
    if not said and (pilots := [name for name, target in score.targets.items() if target.pilot]):
        yield Notice(words("notice.pilot", names=words.list(pilots)))
    if score.post_hoc:
        yield Notice(words("notice.post_hoc"))
    if changes := score.label_changes:
        yield Notice(words.sentences(*(each.text for each in changes.statements)), "bad" if changes.moved else "warn")


def _reused(score: RunScore, words: Words) -> Iterator[str]:
    reused = {name: record.reused for name, record in score.record.targets.items() if record.reused}
    if reused:
        counts = [words("notice.reused_of", name=name, count=each.count) for name, each in reused.items()]
        when = figures.period(min(each.first for each in reused.values()), max(each.last for each in reused.values()))
        yield words("notice.reused", counts=counts, when=when)


def provenance(score: RunScore, words: Words) -> Iterator[str]:
    """What the figures are about, where that is not the reader's own traffic, models and bills today."""
    yield from _reused(score, words)
    for name, source in score.record.sources.items():
        if (card := source.card) and card.writer:
            makers = {
                role: words.list(maker.models) or maker.description or words("unknown") if maker else words("none")
                for role, maker in (("writer", card.writer), ("reviewer", card.reviewer))
            }
            disputed = figures.rate(Rate(card.disputed or 0, card.reviewed or 0, "reviewed samples"))
            yield words.sentences(
                words("notice.model_written", source=name, **makers, disputed=disputed),
                words("notice.same_model") if card.same_model else "",
            )
    asked = {name: record for name, record in score.record.targets.items() if score.targets[name].answered}
    if local := [name for name, record in asked.items() if TRAITS[record.kind].trained]:
        yield words("notice.local", names=local)
    if listed := [name for name in asked if score.targets[name].list_priced]:
        yield words("notice.list_price", names=listed)
    for name, record in asked.items():
        if record.declared_change:
            yield words("notice.declared_change", name=name, declaration=record.declared_change)


def target_notes(score: RunScore, words: Words) -> Iterator[str]:
    """Whose figures include tuning, who did not run, unless a verdict says so, and what became of unanswered trials."""
    yield from tuning_notes(score, words)
    told = {(why.values.get("target"), why.code) for verdict in score.verdicts.values() for why in verdict.reasons}
    for name, target in score.targets.items():
        if target.status in ("blocked", "not_run", "early_stop") and (name, target.status) not in told:
            yield words(
                f"notice.{target.status}",
                name=name,
                why=words.text(score.record.targets[name].blocked or "").rstrip(".。"),
            )
        if target.unavailable_reasons:
            reasons = words.list(f"{reason} × {count:,}" for reason, count in target.unavailable_reasons.items())
            retry = words("notice.retry") if TRAITS[score.record.targets[name].kind].live else ""
            yield words.sentences(words("notice.unavailable", name=name, reasons=reasons), retry)
        for served in (served for served in (target.fingerprints, target.providers) if len(served) > 1):
            counts = [f"{key} × {count:,}" for key, count in served.items()]
            yield words("notice.served_by", name=name, counts=first_few(counts, 5))
        if reasked := sum(part.reasked for part in target.sources.values()):
            yield words("notice.reasked", name=name, count=reasked)
        if target.total_cost and (unmetered := sum(part.unmetered_attempts for part in target.sources.values())):
            yield words("notice.unmetered", name=name, count=unmetered)
        if target.unplanned:
            yield words("notice.unplanned", name=name, count=target.unplanned)


def tuning_notes(score: RunScore, words: Words) -> Iterator[str]:
    """Why a reworded candidate's own figures are not those of its verdict."""
    caveats = (caveat for verdict in score.verdicts.values() for caveat in verdict.caveats)
    yield from (words("notice.tuned", **caveat.values) for caveat in caveats if caveat.code == "tuned")


def latency_notes(score: RunScore, words: Words) -> Iterator[str]:
    for name, record in score.record.targets.items():
        yield from (words(f"notice.{note}", name=name) for note in record.latency_notes)
