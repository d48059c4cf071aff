"""A study from drawn calls: its questions, its samples, the recorded incumbent and the local model's examples."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import orjson

from prober.errors import InputError, Problem
from prober.files.git import check_kept_from_git
from prober.files.problems import ROWS_NAMED, ProblemList, first_few
from prober.files.rows import column_key
from prober.files.text import refusal, replace_file
from prober.init.infer_questions import OPTIONS_NAMED, Cell, NoQuestionError, described, read_cell, safe_name
from prober.init.logs.answers import Field, condition, enriched, question_of, reply_fields, values_of
from prober.init.logs.conversations import related
from prober.init.logs.messages import UnusableError, reply_said
from prober.init.logs.records import MISSHAPEN, Record
from prober.init.logs.traffic import Call, Traffic
from prober.init.split import (
    EXAMPLES,
    SAMPLES,
    copied_examples,
    make_split_folder,
    repeats,
    split_traffic,
    text_rank,
    write_rows,
)
from prober.init.template import CURRENT, PROMPT, Draft, Volume, can_train, log_targets
from prober.records import Value
from prober.study.cells import CellError, is_placeholder, read_name
from prober.study.prices import list_price
from prober.study.questions import Choice, Noul, Question
from prober.study.states import state_key, text_key
from prober.wording import say

DAY_S, MONTH_S = 86_400, 30 * 86_400
ENOUGH_SAMPLES = 3000


@dataclass
class Answers:
    questions: dict[str, Question] = field(default_factory=dict)
    values: dict[str, Sequence[Value | None]] = field(default_factory=dict)  # by question, one for each call
    paths: dict[str, str] = field(default_factory=dict)  # where a reply has each
    told: list[str] = field(default_factory=list)
    uncompared: list[str] = field(default_factory=list)  # fields that production may need, and that are no question

    def of(self, row: int) -> dict[str, Value] | None:
        """None if the reply lacks an answer that it should have."""
        given = {name: values[row] for name, values in self.values.items()}
        asked = {name: value for name, value in given.items() if self.questions[name].applies(given)}
        return None if None in asked.values() else {name: value for name, value in asked.items() if value is not None}


def from_traffic(folder: Path, traffic: Traffic) -> Draft:
    options, calls = traffic.options, traffic.calls
    private = not options.show_text
    texts = [call.state[traffic.state.main] for call in calls]
    ranks = [text_rank(text, options.seed) for text in texts]
    origins = [text_key(call.row.get(options.cluster)) or None for call in calls] if options.cluster else []
    groups = related(texts, ranks, origins)
    labels, told = _own_labels(traffic)
    answers = _answers(traffic, ranks, labels)
    given = [answers.of(row) for row in range(len(calls))]
    trains = can_train(answers.questions)
    sides = split_traffic([ranks[row] for row in groups], list(map(str, given)), options.example_share if trains else 0)
    taught = [row for row, side in enumerate(sides) if side == "example" and given[row]]
    judged = [row for row, side in enumerate(sides) if side == "sample"]
    copied = copied_examples([call.state for call in calls], judged, taught) if taught else set()
    taught = [row for row in taught if row not in copied]
    if not (trains := trains and len({str(given[row]) for row in taught}) > 1):
        sides, judged, taught = [], list(range(len(calls))), []
    ids = _ids(calls)
    kept = [*labels, *filter(None, (options.stratum, options.cluster))]
    id_column = safe_name("", "id", [*traffic.state.columns, *kept, *answers.questions])
    # The scorer counts equal states once by itself. It must be told of other calls that belong together.
    clusters = len({groups[row] for row in judged})
    grouped = not options.cluster and clusters < len({state_key(calls[row].state) for row in judged})
    group_column = safe_name("", "group", [*traffic.state.columns, *kept, *answers.questions])

    def sample(row: int) -> Record:
        own = {id_column: ids[row], **calls[row].state, **{column: calls[row].row.get(column) for column in kept}}
        return own | {group_column: ids[groups[row]]} if grouped else own

    def example(row: int) -> Record:
        """A label teaches better than the logged answer."""
        columns = {str(answers.questions[name].label or name): value for name, value in (given[row] or {}).items()}
        return sample(row) | {c: value for c, value in columns.items() if c not in labels or not sample(row)[c]}

    make_split_folder(folder, private)
    write_rows(folder / SAMPLES, map(sample, judged), private)
    write_rows(folder / CURRENT, (_recorded(ids[row], calls[row], given[row]) for row in judged), private)
    if trains:
        write_rows(folder / EXAMPLES, map(example, taught), private)
    template = traffic.template if traffic.template and traffic.template.fixed_text else None
    if template:
        written = orjson.dumps(template.messages, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)
        replace_file(folder / PROMPT, [written], private=private)
        told.append(say("init.log.prompt_saved", file=PROMPT, columns=traffic.state.columns))
    elif traffic.template:
        told.append(say("init.log.no_prompt"))
    told = [*traffic.told, *told, *answers.told, *repeats(ranks)]
    if unread := [calls[row].place[1] for row, answer in enumerate(given) if answer is None]:
        told.append(say("init.log.unread", count=len(unread), total=len(calls), rows=first_few(unread, ROWS_NAMED)))
    told.append(say("init.log.split" if trains else "init.log.all_judged", samples=len(judged), examples=len(taught)))
    if grouped:
        options = replace(options, cluster=group_column)
        told.append(say("init.log.grouped", samples=len(judged), groups=clusters, column=group_column))
    if copied:
        told.append(say("init.log.copied", count=len(copied)))
    if spare := sides.count("spare"):
        told.append(say("init.log.spare", count=spare))
    if len(judged) < ENOUGH_SAMPLES / 3 and not labels:
        told.append(say("init.log.few_samples", enough=ENOUGH_SAMPLES))
    volume = _volume(traffic)
    told += [*_about_costs(calls), _about_volume(volume), *(_privacy(traffic) if private else ())]
    models = Counter(call.model for call in calls if call.model)
    model = models.most_common(1)[0][0] if models else None
    if price := _batch_price(model) if traffic.is_batch and model else None:
        told.append(say("init.log.batch_price"))
    targets = log_targets(
        model=model,
        price=price,
        trains=trains,
        questions=answers.questions,
        paths=answers.paths if template else None,
        settings=traffic.settings,
        by_tool=any(said.tool for call in calls for said in call.replies.values()),
    )
    return Draft(
        options, traffic.state, answers.questions, id_column, private, targets, told, trains, volume, answers.uncompared
    )


def _own_labels(traffic: Traffic) -> tuple[list[str], list[str]]:
    """The label columns that are more than the incumbent's own answers, and what to tell of the others."""
    options, labels, told = traffic.options, [], list[str]()
    for column in options.labels:
        is_copy = False
        with suppress(UnusableError, *MISSHAPEN):
            is_copy = all(reply_said(call.row.get(column)) in call.replies.values() for call in traffic.calls)
        if column_key(column) in map(column_key, options.answers) or (is_copy and not options.answers):
            told.append(say("init.log.label_is_answer", column=column))
            continue
        labels.append(column)
        if is_copy:
            told.append(say("init.log.label_equals_answer", column=column))
    return labels, told


