"""The calls that a study is made of, from a log in a known format or from a table with a column of answers."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import orjson

from prober.errors import InputError, Problem
from prober.files.problems import first_few
from prober.files.rows import Row, column_key, no_column
from prober.files.text import refusal
from prober.init.infer_state import StateChoice, infer_state
from prober.init.logs.draw import UNKNOWN_MODEL, Draw, Place, Skipped, draw
from prober.init.logs.formats import batch
from prober.init.logs.formats import table as table_format
from prober.init.logs.messages import Said, Turn, UnusableError, reply_said, request_turns
from prober.init.logs.prompts import (
    Template,
    find_template,
    having_prompt,
    lead_in,
    prompt_names,
    shared_start,
    system_text,
)
from prober.init.logs.records import MISSHAPEN, Details, Format, Record, Skip, fields, moment, opened
from prober.init.logs.sources import Log, open_log, records_of
from prober.init.options import InitOptions
from prober.init.table import UserTable
from prober.study.states import over_limit
from prober.text import printable
from prober.wording import say

ALL_PROMPTS = "all"
LISTED = 20
REPLY = "answer"  # the name of a log's one reply
_SETTINGS = ("temperature", "response_format", "tools", "tool_choice")
_PROMPT_COLUMN = re.compile(r"system|prompt|instruction|提示")


@dataclass(slots=True)
class Call:
    place: Place
    id: Any
    time: float | None
    model: str | None
    details: Details
    replies: dict[str, Said]  # by column
    row: Row  # the columns that the user named
    turns: Sequence[Turn] = ()
    state: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Traffic:
    options: InitOptions
    files: Sequence[Path]
    calls: list[Call]
    total: int  # the calls that these were drawn from
    state: StateChoice
    template: Template | None
    settings: Record  # of the request, as far as they shape the reply
    told: list[str]
    is_batch: bool = False


def read_traffic(options: InitOptions) -> Traffic | None:
    """None for a table that has no answers."""
    if not options.answers and not (options.state and options.labels) and (log := open_log(options)):
        if options.state:
            raise refusal(options.file, say("init.log.state_is_found"))
        return _from_log(log, options)
    if options.more_files:
        raise refusal(options.more_files[0], say("init.one_table"))
    if options.answers:
        return _from_table(UserTable(options))
    if options.models or options.prompt or options.rows:
        raise refusal(options.file, say("init.log.not_a_log"))
    return None


def _from_log(log: Log, options: InitOptions) -> Traffic:
    chosen = options.prompt not in (None, ALL_PROMPTS)
    drawn = draw(log.streams, log.format.outline, options, having_prompt(str(options.prompt)) if chosen else None)
    calls, skipped, settings = [], Skipped(), {}
    shared: dict[Turn, Turn] = {}  # one copy of a long prompt
    for place, record in _opened(drawn):
        try:
            call, request, reply = _call(log.format, place, record, options.columns)
            said, turns = reply_said(reply), [shared.setdefault(turn, turn) for turn in request_turns(request)]
        except (UnusableError, *MISSHAPEN) as error:
            skipped.add(error.why if isinstance(error, UnusableError) else Skip.UNREADABLE, place)
            continue
        if len(turns) > 1 and turns[-1][0] == "assistant":
            # Either the logger saw the list after the reply was added to it, or the request began the reply.
            said = said if (start := turns.pop()[1]) == said.text else replace(said, text=start + said.text)
        call.turns, call.replies = turns, {REPLY: said}
        call.id = call.row.get(options.id) if options.id else call.id
        asked = call.details.parameters | fields(request)
        settings = {key: opened(asked[key]) for key in _SETTINGS if asked.get(key) not in (None, "")}
        call.details = Details(call.details.usage, call.details.latency_s)
        calls.append(call)
    told = _counted(log.format, log.files, drawn, skipped, options)
    _check_choice(options, drawn, calls, told, ask_prompt=options.prompt is None)
    _check_columns(options, [call.row for call in calls], ())
    template = find_template([call.turns for call in calls], ["id", *options.columns])
    traffic = _with_template(options, log.files, drawn, calls, template, settings, told)
    return replace(traffic, is_batch=log.format is batch.FORMAT)


def _from_table(table: UserTable) -> Traffic:
    options = table.options
    if options.prompt:
        raise refusal(options.file, say("init.log.not_a_log"))
    format, read = table_format.of(table.head, options)
    drawn = draw([(options.file.name, records_of(format, table.records()))], format.outline, options)
    _check_columns(options, table.head, list(dict.fromkeys(column for row in table.head for column in row.values)))
    calls, skipped = [], Skipped()
    for place, record in _opened(drawn):
        call, _, _ = _call(format, place, record, ())
        call.row = Row(0, record)
        call.replies = {column: Said(_as_text(call.row.get(column))) for column in options.answers}
        calls.append(call)
    if not calls:
        _check_choice(options, drawn, calls, _counted(format, [options.file], drawn, skipped, options), False)
    rows = [Row(0, {c: cell for c, cell in call.row.values.items() if c not in read}) for call in calls[:2000]]
    state = infer_state(options, [call.row for call in calls[:2000]] if options.state else rows)
    system = next((c for c in (*state.columns, *state.left_out) if _is_prompt(c, rows) and c != state.main), None)
    if system and not options.state:
        state.left_out.pop(system, None)
        state = replace(state, columns=[column for column in state.columns if column != system])
    nested = [c for c in state.columns if all(isinstance(opened(r.get(c)), dict | list | None) for r in rows)]
    for call in calls:
        call.state = {c: opened(call.row.get(c)) if c in nested else call.row.get(c) for c in state.columns}
        if not any(cell is not None for cell in call.state.values()):
            skipped.add(Skip.NO_REQUEST, call.place)
            call.state = {}
    calls = [call for call in calls if call.state]
    told = [*_counted(format, [options.file], drawn, skipped, options), *table.notices]
    _check_choice(options, drawn, calls, told, ask_prompt=False)
    told += [*([say("init.log.columns_read", columns=read)] if read else []), *state.told()]
    if len(state.columns) == 1 and _give_turns(calls, state.main, rows[0].get(system) if system else None):
        template = find_template([call.turns for call in calls], ["id", *options.labels, *options.answers])
        return _with_template(options, [options.file], drawn, calls, template, {}, told)
    return _within_limits(Traffic(options, [options.file], calls, drawn.calls, state, None, {}, told))


def _as_text(cell: Any) -> str:
    return cell if isinstance(cell, str) else "" if cell is None else orjson.dumps(cell).decode()


def _is_prompt(column: str, rows: Sequence[Row]) -> bool:
    first = rows[0].get(column)
    named = bool(_PROMPT_COLUMN.search(column_key(column)))
    return named and isinstance(first, str) and " " in first and all(row.get(column) == first for row in rows)


def _give_turns(calls: Sequence[Call], column: str, system: str | None) -> bool:
    """Whether the table holds whole requests: conversations, or a text beside its system prompt."""
    cells = [call.state[column] for call in calls]
    if not system and not all(isinstance(cell, list) and cell and isinstance(cell[0], dict) for cell in cells):
        return False
    try:
        for call, cell in zip(calls, cells, strict=True):
            call.turns = request_turns({"system": system, "messages": [cell] if isinstance(cell, str) else cell})
    except (UnusableError, *MISSHAPEN):
        return False
    return any(system_text(call.turns) for call in calls)


def _opened(drawn: Draw) -> Iterator[tuple[Place, Record]]:
    return ((place, orjson.loads(record)) for place, record in drawn.drawn)


def _call(format: Format, place: Place, record: Record, columns: Sequence[str]) -> tuple[Call, Any, Any]:
    outline = format.outline(record)
    assert not isinstance(outline, Skip)
    id_, time, model, request, reply = outline
    whole = Row(0, record)
    row = Row(0, {column: whole.get(column) for column in columns if whole.has(column)})
    return (
        Call(place, id_, moment(time), str(model) if model else None, format.details(record), {}, row),
        request,
        reply,
    )


def _counted(format: Format, files: Sequence[Path], drawn: Draw, skipped: Skipped, options: InitOptions) -> list[str]:
    names = first_few((file.name for file in files), 3)
    told: list[str] = [say("init.log.read", files=names, format=say(f"init.format.{format.name}"), count=drawn.records)]
    told += drawn.skipped.told(drawn.records, "records", len(files) > 1)
    if others := sum(drawn.models.values()) - drawn.calls:
        told.append(say("init.log.others", count=others))
    if len(drawn.drawn) < drawn.calls:
        told.append(say("init.log.drew", count=len(drawn.drawn), total=drawn.calls))
    return [*told, *skipped.told(len(drawn.drawn), "calls", len(files) > 1)]


def _check_choice(options: InitOptions, drawn: Draw, calls: Sequence[Call], told: list[str], ask_prompt: bool) -> None:
    """Refuses unless the calls are of one model and one prompt, or of those that the user chose."""
    causes: list[str] = []
    models = Counter(drawn.models)
    if options.prompt not in (None, ALL_PROMPTS) and calls and not options.models:
        models = Counter(call.model or UNKNOWN_MODEL for call in calls)
    unknown = [model for model in options.models if model not in drawn.models]
    if models and (unknown or (len(models) > 1 and not options.models)):
        causes.append(say("init.log.no_such_model", names=unknown) if unknown else say("init.log.which_model"))
        causes += (say("init.log.model", name=name, count=count) for name, count in models.most_common(LISTED))
    elif not calls:
        causes += [say("init.log.no_such_prompt" if options.prompt and models else "init.log.no_calls"), *told]
    if ask_prompt and calls and len(prompts := Counter(names := prompt_names([call.turns for call in calls]))) > 1:
        turns = dict(zip(names, (call.turns for call in calls), strict=True))
        systems = {name.partition("-")[0]: system_text(own) for name, own in turns.items()}
        texts = {
            name: f"{systems[name.partition('-')[0]]} {lead_in(own) if '-' in name else ''}"
            for name, own in turns.items()
        }
        causes.append(say("init.log.which_prompt", count=len(prompts)))
        for name, count in prompts.most_common(LISTED):
            # Versions of a prompt start alike, so each is shown from where it differs.
            shared = max(len(shared_start([texts[name], other])) for key, other in texts.items() if key != name)
            start = max(0, shared - 30)
            text = "…" * bool(start) + printable(" ".join(texts[name][start:].split()), 90)
            causes.append(say("init.log.prompt", name=name, count=count, total=len(calls), text=text))
    if causes:
        raise InputError(Problem(options.file, "", causes[0]), *(Problem("", "", cause) for cause in causes[1:]))


def _check_columns(options: InitOptions, rows: Sequence[Row], known: Sequence[str]) -> None:
    if not rows:
        raise refusal(options.file, say("init.no_rows"))
    if missing := [column for column in options.columns if not any(row.has(column) for row in rows)]:
        causes = (no_column(column, known, not options.show_text) for column in missing)
        raise InputError(*(Problem(options.file, "", cause) for cause in causes))


def _with_template(
    options: InitOptions,
    files: Sequence[Path],
    drawn: Draw,
    calls: list[Call],
    template: Template,
    settings: Record,
    told: list[str],
) -> Traffic:
    for call, state in zip(calls, template.states, strict=True):
        call.state = state
    choice = StateChoice(list(template.states[0]), template.main, {})
    return _within_limits(Traffic(options, files, calls, drawn.calls, choice, template, settings, told))


def _within_limits(traffic: Traffic) -> Traffic:
    skipped, kept = Skipped(), []
    for call in traffic.calls:
        if all(cell == "" for cell in call.state.values()):
            skipped.add(Skip.NO_REQUEST, call.place)
        elif over_limit(call.state):
            skipped.add(Skip.TOO_LARGE, call.place)
        else:
            kept.append(call)
    traffic.told.extend(skipped.told(len(traffic.calls), "calls", len(traffic.files) > 1))
    if not kept:
        raise InputError(*(Problem(traffic.options.file, "", c) for c in (say("init.log.no_calls"), *traffic.told)))
    return replace(traffic, calls=kept)
