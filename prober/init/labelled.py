"""A study from a table of labelled rows."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import orjson

from prober.errors import Problem
from prober.files.git import check_kept_from_git
from prober.files.problems import ROWS_NAMED, ProblemList, first_few
from prober.files.rows import Row, column_key, read_structure
from prober.files.tables import MAX_PROBLEMS, guessed_encoding
from prober.files.text import refusal, replacing
from prober.init.infer_questions import Cell, NoQuestionError, described, infer_question, read_cell, safe_name
from prober.init.infer_state import StateChoice, infer_state
from prober.init.options import InitOptions
from prober.init.split import (
    EXAMPLES,
    SAMPLES,
    Stratum,
    choose_examples,
    make_split_folder,
    repeats,
    text_rank,
)
from prober.init.survey import Survey, survey_table
from prober.init.table import UserTable
from prober.init.template import Draft, can_train, labelled_targets
from prober.study.cells import CellError, is_placeholder, is_spreadsheet_error, read_label
from prober.study.questions import Date, Number, Question
from prober.study.states import over_limit
from prober.wording import say


def from_labelled(folder: Path, typed: InitOptions) -> Draft:
    """Writes the rows into `folder`. Every column is kept, so that `state` can be edited later."""
    table, problems = UserTable(typed), ProblemList()
    options, survey = table.options, survey_table(table)
    questions, state = _questions(options, survey), infer_state(options, survey.sampled)
    if options.private:
        check_kept_from_git(options.file, problems)
    ranks, strata = _rank_rows(table, survey, state, questions, problems)
    trains = can_train(questions)
    chosen = choose_examples(strata, options.example_share) if trains else set()
    if trains and not chosen:
        raise refusal(options.file, say("init.too_few_rows"))
    make_split_folder(folder, options.private)
    with ExitStack() as stack:
        names = (SAMPLES, EXAMPLES) if trains else (SAMPLES,)
        files = {name: stack.enter_context(replacing(folder / name, private=options.private)) for name in names}
        for position, (row, rank) in enumerate(zip(_as_json(table, survey), ranks, strict=False), 1):
            if rank is not None:
                line = orjson.dumps(_with_id(row, position, survey), option=orjson.OPT_APPEND_NEWLINE)
                files[EXAMPLES if rank in chosen else SAMPLES].write(line)
    kept = [rank for rank in ranks if rank is not None]
    examples = sum(rank in chosen for rank in kept)
    encoding = options.encoding or guessed_encoding(options.file)
    file = say("init.file_as", file=options.file.name, encoding=encoding) if encoding else options.file.name
    told = [
        say(
            "init.read_table" if trains else "init.read_all", file=file, samples=len(kept) - examples, examples=examples
        ),
        *([say("init.guessed_encoding")] if encoding and not options.encoding else []),
        *table.notices,
        *problems.notices,
        *repeats(kept),
        *(line for name, q in questions.items() for line in described(name, q, survey.labels[str(q.label)])),
        *state.told(),
        *([] if survey.has_ids else [say("init.ids_are_positions")]),
    ]
    targets = labelled_targets(trains)
    return Draft(options, state, questions, survey.id_column, options.private, targets, told, runnable=trains)


def _with_id(row: Row, position: int, survey: Survey) -> dict[str, Any]:
    column = survey.id_column
    if not survey.has_ids:
        return {column: position} | row.values
    if row.get(column) is not None:
        return row.values
    own_key = next((key for key in row.values if column_key(key) == column_key(column)), column)
    return row.values | {own_key: f"row {row.number}"}


def _questions(options: InitOptions, survey: Survey) -> dict[str, Question]:
    questions: dict[str, Question] = {}
    for column, counts in survey.labels.items():
        name = safe_name(column if column.count(".") < 3 else "", "label", questions)
        try:
            question = infer_question(name, counts, column_key(column) in map(column_key, options.ordered))
        except NoQuestionError as error:
            raise refusal(options.file, say(f"init.no_question.{error.why}", column=column)) from None
        questions[name] = question.model_copy(update={"label": column})
    return questions


def _rank_rows(
    table: UserTable, survey: Survey, state: StateChoice, questions: Mapping[str, Question], problems: ProblemList
) -> tuple[list[int | None], dict[int, Stratum]]:
    """Each row's rank, or None if it is skipped; and the labels of each text that could be an example."""
    options = table.options

    @lru_cache(maxsize=4096)
    def stratum(*cells: Cell | None) -> Stratum:
        return tuple(map(_label_key, questions.values(), cells))

    ranks: list[int | None] = []
    strata: dict[int, Stratum] = {}
    noted: dict[str, list[int]] = defaultdict(list)
    unlabelled: Counter[int] = Counter()
    for row in _as_json(table, survey):
        sent = {column: row.get(column) for column in state.columns}
        ranks.append(None)
        if all(cell is None for cell in sent.values()):
            noted["no_text"].append(row.number)
            continue
        if all(is_spreadsheet_error(row.get(column)) for column in options.labels):
            noted["formula_error"].append(row.number)
            continue
        cells = [read_cell(row.get(column)) for column in options.labels]
        cells = [
            None if (not cell or is_placeholder(cell)) and cell not in survey.labels[c] else cell
            for cell, c in zip(cells, options.labels, strict=True)
        ]
        try:
            cause, own = over_limit(sent), stratum(*cells)
        except CellError as error:
            cause = error.told(options.private)
        if cause:
            if len(problems.problems) < MAX_PROBLEMS:
                problems.problems.append(Problem(options.file, row.place, cause))
            continue
        ranks[-1] = rank = text_rank(sent[state.main], options.seed)
        if all(cell is None for cell in cells):
            noted["no_label"].append(row.number)
            unlabelled[rank] += 1
        else:
            strata[rank] = min(own, strata.get(rank, own))
    problems.raise_problems()
    for gap, rows in noted.items():
        problems.notices.append(say(f"init.rows.{gap}", count=len(rows), rows=first_few(rows, ROWS_NAMED)))
    # A row with no label teaches nothing, so its text is judged.
    return ranks, {rank: own for rank, own in strata.items() if rank not in unlabelled}


def _label_key(question: Question, cell: Cell | None) -> str:
    if cell is None:
        return ""
    if isinstance(question, Date | Number):
        # The study file can settle an ambiguous one later; these questions have no strata.
        with suppress(CellError):
            return repr(read_label(question, cell))
        return ""
    return repr(read_label(question, list(cell) if isinstance(cell, tuple) else cell))


def _as_json(table: UserTable, survey: Survey) -> Iterator[Row]:
    """The rows, with a spreadsheet's blanks and arrays as a study would read them."""
    for row in table.rows():
        if not row.typed:
            row.values = {column: cell or None for column, cell in row.values.items()}
            row.values |= {
                column: read_structure(cell) for column in survey.structured if type(cell := row.values[column]) is str
            }
        yield row
