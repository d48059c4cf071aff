"""The pool of prompts: the situations that replies are written for."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

from prober.builder.ids import digest, filled
from prober.builder.spec import BuildSpec
from prober.errors import InputError, Problem
from prober.files.rows import read_structure
from prober.files.tables import Row, read_rows
from prober.files.text import refusal
from prober.study.cells import read_list, read_name, read_option, spelling, still_structured
from prober.study.questions import Choice
from prober.study.spec import StudySpec
from prober.study.states import over_limit
from prober.text import normalise, suggest
from prober.wording import say


@dataclass(frozen=True, slots=True, eq=False)
class Prompt:
    key: str  # a digest of the context and the options
    id: str | None = None
    columns: dict[str, Any] = field(default_factory=dict)  # the rest of its row, carried to each sample
    context: dict[str, Any] = field(default_factory=dict)  # the state, less the text
    options: dict[str, list[str]] = field(default_factory=dict)  # for the questions that it narrows
    unquoted: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)


def read_pool(spec: BuildSpec, study: StudySpec) -> dict[str, list[Prompt]]:
    """The prompts of each stratum that the build asks for."""
    if not spec.pool:
        return {name: [Prompt(digest(name))] for name in spec.strata}
    context = [column for column in study.samples.state if column != spec.text]
    stratum = study.samples.stratum
    needed = [column for column in (*context, stratum, study.samples.cluster) if column]
    rows = list(read_rows(spec.pool, expect=needed))
    if not rows:
        raise refusal(spec.pool, say("corpus.pool.empty"))
    _unpack_structures(rows)
    problems = [
        Problem(spec.pool, "", say("corpus.pool.no_column", column=column))
        for column in needed
        if not any(row.has(column) for row in rows)
    ]
    problems += [
        Problem(spec.pool, "", say("corpus.pool.no_unquoted", path=path))
        for path in spec.unquoted or []
        if not any(_unquoted(row, path) for row in rows)
    ]
    if problems:
        raise InputError(*problems)

    pool: dict[str, list[Prompt]] = {name: [] for name in spec.strata}
    by_name = {spelling(name): prompts for name, prompts in pool.items()}
    seen = set()
    for row in rows:
        try:
            if stratum and row.get(stratum) is None:
                raise ValueError(say("corpus.pool.blank", column=stratum))
            name = spelling(read_name(row.get(stratum))) if stratum else next(iter(by_name))
            seen.add(name)
            if name in by_name:
                by_name[name].append(_read_prompt(row, context, spec, study))
        except ValueError as error:
            problems.append(Problem(spec.pool, row.place, str(error)))
    for name, prompts in pool.items():
        if not prompts and not problems:
            problems.append(
                Problem(spec.pool, "", say("corpus.pool.empty_stratum", name=name, hint=suggest(name, seen)))
            )
    if problems:
        raise InputError(*problems)
    return pool


def _unpack_structures(rows: list[Row]) -> None:
    """In a spreadsheet, a column of nothing but arrays or objects means those, as it does in a source."""
    for column in reduce(still_structured, rows, list(rows[0].values)):
        for row in rows:
            if (cell := row.get(column)) is not None:
                row.values[column] = read_structure(cell)


def _read_prompt(row: Row, columns: list[str], spec: BuildSpec, study: StudySpec) -> Prompt:
    context = {column: row.get(column) for column in columns}
    if cause := over_limit(row.values, say("corpus.pool.row")):
        raise ValueError(cause)
    options = {
        name: [read_option(question, option) for option in read_list(cell)]
        for name, question in study.questions.items()
        if isinstance(question, Choice) and question.options_from and (cell := row.get(question.options_from))
    }
    if spec.unquoted is None:
        unquoted = [text for value in context.values() if isinstance(value, list) for text in _strings(value, [])]
    else:
        unquoted = [text for path in spec.unquoted for text in _unquoted(row, path)]
    given_id = row.get(study.samples.id or "id")
    tags = row.get(study.samples.tags) if study.samples.tags else None
    return Prompt(
        key=digest(filled(context), options),
        id=None if given_id is None else read_name(given_id),
        columns=row.values,
        context=context,
        options=options,
        unquoted=unquoted,
        tags=read_list(tags) if tags else [],
    )


def _unquoted(row: Row, path: str) -> list[str]:
    if (cell := row.get(path)) is not None:
        return read_list(cell) if isinstance(cell, str) else list(_strings(cell, []))
    column, *keys = path.split(".")
    return list(_strings(row.get(column), keys))


def _strings(value: Any, keys: list[str]) -> Iterator[str]:
    """The text under `keys`, looking through lists on the way."""
    if isinstance(value, list):
        for element in value:
            yield from _strings(element, keys)
    elif isinstance(value, dict):
        for key, element in value.items():
            if not keys or normalise(key) == normalise(keys[0]):
                yield from _strings(element, keys[1:])
    elif isinstance(value, str) and not keys:
        yield value
