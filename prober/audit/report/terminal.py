"""The summary that `prober audit run` and `prober audit report` print. It ends with the findings."""

from collections.abc import Iterator

from rich.console import Console, RenderableType

from prober.audit.analysis import AuditResult, Blocked, CriticResult
from prober.audit.report.experiments import ARM_NAMES
from prober.audit.report.sections import FINDINGS, cautions, explanation, subtitle
from prober.audit.rules.scan import BlindSpots
from prober.report.render import figures
from prober.report.render.console import STYLES, hanging, print_blocks, text

MAX_MISSES_SHOWN = 12


def print_summary(result: AuditResult) -> None:
    print_blocks(_blocks(result), Console())


def _blocks(result: AuditResult) -> Iterator[list[RenderableType]]:
    yield [text(f"Critic audit: {result.name}", "bold"), text(subtitle(result))]
    yield [text(line.text, "yellow") for line in cautions(result)]
    for name, critic in result.critics.items():
        lines = [(text(label, "dim"), text(said)) for label, said in _experiments(critic)]
        yield [text(name, "bold") + text(f" · {', '.join(critic.record.models) or critic.record.kind}"), hanging(lines)]
    missed = [(text(spots.rule, "dim"), text(_misses(spots))) for spots in result.blind_spots.rules if spots.misses]
    yield [text("The rules' own blind spots", "bold"), hanging(missed)] if missed else []
    for name, critic in result.critics.items():
        lines = []
        for rule, finding in critic.findings.items():
            said, _, tone = FINDINGS[finding.kind]
            lines += [(text(rule), text(said, f"bold {STYLES[tone]}")), (text(""), text(explanation(finding), "dim"))]
        yield [text(f"Findings for {name}", "bold"), hanging(lines)]
    yield [text(result.limits)]


def _misses(spots: BlindSpots) -> str:
    shown = ", ".join(f'"{miss.match}"' for miss in spots.misses[:MAX_MISSES_SHOWN])
    return f"misses {shown}" + (", …" if len(spots.misses) > MAX_MISSES_SHOWN else "")


def _experiments(critic: CriticResult) -> Iterator[tuple[str, str]]:
    def blocked(part: Blocked) -> str:
        return f"blocked: {part.blocked}"

    if isinstance(agreement := critic.agreement, Blocked):
        yield "Agreement", blocked(agreement)
    else:
        rs = (agreement.with_hits, agreement.with_hits_per_1000, agreement.with_hits_given_length)
        raw, per_1000, partial = (figures.decimal(r.value if r else None, 2) for r in rs)
        marked, passed = figures.counts(agreement.answered), figures.rate(agreement.passed_despite_hits)
        yield "Agreement", f"{marked} drafts marked; it passes {passed} of all that have hits"
        yield "", f"r = {raw} with hits, {per_1000} per 1,000 words, {partial} given length. {agreement.thin or ''}"
    if critic.naming:
        yield "Naming", blocked(critic.naming)
    if isinstance(repeats := critic.repeatability, Blocked):
        yield "Repeats", blocked(repeats)
    else:
        yield "Repeats", f"{figures.counts(repeats.flipped)} answered texts were both passed and failed"
    by_writer = {"": critic.rewrites} if isinstance(critic.rewrites, Blocked) else critic.rewrites
    for writer, rewrites in by_writer.items():
        if isinstance(rewrites, Blocked):
            yield "Rewrites", blocked(rewrites)
            continue
        yield "Rewrites", f"by {writer}. {rewrites.thin or ''}"
        for arm in rewrites.arms:
            hits = f"hits {arm.hits_by_round[0]:,} → {arm.hits_by_round[-1]:,}"
            outcome = f"zero in {figures.rate(arm.to_zero)}, a new rule in {figures.rate(arm.new_rules)}"
            yield "", f"{ARM_NAMES[arm.arm]}: {hits}, {outcome}, {figures.counts(arm.finished)} finished"
    yield "Guard", critic.record.guard or "not run"
