"""The report's sections in order: the experiments, the record, and last the findings."""

from collections.abc import Iterator

from prober.audit.analysis import AuditResult
from prober.audit.experiments.provenance import Provenance
from prober.audit.report import experiments, findings, pairs
from prober.audit.report.blocks import Block, Line, Section, count_cell, heads, share_cell, table, warnings
from prober.audit.rules.file import listed
from prober.audit.rules.scan import BlindSpots
from prober.report.render import figures
from prober.report.render.charts import Tone
from prober.report.render.grid import Cell, Grid, GridRow, group
from prober.wording import say

MAX_MISSES_SHOWN = 30
GUARD_TONES: dict[str, Tone] = {"clear": "good", "void": "bad", "unchecked": "warn"}


def sections(result: AuditResult) -> list[Section]:
    on_rules = {
        "agreement": experiments.agreement_blocks,
        "planted": experiments.planting_blocks,
        "repeatability": experiments.repeatability_blocks,
        "rewrites": experiments.rewrite_blocks,
        "blind-spots": _blind_spots,
    }
    on_pairs = {"pairs": pairs.defect_blocks, "biases": pairs.bias_blocks}
    parts = (on_rules if result.rules else {}) | (on_pairs if result.pairs else {})
    parts |= {"record": _record, "findings": findings.finding_blocks}
    return [Section(anchor, say(f"audit.section.{anchor}"), [*blocks(result)]) for anchor, blocks in parts.items()]


def subtitle(result: AuditResult) -> str:
    scale = result.scale
    if result.verdicts:
        key = "audit.subtitle.pairwise" if result.pairwise else "audit.subtitle.verdicts"
        judging = say(key, first=result.verdicts[0], second=result.verdicts[1])
    else:
        judging = say(f"audit.subtitle.{scale.better}", scale=scale.in_words, mark=scale.pass_at)
    key = "both" if result.rules and result.pairs else "rules" if result.rules else "pairs"
    counts = {"drafts": result.drafts, "bases": result.bases, "pairs": sum(result.pairs.values())}
    return say(f"audit.subtitle.{key}", judging=judging, **counts)


def cautions(result: AuditResult) -> Iterator[Line]:
    """What a reader must know before any figure."""
    for name, record in _participants(result):
        if record.label:
            yield Line(say("audit.caution.baseline", name=name), "muted")
        if record.blocked:
            yield Line(say("audit.caution.blocked", name=name, why=record.blocked), "muted")
        if record.answered.hits < record.answered.total:
            key = "audit.caution.unavailable" if record.unavailable else "audit.caution.unfinished"
            yield Line(
                say(key, name=name, calls=figures.counts(record.answered), why=listed(record.unavailable)), "warn"
            )
        yield from warnings(*(say("audit.caution.stopped", name=name, why=stop) for stop in record.stops))
        for why in record.objections:
            yield Line(say("audit.caution.guard", name=name, status=guard_status(record), why=why), "warn")
    if result.disputed:
        yield Line(say("audit.caution.disputed", rules=result.disputed), "warn")
    yield from warnings(*result.notices)


def guard_status(record: Provenance) -> str:
    return say(f"audit.guard.{record.guard or 'not_run'}")


def _blind_spots(result: AuditResult) -> Iterator[Block]:
    coverage = result.blind_spots
    if not coverage.rules:
        yield Line(say("audit.spots.blocked"), "muted")
        return
    yield from warnings(*(say("audit.spots.unread", name=name) for name in coverage.unread))
    if coverage.words:
        yield Line(say("audit.spots.method", words=coverage.words))
        yield from warnings(result.blind_spots_thin)
    else:
        yield Line(say("audit.spots.no_texts"), "warn")
    head = heads("rule", "listed", "occurrences", "with_a_miss")
    rows = [
        [Cell(s.rule), count_cell(s.listed), count_cell(s.occurrences), share_cell(result.texts_with_a_miss[s.rule])]
        for s in coverage.rules
    ]
    yield table(head, rows)
    if missed := [row for spots in coverage.rules for row in group(spots.rule, _misses(spots))]:
        yield Grid(heads("missed", "in_texts", "first_at"), missed)
    if coverage.untested:
        yield Line(say("audit.spots.untested", rules=coverage.untested), "note")


def _misses(spots: BlindSpots) -> list[GridRow]:
    rows = [
        GridRow([Cell(miss.match), Cell(f"×{miss.count:,}"), Cell(miss.first or "")])
        for miss in spots.misses[:MAX_MISSES_SHOWN]
    ]
    if rest := len(spots.misses) - len(rows):
        rows.append(GridRow([Cell(say("audit.more", count=rest), tone="muted"), Cell(""), Cell("")]))
    return rows


def _participants(result: AuditResult) -> list[tuple[str, Provenance]]:
    critics = [(name, critic.record) for name, critic in result.critics.items()]
    return critics + [(say("audit.record.writer", name=name), record) for name, record in result.writers.items()]


def _record(result: AuditResult) -> Iterator[Block]:
    participants = _participants(result)
    columns = [_facts(record, result.currency) for _, record in participants]
    shown = [fact for fact in columns[0] if any(column[fact].text for column in columns)]
    rows = [[Cell(say(f"audit.fact.{fact}")), *(column[fact] for column in columns)] for fact in shown]
    yield table([Cell(""), *(Cell(name) for name, _ in participants)], rows)
    snapshot = [
        row
        for name, record in participants
        for row in group(
            name,
            [
                GridRow([Cell(f.path), Cell(f.sha256 or say("audit.record.unreadable"), style="code")])
                for f in record.context
            ],
        )
    ]
    if snapshot:
        yield Grid([*heads("snapshot"), Cell("sha256")], snapshot)
    if result.rules:
        scope = result.scope or say("audit.record.whole_text")
        yield Line(say("audit.record.rules", sha256=result.rules_sha256, scope=scope), "note")


def _facts(record: Provenance, currency: str) -> dict[str, Cell]:
    unknown = say("audit.record.unknown")
    return {
        "kind": Cell(record.kind, record.label or ""),
        "model": Cell(", ".join(record.models) or unknown),
        "endpoint": Cell(record.endpoint or ""),
        "version": Cell(record.version or (unknown if record.setting else "")),
        "setting": Cell(record.setting or ""),
        "answered": Cell(figures.counts(record.answered)),
        "input_tokens": Cell("" if record.input_tokens is None else figures.count(record.input_tokens)),
        "output_tokens": Cell("" if record.output_tokens is None else figures.count(record.output_tokens)),
        "cost": Cell("" if record.cost is None else figures.money(record.cost, currency)),
        "guard": Cell(guard_status(record), tone=GUARD_TONES.get(record.guard or "", "muted"), style="badge"),
        "context": Cell(say(f"audit.basis.{record.basis}") if record.basis else ""),
    }
