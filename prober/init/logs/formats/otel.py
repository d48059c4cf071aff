"""OpenTelemetry's spans in OTLP JSON, with the GenAI attributes."""

from typing import Any

from prober.init.logs.records import Details, Format, Outline, Record, Skip, between, fields, logged_usage, opened

_CALLS = ("chat", "text_completion", "generate_content")
_ERROR = (2, "2", "STATUS_CODE_ERROR")


def _in_resources(resources: Any) -> list[Record]:
    return [span for resource in resources for span in _in_scopes(resource.get("scopeSpans") or ())]


def _in_scopes(scopes: Any) -> list[Record]:
    return [span for scope in scopes for span in scope.get("spans") or ()]


def _attributes(span: Record) -> Record:
    return {pair["key"]: pair.get("value") for pair in opened(span.get("attributes")) or ()}


def _plain(value: Record | None) -> Any:
    """An AnyValue. Parquet gives it every field, with all but one null."""
    if not value:
        return None
    if (text := value.get("stringValue")) is not None:
        return text
    if (array := value.get("arrayValue")) is not None:
        return [_plain(item) for item in array.get("values") or ()]
    if (pairs := value.get("kvlistValue")) is not None:
        return {pair["key"]: _plain(pair.get("value")) for pair in pairs.get("values") or ()}
    return next((held for held in value.values() if held is not None), None)


def _outline(span: Record) -> Outline | Skip:
    get = _attributes(span).get
    if _plain(get("gen_ai.operation.name")) not in _CALLS:
        return Skip.NOT_A_CALL
    if get("error.type") or fields(span.get("status")).get("code") in _ERROR:
        return Skip.FAILED
    request = _plain(get("gen_ai.input.messages"))
    if request and (system := _plain(get("gen_ai.system_instructions"))):
        request = {"system": parts if isinstance(parts := opened(system), list) else system, "messages": request}
    model = _plain(get("gen_ai.response.model") or get("gen_ai.request.model"))
    return span.get("spanId"), span.get("startTimeUnixNano"), model, request, _plain(get("gen_ai.output.messages"))


def _details(span: Record) -> Details:
    get = _attributes(span).get
    names = ("input_tokens", "output_tokens", "cost", "cache_read.input_tokens", "cache_creation.input_tokens")
    return Details(
        logged_usage(*(_plain(get(f"gen_ai.usage.{name}")) for name in names)),
        between(span.get("startTimeUnixNano"), span.get("endTimeUnixNano")),
        {"temperature": _plain(get("gen_ai.request.temperature"))},
    )


def _recognises(span: Record) -> bool:
    return span.keys() >= {"spanId", "startTimeUnixNano"}


FORMAT = Format("otel", _recognises, _outline, _details, {"resourceSpans": _in_resources, "scopeSpans": _in_scopes})
