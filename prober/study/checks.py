"""What can be wrong between the tables of a study file, before any sample is read."""

import re
from collections.abc import Collection, Iterator

from prober.files.rows import column_key, overlap
from prober.study.questions import Choice, Noul, Question, Score, Text
from prober.study.spec import StudySpec
from prober.study.states import over_limit
from prober.text import suggest

# Names become file names, JSON keys and table headings.
SAFE_NAME = re.compile(r"\w([\w .+-]{0,62}[\w+])?")

Fault = tuple[str, str]  # the key, and the cause


def spec_faults(spec: StudySpec, target_names: Collection[str]) -> Iterator[Fault]:
    """`target_names` includes the targets that failed validation, which `spec` lacks."""
    for table, names in (("questions", spec.questions), ("sources", spec.sources), ("targets", target_names)):
        yield from _name_faults(table, names)
    yield from _state_faults(spec)
    earlier: dict[str, Question] = {}
    for name, question in spec.questions.items():
        for key, cause in (*_question_faults(question), *_condition_faults(question, earlier, spec.questions)):
            yield f"questions.{name}{key}", cause
        earlier[name] = question
    for name, target in spec.targets.items():
        if target.replaces == name:
            yield f"targets.{name}.replaces", "a target cannot replace itself; name its incumbent"
        elif target.replaces is not None and target.replaces not in target_names:
            others = (other for other in target_names if other != name)
            yield f"targets.{name}.replaces", f"no target {target.replaces!r}; {suggest(target.replaces, others)}"
    if (pooled := spec.gates.pooled_question) is not None and pooled not in spec.label_columns:
        yield "gates.pooled_question", f"no labelled question {pooled!r}; {suggest(pooled, spec.label_columns)}"
    if all(source.role != "test" for source in spec.sources.values()):
        yield "sources", 'no source has the role "test", so there is nothing to judge the gates on'


def _name_faults(table: str, names: Collection[str]) -> Iterator[Fault]:
    seen: dict[str, str] = {}
    for name in names:
        if not SAFE_NAME.fullmatch(name):
            yield f"{table}.{name}", "a name is 1 to 64 letters, digits or _, with spaces and . + - only inside"
        elif (twin := seen.setdefault(name.casefold(), name)) != name:
            yield f"{table}.{name}", f"differs from {twin!r} only in letter case; rename one"


def _state_faults(spec: StudySpec) -> Iterator[Fault]:
    if len(set(map(column_key, spec.samples.state))) < len(spec.samples.state):
        yield "samples.state", "a column is listed twice"
    for name, label in spec.label_columns.items():
        for column in spec.samples.state:
            if overlap(column, label):
                relation = "is" if column_key(column) == column_key(label) else f"overlaps {label!r},"
                yield "samples.state", f"{column!r} {relation} the label column of {name}; targets would see the answer"
        question = spec.questions[name]
        if isinstance(question, Choice) and question.options_from and overlap(question.options_from, label):
            yield f"questions.{name}.options_from", "this is the label column; targets would see only the answer"


def _question_faults(question: Question) -> Iterator[Fault]:
    if cause := over_limit(dict(question), "the question"):
        yield "", cause
    if isinstance(question, Text) and not question.instructions:
        yield ".instructions", "a text question needs instructions"
    if isinstance(question, Choice):
        if not all(option.strip() for option in question.criteria):
            yield ".criteria", "an option's name is blank"
        for option in (option for pair in question.confusions for option in pair):
            if option not in question.criteria:
                yield ".confusions", f"no option {option!r}; {suggest(option, question.criteria)}"


def _condition_faults(question: Question, earlier: dict[str, Question], names: Collection[str]) -> Iterator[Fault]:
    for name, wanted in question.only_if.items():
        key, values = f".only_if.{name}", wanted if isinstance(wanted, list) else [wanted]
        if name not in names:
            yield key, f"no question {name!r}; {suggest(name, earlier)}"
        elif name not in earlier:
            yield key, "a condition can name only a question that stands earlier in the file"
        elif not isinstance(other := earlier[name], Choice | Score | Noul):
            yield key, "a condition can name only a choice, score or noul question"
        elif not values:
            yield key, "an empty list can never hold"
        else:
            for value in values:
                if not other.accepts(value):
                    yield key, f"{name} can never be {value!r}; {_possible(other, value)}"


def _possible(question: Choice | Score | Noul, value: object) -> str:
    if isinstance(question, Choice):
        return suggest(str(value), question.criteria)
    if isinstance(question, Score):
        return f"write a level's index, from 0 to {len(question.criteria) - 1}"
    return "write true or false, without quotes"
