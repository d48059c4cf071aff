"""What the guard is going to object to, said before anything is spent on the run."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain

from prober.guard.context.documents import Document, material_of
from prober.guard.context.launch import context_of, launch_of, load_context
from prober.guard.context.prompts import prompts_of, wording_of
from prober.guard.findings import Code, Evidence
from prober.guard.leaks.claims import Strength
from prober.guard.leaks.nearness import SEEN, answers_of
from prober.guard.leaks.search import Leak, Search
from prober.guard.rules import OWN_EXPOSURES, Participant, check_symmetry, differences, exposures, finding, unreadable
from prober.study.study import Study
from prober.wording import Message, say

MAX_SAMPLES_NAMED = 20


def forecast(study: Study, names: Collection[str]) -> Iterator[str]:
    """A sentence for each objection to these targets. Drift and tool calls show only in the run itself."""
    spec, search = study.spec, Search(study.spec.questions, study.samples)
    asked = [name for name in names if not spec.targets[name].traits.replayed]
    wording = wording_of(spec.questions) if asked else []
    prompts = {name: list(prompts_of(name, spec.targets[name], launch_of(study, spec.targets[name]))) for name in names}
    # One search for all of them, since its cost is in reading the samples.
    quoted = search.in_documents(list(dict.fromkeys(chain(wording, *prompts.values()))), own=True)

    def leaks_in(documents: list[Document]) -> list[Leak]:
        return [leak for document in documents for leak in quoted if leak.where == document.path]

    yield from _leaked(study, asked, _by_sample(study, leaks_in(wording)), OWN_EXPOSURES)
    contexts: dict[str, list[Document]] = {}
    for name in names:
        target, own = spec.targets[name], leaks_in(prompts[name])
        if examples := study.examples.get(name):
            own += search.in_examples(examples, f"targets.{name}.examples")
        yield from _leaked(study, [name], _by_sample(study, own), OWN_EXPOSURES)
        if (context := context_of(target)) is None:
            objection = _objection([name], "no_context")
            yield say("guard.forecast.or_by_row", objection=objection) if target.traits.replayed else objection
            continue
        documents = contexts[name] = load_context(context, launch_of(study, target))
        if problems := list(unreadable(documents)):
            yield _objection([name], "unreadable_context", problems)
        leaks = _by_sample(study, search.in_documents(documents, own=False))
        yield from _leaked(study, [name], leaks, exposures((leak.strength for leak in leaks), len(study.samples)))
    for name in contexts if not spec.declared_difference else ():
        pair = [(side, contexts[side]) for side in (name, spec.targets[name].replaces) if side in contexts]
        if check_symmetry([Participant(side, material_of(had)) for side, had in pair]) == "asymmetry":
            sides = say("guard.forecast.against", candidate=name, incumbent=pair[1][0])
            yield _objection([sides], "asymmetry", differences(pair))


def _by_sample(study: Study, leaks: list[Leak]) -> list[Leak]:
    """Each sample's strongest leak. Any answer beside a sample that has no label may turn out to be the right one."""
    found = defaultdict(list)
    for leak in leaks:
        if leak.value != SEEN:
            found[leak.source, leak.sample].append(leak)
    strongest = []
    for sample in study.samples.in_file_order() if found else ():
        counted = [
            leak
            for leak in found.get((sample.source, sample.id), ())
            for question, label in [(study.spec.questions[leak.question], sample.labels.get(leak.question))]
            if not sample.labels or leak.gives(question, answers_of(question, label))
        ]
        strongest += sorted(counted, key=lambda leak: leak.strength)[-1:]
    return strongest


def _leaked(study: Study, who: list[str], leaks: Sequence[Leak], codes: Mapping[Strength, Code]) -> Iterator[str]:
    groups = defaultdict(list)
    for leak in leaks:
        groups[codes.get(leak.strength)].append(leak)
    for code, group in groups.items():
        public = [f"{leak.source}/{leak.sample}" for leak in group if not study.spec.sources[leak.source].private]
        named = public[:MAX_SAMPLES_NAMED]
        named += [say("guard.forecast.not_named", count=len(group) - len(named))] * (len(group) > len(named))
        places = list(dict.fromkeys(leak.where for leak in group))
        if code:
            objection = _objection(who, code, map(Evidence, places))
        else:
            objection = say("guard.forecast.set_aside", who=who, count=len(group), where=places[:3])
        yield say("guard.forecast.samples", objection=objection, samples=named)


def _objection(who: list[str], code: Code, evidence: Iterable[Evidence] = ()) -> Message:
    found = finding(code, evidence)
    return say(f"guard.forecast.{found.status}", who=who, reason=found.reason, step=found.next_step)
