"""What an API cannot be asked, found before anything is sent."""

from collections.abc import Iterator

import orjson

from prober.errors import Problem
from prober.files.problems import first_few
from prober.study.questions import Choice, Noul, Score, Tags
from prober.study.study import Study
from prober.targets.prompts import wire_questions
from prober.targets.replies.values import levels_are_figures
from prober.text import estimate_tokens, printable
from prober.wording import say

# Of OpenAI's strict schemas.
MAX_VALUES, MAX_CHARS = 1000, 120_000
LONG_LIST, MAX_LONG_LIST_CHARS = 250, 15_000


def question_problems(study: Study, name: str, options: range, levels: range) -> Iterator[Problem]:
    for key, question in study.spec.questions.items():
        cause: str | None = None
        if not isinstance(question, Choice | Score | Noul):
            cause = say("targets.takes.types", target=name, type=question.type)
        elif isinstance(question, Score) and len(question.criteria) not in levels:
            cause = say("targets.takes.levels", target=name, limit=levels[-1], count=len(question.criteria))
        elif isinstance(question, Choice):
            cause = _options_mistake(study, name, key, question, options)
        if cause:
            yield Problem(study.path, f"questions.{key}", cause)


def oversize_notices(study: Study, name: str, per_question: int, per_request: int) -> Iterator[str]:
    """Only a notice: tokens are estimated, and a sample that really is too long costs one unavailable trial."""
    asked = [estimate_tokens(orjson.dumps(question)) for question in wire_questions(study.spec.questions).values()]
    room = min(per_question - max(asked), per_request - sum(asked))
    large = study.samples.larger_than((room - 1) * 3)  # the estimate's three bytes a token
    over = [f"{s.source}/{s.id}" for s in large if estimate_tokens(orjson.dumps(s.state)) > room]
    if over:
        shown = first_few(map(printable, over), 10)
        yield say(
            "targets.takes.oversize",
            target=name,
            count=len(over),
            total=len(study.samples),
            limit=per_question,
            shown=shown,
        )


def openai_schema_mistake(study: Study) -> str | None:
    lists = {}
    for key, question in study.spec.questions.items():
        if isinstance(question, Choice | Tags):
            lists[key] = list(question.criteria)
        elif isinstance(question, Score):
            levels = question.criteria if levels_are_figures(question) else range(len(question.criteria))
            lists[key] = list(map(str, levels))
    for key, options in lists.items():
        if odd := next((option for option in options if '"' in option or "\n" in option), None):
            return say("targets.schema.quote", question=key, option=odd)
        if getattr(study.spec.questions[key], "options_from", None):
            lists[key] = max((sample.options.get(key, options) for sample in study.samples.in_file_order()), key=len)
        if len(lists[key]) > LONG_LIST and (size := sum(map(len, lists[key]))) > MAX_LONG_LIST_CHARS:
            return say("targets.schema.long_list", question=key, count=size, limit=MAX_LONG_LIST_CHARS)
    values = [option for options in lists.values() for option in options]
    if len(values) > MAX_VALUES:
        return say("targets.schema.values", count=len(values), limit=MAX_VALUES)
    size = sum(map(len, (*values, *study.spec.questions)))
    return say("targets.schema.size", count=size, limit=MAX_CHARS) if size > MAX_CHARS else None


def _options_mistake(study: Study, name: str, key: str, question: Choice, allowed: range) -> str | None:
    if len(question.criteria) in allowed:
        return None
    limit = {"target": name, "least": allowed[0], "most": allowed[-1]}
    if not question.options_from:
        return say("targets.takes.options", **limit, count=len(question.criteria))
    for sample in study.samples:
        if (offered := len(sample.options.get(key, question.criteria))) not in allowed:
            return say("targets.takes.offered", **limit, sample=sample.id, source=sample.source, count=offered)
    return None
