"""LangSmith's runs, from a wrapped client or from LangChain."""

from prober.init.logs.messages import body_usage
from prober.init.logs.records import Details, Format, Outline, Record, Skip, between, fields, is_set, logged_usage


def _outline(record: Record) -> Outline | Skip:
    if record["run_type"] != "llm":
        return Skip.NOT_A_CALL
    if is_set(record.get("error")) or record.get("status") == "error":
        return Skip.FAILED
    inputs, extra = fields(record["inputs"]), fields(record.get("extra"))
    model = fields(extra.get("metadata")).get("ls_model_name") or inputs.get("model")
    model = model or fields(extra.get("invocation_params")).get("model")
    return record.get("id"), record.get("start_time"), model, inputs, record.get("outputs")


def _details(record: Record) -> Details:
    body = body_usage(record["outputs"])
    counts = (record.get("prompt_tokens") or body.input_tokens, record.get("completion_tokens") or body.output_tokens)
    cached = fields(record.get("prompt_token_details")).get("cache_read") or body.cached_tokens
    return Details(
        logged_usage(*counts, record.get("total_cost"), cached),
        between(record.get("start_time"), record.get("end_time")),
        fields(fields(record.get("extra")).get("invocation_params")),
    )


FORMAT = Format("langsmith", lambda record: record.keys() >= {"run_type", "inputs"}, _outline, _details, {"runs": list})
