"""Who answered, with what in front of them, and what the guard makes of it."""

from dataclasses import dataclass

from prober.audit.plan import Participant
from prober.guard.findings import Basis, ContextFile, Status, worst
from prober.guard.runs import inspect_run
from prober.records import Rate
from prober.store.folder import RunFolder
from prober.store.frames import read_labels, read_trials

BASELINE = "a local baseline, not a language model"


@dataclass(frozen=True)
class Provenance:
    kind: str
    label: str | None  # BASELINE, for a critic that must not pass for a model
    setting: str | None
    blocked: str | None
    endpoint: str | None
    models: list[str]  # those that answered
    version: str | None  # of a command
    answered: Rate
    guard: Status | None  # None: nothing has run
    basis: Basis | None
    objections: list[str]
    voided: dict[str, str]  # by stage
    context: list[ContextFile]
    stops: list[str]


def provenance(name: str, participant: Participant, stages: list[RunFolder]) -> Provenance:
    records, findings, models, answered, planned = [], {}, set(), 0, 0
    for stage in filter(RunFolder.exists, stages):
        manifest = stage.manifest()
        labels = read_labels(stage, manifest)
        trials = read_trials(stage, manifest, labels)
        records.append(manifest.targets[name])
        findings[stage] = inspect_run(stage, manifest, labels, trials).targets[name]
        answers = trials.filter(status="ok")
        models |= set(answers["model"].drop_nulls())
        answered, planned = answered + answers.height, planned + sum(manifest.targets[name].passes)

    statuses = [found.status for found in findings.values()]
    objections = [f"{one.reason} {one.next_step}" for found in findings.values() for one in found.findings]
    context = list(dict.fromkeys(file for found in findings.values() for file in found.context))
    # The guard looks at one run folder at a time, so it cannot see a change between two of them.
    if len(models) > 1 or len({file.path for file in context}) < len(context):
        statuses.append("void")
        objections.append("The model or a context file is not the same in every stage. Run again in a new folder.")
    version = participant.identity.get("version")
    return Provenance(
        kind=participant.kind,
        label=BASELINE if participant.kind == "local" else None,
        setting=participant.setting,
        blocked=participant.blocked,
        endpoint=next((record.endpoint for record in records), None),
        models=sorted(models or {record.model for record in records if record.model}),
        version=None if version is None else str(version),
        answered=Rate(answered, planned, "calls planned so far"),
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
