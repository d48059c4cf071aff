"""From a target's table in the study file to something that answers."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any, Protocol, TypeVar, cast

from prober.records import Trial
from prober.study.study import Study
from prober.study.targets import Traits
from prober.targets.base import Target
from prober.targets.keys import named_keys

T = TypeVar("T")
_MODULES = {"command": "command.target", "recorded": "recorded.target", "function": "function", "local": "local"}


@dataclass(frozen=True)
class Prepared:
    """A target that has been checked against the study and the environment, with nothing sent or started."""

    model: str | None = None
    endpoint: str | None = None
    # JSON values that must match for a run to resume: the model, a prompt's digest, the examples' digest. No secrets.
    identity: dict[str, Any] = field(default_factory=dict)
    blocked: str | None = None  # such as "TYPESAFE_API_KEY is not set"
    secrets: tuple[str, ...] = ()  # every key that the study names, whichever target it is for
    overhead_tokens: int = 0  # what a request costs beyond its state and questions
    hosted: bool = False  # it answers from another machine
    traits: Traits = field(default_factory=Traits)
    # The most that a request can be billed for, until a Failure asks for more. None: no bound is known.
    max_output_tokens: int | None = None
    notices: tuple[str, ...] = ()  # for the user, before anything is sent
    # Whether a file of answers still says what an earlier invocation took from it. The file may grow, so no digest in
    # `identity` could tell.
    still_holds: Callable[[Trial], bool] | None = None

    @property
    def replayed(self) -> bool:
        return self.traits.replayed


class _Kind(Protocol):
    """The module that serves one `kind` of target."""

    def prepare(self, study: Study, name: str) -> Prepared: ...

    def connect(self, study: Study, name: str) -> AbstractAsyncContextManager[Target]: ...


def prepare(study: Study, name: str) -> Prepared:
    """Raises InputError, with every problem, if the target cannot serve this study."""
    prepared = _kind(study, name).prepare(study, name)
    secrets = tuple({*prepared.secrets, *named_keys(study)})
    return replace(prepared, traits=study.spec.targets[name].traits, secrets=secrets)


def connect(study: Study, name: str) -> AbstractAsyncContextManager[Target]:
    """Start a prepared target. Raises Failure if it cannot start."""
    return _kind(study, name).connect(study, name)


def spec_of(study: Study, name: str, table: type[T]) -> T:
    """The target's table, for a module that knows which kind it is."""
    spec = study.spec.targets[name]
    assert isinstance(spec, table)
    return spec


def _kind(study: Study, name: str) -> _Kind:
    kind = study.spec.targets[name].kind
    # Imported on demand: a remote run should not wait for scikit-learn, nor a recorded one for aiohttp.
    return cast(_Kind, import_module(f"prober.targets.{_MODULES.get(kind, f'http.{kind}')}"))
