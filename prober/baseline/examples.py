"""What a baseline is trained on. Light to import, because a run reads it without training anything itself."""

from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path

import orjson

from prober.errors import InputError, Problem
from prober.records import Sample
from prober.study.questions import Choice, Noul, Questions, Score, Tags
from prober.wording import say

TRAINABLE = (Choice, Score, Noul, Tags)


def model_name(method: str) -> str:
    return f"local-baseline-{method}"


def check_trainable(study: Path, target: str, questions: Questions, examples: list[Sample]) -> None:
    causes: list[str] = [
        say("baseline.cannot_answer", name=name, type=question.type)
        for name, question in questions.items()
        if not isinstance(question, TRAINABLE)
    ]
    if not examples:
        causes.append(say("baseline.no_examples"))
    if causes:
        raise InputError(*(Problem(study, f"targets.{target}", cause) for cause in causes))


def fingerprint(example: Sample) -> bytes:
    """Starts with the state's hash, so sorting by it shuffles the examples and keeps repeated states together."""
    parts = (example.state, example.labels)
    return b"".join(sha256(orjson.dumps(part, option=orjson.OPT_SORT_KEYS)).digest() for part in parts)


def examples_digest(examples: Iterable[Sample]) -> str:
    """Like the trained model, it depends on the states and labels, and not on ids or the order of rows."""
    return sha256(b"".join(sorted(map(fingerprint, examples)))).hexdigest()
