"""What the guard is going to object to, said before anything is spent on the run."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import gettempdir

from prober.guard.context.documents import Document, material_of
from prober.guard.context.launch import SelfLoading, context_of, launch_of, load_context
from prober.guard.context.prompts import prompts_of, wording_of
from prober.guard.findings import Code, Evidence
from prober.guard.leaks.identity import Identity
from prober.guard.leaks.search import Leak, find_in_examples, find_leaks
from prober.guard.rules import Participant, check_symmetry, differences, finding, unreadable
from prober.study.study import Study
from prober.study.targets import CommandTarget, RecordedTarget

MAX_SAMPLES_NAMED = 20


def forecast(study: Study, names: Collection[str]) -> Iterator[str]:
    """A sentence for each objection to these targets. Drift and tool calls show only in the run itself."""
    spec, identity, samples = study.spec, Identity(study.samples), study.samples.in_file_order

    def leaks_in(documents: Sequence[Document], *, own: bool) -> list[Leak]:
        return list(find_leaks(spec.questions, identity, samples(), documents, own=own))

    if asked := [name for name in names if not isinstance(spec.targets[name], RecordedTarget)]:
        yield from _leaked(study, ", ".join(asked), "prompt_leak", leaks_in(wording_of(spec.questions), own=True))
    contexts: dict[str, list[Document]] = {}
    for name in names:
        target = spec.targets[name]
        empty = isinstance(target, CommandTarget) and target.empty_folder
        launch = launch_of(study, target, Path(gettempdir(), "prober-empty") if empty else None)
        own = leaks_in(list(prompts_of(name, target, launch)), own=True)
        if examples := study.examples.get(name):
            own += find_in_examples(identity, samples(), examples, f"targets.{name}.examples")
        yield from _leaked(study, name, "prompt_leak", own)
        context = context_of(target) if isinstance(target, SelfLoading) else "none"
        if context is None:
            by_row = " Or give each row its own context." * isinstance(target, RecordedTarget)
            yield _objection(name, "no_context") + by_row
            continue
        documents = load_context(context, launch)
        if problems := list(unreadable(documents)):
            yield _objection(name, "unreadable_context", problems)
        yield from _leaked(study, name, "leak", leaks_in(documents, own=False))
        contexts[name] = documents
    for name in contexts if not spec.declared_difference else ():
        pair = [(side, contexts[side]) for side in (name, spec.targets[name].replaces) if side in contexts]
        if check_symmetry([Participant(side, material_of(had)) for side, had in pair]) == "asymmetry":
            yield _objection(" against ".join(side for side, _ in pair), "asymmetry", differences(pair))


def _leaked(study: Study, who: str, code: Code, leaks: Sequence[Leak]) -> Iterator[str]:
    if not leaks:
        return
    leaked = dict.fromkeys((leak.source, leak.sample) for leak in leaks)
    public = [f"{source}/{sample}" for source, sample in leaked if not study.spec.sources[source].private]
    named = public[:MAX_SAMPLES_NAMED]
    rest = len(leaked) - len(named)
    listed = ", ".join(named + [f"{rest:,} not named"] * bool(rest))
    places = map(Evidence, dict.fromkeys(leak.where for leak in leaks))
    yield f"{_objection(who, code, places)} Samples: {listed}."


def _objection(who: str, code: Code, evidence: Iterable[Evidence] = ()) -> str:
    found = finding(code, evidence)
    return f"Expect the guard to find {who} {found.status}: {found.reason}. Next: {found.next_step}."
