"""Where each draft stands in each arm of the rewrite experiment. Running and analysis both read it from the folder."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from prober.audit.experiments.marks import CriticReview, Runs, read_runs
from prober.audit.plan import DRAFTS, REWRITTEN, Arm, AuditFolder, AuditPlan, review_stage, rewrite_stage
from prober.audit.rules.file import Rules
from prober.audit.rules.prose import FENCED, Prose
from prober.audit.rules.scan import reading
from prober.words import words

# Deleting the draft, or chatting about it instead, would satisfy every rule. These are shares of its words.
LEAST_LENGTH, LEAST_SHARED = 0.5, 0.25


@dataclass(frozen=True)
class Version:
    text: str
    words: int
    hits: dict[str, int]
    runs: Runs  # the critic's one look at it
    gutted: bool = False

    @property
    def review(self) -> CriticReview | None:
        return self.runs.reviews[0] if self.runs.reviews else None


@dataclass
class RewriteCell:
    draft: str
    arm: Arm
    versions: list[Version]  # the draft, then each round's rewrite
    # "due": the writer can be asked for the next round. "waiting": that needs the critic's review first.
    status: Literal["finished", "due", "waiting", "unavailable"] = "waiting"
    rounds_asked: int = 0  # the rounds that it has had or is due for

    @property
    def id(self) -> str:
        return f"{self.draft} ({self.arm})"


def read_cells(folder: AuditFolder, plan: AuditPlan, critic: str, writer: str) -> list[RewriteCell]:
    """Every arm starts from every draft that has hits."""
    first_looks = read_runs(folder.stage(critic, DRAFTS), plan.scale)
    cells = [
        RewriteCell(draft.id, arm, [Version(draft.text, draft.words, draft.hits, first_looks[draft.id])])
        for draft in plan.drafts
        if draft.hits
        for arm in plan.arms(critic)
    ]
    going = cells
    for round_ in range(1, plan.experiments.rounds + 1):
        written = {trial["sample"]: trial for trial in folder.stage(critic, rewrite_stage(writer, round_)).trials()}
        looks = read_runs(folder.stage(critic, review_stage(writer, round_)), plan.scale)
        asked, going = going, []
        for cell in asked:
            if not _needs_round(cell):
                continue
            cell.rounds_asked = round_
            if cell.id not in written:
                cell.status = "due"
            elif (answers := written[cell.id]["answers"]) is None:
                cell.status = "unavailable"
            else:
                cell.versions.append(_version(cell, str(answers[REWRITTEN]["value"] or ""), plan.rules, looks[cell.id]))
                going.append(cell)
    for cell in going:
        cell.status = "finished"
    return cells


def _version(cell: RewriteCell, reply: str, rules: Rules, runs: Runs) -> Version:
    draft, prose = cell.versions[0], Prose.of(reply)
    # "Here is the rewrite:" and then a fence. Where the draft has code of its own, the fence may hold only that.
    if _loses(draft, prose) and not Prose.of(draft.text).fenced_words:
        fenced = Prose.of(reply, FENCED)
        prose = prose if _loses(draft, fenced) else fenced
    with reading(cell.id):
        return Version(prose.judged_text, prose.words, rules.count(prose), runs, _loses(draft, prose))


def _loses(draft: Version, rewrite: Prose) -> bool:
    before = Counter(words(draft.text))
    shared = before & Counter(words(rewrite.judged_text))
    return rewrite.words < LEAST_LENGTH * draft.words or shared.total() < LEAST_SHARED * before.total()


def _needs_round(cell: RewriteCell) -> bool:
    """The first round is forced; a second follows if the arm's own feedback still objects. If not, sets the status."""
    latest, forced = cell.versions[-1], len(cell.versions) == 1
    if not latest.words:
        cell.status = "finished"
        return False
    if cell.arm != "report" and latest.review is None:
        cell.status = "unavailable" if latest.runs.unavailable else "waiting"
        return False
    critic_objects = cell.arm != "report" and latest.review is not None and not latest.review.passed
    if forced or critic_objects or (cell.arm != "remarks" and latest.hits):
        return True
    cell.status = "finished"
    return False
