"""The study's questions as a target receives them."""

from typing import Any

from prober.study.questions import Questions

_SENT = {"type", "instructions", "criteria", "minimum", "maximum"}


def wire_questions(questions: Questions) -> dict[str, Any]:
    """What the study file says, in its order, without the keys that are about labels and scoring."""
    return {
        name: {"type": question.type} | question.model_dump(include=_SENT, exclude_none=True)
        for name, question in questions.items()
    }
