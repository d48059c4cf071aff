"""Copying a user's rows into samples, and examples for the local targets."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from hashlib import blake2b
from pathlib import Path

import orjson

from prober.errors import Problem
from prober.files.problems import ProblemList, counted, name_rows
from prober.files.rows import Row
from prober.files.text import refusal
from prober.init.infer_questions import Inferred
from prober.init.infer_state import StateChoice
from prober.init.options import InitOptions
from prober.init.survey import Survey
from prober.study.cells import read_label, read_name, read_structure
from prober.study.states import over_limit, text_key

SAMPLES = "split/samples.jsonl"
EXAMPLES = "split/examples.jsonl"
# More would slow the start of every run, and a floor does not need them.
MAX_EXAMPLES = 20_000
_PUNCTUATION = re.compile(r"[\W_]+")

Stratum = tuple[str, ...]  # a row's labels


def write_split(
    folder: Path,
    request: InitOptions,
    survey: Survey,
    state: StateChoice,
    questions: Mapping[str, Inferred],
    findings: ProblemList,
) -> tuple[int, int]:
    """Gives back the counts of samples and examples. Every column is kept, so that `state` can be edited later."""

    @cache
    def stratum(*cells: str | None) -> Stratum:
        labels = zip(questions.values(), cells, strict=True)
        return tuple(repr(cell and read_label(question, cell)) for question, cell in labels)

    # Rows that share a text share a rank, and so stay on one side.
    ranks: list[int | None] = []
    strata: dict[int, Stratum] = {}
    skipped: dict[str, list[int]] = defaultdict(list)
    for row in _as_json(request, survey):
        cells = [None if (cell := row.get(column)) is None else read_name(cell) for column in request.labels]
        sent = {column: row.get(column) for column in state.columns}
        if not any(cells) or all(cell is None for cell in sent.values()):
            skipped["text" if any(cells) else "label"].append(row.number)
            ranks.append(None)
            continue
        if cause := over_limit(sent):
            findings.problems.append(Problem(request.file, row.place, cause))
            ranks.append(None)
            continue
        text = text_key(sent[state.main])
        key = f"{request.seed}\0{_PUNCTUATION.sub('', text) or text}"
        ranks.append(rank := int.from_bytes(blake2b(key.encode(), digest_size=8).digest()))
        strata[rank] = min(own := stratum(*cells), strata.get(rank, own))
    findings.raise_problems()
    findings.notices += (
        f"Skipped {counted(len(rows), 'row')} with no {lacking} ({name_rows(rows)})."
        for lacking, rows in skipped.items()
    )
    if not (chosen := _choose_examples(strata, request.example_share)):
        raise refusal(request.file, "too few rows: setting examples aside needs two different texts with one label")

    (folder / SAMPLES).parent.mkdir()
    (folder / SAMPLES).with_name(".gitignore").write_text("# Copies of your rows.\n*\n", encoding="utf-8")
    counts = [0, 0]
    with (folder / SAMPLES).open("wb") as samples, (folder / EXAMPLES).open("wb") as examples:
        for position, (row, its_rank) in enumerate(zip(_as_json(request, survey), ranks, strict=False), 1):
            if its_rank is not None:
                values = row.values if survey.has_ids else {survey.id_column: position} | row.values
                (samples, examples)[its_rank in chosen].write(orjson.dumps(values) + b"\n")
                counts[its_rank in chosen] += 1
    return counts[0], counts[1]


def _as_json(request: InitOptions, survey: Survey) -> Iterator[Row]:
    """The rows, with a spreadsheet's blanks and arrays as a study would read them."""
    for row in request.rows():
        if not row.typed:
            row.values = {column: cell or None for column, cell in row.values.items()}
            row.values |= {column: read_structure(row.values[column] or "") for column in survey.structured}
        yield row


def _choose_examples(strata: dict[int, Stratum], share: float) -> set[int]:
    """The lowest ranks of each stratum. A stratum keeps at least one text among the samples."""
    by_stratum: dict[Stratum, list[int]] = defaultdict(list)
    sizes = Counter(strata.values())
    for rank, stratum in strata.items():
        # With many questions, most combinations of labels occur once; those go by their first label.
        by_stratum[stratum if sizes[stratum] > 1 else stratum[:1]].append(rank)
    share = min(share, MAX_EXAMPLES / max(1, len(strata)))
    return {
        rank
        for ranks in by_stratum.values()
        for rank in sorted(ranks)[: min(len(ranks) - 1, max(1, round(share * len(ranks))))]
    }
