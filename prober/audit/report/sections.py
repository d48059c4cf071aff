"""The report's sections in order: the five experiments, the record, and last the findings."""

from collections.abc import Iterator

from prober.audit.analysis import AuditResult
from prober.audit.experiments.findings import Kind, RuleFinding
from prober.audit.experiments.provenance import Provenance
from prober.audit.report import experiments
from prober.audit.report.blocks import Block, Line, Section, count_cell, share_cell, table, warnings
from prober.audit.rules.file import listed
from prober.audit.rules.scan import BlindSpots
from prober.report.render import figures
from prober.report.render.charts import Tone
from prober.report.render.grid import Cell, Grid, GridRow, group

MAX_MISSES_SHOWN = 30
# In full, on a badge, and its tone.
FINDINGS: dict[Kind, tuple[str, str, Tone]] = {
    "gates": ("the critic gates it", "gates it", "good"),
    "sees_but_passes": ("the critic sees it but lets it pass", "sees, but passes", "warn"),
    "blind": ("the critic is blind to it", "blind", "bad"),
    "insufficient_data": ("insufficient data", "insufficient data", "muted"),
}
GUARD_TONES: dict[str, Tone] = {"clear": "good", "void": "bad", "unchecked": "warn"}
BASES = {
    "request": "only what prober sends",
    "observed": "observed",
    "declared": "declared, not observed",
    "unknown": "not recorded",
}


def sections(result: AuditResult) -> list[Section]:
    return [
        Section("agreement", "1. Agreement on real drafts", [*experiments.agreement_blocks(result)]),
        Section("planted", "2. Planted violations", [*experiments.planting_blocks(result)]),
        Section("repeatability", "3. Repeatability", [*experiments.repeatability_blocks(result)]),
        Section("rewrites", "4. Which feedback helps a rewrite", [*experiments.rewrite_blocks(result)]),
        Section("blind-spots", "5. The rules' own blind spots", [*_blind_spots(result)]),
        Section("record", "What was measured", [*_record(result)]),
        Section("findings", "Findings", [*_findings(result), Line(result.limits)]),
    ]


def subtitle(result: AuditResult) -> str:
    scale = result.scale
    return (
        f"Marks run from {scale}, and {scale.pass_at:g} or {scale.better} passes. "
        f"Drafts: {result.drafts:,}. Base texts: {result.bases:,}. Intervals are 90%."
    )


def cautions(result: AuditResult) -> Iterator[Line]:
    """What a reader must know before any figure."""
    for name, record in _participants(result):
        if record.label:
            yield Line(f"{name} is {record.label}. Its findings say nothing about any model.", "muted")
        if record.blocked:
            yield Line(f"{name} is blocked: {record.blocked}.", "muted")
        if record.answered.hits < record.answered.total:
            lost = f" Unavailable: {listed(record.unavailable)}." if record.unavailable else ""
            yield Line(f"{name} has answered {figures.counts(record.answered)} {record.answered.of}.{lost}", "warn")
        yield from warnings(*(f"{name} stopped early: {stop}" for stop in record.stops))
        yield from warnings(
            *(f"The guard's status for {name} is {record.guard}: {objection}." for objection in record.objections)
        )
    if result.disputed:
        yield Line(
            f"The critics differ on {', '.join(result.disputed)}. If they are one model in two settings, that is the "
            "setting's doing: a project's instructions can pass for a property of the model.",
            "warn",
        )
    yield from warnings(*result.notices)


def overview(result: AuditResult) -> Grid:
    rows = [
        [Cell(rule), *(_badge(critic.findings[rule]) for critic in result.critics.values())] for rule in result.rules
    ]
    return table(["Rule", *result.critics], rows)


def _badge(finding: RuleFinding) -> Cell:
    _, badge, tone = FINDINGS[finding.kind]
    return Cell(badge, "thin evidence" if finding.thin else "", tone=tone, style="badge")


def explanation(finding: RuleFinding) -> str:
    if finding.thin or not (texts := finding.texts):
        return f"{finding.reason} {finding.thin or ''}".rstrip()
    bounds = f"{figures.percent(texts.low)} to {figures.percent(texts.high)}"
    return f"{finding.reason} This holds on {texts.hits} of {texts.total} base texts ({bounds})."


