"""Past runs put through the rules: each by itself, and then series by series."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

from prober.guard.findings import Code, Evidence, Finding
from prober.guard.history.past_runs import PastRun
from prober.guard.leaks.matching import find_all, needle
from prober.guard.rules import Participant, check_leak, check_symmetry, differences, finding, quoted, unreadable

MAX_SERIES_NAMED = 5


def judge_history(runs: Sequence[PastRun]) -> list[Finding | None]:
    """A finding for each run, in order; None where it is clear."""
    findings = [_judge_alone(run, exposure) for run, exposure in zip(runs, exposures(runs), strict=True)]
    for members in _by_series(runs).values():
        if any(runs[index].declared_difference for index in members):
            continue
        remaining = {index: found for index in members if not (found := findings[index]) or found.status != "void"}
        if shared := _judge_together([(runs[index], found) for index, found in remaining.items()]):
            for index, found in remaining.items():
                findings[index] = shared if shared.status == "void" else found or shared
    # Among runs that name their series, one that does not has lost it, and with it the check.
    grouped = {run.origin for run in runs if run.series}
    stray = finding("symmetry_unknown", [Evidence("the run names no series")])
    return [
        found or (stray if not run.series and run.origin in grouped else None)
        for run, found in zip(runs, findings, strict=True)
    ]


def exposures(runs: Sequence[PastRun]) -> Iterator[Evidence | None]:
    """Where each run's answer is in its own context, if it is."""
    contexts = dict.fromkeys(run.context for run in runs)
    documents = list(dict.fromkeys(d for context in contexts for d in context.documents or () if d.content))
    needles = [[needle(answer) for answer in run.answers] if run.context.documents else [] for run in runs]
    found = find_all({wanted for own in needles for wanted in own}, [document.folded for document in documents])
    places = dict(zip(documents, found, strict=True))
    for run, own in zip(runs, needles, strict=True):
        evidence = (
            Evidence(document.path, document.line_at(places[document][wanted][0]), match=quoted(answer))
            for answer, wanted in zip(run.answers, own, strict=False)
            for document in run.context.documents or ()
            if wanted in places.get(document, ())
        )
        yield next(evidence, None)


def blind_spots(runs: Sequence[PastRun]) -> Iterator[str]:
    """Where a rule could not have fired, whatever the runs had done."""
    files = defaultdict(list)
    for run in runs:
        files[run.origin].append(run)
    series = [[runs[index] for index in members] for members in _by_series(runs).values()]
    compared = {run.origin for group in series if len({_participant(run) for run in group}) > 1 for run in group}
    for recorded, gap in (
        (lambda run: run.tool_calls is not None, "has tool_calls, so the leak rule could not have fired"),
        (
            lambda run: run.context.material is not None,
            "has a readable context, so neither leaks nor asymmetry could be ruled out",
        ),
    ):
        blind = {path for path, own in files.items() if not any(map(recorded, own))}
        yield from (f"{path}: no row {gap}" for path in files if path in blind)
        names = [str(own[0].series) for own in series if own[0].origin not in blind and not any(map(recorded, own))]
        if names:
            more = f" and {len(names) - MAX_SERIES_NAMED:,} more" if len(names) > MAX_SERIES_NAMED else ""
            yield f"series {', '.join(names[:MAX_SERIES_NAMED])}{more}: no row {gap}"
    for path in files:
        if path not in compared:
            yield f"{path}: no series has two participants, so the symmetry rule could not have fired"


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """What the spellings of one series, participant or task have in common."""
    return needle(name) or name


def _judge_alone(run: PastRun, exposure: Evidence | None) -> Finding | None:
    context = run.context.documents
    code = check_leak("leak" if exposure else None, run.tool_calls, context)
    if code == "unreadable_context":
        return finding(code, unreadable(context or ()))
    if code:
        return finding(code, [exposure] if exposure else [])
    return None if run.answers else finding("no_answer")


def _judge_together(remaining: list[tuple[PastRun, Finding | None]]) -> Finding | None:
    tasks = defaultdict(list)
    for run, found in remaining:
        tasks[name_key(run.task or "")].append((run, found))
    results: dict[Code, Finding] = {}
    for members in tasks.values():
        # Where a run was left unchecked although its files are known, it may have leaked.
        participants = {
            Participant(_participant(run), run.context.material, found is not None) for run, found in members
        }
        if (code := check_symmetry(participants)) and code not in results:
            contexts = dict.fromkeys((run.participant or run.id, run.context) for run, _ in members)
            results[code] = finding(code, differences((name, context.documents) for name, context in contexts))
    return results.get("asymmetry") or results.get("symmetry_unknown")


def _by_series(runs: Sequence[PastRun]) -> dict[str, list[int]]:
    members = defaultdict(list)
    for index, run in enumerate(runs):
        if run.series:
            members[name_key(run.series)].append(index)
    return members


def _participant(run: PastRun) -> str:
    """A run that names no participant is one of its own."""
    return name_key(run.participant) if run.participant else f"\0{run.origin}\0{run.id}"