def _answers(traffic: Traffic, ranks: Sequence[int], labels: Sequence[str]) -> Answers:
    options, calls, answers = traffic.options, traffic.calls, Answers()
    found = [(column, own) for column in calls[0].replies for own in reply_fields([c.replies[column] for c in calls])]
    usable: list[tuple[str, Field]] = []
    refused: list[str] = []
    prompt = traffic.template.fixed_text if traffic.template else ""
    for column, own in found:
        try:
            question_of("", own, ranks, prompt, Counter(), ordered=False)
            usable.append((column, own))
        except NoQuestionError as error:
            what = say("init.log.field", path=own.path) if own.path else say("init.log.reply")
            refused.append(say(f"init.log.not_asked.{error.why}", what=what))
            answers.uncompared += [own.path or column] * (error.why in ("free_form", "too_many"))
    if not usable:
        causes = (say("init.log.no_question"), *refused)
        raise InputError(*(Problem(options.file, "", cause) for cause in causes))
    answers.told += (say("init.log.left_out", why=why) for why in refused)
    taken = [*traffic.state.columns, *filter(None, (options.stratum, options.cluster)), "id", "sample"]
    for (column, own), label in zip(usable, _paired(traffic, usable, labels), strict=True):
        name = safe_name(label or own.path or column, "answer", [*taken, *answers.questions])
        ordered = any(column_key(named) in map(column_key, options.ordered) for named in (label or column, column))
        try:
            question = question_of(name, own, ranks, prompt, _label_counts(traffic, label), ordered)
        except NoQuestionError as error:
            raise refusal(options.file, say(f"init.no_question.{error.why}", column=label or column)) from None
        question = enriched(question, own.path, prompt, traffic.settings)
        values = values_of(question, own)
        gates = {n: answers.values[n] for n, other in answers.questions.items() if isinstance(other, Choice | Noul)}
        only_if = condition(values, gates) if None in values else {}
        missing = sum(cell is None for cell in own.cells)
        if not only_if and not label and answers.questions and missing > len(calls) / 10:
            why = say("init.log.not_asked.often_missing", path=own.path or column, count=missing, total=len(calls))
            answers.told.append(say("init.log.left_out", why=why))
            answers.uncompared.append(own.path or column)
            continue
        answers.questions[name] = question = question.model_copy(update={"label": label, "only_if": only_if})
        answers.values[name], answers.paths[name] = values, own.path
        answers.told += described(name, question, own.counts)
        answers.told += (
            say("init.log.only_if", name=name, other=o, values=first_few(v, OPTIONS_NAMED)) for o, v in only_if.items()
        )
        if short := [(text, option) for text, option in own.merged.items() if len(text) <= len(option) + 20]:
            pairs = [say("init.log.spelling", text=text, option=option) for text, option in short]
            answers.told.append(say("init.log.merged", count=len(own.merged), pairs=first_few(pairs, 5)))
    return answers


