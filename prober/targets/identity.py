"""What makes two invocations the same measurement, in a form that is safe to store."""

from collections.abc import Collection
from hashlib import sha256
from pathlib import Path
from typing import Any

import orjson

from prober.study.study import Study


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
