"""Langfuse's observations, from its API (camelCase) or from a blob storage export (snake_case)."""

from typing import Any

from prober.init.logs.records import (
    Details,
    Format,
    Outline,
    Record,
    Skip,
    between,
    fields,
    figure,
    logged_usage,
    tokens,
)


def _recognises(record: Record) -> bool:
    return record.keys() >= {"type", "traceId", "startTime"} or record.keys() >= {"type", "trace_id", "start_time"}


def _outline(record: Record) -> Outline | Skip:
    if record["type"] != "GENERATION":
        return Skip.NOT_A_CALL
    if record.get("level") == "ERROR":
        return Skip.FAILED
    model = record.get("provided_model_name") or record.get("model") or record.get("providedModelName")
    time = record.get("start_time") or record.get("startTime")
    return record.get("id"), time, model, record.get("input"), record.get("output")


def _details(record: Record) -> Details:
    def first(*names: str) -> Any:
        return next(filter(None, map(record.get, names)), None)

    # Langfuse's kinds of usage do not overlap: `input` leaves out `input_cached_tokens`.
    inward = outward = cached = written = 0
    for kind, cell in fields(first("usageDetails", "usage_details", "usage")).items():
        number = tokens(cell) or 0
        inward += number * ("input" in kind)
        outward += number * ("output" in kind)
        cached += number * ("cached" in kind or "cache_read" in kind)
        written += number * ("cache_creation" in kind)
    cost = fields(first("costDetails", "cost_details")).get("total")
    cost = cost or first("total_cost", "totalCost", "calculatedTotalCost")
    usage = logged_usage(inward, outward, cost, cached or None, written or None)
    # The two times leave no doubt about the unit.
    latency = between(first("startTime", "start_time"), first("endTime", "end_time")) or figure(record.get("latency"))
    return Details(usage, latency or None, fields(first("modelParameters", "model_parameters")))


FORMAT = Format("langfuse", _recognises, _outline, _details, {"data": list})
