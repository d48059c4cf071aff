"""What a decision API cannot be asked, found before anything is sent."""

from collections.abc import Iterator

from prober.errors import Problem
from prober.study.questions import Choice, Number, Score, Text
from prober.study.study import Study


def question_problems(study: Study, name: str, options: range, levels: range) -> Iterator[Problem]:
    for key, question in study.spec.questions.items():
        cause = None
        if isinstance(question, Text | Number):
            cause = f"takes only choice, score and noul questions, not {question.type}"
        elif isinstance(question, Score) and len(question.criteria) not in levels:
            cause = f"takes at most {levels[-1]} levels, not {len(question.criteria)}"
        elif isinstance(question, Choice):
            cause = _options_mistake(study, key, question, options)
        if cause:
            yield Problem(study.path, f"questions.{key}", f"target {name} {cause}")


def _options_mistake(study: Study, key: str, question: Choice, allowed: range) -> str | None:
    if len(question.criteria) in allowed:
        return None
    limit = f"takes {allowed[0]} to {allowed[-1]} options"
    if not question.options_from:
        return f"{limit}, not {len(question.criteria)}"
    for sample in study.samples:
        if (offered := len(sample.options.get(key, question.criteria))) not in allowed:
            return f"{limit}, and sample {sample.id} of {sample.source} has {offered}"
    return None
