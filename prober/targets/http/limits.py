"""What a decision API cannot be asked, found before anything is sent."""

from collections.abc import Iterator

import orjson

from prober.errors import Problem
from prober.study.questions import Choice, Noul, Score
from prober.study.study import Study
from prober.targets.prompts import wire_questions
from prober.text import estimate_tokens, printable


def question_problems(study: Study, name: str, options: range, levels: range) -> Iterator[Problem]:
    for key, question in study.spec.questions.items():
        cause = None
        if not isinstance(question, Choice | Score | Noul):
            cause = f"takes only choice, score and noul questions, not {question.type}"
        elif isinstance(question, Score) and len(question.criteria) not in levels:
            cause = f"takes at most {levels[-1]} levels, not {len(question.criteria)}"
        elif isinstance(question, Choice):
            cause = _options_mistake(study, key, question, options)
        if cause:
            yield Problem(study.path, f"questions.{key}", f"target {name} {cause}")


def oversize_notices(study: Study, name: str, per_question: int, per_request: int) -> Iterator[str]:
    """Only a notice: tokens are estimated, and a sample that really is too long costs one unavailable trial."""
    asked = [estimate_tokens(orjson.dumps(question)) for question in wire_questions(study.spec.questions).values()]
    room = min(per_question - max(asked), per_request - sum(asked))
    large = study.samples.larger_than((room - 1) * 3)  # the estimate's three bytes a token
    over = [f"{s.source}/{s.id}" for s in large if estimate_tokens(orjson.dumps(s.state)) > room]
    if over:
        shown = printable(", ".join(over[:10])) + (", …" if len(over) > 10 else "")
        yield (
            f"{name}: {len(over):,} of {len(study.samples):,} samples may be over the model's budget of "
            f"{per_question:,} tokens for a state and a question, and would then be unavailable: {shown}"
        )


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
