"""What makes two invocations the same measurement, in a form that is safe to store."""

from collections.abc import Collection, Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any

import orjson

from prober.study.study import Study

# The keys of an identity that say which model answers. The others say how it is asked.
_MODEL_KEYS = ("kind", "model", "endpoint", "query", "version", "method", "path", "select")


def comparable(identity: Mapping[str, Any]) -> dict[str, Any]:
    """A stored identity, as `prepare` would give it today. Run format 1 held `context`, which changes no request."""
    return {key: value for key, value in identity.items() if key != "context"}


def model_of(identity: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in identity.items() if key in _MODEL_KEYS}


def wording_of(identity: Mapping[str, Any]) -> dict[str, Any]:
    """The prompt, settings, script or examples: all that a user can tune while the model stays."""
    return {key: value for key, value in comparable(identity).items() if key not in _MODEL_KEYS}


def digest(content: object) -> str:
    return sha256(orjson.dumps(content)).hexdigest()[:16]


def settings(study: Study, name: str, *, without: Collection[str] = ()) -> dict[str, Any]:
    """The target's keys that bear on its answers. Defaults are left out, so a new key does not orphan old runs."""
    spec = study.spec.targets[name]
    folder = study.path.absolute().parent

    def portable(path: Path) -> str:
        return path.relative_to(folder).as_posix() if path.is_relative_to(folder) else path.name

    stated = spec.model_dump(exclude={*spec.OPERATIONAL, *without}, exclude_defaults=True)
    return {"kind": spec.kind, **orjson.loads(orjson.dumps(stated, default=portable))}
