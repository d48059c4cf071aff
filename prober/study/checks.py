"""What can be wrong between the tables of a study file, before any sample is read."""

import re
from collections.abc import Collection, Iterator

from prober.files.rows import column_key, overlap
from prober.study.questions import Choice, Date, Noul, Number, Question, Score, Tags, Text
from prober.study.spec import StudySpec
from prober.study.states import over_limit
from prober.text import suggest
from prober.wording import say

# Names become file names, JSON keys and table headings.
SAFE_NAME = re.compile(r"\w([\w .+-]{0,62}[\w+])?")

Fault = tuple[str, str]  # the key, and the cause


def spec_faults(spec: StudySpec) -> Iterator[Fault]:
    for table, names in (("questions", spec.questions), ("sources", spec.sources), ("targets", spec.targets)):
        yield from _name_faults(table, names)
    yield from _state_faults(spec)
    earlier: dict[str, Question] = {}
    for name, question in spec.questions.items():
        for key, cause in (*_question_faults(question), *_condition_faults(question, earlier, spec.questions)):
            yield f"questions.{name}{key}", cause
        earlier[name] = question
    for name, target in spec.targets.items():
        if target.replaces == name:
            yield f"targets.{name}.replaces", say("study.check.replaces_itself")
        elif target.replaces is not None and target.replaces not in spec.targets:
            others = (other for other, table in spec.targets.items() if table.replaces != target.replaces)
            yield (
                f"targets.{name}.replaces",
                say("study.check.no_target", name=target.replaces, hint=suggest(target.replaces, others)),
            )
    yield from spec.gates.faults(spec.questions)
    if all(source.role != "test" for source in spec.sources.values()):
        yield "sources", say("study.check.no_test_source")


def _name_faults(table: str, names: Collection[str]) -> Iterator[Fault]:
    seen: dict[str, str] = {}
    for name in names:
        if not SAFE_NAME.fullmatch(name):
            yield f"{table}.{name}", say("study.check.bad_name")
        elif (twin := seen.setdefault(name.casefold(), name)) != name:
            yield f"{table}.{name}", say("study.check.same_name", name=twin)


def _state_faults(spec: StudySpec) -> Iterator[Fault]:
    if len(set(map(column_key, spec.samples.state))) < len(spec.samples.state):
        yield "samples.state", say("study.check.column_twice")
    for name, label in spec.label_columns.items():
        for column in spec.samples.state:
            if overlap(column, label):
                key = (
                    "study.check.is_label" if column_key(column) == column_key(label) else "study.check.overlaps_label"
                )
                yield "samples.state", say(key, column=column, label=label, question=name)
        question = spec.questions[name]
        if isinstance(question, Choice) and question.options_from and overlap(question.options_from, label):
            yield f"questions.{name}.options_from", say("study.check.options_are_label")


def _question_faults(question: Question) -> Iterator[Fault]:
    if cause := over_limit(dict(question), say("study.limit.question")):
        yield "", cause
    if isinstance(question, Text | Number | Date) and not question.instructions:
        yield ".instructions", say("study.check.needs_instructions", type=question.type)
    if isinstance(question, Number) and question.minimum is not None and not question.accepts(question.minimum):
        yield ".maximum", say("study.check.empty_range")
    if isinstance(question, Choice | Tags) and not all(option.strip() for option in question.criteria):
        yield ".criteria", say("study.check.blank_option")
    if isinstance(question, Choice):
        for option in (option for pair in question.confusions for option in pair):
            if option not in question.criteria:
                yield ".confusions", say("study.check.no_option", name=option, hint=suggest(option, question.criteria))


def _condition_faults(question: Question, earlier: dict[str, Question], names: Collection[str]) -> Iterator[Fault]:
    for name, wanted in question.only_if.items():
        key, values = f".only_if.{name}", wanted if isinstance(wanted, list) else [wanted]
        if name not in names:
            yield key, say("study.check.no_question", name=name, hint=suggest(name, earlier))
        elif name not in earlier:
            yield key, say("study.check.condition_order")
        elif not isinstance(other := earlier[name], Choice | Score | Noul):
            yield key, say("study.check.condition_type")
        elif not values:
            yield key, say("study.check.condition_empty")
        else:
            for value in values:
                if not other.accepts(value):
                    yield key, say("study.check.condition_value", name=name, value=value, hint=_possible(other, value))


def _possible(question: Choice | Score | Noul, value: object) -> str:
    if isinstance(question, Choice):
        return suggest(str(value), question.criteria)
    if isinstance(question, Score):
        return say("study.check.write_level", last=len(question.criteria) - 1)
    return say("study.check.write_boolean")
