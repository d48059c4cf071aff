"""manifest.json: the study as it stood before the first request, and what each invocation did."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_serializer, model_validator

from prober.study.cards import DataCard
from prober.study.digests import SourceSummary
from prober.study.sentences import Sentence, chinese_of, restored
from prober.study.spec import Settings
from prober.study.study import Correction
from prober.study.targets import Price

FORMAT = 2
MEASUREMENT_HOURS = 24


class _Record(BaseModel):
    model_config = ConfigDict(defer_build=True)


class SourceRecord(SourceSummary):
    card: DataCard | None = None

    def has(self, summary: SourceSummary) -> bool:
        return all(getattr(self, name) == value for name, value in summary)


class Stop(_Record):
    """Why a target stopped before its plan was done."""

    cause: Literal["account", "unreachable", "patience", "cap", "early_stop", "interrupted", "disk"]
    message: Sentence


class Reused(_Record):
    """The answers that a target already had when the latest invocation began, in this folder or from another."""

    count: int
    first: str  # when the oldest was given; ISO 8601, UTC
    last: str
    # Those of an earlier measurement: a run that was completed had them, or they are over MEASUREMENT_HOURS old.
    old: int = 0
    old_until: float = 0  # when the newest of those was given; Unix time


class TargetRecord(_Record):
    kind: str
    model: str | None = None  # as asked for; each trial has the model that answered
    endpoint: str | None = None  # a URL without credentials, a program's name, or a file's name
    replaces: str | None = None
    price: Price | None = None
    identity: dict[str, Any] = {}  # what must stay the same for its trials to be one measurement
    blocked: Sentence | None = None  # why it could not run, such as "TYPESAFE_API_KEY is not set"
    # Repeat r is planned for the first passes[r - 1] samples of labels.jsonl. Empty: blocked, or never selected.
    passes: list[int] = []
    stop: Stop | None = None  # cleared when a later invocation takes the target up again
    latency_notes: list[Literal["client_lag", "server_queue"]] = []  # what distorted latency, before backing off
    since: float = 0  # when its model and wording were first run, in any folder; Unix time
    declared_change: str | None = None  # the user's word that its rewording owed nothing to earlier errors
    reused: Reused | None = None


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
    deviations: list[Sentence] = []
    sittings: list[InvocationRecord] = []
    created: float = 0  # Unix time; it orders a study's folders
    study_file: str = ""  # relative to the folder
    # The user's list of this study's folders, which a project that has moved could not find otherwise.
    listed_in: str = Field("", pattern="^[0-9a-f]*$")
    named: bool = False  # by `--out`, so only a run that names it again writes there
    fresh: bool = False  # made by `--fresh` or `--out`, so it holds no answer from another folder
    key_id: str | None = None  # of the key behind a private source's digests
    chinese: dict[str, str] = {}  # for the sentences above

    @field_serializer("chinese")
    def _collect_chinese(self, _: dict[str, str]) -> dict[str, str]:
        records = self.targets.values()
        stops = (record.stop.message for record in records if record.stop)
        return chinese_of([*self.deviations, *stops, *(record.blocked for record in records)])

    @model_validator(mode="after")
    def _restore_chinese(self) -> Self:
        self.deviations = [restored(sentence, self.chinese) for sentence in self.deviations]
        for record in self.targets.values():
            record.blocked = record.blocked and restored(record.blocked, self.chinese)
            if record.stop:
                record.stop.message = restored(record.stop.message, self.chinese)
        return self

    @property
    def sample_count(self) -> int:
        return sum(source.count for source in self.sources.values())
