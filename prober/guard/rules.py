"""The rules, for run folders and history files alike. Each is pure, and says when it could not look."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from prober.guard.context.documents import Document, Material, material_of
from prober.guard.findings import MAX_EVIDENCE, MAX_MATCH_CHARS, Code, Evidence, Finding, Status
from prober.guard.leaks.claims import Strength
from prober.secrets import redact_lookalikes
from prober.text import printable
from prober.wording import say

VOIDING: frozenset[Code] = frozenset(
    ("leak", "prompt_leak", "asymmetry", "context_changed", "model_changed", "labels_changed")
)
# A run with one of these may have leaked.
DOUBTFUL: frozenset[Code] = frozenset(("no_tool_count", "near_match", "near_copy"))
OWN_EXPOSURES: dict[Strength, Code] = {Strength.SURE: "prompt_leak", Strength.NEAR: "near_copy"}
# Chance explains a name or a long figure in this share of a study's samples, and a small figure or a word in this.
UNTIED_SHARE, COMMON_SHARE = 0.05, 0.5


class Participant(NamedTuple):
    """One participant's position in a series, among the runs that did not leak."""

    participant: str
    material: Material | None
    doubtful: bool = False  # it may have leaked, and would then have been set aside


def exposures(strongest: Iterable[Strength], samples: int) -> dict[Strength, Code]:
    """What a match in a study's context amounts to, given each sample's strongest. Chance explains those left out."""
    counts = Counter(strongest)
    codes: dict[Strength, Code] = {Strength.SURE: "leak", Strength.NEAR: "near_match"}
    if counts[Strength.UNTIED] > UNTIED_SHARE * samples:
        codes[Strength.UNTIED] = "leak"
    if counts[Strength.COMMON] > COMMON_SHARE * samples:
        codes[Strength.COMMON] = "near_match"
    return codes


def check_leak(exposure: Code | None, tool_calls: int | None, context: Sequence[Document] | None) -> Code | None:
    """`exposure` says where the answer was found, if it was. A missing count is not zero, nor missing context empty."""
    if exposure in VOIDING and tool_calls == 0:
        return exposure
    if context is None:
        return "no_context"
    if any(document.problem for document in context):
        return "unreadable_context"
    if not exposure or tool_calls:
        return None
    return "no_tool_count" if exposure in VOIDING else exposure


def check_symmetry(participants: Collection[Participant]) -> Code | None:
    if len({side.participant for side in participants}) < 2:
        return None
    known = [side for side in participants if side.material is not None]
    if _differ(side for side in known if not side.doubtful):
        return "asymmetry"
    return "symmetry_unknown" if len(known) < len(participants) or _differ(known) else None


def _differ(participants: Iterable[Participant]) -> bool:
    had = defaultdict(set)
    for side in participants:
        had[side.participant].add(side.material)
    return len(set(map(frozenset, had.values()))) > 1


def status_of(code: Code | None) -> Status:
    return "void" if code in VOIDING else "unchecked" if code else "clear"


def finding(code: Code, evidence: Iterable[Evidence] = ()) -> Finding:
    shown = tuple(islice(evidence, MAX_EVIDENCE))
    where = list(dict.fromkeys(piece.where for piece in shown[:3]))
    return Finding(code, status_of(code), say(f"guard.{code}.reason", where=where), say(f"guard.{code}.next"), shown)


def quoted(answer: str) -> str:
    """An answer as evidence shows it."""
    return printable(redact_lookalikes(answer), MAX_MATCH_CHARS)


def unreadable(context: Iterable[Document]) -> Iterable[Evidence]:
    problems = (document for document in context if document.problem)
    return (Evidence(say("guard.about", name=each.path, text=each.problem_message)) for each in problems)


def differences(contexts: Iterable[tuple[str, Sequence[Document] | None]]) -> list[Evidence]:
    """Who had which file that not everybody had, and whose material is unknown."""
    had: dict[str, dict[str, str]] = defaultdict(dict)
    unknown = {}
    for participant, context in contexts:
        if context is None or material_of(context) is None:
            unknown[participant] = Evidence(say("guard.evidence.unknown_context", participant=participant))
        else:
            had[participant] |= {document.content: document.path for document in context if document.content}
    owners = {
        content: (participant, path) for participant in reversed(had) for content, path in had[participant].items()
    }
    extra = (
        Evidence(say("guard.evidence.had_file", participant=participant, path=path, lacking=lacking))
        for content, (participant, path) in sorted(owners.items(), key=lambda owner: owner[1])
        if (lacking := next((other for other, files in had.items() if content not in files), None))
    )
    return [*islice(extra, MAX_EVIDENCE), *unknown.values()] or [Evidence(say("guard.evidence.not_every_run"))]
