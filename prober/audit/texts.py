"""The texts that a user names: files, folders of files, or tables with a `text` column."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import orjson

from prober.files.rows import no_column
from prober.files.tables import Row, read_rows
from prober.files.text import read_text, refusal
from prober.wording import say

TEXT_SUFFIXES = (".md", ".markdown", ".mdx", ".txt", ".text", ".rst")
TABLE_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet")
DOCUMENT_SUFFIXES = (".docx", ".doc", ".odt", ".pdf", ".rtf", ".pages")


def read_texts(paths: Iterable[Path]) -> Iterator[tuple[str, str]]:
    """Each text with its name: its path, or `path#id` for a row."""
    return ((name, text) for name, text, _ in texts_with_columns(paths, ()))


def texts_with_columns(paths: Iterable[Path], columns: Sequence[str]) -> Iterator[tuple[str, str, dict[str, Any]]]:
    for path in paths:
        if path.suffix.lower() in TABLE_SUFFIXES and not path.is_dir():
            for row, text in text_rows(path, *columns):
                yield f"{path}#{row.get('id') or row.number}", text, columns_of(row, columns)
        elif columns:
            raise refusal(path, say("audit.load.needs_table"))
        elif path.is_dir():
            yield from ((str(file), read_text(file), {}) for file in _text_files(path))
        elif path.suffix.lower() in DOCUMENT_SUFFIXES:
            raise refusal(path, say("audit.load.document"))
        else:
            yield str(path), read_text(path), {}


def text_rows(path: Path, *columns: str) -> list[tuple[Row, str]]:
    """The rows of a table that has the column `text` and these others."""
    rows = checked_rows(path, "text", *columns)
    if odd := next((row for row in rows if isinstance(row.get("text"), dict | list)), None):
        raise refusal(path, say("audit.load.not_a_string"), odd.place)
    return [(row, str(row.get("text") or "")) for row in rows]


def checked_rows(path: Path, *columns: str) -> list[Row]:
    rows = list(read_rows(path, columns))
    if not rows:
        raise refusal(path, say("audit.load.no_rows"))
    for column in columns:
        if not any(row.has(column) for row in rows):
            raise refusal(path, no_column(column, rows[0].values, private=False))
    return rows


def columns_of(row: Row, columns: Sequence[str]) -> dict[str, Any]:
    return {column: row.get(column) for column in columns}


def cell_text(row: Row, column: str) -> str:
    cell = row.get(column)
    return "" if cell is None else cell.strip() if isinstance(cell, str) else orjson.dumps(cell).decode()


def _text_files(folder: Path) -> list[Path]:
    files = sorted(
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in TEXT_SUFFIXES
        and file.is_file()
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
    )
    if not files:
        raise refusal(folder, say("audit.load.empty_folder", suffixes=TEXT_SUFFIXES))
    return files
