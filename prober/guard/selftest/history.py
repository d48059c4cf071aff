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
from prober.guard.selftest.plants import DISGUISES, EXTRA_MATERIAL, REWRITES, RUNS_TRIED, Outcome, planted
from prober.records import Rate
from prober.wording import say
from prober.words import is_unspaced

# A case's name, the findings that it may get, and the runs that make it up.
Case = tuple[str, Sequence[Code], list[PastRun]]
_FOUND: Sequence[Code] = ("leak", "near_match")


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
        raise ProberError(say("guard.self_test.nothing"))
    groups = defaultdict(list)
    for outcome in outcomes:
        groups[outcome.case, outcome.kind].append(outcome)
    cases = [
        Outcome(say(f"guard.case.{case}"), kind, sum(o.flagged for o in same), sum(o.total for o in same))
        for (case, kind), same in groups.items()
    ]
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
            yield Outcome(name, "planted", int(codes <= set(expected)), 1)
        else:
            yield Outcome(name, "control", int(codes != {None}), 1)


def _cases(run: PastRun, exposed: bool) -> Iterator[Case]:
    """The run's own files stay around what is planted, unless they already hold its answer."""
    answer = run.answers[0]
    own = (
        []
        if exposed or run.context.edited
        else [document for document in run.context.documents or () if not document.problem]
    )

    def copy(*added: Document, said: str = answer, participant: str = "one", tool_calls: int | None = 0) -> PastRun:
        context = Loaded([*own, *added])
        return PastRun(run.origin, run.id, (said,), tool_calls, context, participant=participant, question=run.question)

    def note(text: str) -> Document:
        return planted(f"- {run.question or ''} {text}\n")

    for name, disguise in DISGUISES.items():
        yield name, _FOUND, [copy(note(disguise(answer)))]
    for name, rewrite in REWRITES.items():
        if (rewritten := rewrite(answer)) != answer:
            yield name, _FOUND, [copy(note(rewritten))]
    frame = "答案是{}。" if is_unspaced(answer[0]) else "The answer is {}." if answer.isascii() else "Думаю, это {}."
    yield "in_a_sentence", _FOUND, [copy(note(answer), said=frame.format(answer.rstrip(".。")))]
    yield "no_tool_count", ("no_tool_count", "near_match"), [copy(note(answer), tool_calls=None)]
    yield "one_more_file", ["asymmetry"], [copy(EXTRA_MATERIAL), copy(participant="other")]
    edited = planted(EXTRA_MATERIAL.text * 2, EXTRA_MATERIAL.path)
    yield "under_one_name", ["asymmetry"], [copy(EXTRA_MATERIAL), copy(edited, participant="other")]

    yield "nothing", (), [copy()]
    yield "with_a_tool", (), [copy(note(answer), tool_calls=1)]
    if answer.isalpha() and not is_unspaced(answer):
        yield "longer_word", (), [copy(planted(f"zq{answer.lower()}"))]
    renamed = planted(EXTRA_MATERIAL.text)
    yield "another_name", (), [copy(EXTRA_MATERIAL), copy(renamed, participant="other")]
