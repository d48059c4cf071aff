"""The files of a log, their format, and the stream of their records."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from prober.errors import InputError, Problem
from prober.files.rows import Row
from prober.files.tables import read_records
from prober.files.text import refusal
from prober.init.logs.formats import FORMATS, batch
from prober.init.logs.records import MISSHAPEN, Format, Record, Records, Stream, opened
from prober.init.options import InitOptions
from prober.wording import say

HEAD_ROWS = 50
MAX_NEIGHBOURS = 50
_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".parquet")


@dataclass(frozen=True)
class Log:
    format: Format
    files: Sequence[Path]
    streams: Iterable[Stream]


def open_log(options: InitOptions) -> Log | None:
    """None if the first file is in no known format."""
    files = list(dict.fromkeys(file for path in (options.file, *options.more_files) for file in _files_in(path)))
    try:
        head, rest = _start(files[0], options)
    except InputError:
        if options.labels and len(files) == 1:  # a table may need its columns' names to be read
            return None
        raise
    formats = [_recognise(head), *(_recognise(_start(file, options)[0]) for file in files[1:])]
    if (found := next(filter(None, formats), None)) is None:
        return None
    if other := next((file for file, its in zip(files, formats, strict=True) if its is not found), None):
        raise refusal(other, say("init.log.other_format", format=say(f"init.format.{found.name}")))

    def stream(file: Path) -> Stream:
        # Opening a file reads all of it to find its encoding, so the first is not opened twice.
        return file.name, records_of(found, chain(*((head, rest) if file == files[0] else _start(file, options))))

    if found is batch.FORMAT:
        requests, results = _batch_halves(files, options)
        return Log(found, [requests, *results], batch.joined(stream(requests), map(stream, results)))
    return Log(found, files, map(stream, files))


def records_of(format: Format, rows: Iterable[Row | Problem]) -> Records:
    wrappers = tuple(format.wrappers.items())
    for row in rows:
        if not isinstance(row, Row):
            yield row.place, None
            continue
        for key, unwrap in wrappers:
            if row.values.get(key):
                try:
                    held: Iterable[Record | None] = unwrap(opened(row.values[key])) or [None]
                except MISSHAPEN:
                    held = [None]
                for record in held:
                    yield row.number, record
                break
        else:
            yield row.number, row.values


def _start(file: Path, options: InitOptions) -> tuple[list[Row | Problem], Iterator[Row | Problem]]:
    """A file's first rows, and the rest."""
    rows = read_records(file, sheet=options.sheet, encoding=options.encoding, any_depth=True)
    head = list(islice(rows, HEAD_ROWS))
    if any("." in column for row in head if isinstance(row, Row) for column in row.values):
        return list(map(_nested, head)), map(_nested, rows)
    return head, rows


def _nested(row: Row | Problem) -> Row | Problem:
    """pandas flattens objects into columns such as `response.usage.prompt_tokens`."""
    if isinstance(row, Problem):
        return row
    values: Record = {}
    for column, cell in row.values.items():
        *parents, key = column.split(".")
        inner = values
        for parent in parents:
            if not isinstance(inner.get(parent), dict):
                inner[parent] = {}
            inner = inner[parent]
        if not inner.get(key):
            inner[key] = opened(cell) if parents and key != "content" else cell
    return Row(row.number, values)


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if files := sorted(filter(_may_be_log, path.rglob("*"))):
        return files
    raise refusal(path, say("init.log.empty_folder"))


def _may_be_log(path: Path) -> bool:
    name = path.name.lower().removesuffix(".gz")
    return name.endswith(_SUFFIXES) and not name.startswith(".") and path.is_file()


def _recognise(head: Sequence[Row | Problem]) -> Format | None:
    votes: Counter[int] = Counter()
    for number, format in enumerate(FORMATS):
        votes[number] = sum(isinstance(r, dict) and format.recognises(r) for _, r in records_of(format, head))
    [(number, count)] = votes.most_common(1)
    return FORMATS[number] if count else None


def _batch_halves(files: Sequence[Path], options: InitOptions) -> tuple[Path, list[Path]]:
    """The file of requests, and those of results and errors. A missing half is looked for beside the other."""

    def halves(paths: Iterable[Path]) -> tuple[list[Path], list[Path]]:
        firsts = {}
        for path in paths:
            with suppress(InputError):
                firsts[path] = next((row.values for row in _start(path, options)[0] if isinstance(row, Row)), {})
        requests = [path for path, first in firsts.items() if batch.is_request(first)]
        return requests, [path for path, first in firsts.items() if batch.is_result(first)]

    requests, results = halves(files)
    if len(files) == 1:
        file = files[0]
        twin = file.with_name(file.name.replace(*(("input", "output") if requests else ("output", "input"))))
        beside = [file, twin] if twin != file and twin.is_file() else sorted(filter(_may_be_log, file.parent.iterdir()))
        requests, results = halves(beside[:MAX_NEIGHBOURS])
        # Ids such as "request-1" recur from batch to batch, so a choice among several could join the wrong rows.
        if len(results) > 1 or len(beside) > MAX_NEIGHBOURS:
            results = []
    if len(requests) != 1 or not results:
        raise refusal(files[0], say("init.log.batch_halves"))
    return requests[0], results
