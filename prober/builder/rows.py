"""The rows that a build writes."""

from collections.abc import Iterable
from typing import Any

import orjson

from prober.builder.pipeline import Build, Candidate
from prober.files.rows import column_key

PROMPT_COLUMN, PERSONA_COLUMN = "prompt_id", "persona"


def corpus_lines(build: Build) -> bytes:
    columns = build.recipe.study.label_columns
    return _lines(
        _row(build, one, {column: build.recipe.labels[one.item.kind].get(name) for name, column in columns.items()})
        for one in build.agreed
    )


def dispute_lines(build: Build) -> bytes:
    return _lines(
        _row(
            build,
            dispute.candidate,
            {
                "intended": {
                    name: build.recipe.labels[dispute.candidate.item.kind].get(name) for name in dispute.reviewed
                },
                "reviewed": dispute.reviewed,
                "disputed_on": dispute.questions,
            },
        )
        for dispute in build.disputes
    )


def rejection_lines(build: Build) -> bytes:
    rejected = sorted(build.rejected.items())
    return _lines({"sample": item, "reason": why.reason, "detail": why.detail or None} for item, why in rejected)


def _row(build: Build, candidate: Candidate, labels: dict[str, Any]) -> dict[str, Any]:
    """The prompt's whole row, under the sample's own id, text, tags and labels."""
    columns, item = build.recipe.study.samples, candidate.item
    id_column = columns.id or "id"
    own: dict[str, Any] = {id_column: item.id}
    if item.prompt.id is not None:
        own[PROMPT_COLUMN] = item.prompt.id
    if columns.stratum:
        own[columns.stratum] = item.stratum
    tags = list(dict.fromkeys([*item.prompt.tags, *build.recipe.spec.personas[item.persona].tags]))
    written = candidate.request.state | labels | {columns.tags or "tags": tags}
    taken = set(map(column_key, own | written))
    carried = {column: cell for column, cell in item.prompt.columns.items() if column_key(column) not in taken}
    return own | {PERSONA_COLUMN: item.persona} | carried | written


def _lines(rows: Iterable[dict[str, Any]]) -> bytes:
    return b"".join(orjson.dumps(row) + b"\n" for row in rows)
