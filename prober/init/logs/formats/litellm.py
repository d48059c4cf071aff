"""LiteLLM's StandardLoggingPayload."""

from prober.init.logs.messages import body_usage
from prober.init.logs.records import Details, Format, Outline, Record, Skip, between, fields, is_set, logged_usage

_CALLS = ("completion", "responses", "messages")  # how `call_type` ends; an "a" in front marks the async form


def _outline(record: Record) -> Outline | Skip:
    if record.get("status") == "failure" or is_set(record.get("error_str")):
        return Skip.FAILED
    if not record["call_type"].endswith(_CALLS):
        return Skip.NOT_A_CALL
    if is_set(record.get("cache_hit")):
        return Skip.CACHED
    return record.get("id"), record.get("startTime"), record.get("model"), record["messages"], record["response"]


def _details(record: Record) -> Details:
    body = body_usage(record["response"])
    counts = (record.get("prompt_tokens") or body.input_tokens, record.get("completion_tokens") or body.output_tokens)
    usage = logged_usage(*counts, record.get("response_cost"), body.cached_tokens, body.cache_write_tokens)
    # Not `response_time`, which ends at the first token of a stream.
    latency = between(record.get("startTime"), record.get("endTime"))
    return Details(usage, latency, fields(record.get("model_parameters")))


FORMAT = Format("litellm", lambda record: record.keys() >= {"call_type", "messages", "response"}, _outline, _details)
