"""What the commands that send nothing print: lines that an editor or grep can follow."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from prober.audit.rules.file import listed
from prober.audit.rules.scan import Coverage, RuleScan, mostly_fenced
from prober.text import printable
from prober.wording import say

if TYPE_CHECKING:
    from prober.audit.plan import AuditPlan


def scan_lines(scan: RuleScan, *, positions: bool) -> Iterator[str]:
    for file in scan.files:
        path = printable(file.path, 1000)
        for hit in file.positions if positions else ():
            yield f"{path}:{hit.line}:{hit.column}: {printable(hit.rule)}: {printable(hit.match, 80)}"
        fired = printable(listed({rule: count for rule, count in file.hits.items() if count}), 1000)
        said = say(f"audit.scan.{file.status}", words=file.words, rate=file.per_1000_words, fired=fired)
        yield f"{path}: {said}"
        if warning := mostly_fenced(file.words, file.fenced_words):
            yield f"{path}: {say('audit.scan.warning', warning=warning)}"
    unread = sum(file.status == "no_words" for file in scan.files)
    yield ""
    if scan.words:
        yield say("audit.scan.head")
        for rule, total in scan.rules.items():
            files = f"{total.files.hits:,}/{total.files.total:,}"
            yield f"{total.hits:>9,}  {total.per_1000_words:>15.2f}  {files:>11}  {printable(rule)}"
    key = "audit.scan.summary_unread" if unread else "audit.scan.summary"
    yield say(key, clean=scan.clean, words=scan.words, unread=unread)


def coverage_lines(coverage: Coverage) -> Iterator[str]:
    yield from (f"{printable(name, 1000)}: {say('audit.scan.no_words')}" for name in coverage.unread)
    for spots in coverage.rules:
        tried = [name for name, rate in (("listed", spots.listed), ("hits", spots.occurrences)) if rate.total]
        found = say(f"audit.catches.{'_and_'.join(tried) or 'nothing'}", listed=spots.listed, hits=spots.occurrences)
        yield f"{printable(spots.rule)}: {found}"
        for miss in spots.misses:
            key = "audit.catches.misses_at" if miss.first else "audit.catches.misses"
            yield "  " + say(
                key, match=printable(miss.match, 80), count=miss.count, first=printable(miss.first or "", 1000)
            )
    if coverage.untested:
        yield printable(say("audit.spots.untested", rules=coverage.untested), 2000)
    yield say("audit.catches.words", words=coverage.words)


def plan_lines(plan: "AuditPlan") -> Iterator[str]:
    yield from (printable(notice, 2000) for notice in plan.notices)
    for rule in plan.rules.rules:
        bases = sum(planting.rule == rule for planting in plan.plantings)
        yield printable(f"{rule}: {plan.unplanted.get(rule) or say('audit.check.planted', bases=bases)}", 2000)
    for defect, count in Counter(pair.defect for pair in plan.pairs).items():
        yield printable(say("audit.check.pairs", defect=defect, count=count))
    for name, critic in plan.critics.items():
        rewrites = plan.most_rewrites(name)
        key = "critic_blocked" if critic.blocked else "calls_and_rewrites" if rewrites else "calls"
        yield printable(
            say(f"audit.check.{key}", name=name, why=critic.blocked, calls=plan.fixed_calls, rewrites=rewrites)
        )
    for name, writer in plan.writers.items():
        if writer.blocked:
            yield printable(say("audit.check.writer_blocked", name=name, why=writer.blocked))
    yield say("audit.check.nothing_sent")
