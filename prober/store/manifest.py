"""manifest.json: the study as it stood before the first request, and what each invocation did."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from prober.study.spec import Role, Settings
from prober.study.study import Correction
from prober.study.targets import Price

FORMAT = 1


class _Record(BaseModel):
    model_config = ConfigDict(defer_build=True)


class SourceRecord(_Record):
    role: Role
    private: bool
    count: int
    labels_sha256: str  # the same digest that `prober freeze` records
    states_sha256: str


class Stop(_Record):
    """Why a target stopped before its plan was done."""

    cause: Literal["account", "unreachable", "patience", "cap", "early_stop", "interrupted", "disk"]
    message: str


class TargetRecord(_Record):
    kind: str
    model: str | None = None  # as asked for; each trial has the model that answered
    endpoint: str | None = None  # a URL without credentials, a program's name, or a file's name
    replaces: str | None = None
    price: Price | None = None
    identity: dict[str, Any] = {}  # what must stay the same for its trials to be one measurement
    blocked: str | None = None  # why it could not run, such as "TYPESAFE_API_KEY is not set"
    # Repeat r is planned for the first passes[r - 1] samples of labels.jsonl. Empty: blocked, or never selected.
    passes: list[int] = []
    stop: Stop | None = None  # cleared when a later invocation takes the target up again
    latency_notes: list[Literal["client_lag", "server_queue"]] = []  # what distorted latency, before backing off


class InvocationRecord(_Record):
    started: str  # ISO 8601, UTC
    finished: str | None = None
    prober: str
    python: str


class Manifest(_Record):
    format: int = FORMAT
    study: Settings
    sources: dict[str, SourceRecord]
    targets: dict[str, TargetRecord] = {}
    labels_sha256: str  # of labels.jsonl; see RunFolder.labels_sha256
    frozen: bool = False
    corrections: list[Correction] = []
    deviations: list[str] = []
    sittings: list[InvocationRecord] = []

    @property
    def sample_count(self) -> int:
        return sum(source.count for source in self.sources.values())

    def is_pilot(self, target: str) -> bool:
        """Whether `--limit` left part of the samples out of this target's plan."""
        passes = self.targets[target].passes
        return bool(passes) and passes[0] < self.sample_count
