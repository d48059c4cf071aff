"""Past runs put through the rules: each by itself, and then series by series."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache

from prober.guard.findings import Code, Evidence, Finding
from prober.guard.history.past_runs import Loaded, PastRun
from prober.guard.leaks.claims import Strength, Topic, find_answer
from prober.guard.leaks.matching import needle
from prober.guard.rules import Participant, check_leak, check_symmetry, differences, finding, quoted, unreadable
from prober.wording import say

MAX_SERIES_NAMED = 5
_NO_CONTEXT = replace(finding("no_context"), next_step=say("guard.no_context.next_in_history"))

Exposure = tuple[Code, Evidence]
Sides = tuple[tuple[str, Loaded], ...]
Finder = Callable[[Code, tuple[Evidence, ...]], Finding]


def judge_history(runs: Sequence[PastRun]) -> list[Finding | None]:
    """A finding for each run, in order; None where it is clear."""
    find: Finder = cache(finding)  # runs that are alike share their sentences
    findings = [_judge_alone(run, exposure, find) for run, exposure in zip(runs, exposures(runs), strict=True)]
    compare = cache(_compare)
    for members in _by_series(runs).values():
        if any(runs[index].declared_difference for index in members):
            continue
        remaining = {index: found for index in members if not (found := findings[index]) or found.status != "void"}
        if shared := _judge_together([(runs[index], found) for index, found in remaining.items()], compare):
            for index, found in remaining.items():
                findings[index] = (
                    shared if shared.status == "void" and not runs[index].context.edited else found or shared
                )
    # Among runs that name their series, one that does not has lost it, and with it the check.
    grouped = {run.origin for run in runs if run.series}
    stray = finding("symmetry_unknown", [Evidence(say("guard.evidence.no_series"))])
    return [
        found or (stray if not run.series and run.origin in grouped else None)
        for run, found in zip(runs, findings, strict=True)
    ]


def exposures(runs: Sequence[PastRun]) -> Iterator[Exposure | None]:
    """Where each run's answer is in its own context, if it is."""
    search = cache(_exposure)
    return (search(run.answers, run.question, run.context) if run.context.documents else None for run in runs)


def _exposure(answers: tuple[str, ...], question: str | None, context: Loaded) -> Exposure | None:
    topic = Topic(question) if question else None
    # A file that has changed since may have gained the answer, or lost it, so it says nothing either way.
    documents = [document for document in context.documents or () if document.path not in context.edited]
    matches = ((*found, answer) for answer in answers for found in find_answer(answer, topic, documents))
    best = max(matches, key=lambda found: found[1].strength, default=None)
    if best is None or best[1].strength == Strength.CHANCE:
        return None
    document, (strength, line), answer = best
    return "leak" if strength == Strength.SURE else "near_match", Evidence(document.path, line, match=quoted(answer))


def blind_spots(runs: Sequence[PastRun]) -> Iterator[str]:
    """Where a rule could not have fired, whatever the runs had done."""
    files = defaultdict(list)
    for run in runs:
        files[run.origin].append(run)
    series = [[runs[index] for index in members] for members in _by_series(runs).values()]
    compared = {run.origin for group in series if len({_participant(run) for run in group}) > 1 for run in group}
    for recorded, gap in (
        (lambda run: run.tool_calls is not None, "no_tool_calls"),
        (lambda run: run.context.material is not None, "no_context"),
    ):
        blind = {path for path, own in files.items() if not any(map(recorded, own))}
        yield from (say(f"guard.blind.{gap}", where=str(path)) for path in files if path in blind)
        names = [str(own[0].series) for own in series if own[0].origin not in blind and not any(map(recorded, own))]
        if names:
            yield say(f"guard.blind.{gap}", where=say("guard.blind.series", names=some(names, MAX_SERIES_NAMED)))
    yield from (say("guard.blind.no_pair", where=str(path)) for path in files if path not in compared)


def some(names: Sequence[str], limit: int) -> str:
    more = len(names) - limit
    return say("guard.and_more" if more > 0 else "guard.all_of", names=names[:limit], count=more)


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """What the spellings of one series, participant or task have in common."""
    return needle(name) or name


def _judge_alone(run: PastRun, exposure: Exposure | None, find: Finder) -> Finding | None:
    if run.leaked_before and not exposure and run.context.documents:
        exposure = "leak", Evidence(say("guard.evidence.saved_scan"))
    context = run.context.documents
    code = check_leak(exposure[0] if exposure else None, run.tool_calls, context)
    if code == "unreadable_context":
        return find(code, tuple(unreadable(context or ())))
    if code == "no_context":
        return _NO_CONTEXT
    if run.context.edited and code != "leak":
        return find("context_edited", tuple(map(Evidence, run.context.edited)))
    if code:
        return find(code, exposure[1:] if exposure else ())
    return None if run.answers else find("no_answer", ())


def _judge_together(
    remaining: list[tuple[PastRun, Finding | None]], compare: Callable[[Code, Sides], Finding]
) -> Finding | None:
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
            sides = dict.fromkeys((run.participant or run.id, run.context) for run, _ in members)
            results[code] = compare(code, tuple(sides))
    return results.get("asymmetry") or results.get("symmetry_unknown")


def _compare(code: Code, sides: Sides) -> Finding:
    return finding(code, differences((name, context.documents) for name, context in sides))


def _by_series(runs: Sequence[PastRun]) -> dict[str, list[int]]:
    members = defaultdict(list)
    for index, run in enumerate(runs):
        if run.series:
            members[name_key(run.series)].append(index)
    return members


def _participant(run: PastRun) -> str:
    """A run that names no participant is one of its own."""
    return name_key(run.participant) if run.participant else f"\0{run.origin}\0{run.id}"
