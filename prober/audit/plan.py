"""audit.json, which says what an audit's folder is meant to hold, and where its stages are."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import BaseModel, ValidationError

from prober.audit.rules.file import Rules
from prober.audit.rules.scan import Coverage
from prober.audit.spec import Experiments, Scale
from prober.files.text import refusal, replace_file
from prober.store.folder import RunFolder
from prober.targets.identity import comparable

SOURCE = "texts"
MARK, REMARKS, REWRITTEN = "mark", "remarks", "rewrite"  # the questions
DRAFTS, PLANTED, REPEATED = "drafts", "planted", "repeated"  # the stages that every critic has

Arm = Literal["remarks", "report", "both"]  # the feedback that a writer is given
ARMS: tuple[Arm, ...] = get_args(Arm)


@dataclass(frozen=True)
class Draft:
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
    setting: str | None  # where a command runs
    remarks: bool
    identity: dict[str, Any]
    blocked: str | None

    @property
    def measured(self) -> tuple[object, ...]:
        return self.kind, self.remarks, comparable(self.identity)


class Plan(BaseModel):
    name: str
    material_sha256: str  # of all that critics and writers are sent
    rules: Rules
    scale: Scale
    experiments: Experiments
    drafts: list[Draft]
    plantings: list[Planting]
    unplanted: dict[str, str]  # why, for each rule that is in no base
    repeated: list[Repeated]
    coverage: Coverage
    notices: list[str]
    currency: str
    critics: dict[str, PlannedTarget] = {}
    writers: dict[str, PlannedTarget] = {}

    @property
    def fixed_calls(self) -> int:
        """To each critic, before any rewrite."""
        planted = {text for p in self.plantings for text in (p.base, p.control, *p.doses.values()) if text}
        design = self.experiments
        return len(self.drafts) + len(planted) * design.repeats + len(self.repeated) * design.same_text_repeats

    def arms(self, critic: str) -> tuple[Arm, ...]:
        return ARMS if self.critics[critic].remarks else ("report",)

    def most_rewrites(self, critic: str) -> int:
        cells = sum(bool(draft.hits) for draft in self.drafts) * len(self.arms(critic))
        return cells * self.experiments.rounds * sum(not writer.blocked for writer in self.writers.values())

    def conflict_with(self, earlier: "Plan") -> str | None:
        """Why this audit cannot carry on in the folder of `earlier`."""
        if self.material_sha256 != earlier.material_sha256:
            return "the texts, rules, doses, scale or instructions have changed"
        if earlier.writers and self.scale.pass_at != earlier.scale.pass_at:
            return "pass_at has changed, and it decided which drafts were rewritten twice"
        for now, then in ((self.critics, earlier.critics), (self.writers, earlier.writers)):
            for name in now.keys() & then.keys():
                if not now[name].blocked and not then[name].blocked and now[name].measured != then[name].measured:
                    return f"the model, version or settings of {name} have changed"
        return None

    def keeping_results_of(self, earlier: "Plan") -> "Plan":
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

    def plan(self) -> Plan:
        if not self.plan_path.is_file():
            raise refusal(self.path, "not an audit's folder: it has no audit.json")
        try:
            return Plan.model_validate_json(self.plan_path.read_bytes())
        except ValidationError as error:
            first = error.errors()[0]
            raise refusal(self.plan_path, f"damaged: {first['msg']}", ".".join(map(str, first["loc"]))) from None

    def save_plan(self, plan: Plan) -> None:
        if not self.path.exists():
            self.path.mkdir(parents=True)
            (self.path / ".gitignore").write_text("*\n")  # it holds copies of the user's drafts
        replace_file(self.plan_path, [plan.model_dump_json(indent=1).encode(), b"\n"])


def rewrite_stage(writer: str, round_: int) -> str:
    return f"rewrite-{round_}-{writer}"


def review_stage(writer: str, round_: int) -> str:
    return f"review-{round_}-{writer}"
