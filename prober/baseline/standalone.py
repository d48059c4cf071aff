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


def serve_study(
    path: Path, target: str | None, host: str, port: int, key_env: str | None, say: Callable[[str], None]
) -> None:
    key = None if key_env is None else os.environ.get(key_env, "").strip()
    if key == "":
        # The name is not repeated, in case the key itself was given in its place.
        raise ProberError("--key-env: that variable is not set; give the name of the variable that holds the key")
    if not host.strip():  # the system would read it as every interface
        raise ProberError("--host is empty; give an address, such as 127.0.0.1")
    spec = load_spec(path)
    name, method = _choose(path, spec, target)
    examples = load_examples(spec, name)
    check_trainable(path, name, spec.questions, examples)
    baseline = Baseline(method, spec.questions, examples)

    def announce(url: str) -> None:
        say(f"Serving {baseline.name} at {url}")
        say(f"Trained on {len(examples):,} examples for: {', '.join(baseline.classifiers) or 'no question'}.")
        say("A question worded otherwise than in the study gets equal probabilities.")
        say("Clients must send the key." if key else "No key is needed: anyone who can reach this address can ask.")

    try:
        asyncio.run(serve_forever(baseline, announce, host, port, key))
    except (OSError, UnicodeError) as error:
        raise ProberError(f"cannot listen on {host}, port {port}: {error}; change --host or --port") from error


def _choose(path: Path, spec: StudySpec, target: str | None) -> tuple[str, str]:
    methods = {name: table.method for name, table in spec.targets.items() if isinstance(table, LocalTarget)}
    if not methods:
        raise InputError(Problem(path, "targets", 'there is no target of kind "local" to serve'))
    name = next(iter(methods)) if target is None else target
    if name not in methods:
        raise InputError(Problem(path, "targets", f"{name!r} is not a local target; {suggest(name, methods)}"))
    return name, methods[name]
