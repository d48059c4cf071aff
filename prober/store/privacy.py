"""What is taken out of a private source's samples and trials before they reach the disk.

A text, number or date can repeat the sample, so it is stored as a keyed digest. Labels and answers are digested
alike, and so they still grade.
"""

from collections.abc import Mapping
from hashlib import sha256
from typing import TypeVar

from prober.records import Label, Trial, Value
from prober.store.manifest import Manifest
from prober.study.home import digest_key, key_id, keyed
from prober.study.questions import Date, Number, Question, Questions, Text
from prober.study.values import answer_key

L = TypeVar("L", Label, Label | None)


def is_hidden(question: Question) -> bool:
    return isinstance(question, Text | Number | Date)


def has_our_key(manifest: Manifest) -> bool:
    """Whether digests made now can be compared with those in this folder."""
    return manifest.key_id is not None and manifest.key_id == key_id()


def hide(question: Question, value: Value) -> Value:
    """An answer or a label as a run folder has it for a private source."""
    if not is_hidden(question):
        return value
    if isinstance(value, list):
        return [str(hide(question, accepted)) for accepted in value]
    return add_key(sha256(answer_key(question, value).encode()).hexdigest()[:32])


def add_key(digest: str) -> str:
    """Format 1 stored the digest without this step, which can therefore be added later."""
    return keyed(digest.encode(), digest_key()).hex()


def hide_labels(questions: Questions, labels: Mapping[str, L]) -> dict[str, L]:
    return {name: label if label is None else hide(questions[name], label) for name, label in labels.items()}


def remove_text(trial: Trial, questions: Questions) -> None:
    trial.pop("detail", None)
    for name, answer in (trial["answers"] or {}).items():
        if answer["value"] is not None:
            answer["value"] = hide(questions[name], answer["value"])
        if "raw_value" in answer:
            answer["raw_value"] = hide(questions[name], answer["raw_value"])
