"""The texts that a user names: files, folders of files, or tables with a `text` column."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from prober.files.tables import Row, read_rows
from prober.files.text import read_text, refusal

TEXT_SUFFIXES = (".md", ".markdown", ".mdx", ".txt", ".text", ".rst")
TABLE_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".xlsx", ".xls", ".ods")
DOCUMENT_SUFFIXES = (".docx", ".doc", ".odt", ".pdf", ".rtf", ".pages")


def read_texts(paths: Iterable[Path]) -> Iterator[tuple[str, str]]:
    """Each text with its name: its path, or `path#id` for a row."""
    for path in paths:
        if path.is_dir():
            yield from ((str(file), read_text(file)) for file in _text_files(path))
        elif path.suffix.lower() in TABLE_SUFFIXES:
            yield from ((f"{path}#{row.get('id') or row.number}", text) for row, text in text_rows(path))
        elif path.suffix.lower() in DOCUMENT_SUFFIXES:
            raise refusal(path, "only plain text and Markdown are read; save it as .txt or .md")
        else:
            yield str(path), read_text(path)


def text_rows(path: Path, *columns: str) -> list[tuple[Row, str]]:
    """The rows of a table that has the column `text` and these others."""
    rows = list(read_rows(path, ("text", *columns)))
    if not rows:
        raise refusal(path, "it has no rows")
    for column in ("text", *columns):
        if not any(row.has(column) for row in rows):
            raise refusal(path, f"it has no column {column!r}; its columns are {', '.join(rows[0].values)}")
    if odd := next((row for row in rows if isinstance(row.get("text"), dict | list)), None):
        raise refusal(path, "`text` must be a string", odd.place)
    return [(row, str(row.get("text") or "")) for row in rows]


def _text_files(folder: Path) -> list[Path]:
    files = sorted(
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in TEXT_SUFFIXES
        and file.is_file()
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
    )
    if not files:
        raise refusal(folder, f"this folder has no texts ({', '.join(TEXT_SUFFIXES)})")
    return files
