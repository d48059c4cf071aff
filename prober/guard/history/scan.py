"""One verdict for each run of an archive, and their totals by series."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from prober.guard.findings import MAX_EVIDENCE, Code, Evidence, Finding, Status
from prober.guard.history.archive import Archive
from prober.guard.history.past_runs import PastRun
from prober.guard.history.series import blind_spots, judge_history, name_key
from prober.records import Rate
from prober.store.folder import RunFolder
from prober.wording import say

CLEAR = say("guard.clear")


# Not frozen, since that would triple the cost of making one, and there may be a million.
@dataclass(slots=True)
class RunStatus:
    """On a row of a history, or on a target of a run folder."""

    id: str
    origin: str
    series: str | None
    participant: str | None
    status: Status
    code: Code | None
    reason: str
    next_step: str | None
    evidence: tuple[Evidence, ...]
    declared_difference: str | None
    trials: Rate | None  # in a run folder, those that the finding touches


@dataclass(frozen=True)
class SeriesTotals:
    series: str
    rows: int
    void: int
    unchecked: int
    clear: int
    reasons: dict[Code, int]
    survivors: list[str]  # the participants with a clear run
    declared_difference: str | None


@dataclass(frozen=True)
class Scan:
    warnings: list[str]  # where a rule could not have fired
    void: Rate
    unchecked: Rate
    clear: Rate
    series: list[SeriesTotals]
    findings: list[RunStatus]


def scan(archive: Archive) -> Scan:
    verdicts = list(map(_on_past_run, archive.runs, judge_history(archive.runs)))
    warnings = list(blind_spots(archive.runs))
    for folder in archive.folders:
        found = list(_on_folder(folder))
        verdicts += found
        unknown = (verdict.id for verdict in found if verdict.code == "no_context")
        warnings += (say("guard.blind.unknown_context", where=name) for name in unknown)
        warnings += [] if found else [say("guard.blind.no_trials", where=str(folder.path))]
    warnings += (say("guard.blind.skipped", where=str(path)) for path in archive.skipped)
    warnings += (say("guard.blind.forgotten", where=str(path)) for path in archive.forgotten)
    counts = Counter(verdict.status for verdict in verdicts)
    void, unchecked, clear = (Rate(counts[s], len(verdicts), "scanned runs") for s in ("void", "unchecked", "clear"))
    return Scan(warnings, void, unchecked, clear, _totals(verdicts), verdicts)


def _verdict(
    name: str, origin: Path, series: str | None, participant: str | None, declared: str | None, found: Finding | None
) -> RunStatus:
    who = name, str(origin), series, participant
    if found is None:
        return RunStatus(*who, "clear", None, CLEAR, None, (), declared, None)
    reason = found.reason
    if found.trials:
        reason = say("guard.extent", hits=found.trials.hits, total=found.trials.total, reason=reason)
    return RunStatus(*who, found.status, found.code, reason, found.next_step, found.evidence, declared, found.trials)


def _on_past_run(run: PastRun, found: Finding | None) -> RunStatus:
    return _verdict(run.id, run.origin, run.series, run.participant, run.declared_difference, found)


def _on_folder(folder: RunFolder) -> Iterator[RunStatus]:
    # Here, so that a scan of history files does not wait for polars.
    from prober.guard.runs import inspect_run
    from prober.store.frames import read_labels, read_trials

    manifest = folder.manifest()
    labels = read_labels(folder, manifest)
    run = inspect_run(folder, manifest, labels, read_trials(folder, manifest, labels))
    for name, target in run.targets.items():
        if not target.clear.total:
            continue
        shared = (side.findings for candidate, side in run.comparisons.items() if name in (candidate, side.incumbent))
        findings = [*target.findings, *(found for group in shared for found in group)]
        gravest = min(findings, key=lambda found: found.status != "void", default=None)
        declared = manifest.study.declared_difference
        verdict = _verdict(
            f"{folder.path.resolve().name}/{name}", folder.path, str(folder.path), name, declared, gravest
        )
        if target.basis == "declared":
            verdict.reason = say("guard.declared", reason=verdict.reason)
        if target.set_aside and not gravest:
            verdict.reason = say("guard.set_aside", reason=verdict.reason, count=len(target.set_aside))
            verdict.evidence = target.chance_matches[:MAX_EVIDENCE]
        yield verdict


def _totals(verdicts: list[RunStatus]) -> list[SeriesTotals]:
    groups = defaultdict(list)
    for verdict in verdicts:
        groups[name_key(verdict.series) if verdict.series else verdict.origin].append(verdict)
    return list(map(_total, groups.values()))


def _total(group: list[RunStatus]) -> SeriesTotals:
    statuses = [verdict.status for verdict in group]
    return SeriesTotals(
        group[0].series or say("guard.no_series", origin=group[0].origin),
        len(group),
        statuses.count("void"),
        statuses.count("unchecked"),
        statuses.count("clear"),
        dict(Counter(verdict.code for verdict in group if verdict.code)),
        list(dict.fromkeys(verdict.participant or verdict.id for verdict in group if verdict.status == "clear")),
        next((verdict.declared_difference for verdict in group if verdict.declared_difference), None),
    )
