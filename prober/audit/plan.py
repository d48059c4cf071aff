"""audit.json, which says what an audit's folder is meant to hold, and where its stages are."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, PlainSerializer, PlainValidator, ValidationError

from prober.audit.rules.file import Rules
from prober.audit.rules.scan import Coverage
from prober.audit.spec import Experiments, Scale
from prober.files.text import refusal, replace_file
from prober.store.folder import RunFolder, damage
from prober.targets.identity import comparable
from prober.wording import LANGUAGES, Language, Message, say

SOURCE = "texts"
MARK, REMARKS, REWRITTEN = "mark", "remarks", "rewrite"  # the questions
DRAFTS, PLANTED, REPEATED, PAIRS = "drafts", "planted", "repeated", "pairs"  # the stages that every critic has

Arm = Literal["remarks", "report", "both"]  # the feedback that a writer is given
ARMS: tuple[Arm, ...] = get_args(Arm)


def _stored(text: str) -> str | dict[Language, str]:
    return {language: text.to(language) for language in LANGUAGES} if isinstance(text, Message) else text


def _restored(stored: object) -> str:
    if isinstance(stored, dict) and all(isinstance(stored.get(language), str) for language in LANGUAGES):
        return Message(stored.__getitem__)
    if not isinstance(stored, str):
        raise ValueError(say("audit.folder.not_a_sentence"))
    return stored


# Kept in every language, since the report's is chosen later.
Sentence = Annotated[str, PlainValidator(_restored), PlainSerializer(_stored)]


@dataclass(frozen=True)
class Pair:
    """A good and a bad text. For a pairwise judge, each sample holds both, and is named after the one shown first."""

    id: str
    defect: str
    good: str  # this and the next are the ids of samples
    bad: str
    padding: list[tuple[str, str]]  # the ids of a plain text's sample and of the padded one's
    cluster: int  # the same for pairs that share their good text
    good_is_longer: bool


@dataclass(frozen=True)
class AuditDraft:
    id: str
    text: str  # the judged part
    words: int
    hits: dict[str, int]  # of the rules that fire


@dataclass(frozen=True)
class Planting:
    """One rule in one base. Each value is the id of a sample."""

    rule: str
    base: str
    doses: dict[int, str]
    control: str | None  # the base padded to the top dose's length; None where planting added none


@dataclass(frozen=True)
class Repeated:
    id: str
    base: str
    rule: str | None  # None for the clean text
    dose: int


@dataclass(frozen=True)
class PlannedTarget:
    """A critic or a writer."""

    kind: str
    setting: Sentence | None  # where a command runs
    remarks: bool
    identity: dict[str, Any]
    blocked: Sentence | None

    @property
    def measured(self) -> tuple[object, ...]:
        return self.kind, self.remarks, comparable(self.identity)


class AuditPlan(BaseModel):
    name: str
    material_sha256: str  # of all that critics and writers are sent
    rules: Rules
    scale: Scale
    experiments: Experiments
    drafts: list[AuditDraft]
    plantings: list[Planting]
    unplanted: dict[str, Sentence]  # why, for each rule that is in no base
    repeated: list[Repeated]
    coverage: Coverage
    notices: list[Sentence]
    currency: str
    language: Language = "en"
    pairs: list[Pair] = []
    pairwise: bool = False
    verdicts: list[str] = []
    critics: dict[str, PlannedTarget] = {}
    writers: dict[str, PlannedTarget] = {}

    @property
    def fixed_calls(self) -> int:
        """To each critic, before any rewrite."""
        planted = {text for p in self.plantings for text in (p.base, p.control, *p.doses.values()) if text}
        design = self.experiments
        paired = {text for p in self.pairs for texts in ((p.good, p.bad), *p.padding) for text in texts}
        repeated = len(planted) * design.repeats + len(self.repeated) * design.same_text_repeats
        return len(self.drafts) + len(paired) + repeated

    def arms(self, critic: str) -> tuple[Arm, ...]:
        return ARMS if self.critics[critic].remarks else ("report",)

    def most_rewrites(self, critic: str) -> int:
        cells = sum(bool(draft.hits) for draft in self.drafts) * len(self.arms(critic))
        return cells * self.experiments.rounds * sum(not writer.blocked for writer in self.writers.values())

    def conflict_with(self, earlier: "AuditPlan") -> str | None:
        """Why this audit cannot carry on in the folder of `earlier`."""
        if self.material_sha256 != earlier.material_sha256:
            return say("audit.folder.material")
        if earlier.writers and self.scale.pass_at != earlier.scale.pass_at:
            return say("audit.folder.pass_at")
        for now, then in ((self.critics, earlier.critics), (self.writers, earlier.writers)):
            for name in now.keys() & then.keys():
                if not now[name].blocked and not then[name].blocked and now[name].measured != then[name].measured:
                    return say("audit.folder.target", name=name)
        return None

    def keeping_results_of(self, earlier: "AuditPlan") -> "AuditPlan":
        """A key that is not set today does not hide what was measured while it was."""

        def merged(now: dict[str, PlannedTarget], then: dict[str, PlannedTarget]) -> dict[str, PlannedTarget]:
            return {name: then.get(name, one) if one.blocked else one for name, one in now.items()}

        kept = {"critics": merged(self.critics, earlier.critics), "writers": merged(self.writers, earlier.writers)}
        return self.model_copy(update=kept)


@dataclass(frozen=True)
class AuditFolder:
    path: Path

    @property
    def plan_path(self) -> Path:
        return self.path / "audit.json"

    def stage(self, critic: str, stage: str) -> RunFolder:
        return RunFolder(self.path / "critics" / critic / stage)

    def plan(self) -> AuditPlan:
        if not self.plan_path.is_file():
            raise refusal(self.path, say("audit.folder.not_an_audit"))
        try:
            return AuditPlan.model_validate_json(self.plan_path.read_bytes())
        except ValidationError as error:
            raise damage(self.plan_path, error) from None

    def save_plan(self, plan: AuditPlan) -> None:
        if not self.path.exists():
            self.path.mkdir(parents=True)
            (self.path / ".gitignore").write_text("*\n")  # it holds copies of the user's drafts
        replace_file(self.plan_path, [plan.model_dump_json(indent=1).encode(), b"\n"])


def rewrite_stage(writer: str, round_: int) -> str:
    return f"rewrite-{round_}-{writer}"


def review_stage(writer: str, round_: int) -> str:
    return f"review-{round_}-{writer}"
