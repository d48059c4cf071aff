"""The very request that each API would get, for reading before anything is paid for."""

from collections.abc import Iterable
from typing import Any

import orjson

from prober.run.requests import Requests
from prober.study.study import Study
from prober.targets.http.remote import Remote
from prober.targets.registry import connect


def first_requests(study: Study, names: Iterable[str]) -> dict[str, Any]:
    """By target, the body for the first sample that is not private. A body never holds a key."""
    sources = study.spec.sources
    position = next((at for at, sample in enumerate(study.samples) if not sources[sample.source].private), None)
    if position is None:
        return {}
    request, _ = Requests(study).at(position, 1)
    # Making an API target opens no connection.
    targets = {name: connect(study, name) for name in names if study.spec.targets[name].traits.api}
    return {
        name: orjson.loads(target.encode(request)) for name, target in targets.items() if isinstance(target, Remote)
    }