def _paired(traffic: Traffic, usable: Sequence[tuple[str, Field]], labels: Sequence[str]) -> Sequence[str | None]:
    """Each answer's label column: the one whose name holds the answer's, or else by their order."""
    names = [column_key((own.path or column).rpartition(".")[2]) for column, own in usable]
    by_name = [next((label for label in labels if name in column_key(label)), None) for name in names]
    if sorted(filter(None, by_name)) == sorted(labels):
        return by_name
    if len(labels) != len(usable):
        raise refusal(traffic.options.file, say("init.log.unpaired", labels=list(labels), answers=names))
    return labels


def _label_counts(traffic: Traffic, column: str | None) -> Counter[Cell]:
    counts: Counter[Cell] = Counter()
    for call in traffic.calls if column else ():
        try:
            if (cell := read_cell(call.row.get(str(column)))) and not is_placeholder(cell):
                counts[cell] += 1
        except CellError as error:
            cause = say("init.bad_label", column=column, cause=error.cause)
            raise refusal(traffic.options.file, cause, say("common.row", number=call.place[1])) from None
    return counts


def _ids(calls: Sequence[Call]) -> list[str]:
    """The log's own, so that a sample can be found in it. One that is missing or taken has its row added."""
    ids: dict[str, None] = {}
    for call in calls:
        try:
            name = read_name(call.id) or str(call.place[1])
        except CellError:
            name = str(call.place[1])
        while name in ids:
            name = f"{name}~{len(ids) + 1}"
        ids[name] = None
    return list(ids)


def _recorded(id_: str, call: Call, given: dict[str, Value] | None) -> Record:
    usage, seconds = call.details.usage, call.details.latency_s
    record: Record = {
        "sample": id_,
        "answers": given and {name: {"value": value} for name, value in given.items()},
        "error": None if given else str(say("init.log.no_answer")),
        "model": call.model,
        "latency_ms": seconds and round(seconds * 1e3, 2),
        **{name: getattr(usage, name) for name in usage.__slots__},
    }
    return {key: value for key, value in record.items() if value is not None}


def _batch_price(model: str) -> dict[str, float] | None:
    """OpenAI bills a batch at half the list price, so the list would double the saving."""
    listed = list_price(model, None)
    return {"input": listed.input / 2, "output": (listed.output or 0) / 2} if listed else None


def _volume(traffic: Traffic) -> Volume | None:
    times = sorted(call.time for call in traffic.calls if call.time)
    if len(times) < max(2, len(traffic.calls) / 2):
        return None
    # One wrong clock must not stretch the period.
    inner = times[len(times) // 100 : len(times) - len(times) // 100]
    span = times[-1] - times[0]
    if span > 2 * (inner[-1] - inner[0]):
        span = inner[-1] - inner[0]
    if not span:
        return None
    span *= len(times) / (len(times) - 1)
    # Traffic rises and falls over a day, so a shorter log says little about a month.
    return Volume(max(1, int(float(f"{traffic.total * MONTH_S / span:.3g}"))), span / DAY_S, span >= 0.9 * DAY_S)


def _about_volume(volume: Volume | None) -> str:
    if volume is None:
        return say("init.log.no_volume")
    key = "init.log.volume" if volume.is_set else "init.log.short_volume"
    return say(key, volume=volume.calls, days=volume.days, hours=24 * volume.days)


def _about_costs(calls: Sequence[Call]) -> Iterator[str]:
    facts: dict[str, Any] = {
        "tokens": sum(call.details.usage.input_tokens is not None for call in calls),
        "costs": sum(call.details.usage.cost is not None for call in calls),
        "latencies": sum(call.details.latency_s is not None for call in calls),
    }
    yield say("init.log.current", total=len(calls), **facts)


def _privacy(traffic: Traffic) -> Iterator[str]:
    yield say("init.log.private")
    problems = ProblemList()
    check_kept_from_git(traffic.files[0], problems)
    if problems.problems:
        yield say("init.log.in_git", file=traffic.files[0].name)
