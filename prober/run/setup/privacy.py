"""What is taken out of a private source's samples and trials before they reach the disk."""

from collections.abc import Mapping
from hashlib import sha256

from prober.records import Label, Sample, Trial
from prober.scorer.grading.values import comparable
from prober.study.questions import Questions, Text


def labels_without_text(labels: Mapping[str, Label | None]) -> dict[str, Label | None]:
    return {
        name: [_digest(accepted) for accepted in label] if isinstance(label, list) else label
        for name, label in labels.items()
    }


def cluster_without_text(sample: Sample) -> str | None:
    return sample.cluster and sha256(sample.cluster.encode()).hexdigest()[:16]


def remove_text(trial: Trial, questions: Questions) -> None:
    """A free-text answer can repeat the sample. Its digest still grades, since the labels are digested alike."""
    trial.pop("detail", None)
    for name, answer in (trial["answers"] or {}).items():
        if isinstance(questions[name], Text):
            if answer["value"] is not None:
                answer["value"] = _digest(str(answer["value"]))
            if "raw_value" in answer:
                answer["raw_value"] = _digest(str(answer["raw_value"]))


def _digest(text: str) -> str:
    return sha256(comparable(text).encode()).hexdigest()[:32]
