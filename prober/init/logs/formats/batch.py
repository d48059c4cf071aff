"""OpenAI's Batch API: a file of requests and a file of results, joined by `custom_id`."""

from collections.abc import Iterable, Iterator

import orjson

from prober.init.logs.messages import body_usage
from prober.init.logs.records import (
    MISSHAPEN,
    Details,
    Format,
    Outline,
    Record,
    Records,
    Skip,
    Stream,
    fields,
    is_set,
    packed,
)

_BODY_FIELDS = ("model", "object", "choices", "output", "usage")


def is_request(record: Record) -> bool:
    return "custom_id" in record and "body" in record


def is_result(record: Record) -> bool:
    return "custom_id" in record and "response" in record


def joined(requests: Stream, results: Iterable[Stream]) -> Iterator[Stream]:
    """Each request with its result, and whatever else the files hold. The streams must be read in turn."""
    # Results come in any order, so all of them wait here, as JSON. None marks one that was taken.
    waiting: dict[str, bytes | None] = {}
    files: list[str] = []

    def keep(records: Records) -> Records:
        for row, record in records:
            if record is None or not is_result(record):
                yield row, None
            elif (name := str(record["custom_id"])) in waiting:
                yield row, {"skip": Skip.DUPLICATE}
            else:
                waiting[name] = packed([len(files) - 1, row, _body(record)])

    def join(records: Records) -> Records:
        for row, record in records:
            if record is None or not is_request(record):
                yield row, None
            elif result := waiting.get(name := str(record["custom_id"])):
                record["result"], waiting[name] = orjson.loads(result)[2], None
                yield row, record
            else:
                yield row, {"skip": Skip.DUPLICATE if name in waiting else Skip.NO_REPLY}

    for file, records in results:
        files.append(file)
        yield file, keep(records)
    yield requests[0], join(requests[1])
    for number, row, _ in map(orjson.loads, filter(None, waiting.values())):
        yield files[number], [(row, {"skip": Skip.NO_REQUEST})]


def _body(result: Record) -> Record | Skip:
    try:
        response = fields(result["response"])
        if is_set(result.get("error")) or float(response["status_code"]) != 200:
            return Skip.FAILED
        body = fields(response["body"])
    except MISSHAPEN:
        return Skip.UNREADABLE
    return {key: body[key] for key in _BODY_FIELDS if key in body} or Skip.UNREADABLE


def _outline(record: Record) -> Outline | Skip:
    if isinstance(result := record.get("skip") or record["result"], str):
        return Skip(result)
    # A batch's dates are those of the job, not of the traffic.
    return record["custom_id"], None, result.get("model"), record["body"], result


FORMAT = Format(
    "batch",
    lambda record: is_request(record) or is_result(record),
    _outline,
    lambda record: Details(body_usage(record["result"])),
)
