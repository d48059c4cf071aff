"""The findings as a reader meets them: in one sentence, as badges with their key, and each with its reason."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

from prober.audit.analysis import AuditResult, Blocked
from prober.audit.experiments.findings import RuleFinding, undecided
from prober.audit.report.blocks import Block, Line, heads, table
from prober.report.render.charts import Tone
from prober.report.render.grid import Cell, Grid
from prober.wording import say

TONES: dict[str, Tone] = {
    "gates": "good",
    "sees_but_passes": "warn",
    "too_strict": "warn",
    "unreliable": "warn",
    "blind": "bad",
    "reversed": "bad",
    "unbiased": "good",
    "biased": "bad",
    "insufficient_data": "muted",
}


@dataclass(frozen=True)
class FindingRow:
    about: str  # "rules", "defects", "position" or "length"
    subject: str
    kind: str
    explanation: str
    thin: bool = False

    @property
    def said(self) -> str:
        return say(f"audit.kind.{self.kind}")

    @property
    def tone(self) -> Tone:
        return TONES[self.kind]


def finding_rows(result: AuditResult, name: str) -> list[FindingRow]:
    """The same subjects, in the same order, for every critic."""
    critic = result.critics[name]
    rows = [_row("rules", rule, finding) for rule, finding in critic.findings.items()]
    biases = [bias for bias in ("position", "length") if result.pairs and (result.pairwise or bias == "length")]
    if isinstance(pairs := critic.pairs, Blocked):
        blocked = undecided(say("audit.blocked.pairs", why=pairs.blocked))
        rows += [_row("defects", defect, blocked) for defect in result.pairs]
        return rows + [_row(bias, say(f"audit.{bias}.name"), blocked) for bias in biases]
    rows += [_row("defects", defect, found.finding) for defect, found in pairs.defects.items()]
    return rows + [FindingRow(b, say(f"audit.{b}.name"), pairs.biases[b].kind, pairs.biases[b].reason) for b in biases]


def _row(about: str, subject: str, finding: RuleFinding) -> FindingRow:
    explanation = finding.reason
    if finding.texts:
        extent = finding.thin or say(f"audit.extent.{about}", texts=finding.texts)
        explanation = say("audit.two", first=finding.reason, second=extent)
    return FindingRow(about, subject, finding.kind, explanation, bool(finding.thin))


def headline(result: AuditResult) -> str:
    critics = [
        say("audit.headline.critic", name=name, does=_deeds(finding_rows(result, name))) for name in result.critics
    ]
    return say("audit.headline.whole", said=reduce(lambda a, b: say("audit.headline.next", one=a, other=b), critics))


def _deeds(rows: list[FindingRow]) -> str:
    deeds = []
    for about in ("rules", "defects"):
        own = [row for row in rows if row.about == about]
        for kind in TONES:
            if names := [row.subject for row in own if row.kind == kind]:
                counted = say(f"audit.headline.{about}", count=len(names), total=len(own))
                what = say(f"audit.headline.one_of_{about}", name=names[0]) if len(names) == 1 else counted
                deeds.append(say(f"audit.headline.{kind}", what=what))
    deeds += [say(f"audit.headline.{r.about}_{r.kind}") for r in rows if r.about in ("position", "length")]
    listed = reduce(lambda one, other: say("audit.headline.comma", one=one, other=other), deeds[:-1] or deeds)
    return say("audit.headline.and", one=listed, other=deeds[-1]) if deeds[1:] else listed


def _by_subject(result: AuditResult) -> Iterator[tuple[FindingRow, ...]]:
    return zip(*(finding_rows(result, name) for name in result.critics), strict=True)


def overview(result: AuditResult) -> Grid:
    rows = [[Cell(own[0].subject), *(_badge(row.kind, thin=row.thin) for row in own)] for own in _by_subject(result)]
    return table([*heads("tested"), *map(Cell, result.critics)], rows)


def key_to_badges(result: AuditResult) -> Grid:
    """Of those that the overview has."""
    shown = [row for own in _by_subject(result) for row in own]
    rows = [[_badge(kind), Cell(say(f"audit.key.{kind}"))] for kind in TONES if any(r.kind == kind for r in shown)]
    if any(row.thin for row in shown):
        rows.append([Cell(say("audit.badge.thin")), Cell(say("audit.key.thin"))])
    return table(heads("badge", "meaning"), rows)


def _badge(kind: str, *, thin: bool = False) -> Cell:
    return Cell(say(f"audit.badge.{kind}"), say("audit.badge.thin") if thin else "", tone=TONES[kind], style="badge")


def finding_blocks(result: AuditResult) -> Iterator[Block]:
    for own in _by_subject(result):
        yield Line(own[0].subject, "heading")
        if own[0].about == "rules" and (description := result.rules[own[0].subject]):
            yield Line(description, "note")
        for (name, critic), row in zip(result.critics.items(), own, strict=True):
            key = "audit.lead_labelled" if critic.record.label else "audit.lead"
            yield Line(row.explanation, row.tone, lead=say(key, name=name, label=critic.record.label, said=row.said))
    yield Line(result.limits)
