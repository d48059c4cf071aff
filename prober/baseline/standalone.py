"""`prober serve`: one of a study's local targets, for other clients."""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path

from prober.baseline.examples import check_trainable
from prober.baseline.model import Baseline
from prober.baseline.server import serve_forever
from prober.errors import InputError, ProberError, Problem
from prober.study.load import load_examples, load_spec
from prober.study.spec import StudySpec
from prober.study.targets import LocalTarget
from prober.text import suggest
from prober.wording import say


def serve_study(
    path: Path, target: str | None, host: str, port: int, key_env: str | None, tell: Callable[[str], None]
) -> None:
    key = None if key_env is None else os.environ.get(key_env, "").strip()
    if key == "":
        # The name is not repeated, in case the key itself was given in its place.
        raise ProberError(say("baseline.key_unset"))
    if not host.strip():  # the system would read it as every interface
        raise ProberError(say("baseline.empty_host"))
    spec = load_spec(path)
    name, method = _choose(path, spec, target)
    examples = load_examples(spec, name)
    check_trainable(path, name, spec.questions, examples)
    baseline = Baseline(method, spec.questions, examples)

    def announce(url: str) -> None:
        tell(say("baseline.serving", name=baseline.name, url=url))
        tell(say("baseline.trained", count=len(examples), questions=[*baseline.classifiers] or say("common.none")))
        tell(say("baseline.other_wording"))
        tell(say("baseline.key_needed" if key else "baseline.no_key"))

    try:
        asyncio.run(serve_forever(baseline, announce, host, port, key))
    except (OSError, UnicodeError) as error:
        raise ProberError(say("baseline.cannot_listen", host=host, port=port, why=str(error))) from error


def _choose(path: Path, spec: StudySpec, target: str | None) -> tuple[str, str]:
    methods = {name: table.method for name, table in spec.targets.items() if isinstance(table, LocalTarget)}
    if not methods:
        raise InputError(Problem(path, "targets", say("baseline.no_local_target")))
    name = next(iter(methods)) if target is None else target
    if name not in methods:
        raise InputError(Problem(path, "targets", say("baseline.not_local", name=name, hint=suggest(name, methods))))
    return name, methods[name]
