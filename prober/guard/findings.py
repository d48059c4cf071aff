"""What the guard found. Void means "this measured nothing", never "it cheated"."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from prober.records import Rate

MAX_EVIDENCE = 10
MAX_MATCH_CHARS = 80

Status = Literal["clear", "void", "unchecked"]
Code = Literal[
    # void
    "leak",  # in a context file
    "prompt_leak",  # in the target's own prompt or training examples, or in a question's wording
    "asymmetry",
    "context_changed",
    "model_changed",
    "labels_changed",  # labels.jsonl was edited inside the folder
    # unchecked
    "near_match",  # the answer is in the context in another form, or may be there by chance
    "near_copy",  # a text that differs from a sample by a word or so stands beside its answer
    "context_edited",
    "no_tool_count",
    "no_context",
    "unreadable_context",
    "no_answer",
    "symmetry_unknown",
]
# How the guard knows what a target had in front of it. "request": it sees only what prober sends.
Basis = Literal["request", "observed", "declared", "unknown"]


def worst(statuses: Iterable[Status]) -> Status:
    found = set(statuses)
    return "void" if "void" in found else "unchecked" if "unchecked" in found else "clear"


@dataclass(frozen=True, slots=True)
class Evidence:
    """One place to look. `sample` and `match` are None for a private source."""

    where: str  # a file, a part of the study, or a model's name
    line: int | None = None
    source: str | None = None
    sample: str | None = None
    question: str | None = None
    match: str | None = None  # the answer that was found, and nothing around it


@dataclass(frozen=True, slots=True)
class Finding:
    code: Code
    status: Status
    reason: str
    next_step: str
    evidence: tuple[Evidence, ...] = ()  # the first MAX_EVIDENCE
    trials: Rate | None = None  # how many of a target's trials it touches
    sources: tuple[str, ...] | None = None  # the sources of those trials; None: all


@dataclass(frozen=True, slots=True)
class ContextFile:
    path: str
    sha256: str | None  # None: it could not be read


@dataclass(frozen=True, slots=True)
class TargetFindings:
    status: Status
    basis: Basis
    # Each answered trial is in exactly one of these three.
    clear: Rate
    void: Rate
    unchecked: Rate
    findings: tuple[Finding, ...] = ()
    context: tuple[ContextFile, ...] = ()
    # The samples whose match chance explains. Their trials count as clear, and a verdict has to hold without them.
    set_aside: tuple[int, ...] = ()  # their rows in labels.jsonl
    chance_matches: tuple[Evidence, ...] = ()  # one for each of them


@dataclass(frozen=True, slots=True)
class Symmetry:
    """Whether a candidate and its incumbent had the same material."""

    incumbent: str
    status: Status
    findings: tuple[Finding, ...] = ()
    declared_difference: str | None = None


@dataclass(frozen=True, slots=True)
class RunFindings:
    targets: dict[str, TargetFindings]  # every target of the manifest
    comparisons: dict[str, Symmetry]  # by candidate; left out where either side has no plan

    @property
    def status(self) -> Status:
        return worst([*(t.status for t in self.targets.values()), *(c.status for c in self.comparisons.values())])

    def set_aside(self, *targets: str) -> list[int]:
        """The rows of labels.jsonl that a verdict on these targets has to hold without."""
        return sorted({position for name in targets for position in self.targets[name].set_aside})

    def objections(self, candidate: str, sources: Iterable[str]) -> list[tuple[str, Finding]]:
        """Why a verdict on `candidate` that rests on `sources` cannot stand, each with the target it concerns."""
        found = [(candidate, finding) for finding in self.targets[candidate].findings]
        if comparison := self.comparisons.get(candidate):
            found += [(comparison.incumbent, finding) for finding in self.targets[comparison.incumbent].findings]
            found += [(candidate, finding) for finding in comparison.findings]
        used = set(sources)
        return [(name, finding) for name, finding in found if finding.sources is None or used & set(finding.sources)]
