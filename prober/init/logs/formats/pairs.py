"""A request's body beside its response's, as OpenAI's or Anthropic's API has them."""

from prober.init.logs.messages import body_usage
from prober.init.logs.records import Details, Format, Outline, Record, Skip, fields, figure, is_set, opened


def _recognises(record: Record) -> bool:
    request = fields(record.get("request"))
    return "response" in record and not request.keys().isdisjoint(("messages", "input", "prompt"))


def _outline(record: Record) -> Outline | Skip:
    request, response = record["request"], record.get("response")
    if type(request) is not dict or type(response) is not dict:
        request, response = opened(request), opened(response)
    if "error" in record and is_set(record["error"]):
        return Skip.FAILED
    if not response:
        return Skip.NO_REPLY
    if "error" in response and is_set(response["error"]):
        return Skip.FAILED
    time = response.get("created") or response.get("created_at") or record.get("timestamp")
    return response.get("id"), time, response.get("model") or request.get("model"), request, response


def _details(record: Record) -> Details:
    milliseconds = figure(record.get("latency_ms"))
    return Details(body_usage(record["response"]), milliseconds / 1e3 if milliseconds else None)


FORMAT = Format("pairs", _recognises, _outline, _details)
