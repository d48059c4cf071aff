"""Who answered, with what in front of them, and what the guard makes of it."""

from dataclasses import dataclass

import polars as pl

from prober.audit.plan import PlannedTarget
from prober.guard.findings import Basis, ContextFile, Status, worst
from prober.guard.runs import inspect_run
from prober.records import Rate
from prober.scorer.metrics.usage import TargetUsage
from prober.store.folder import RunFolder
from prober.store.frames import read_labels, read_superseded, read_trials
from prober.study.targets import TRAITS
from prober.wording import say


@dataclass(frozen=True)
class Provenance:
    kind: str
    label: str | None  # for a critic that must not pass for a model
    setting: str | None
    blocked: str | None
    endpoint: str | None
    models: list[str]  # those that answered
    version: str | None  # of a command
    answered: Rate
    unavailable: dict[str, int]  # by reason
    input_tokens: int | None
    output_tokens: int | None
    cost: float | None
    guard: Status | None  # None: nothing has run
    basis: Basis | None
    objections: list[str]
    voided: dict[str, str]  # by stage
    context: list[ContextFile]
    stops: list[str]


def provenance(name: str, participant: PlannedTarget, stages: list[RunFolder]) -> Provenance:
    records, findings, rows = [], {}, []
    for stage in filter(RunFolder.exists, stages):
        manifest = stage.manifest()
        labels = read_labels(stage, manifest)
        trials = read_trials(stage, manifest, labels)
        records.append(manifest.targets[name])
        findings[stage] = inspect_run(stage, manifest, labels, trials).targets[name]
        rows.append(TargetUsage.of(name, records[-1], trials, read_superseded(stage, manifest, labels)).rows)
    ledger = TargetUsage(pl.concat(rows)) if rows else None
    usage = ledger.figures() if ledger else {}
    models = set(ledger.rows.filter("answered")["model"].drop_nulls()) if ledger else set()

    statuses = [found.status for found in findings.values()]
    objections = [
        say("audit.two", first=one.reason, second=one.next_step)
        for found in findings.values()
        for one in found.findings
    ]
    context = list(dict.fromkeys(file for found in findings.values() for file in found.context))
    # The guard looks at one run folder at a time, so it cannot see a change between two of them.
    if len(models) > 1 or len({file.path for file in context}) < len(context):
        statuses.append("void")
        objections.append(say("audit.record.drift"))
    version = participant.identity.get("version")
    return Provenance(
        kind=participant.kind,
        label=say("audit.record.baseline") if TRAITS[participant.kind].trained else None,
        setting=participant.setting,
        blocked=participant.blocked,
        endpoint=next((record.endpoint for record in records), None),
        models=sorted(models or {record.model for record in records if record.model}),
        version=None if version is None else str(version),
        answered=Rate(usage.get("answered", 0), sum(sum(record.passes) for record in records), "calls planned so far"),
        unavailable=ledger.reasons() if ledger else {},
        input_tokens=usage.get("input_tokens"),
        output_tokens=usage.get("output_tokens"),
        cost=usage.get("cost"),
        guard=worst(statuses) if statuses else None,
        basis=next((found.basis for found in findings.values()), None),
        objections=list(dict.fromkeys(objections)),
        voided={
            stage.path.name: one.reason
            for stage, found in findings.items()
            for one in found.findings
            if one.status == "void"
        },
        context=context,
        stops=list(dict.fromkeys(record.stop.message for record in records if record.stop)),
    )
