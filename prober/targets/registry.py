"""From a target's table in the study file to something that answers."""

from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any

from prober.study.study import Study
from prober.targets.base import Target


@dataclass(frozen=True)
class Prepared:
    """A target that has been checked against the study and the environment, with nothing sent or started."""

    model: str | None = None
    endpoint: str | None = None
    # JSON values that must match for a run to resume: the model, a prompt's digest, the examples' digest. No secrets.
    identity: dict[str, Any] = field(default_factory=dict)
    blocked: str | None = None  # such as "TYPESAFE_API_KEY is not set"
    secrets: tuple[str, ...] = ()
    overhead_tokens: int = 0  # what a request costs beyond its state and questions
    replayed: bool = False  # answers come from a file, so there is nothing to pace or to time


def prepare(study: Study, name: str) -> Prepared:
    """Raises InputError, with every problem, if the target cannot serve this study."""
    raise NotImplementedError


def connect(study: Study, name: str) -> AbstractAsyncContextManager[Target]:
    """Start a prepared target. Raises Failure if it cannot start."""
    raise NotImplementedError
