"""What a reader must know before trusting any figure."""

from collections.abc import Iterator
from dataclasses import dataclass

from prober.report.render.charts import Tone
from prober.scorer.results import RunScore
from prober.wording import Words


@dataclass(frozen=True)
class Notice:
    text: str
    tone: Tone = "warn"


def alerts(score: RunScore, words: Words) -> Iterator[Notice]:
    """What goes above everything else, an unfinished run first."""
    for name, target in score.targets.items():
        if target.status == "unfinished":
            parts = target.sources.values()
            pending, planned = sum(part.pending for part in parts), sum(part.planned for part in parts)
            stop = score.record.targets[name].stop
            cause = words(f"stop.{stop.cause}", message=stop.message.rstrip(".")) if stop else ""
            yield Notice(
                words.sentences(words("notice.unfinished", name=name, pending=pending, planned=planned), cause)
            )
    if score.guard.status != "clear":
        yield Notice(words(f"notice.guard_{score.guard.status}"), "bad" if score.guard.status == "void" else "warn")
    if pilots := [name for name, target in score.targets.items() if target.pilot]:
        yield Notice(words("notice.pilot", names=words.list(pilots)))
    if score.post_hoc:
        yield Notice(words("notice.post_hoc"))


def target_notes(score: RunScore, words: Words) -> Iterator[str]:
    """Who did not run, unless a verdict says so, and what became of the trials that were not answered."""
    told = {(why.values.get("target"), why.code) for verdict in score.verdicts.values() for why in verdict.reasons}
    for name, target in score.targets.items():
        if target.status in ("blocked", "not_run", "early_stop") and (name, target.status) not in told:
            yield words(
                f"notice.{target.status}", name=name, why=(score.record.targets[name].blocked or "").rstrip(".")
            )
        if target.unavailable_reasons:
            reasons = words.list(f"{reason} × {count:,}" for reason, count in target.unavailable_reasons.items())
            yield words("notice.unavailable", name=name, reasons=reasons)
        if reasked := sum(part.reasked for part in target.sources.values()):
            yield words("notice.reasked", name=name, count=reasked)
        if target.unplanned:
            yield words("notice.unplanned", name=name, count=target.unplanned)


def latency_notes(score: RunScore, words: Words) -> Iterator[str]:
    for name, record in score.record.targets.items():
        yield from (words(f"notice.{note}", name=name) for note in record.latency_notes)
