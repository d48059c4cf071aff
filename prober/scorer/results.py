"""Everything that scoring finds about a run. Reports show it and compute nothing."""

from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, Literal

import orjson
from pydantic import BaseModel

from prober.guard.findings import RunFindings
from prober.records import Decision, Rate
from prober.scorer.metrics.results import Estimate, TargetScore
from prober.scorer.metrics.review import Review
from prober.scorer.verdict.results import LabelChanges, Plan, Verdict
from prober.store.manifest import InvocationRecord, SourceRecord, TargetRecord
from prober.study.gates import Gates
from prober.study.questions import Question
from prober.study.study import Correction
from prober.text import printable


@dataclass(frozen=True, slots=True)
class Corrected:
    """The score under the dispute table's labels. The frozen labels decide."""

    total: int
    corrections: list[Correction]  # without those of private sources
    accuracy: dict[str, dict[str, Estimate | None]]  # by target, then question
    confident_errors: dict[str, Estimate | None]
    decisions: dict[str, Decision]
    thresholds: dict[str, float | None]


@dataclass(frozen=True, kw_only=True)
class Record:
    sources: dict[str, SourceRecord]
    strata: dict[str, dict[str, int]]  # samples by source, then stratum
    targets: dict[str, TargetRecord]
    labels_sha256: str
    frozen: bool
    seed: int
    sittings: list[InvocationRecord]
    state: list[str]  # the columns that targets were sent
    # By target and then by where it is written, each text that it was given beside the questions.
    prompts: dict[str, dict[str, str]] = field(metadata={"json": False})
    answered: tuple[str, str]  # when the oldest and the newest answer were given
    late_labels: int  # that came after their samples' answers
    deviations: list[str]
    declared_difference: str | None


@dataclass(frozen=True, kw_only=True)
class RunScore:
    name: str
    language: Literal["en", "zh"]
    currency: str
    uncompared: list[str]  # what the incumbent's replies hold beyond the questions
    questions: dict[str, Question]
    pooled_question: str | None  # None when no question is graded
    gates: Gates
    post_hoc: bool  # `gates` are not those stored before the run
    targets: dict[str, TargetScore]
    verdicts: dict[str, Verdict]
    plans: dict[str, Plan]  # by incumbent
    label_changes: LabelChanges | None
    guard: RunFindings
    corrected: Corrected | None
    record: Record
    review: Review = field(metadata={"json": False})

    def __repr__(self) -> str:
        """Short enough for a notebook; `to_json` has every figure."""
        lines = [f"RunScore of {self.name!r}"]
        for name, target in self.targets.items():
            parts = [target.status.replace("_", " "), *["pilot"] * target.pilot]
            if target.planned:
                parts.append(f"{target.answered} of {target.planned} trials answered")
                parts += (f"{q} {rate.hits}/{rate.total} right" for q, rate in target.accuracy.items() if rate)
            lines.append(f"  {name}: {', '.join(parts)}")
        for name, verdict in self.verdicts.items():
            reasons = ", ".join(dict.fromkeys(reason.code for reason in verdict.reasons))
            lines.append(f"  {name} in place of {verdict.incumbent}: {verdict.decision} ({reasons})")
        lines += (f"  plan for {name}: {plan.instruction.text}" for name, plan in self.plans.items())
        return "\n".join(printable(line) for line in lines)

    def reaches(self, decision: str) -> bool:
        """Whether every selected candidate, a blocked one too, got this verdict. With none, nothing was reached.

        "plan" asks instead that each of their incumbents has a plan other than to keep it.
        """
        asked = [verdict for name, verdict in self.verdicts.items() if self.targets[name].status != "not_run"]
        if decision == "plan":
            return bool(asked) and all(self.plans[verdict.incumbent].action != "keep" for verdict in asked)
        return bool(asked) and all(verdict.decision == decision for verdict in asked)

    def to_json(self) -> dict[str, Any]:
        plain: dict[str, Any] = orjson.loads(json_bytes(self))
        return plain


def json_bytes(result: object) -> bytes:
    return orjson.dumps(result, default=_plain, option=orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_INDENT_2)


def _plain(value: object) -> dict[str, Any]:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if not is_dataclass(value):
        raise TypeError(type(value))
    plain = {part.name: getattr(value, part.name) for part in fields(value) if part.metadata.get("json", True)}
    if isinstance(value, Rate):
        plain["value"] = value.hits / value.total if value.total else None
    return plain