def _findings(result: AuditResult) -> Iterator[Block]:
    for rule, description in result.rules.items():
        yield Line(rule, "heading")
        if description:
            yield Line(description, "note")
        for name, critic in result.critics.items():
            finding = critic.findings[rule]
            text, _, tone = FINDINGS[finding.kind]
            who = f"{name} ({critic.record.label})" if critic.record.label else name
            yield Line(explanation(finding), tone, lead=f"{who}: {text}.")


def _blind_spots(result: AuditResult) -> Iterator[Block]:
    coverage = result.blind_spots
    if not coverage.rules:
        yield Line("Blocked: no rule has a `reference`, a wider pattern or list to test it against.", "muted")
        return
    yield from warnings(*(f"{name} gave no words, so it was not checked." for name in coverage.unread))
    if coverage.words:
        yield Line(f"Each rule against its wider reference, over {coverage.words:,} words.")
        yield from warnings(result.blind_spots_thin)
    else:
        yield Line("There are no published texts, so only each reference's own words and examples were tried.", "warn")
    head = ["Rule", "Listed words and examples caught", "Occurrences caught", "Texts with a miss"]
    rows = [
        [Cell(s.rule), count_cell(s.listed), count_cell(s.occurrences), share_cell(result.texts_with_a_miss[s.rule])]
        for s in coverage.rules
    ]
    yield table(head, rows)
    if missed := [row for spots in coverage.rules for row in group(spots.rule, _misses(spots))]:
        yield Grid([Cell("Missed"), Cell("In the texts"), Cell("First at")], missed)
    if coverage.untested:
        yield Line(f"Not tested, for want of a reference: {', '.join(coverage.untested)}.", "note")


def _misses(spots: BlindSpots) -> list[GridRow]:
    rows = [
        GridRow([Cell(miss.match), Cell(f"×{miss.count:,}" if miss.count else "no"), Cell(miss.first or "")])
        for miss in spots.misses[:MAX_MISSES_SHOWN]
    ]
    if rest := len(spots.misses) - len(rows):
        rows.append(GridRow([Cell(f"and {rest:,} more, listed by --json", tone="muted"), Cell(""), Cell("")]))
    return rows


def _participants(result: AuditResult) -> list[tuple[str, Provenance]]:
    critics = [(name, critic.record) for name, critic in result.critics.items()]
    return critics + [(f"{name} (writer)", record) for name, record in result.writers.items()]


def _record(result: AuditResult) -> Iterator[Block]:
    participants = _participants(result)
    columns = [_facts(record, result.currency) for _, record in participants]
    shown = [fact for fact in columns[0] if any(column[fact].text for column in columns)]
    rows = [[Cell(fact), *(column[fact] for column in columns)] for fact in shown]
    yield table(["", *(name for name, _ in participants)], rows)
    snapshot = [
        row
        for name, record in participants
        for row in group(
            name, [GridRow([Cell(f.path), Cell(f.sha256 or "unreadable", style="code")]) for f in record.context]
        )
    ]
    if snapshot:
        yield Grid([Cell("Context snapshot"), Cell("sha256")], snapshot)
    yield Line(f"Rules' sha256: {result.rules_sha256}. Scope: {result.scope or 'the whole text'}.", "note")


def _facts(record: Provenance, currency: str) -> dict[str, Cell]:
    guard = Cell(record.guard, tone=GUARD_TONES[record.guard], style="badge") if record.guard else Cell("not run")
    return {
        "Kind": Cell(record.kind, record.label or ""),
        "Model": Cell(", ".join(record.models) or "not reported"),
        "Endpoint": Cell(record.endpoint or ""),
        "CLI version": Cell(record.version or ("not recorded" if record.kind == "command" else "")),
        "Runs in": Cell(record.setting or ""),
        "Calls answered": Cell(figures.counts(record.answered)),
        "Input tokens": Cell("" if record.input_tokens is None else figures.count(record.input_tokens)),
        "Output tokens": Cell("" if record.output_tokens is None else figures.count(record.output_tokens)),
        "Cost": Cell("" if record.cost is None else figures.money(record.cost, currency)),
        "Guard": guard,
        "Context": Cell(BASES[record.basis] if record.basis else ""),
    }
