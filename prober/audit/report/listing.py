"""What the commands that send nothing print: lines that an editor or grep can follow."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from prober.audit.rules.file import listed
from prober.audit.rules.scan import NO_WORDS, Coverage, RuleScan, mostly_fenced
from prober.text import printable

if TYPE_CHECKING:
    from prober.audit.plan import Plan


def scan_lines(scan: RuleScan, *, positions: bool) -> Iterator[str]:
    for file in scan.files:
        path = printable(file.path, 1000)
        for hit in file.positions if positions else ():
            yield f"{path}:{hit.line}:{hit.column}: {printable(hit.rule)}: {printable(hit.match, 80)}"
        if file.status == "no_words":
            yield f"{path}: {NO_WORDS}"
        elif file.status == "clean":
            yield f"{path}: clean, {file.words:,} words"
        else:
            fired = printable(listed({rule: count for rule, count in file.hits.items() if count}), 1000)
            yield f"{path}: {file.words:,} words, {file.per_1000_words:.1f} hits per 1,000 ({fired})"
        if warning := mostly_fenced(file.words, file.fenced_words):
            yield f"{path}: warning: {warning}"
    unread = sum(file.status == "no_words" for file in scan.files)
    yield ""
    if scan.words:
        yield f"{'hits':>9}  {'per 1,000 words':>15}  {'in files':>11}  rule"
        for rule, total in scan.rules.items():
            files = f"{total.files.hits:,}/{total.files.total:,}"
            yield f"{total.hits:>9,}  {total.per_1000_words:>15.2f}  {files:>11}  {printable(rule)}"
    summary = f"Clean files: {scan.clean.hits:,} of {scan.clean.total:,}. Words: {scan.words:,}."
    yield summary + (f" Files not checked: {unread:,}." if unread else "")


def coverage_lines(coverage: Coverage) -> Iterator[str]:
    yield from (f"{printable(name, 1000)}: {NO_WORDS}" for name in coverage.unread)
    for spots in coverage.rules:
        caught = [
            f"{rate.hits:,} of {rate.total:,} {rate.of}" for rate in (spots.listed, spots.occurrences) if rate.total
        ]
        found = (
            f"catches {', and '.join(caught)}" if caught else "not tested: its reference has no hit, word or example"
        )
        yield f"{printable(spots.rule)}: {found}"
        for miss in spots.misses:
            where = f" ×{miss.count:,}, first at {printable(miss.first, 1000)}" if miss.first else ""
            yield f"  misses {printable(miss.match, 80)}{where}"
    if coverage.untested:
        yield f"Not tested, for want of a reference: {printable(', '.join(coverage.untested), 2000)}"
    yield f"Words read: {coverage.words:,}."


def plan_lines(plan: "Plan") -> Iterator[str]:
    yield from (printable(notice, 2000) for notice in plan.notices)
    for rule in plan.rules.rules:
        bases = sum(planting.rule == rule for planting in plan.plantings)
        yield printable(f"{rule}: {plan.unplanted.get(rule) or f'planted and verified; base texts: {bases}'}", 2000)
    for name, critic in plan.critics.items():
        rewrites = plan.most_rewrites(name)
        calls = f"{plan.fixed_calls:,} calls" + (
            f", and up to {rewrites:,} rewrites with a review each" * bool(rewrites)
        )
        yield f"Critic {name}: {f'blocked: {printable(critic.blocked)}' if critic.blocked else calls}"
    for name, writer in plan.writers.items():
        if writer.blocked:
            yield f"Writer {name}: blocked: {printable(writer.blocked)}"
    yield "Nothing was sent."
