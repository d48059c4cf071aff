"""The guard's own measurement: faults planted in copies of the user's runs, beside clean controls."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from prober.errors import ProberError
from prober.guard.context.documents import Document
from prober.guard.findings import Code
from prober.guard.history.archive import Archive
from prober.guard.history.past_runs import Loaded, PastRun
from prober.guard.history.series import exposures, judge_history
from prober.guard.selftest.plants import DISGUISES, EXTRA_MATERIAL, RUNS_TRIED, Outcome, planted
from prober.records import Rate

# A case's name, the finding that it should get, and the runs that make it up.
Case = tuple[str, Code | None, list[PastRun]]


@dataclass(frozen=True)
class SelfTest:
    passed: bool
    caught: Rate
    wrongly_flagged: Rate
    cases: list[Outcome]


def self_test(archive: Archive) -> SelfTest:
    outcomes = list(_on_history(archive.runs))
    if archive.folders:
        from prober.guard.selftest.run_folder import rehearse  # it needs polars

        outcomes += (outcome for folder in archive.folders for outcome in rehearse(folder))
    if not outcomes:
        raise ProberError("no run has an answer to plant, so the self-test could not look")
    groups = defaultdict(list)
    for outcome in outcomes:
        groups[outcome.case, outcome.kind].append(outcome)
    cases = [Outcome(*key, sum(o.flagged for o in same), sum(o.total for o in same)) for key, same in groups.items()]
    cases.sort(key=lambda case: case.kind == "control")

    def rate(kind: str, of: str) -> Rate:
        own = [case for case in cases if case.kind == kind]
        return Rate(sum(case.flagged for case in own), sum(case.total for case in own), of)

    caught, wrong = rate("planted", "planted faults"), rate("control", "clean controls")
    return SelfTest(caught.hits == caught.total and not wrong.hits, caught, wrong, cases)


def _on_history(runs: Sequence[PastRun]) -> Iterator[Outcome]:
    usable = [run for run in runs if run.answers and any(map(str.isalnum, run.answers[0]))]
    chosen = usable[:: len(usable) // RUNS_TRIED + 1]
    cases = [
        case for run, exposed in zip(chosen, exposures(chosen), strict=True) for case in _cases(run, bool(exposed))
    ]
    copies = [replace(run, series=str(number)) for number, (_, _, members) in enumerate(cases) for run in members]
    findings = iter(judge_history(copies))
    for name, expected, members in cases:
        codes = {found.code if (found := next(findings)) else None for _ in members}
        if expected:
            yield Outcome(name, "planted", int(codes == {expected}), 1)
        else:
            yield Outcome(name, "control", int(codes != {None}), 1)


def _cases(run: PastRun, exposed: bool) -> Iterator[Case]:
    """The run's own files stay around what is planted, unless they already hold its answer."""
    answer = run.answers[0]
    own = [] if exposed else [document for document in run.context.documents or () if not document.problem]

    def copy(*added: Document, participant: str = "one", tool_calls: int | None = 0) -> PastRun:
        return PastRun(run.origin, run.id, (answer,), tool_calls, Loaded([*own, *added]), participant=participant)

    for name, disguise in DISGUISES.items():
        yield name, "leak", [copy(planted(f"- {disguise(answer)}\n"))]
    yield "leak, with no tool count", "no_tool_count", [copy(planted(answer), tool_calls=None)]
    yield "asymmetry, by one more file", "asymmetry", [copy(EXTRA_MATERIAL), copy(participant="other")]
    edited = planted(EXTRA_MATERIAL.text * 2, EXTRA_MATERIAL.path)
    yield "asymmetry, under one name", "asymmetry", [copy(EXTRA_MATERIAL), copy(edited, participant="other")]

    yield "nothing planted", None, [copy()]
    yield "answer found with a tool", None, [copy(planted(answer), tool_calls=1)]
    if answer[0].isalnum() and answer[0] < "\u0530":  # Latin, Greek and Cyrillic have word boundaries
        yield "answer inside a longer word", None, [copy(planted(f"20{answer}"))]
    renamed = planted(EXTRA_MATERIAL.text)
    yield "same material, another name", None, [copy(EXTRA_MATERIAL), copy(renamed, participant="other")]
