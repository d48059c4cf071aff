"""Enough open files for every request in flight. macOS allows a process 256 by default, and Linux 1,024."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress

from prober.run.pacing.throttle import DEFAULT_CONCURRENCY
from prober.study.study import Study
from prober.study.targets import TargetSpec

SPARE = 64


def fit_open_files(study: Study, names: Iterable[str]) -> Iterator[tuple[str, TargetSpec]]:
    """Raise the limit as far as these targets need. If it cannot go that far, yield them with less concurrency."""
    specs = {name: study.spec.targets[name] for name in names}
    wanted = {name: spec.concurrency or DEFAULT_CONCURRENCY for name, spec in specs.items()}
    files = {name: wanted[name] * spec.traits.open_files for name, spec in specs.items()}
    needed = sum(files.values())
    allowed = _allow(needed + SPARE) - SPARE
    for name, spec in specs.items():
        if files[name] and (concurrency := max(1, wanted[name] * allowed // needed)) < wanted[name]:
            yield name, spec.model_copy(update={"concurrency": concurrency})


def _allow(files: int) -> int:
    if sys.platform == "win32":
        return files
    import resource

    soft, hard = (2 * files if n == resource.RLIM_INFINITY else n for n in resource.getrlimit(resource.RLIMIT_NOFILE))
    # Twice the need, since a program that embeds prober has open files of its own.
    if soft < (raised := min(2 * files, hard)):
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (raised, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
            return raised
    return soft
