"""The rules, for run folders and history files alike. Each is pure, and says when it could not look."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from prober.guard.context.documents import Document, Material, material_of
from prober.guard.findings import MAX_EVIDENCE, MAX_MATCH_CHARS, Code, Evidence, Finding, Status
from prober.secrets import redact_lookalikes
from prober.text import printable


class Wording(NamedTuple):
    status: Status
    label: str  # in a table
    reason: str  # {where} is the first pieces of evidence
    next_step: str


WORDING: dict[Code, Wording] = {
    "leak": Wording(
        "void",
        "answer in context",
        "the answer was in the automatic context ({where}) and no tool was called",
        "take the answer out of that file, or run in a folder without it, and measure again in a new run",
    ),
    "prompt_leak": Wording(
        "void",
        "sample in prompt",
        "a sample and its answer were in the target's own prompt or examples ({where})",
        "take that example out of the prompt, or that sample out of the study, and measure again in a new run",
    ),
    "asymmetry": Wording(
        "void",
        "asymmetry",
        "asymmetric conditions: the participants did not have the same material ({where})",
        "give them the same files and measure again; if the difference is the subject, set declared_difference first",
    ),
    "different_samples": Wording(
        "void",
        "different samples",
        "the two targets were not given the same samples ({where})",
        "run both with the same --limit, or with none",
    ),
    "context_changed": Wording(
        "void",
        "context changed",
        "the automatic context changed during the run ({where})",
        "keep the files still (an agent may be writing its own memory), and measure again in a new run",
    ),
    "model_changed": Wording(
        "void",
        "model changed",
        "the answering model changed during the run ({where})",
        "pin the model's version, and measure again in a new run",
    ),
    "labels_changed": Wording(
        "void",
        "labels changed",
        "the stored labels no longer match their hash",
        "restore labels.jsonl; to change a label, record a correction instead",
    ),
    "no_tool_count": Wording(
        "unchecked",
        "no tool count",
        "the answer was in front of the model ({where}), and its tool calls were not counted",
        "record tool_calls, and measure again",
    ),
    "no_context": Wording(
        "unchecked",
        "context not recorded",
        "what was loaded automatically was not recorded",
        'set context to a profile or a list of files, or declare context = "none"',
    ),
    "unreadable_context": Wording(
        "unchecked",
        "context unreadable",
        "a context file could not be read ({where})",
        "restore the file as it was at the time of the run, or correct its path",
    ),
    "no_answer": Wording(
        "unchecked", "no answer", "no answer was recorded, so none could be searched for", "record the answer"
    ),
    "symmetry_unknown": Wording(
        "unchecked",
        "symmetry unknown",
        "whether the participants had the same material cannot be told ({where})",
        "record the series, context and tool_calls of every run",
    ),
}


class Participant(NamedTuple):
    """One participant's position in a series, among the runs that did not leak."""

    participant: str
    material: Material | None
    doubtful: bool = False  # it may have leaked, and would then have been set aside


def check_leak(exposure: Code | None, tool_calls: int | None, context: Sequence[Document] | None) -> Code | None:
    """`exposure` says where the answer was found, if it was. A missing count is not zero, nor missing context empty."""
    if exposure and tool_calls == 0:
        return exposure
    if context is None:
        return "no_context"
    if any(document.problem for document in context):
        return "unreadable_context"
    return "no_tool_count" if exposure and tool_calls is None else None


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
    return WORDING[code].status if code else "clear"


def finding(code: Code, evidence: Iterable[Evidence] = ()) -> Finding:
    status, _, reason, next_step = WORDING[code]
    shown = tuple(islice(evidence, MAX_EVIDENCE))
    where = "; ".join(dict.fromkeys(piece.where for piece in shown[:3]))
    return Finding(code, status, reason.format(where=where), next_step, shown)


def quoted(answer: str) -> str:
    """An answer as evidence shows it."""
    return printable(redact_lookalikes(answer), MAX_MATCH_CHARS)


def unreadable(context: Iterable[Document]) -> Iterable[Evidence]:
    return (Evidence(f"{document.path}: {document.problem}") for document in context if document.problem)


def differences(contexts: Iterable[tuple[str, Sequence[Document] | None]]) -> list[Evidence]:
    """Who had which file that not everybody had, and whose material is unknown."""
    had: dict[str, dict[str, str]] = defaultdict(dict)
    unknown = {}
    for participant, context in contexts:
        if context is None or material_of(context) is None:
            unknown[participant] = Evidence(f"the context of {participant} is unknown")
        else:
            had[participant] |= {document.content: document.path for document in context if document.content}
    owners = {
        content: (participant, path) for participant in reversed(had) for content, path in had[participant].items()
    }
    extra = (
        Evidence(f"{participant} had {path} and {lacking} did not")
        for content, (participant, path) in sorted(owners.items(), key=lambda owner: owner[1])
        if (lacking := next((other for other, files in had.items() if content not in files), None))
    )
    return [*islice(extra, MAX_EVIDENCE), *unknown.values()] or [Evidence("the same files, but not in every run")]
