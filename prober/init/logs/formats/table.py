"""Any other table, where the user names the columns of answers."""

from collections.abc import Sequence

from prober.files.rows import Row, column_key
from prober.init.logs.records import Details, Format, Outline, Record, Skip, figure, is_set, logged_usage, moment
from prober.init.options import InitOptions

_MEASURES = {
    "input_tokens": ("input tokens", "prompt tokens"),
    "output_tokens": ("output tokens", "completion tokens"),
    "latency_ms": ("latency ms", "duration ms"),
    "latency_s": ("latency s", "duration s"),
    "cost": ("cost usd",),
}
# In a table of tickets, `model` and `cost` may well be a product's. Beside a call's measures they are not.
_BESIDE_MEASURES = {"cost": ("cost", "total cost"), "model": ("model", "model name"), "error": ("error",)}
_TIMES = ("timestamp", "created at", "created", "start time", "time", "date")


def of(head: Sequence[Row], options: InitOptions) -> tuple[Format, list[str]]:
    """The reader of this table, and the columns that it takes as facts about each call."""
    own = {column_key(column): column for row in head for column in row.values if column not in options.columns}

    def among(names: dict[str, tuple[str, ...]]) -> dict[str, str]:
        return {fact: own[name] for fact, known in names.items() for name in reversed(known) if name in own}

    columns = among(_MEASURES)
    if columns or options.models:
        columns = among(_BESIDE_MEASURES) | columns
    columns |= {k: c for k, c in among({"time": _TIMES}).items() if any(moment(row.values.get(c)) for row in head)}
    id_, time, model, error = options.id or own.get("id", ""), *(columns.get(k, "") for k in ("time", "model", "error"))

    def outline(record: Record) -> Outline | Skip:
        if error and is_set(record.get(error)):
            return Skip.FAILED
        row = Row(0, record)
        if all(row.get(column) is None for column in options.answers):
            return Skip.NO_REPLY
        return (
            row.get(id_) if id_ else None,
            record.get(time) if time else None,
            model and record.get(model),
            record,
            (),
        )

    def details(record: Record) -> Details:
        cells = {fact: record.get(column) for fact, column in columns.items()}
        seconds = figure(cells.get("latency_s")) or (figure(cells.get("latency_ms")) or 0) / 1e3
        return Details(logged_usage(*map(cells.get, ("input_tokens", "output_tokens", "cost"))), seconds or None)

    return Format("table", lambda _: True, outline, details), list(columns.values())
