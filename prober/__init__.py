"""What is the cheapest way to serve your traffic that is as good as today, and can you trust the measurement?"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from prober.api import load_study, probe, probe_blocking, score, trials, write_report
    from prober.errors import InputError, ProberError
    from prober.routing import Router, load_plan
    from prober.run.options import RunResult
    from prober.scorer.results import RunScore
    from prober.study.study import Study

__version__ = "0.2.0"
__all__ = [
    "InputError",
    "ProberError",
    "Router",
    "RunResult",
    "RunScore",
    "Study",
    "load_plan",
    "load_study",
    "probe",
    "probe_blocking",
    "score",
    "trials",
    "write_report",
]
_HOMES = {
    "InputError": "errors",
    "ProberError": "errors",
    "Router": "routing",
    "RunScore": "scorer.results",
    "load_plan": "routing",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # On demand, because every command imports this package and most need none of these.
        if name not in __all__:
            raise AttributeError(f"module 'prober' has no attribute {name!r}")
        return getattr(import_module(f"prober.{_HOMES.get(name, 'api')}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
