import json

import pytest

from prober.targets.base import Fault
from prober.targets.http.faults import classify
from tests.support.server import Respond
from tests.support.targets import KEY, failure_of, openai_reply, remote, study_of

ACCOUNT, SAMPLE, THROTTLED, OUTAGE = Fault.ACCOUNT, Fault.SAMPLE, Fault.THROTTLED, Fault.OUTAGE


def jev(error_type, message=None):
    return {"detail": {"error_type": error_type} | ({"message": message} if message else {})}


def error(message="", **fields):
    return {"error": {"message": message, **fields}}


@pytest.mark.parametrize(
    ("status", "body", "fault", "reason"),
    [
        (400, jev("api_usage_error", "Unknown model: jev-9"), ACCOUNT, "unknown_model"),
        (400, jev("api_usage_error", "Unknown question type"), ACCOUNT, "bad_setting"),
        (400, jev("max_tokens_exceeded"), SAMPLE, "too_long"),
        (400, {"detail": "Something about this one"}, SAMPLE, "http_400"),
        (400, error("Over the maximum context length; lower max_tokens"), SAMPLE, "too_long"),
        (400, error("prompt is too long: 9 tokens > 8 maximum"), SAMPLE, "too_long"),
        (400, error("no room", type="exceed_context_size_error"), SAMPLE, "too_long"),
        (400, error("Filtered", code="content_filter"), SAMPLE, "refusal"),
        (400, error("Unsupported parameter: 'max_tokens'"), SAMPLE, "bad_setting"),
        (400, error("This response_format type is unavailable now"), SAMPLE, "bad_setting"),
        (400, error("Your credit balance is too low", type="invalid_request_error"), ACCOUNT, "no_credit"),
        (400, error("You have reached your specified API usage limits"), ACCOUNT, "no_credit"),
        (400, error("x/y is not a valid model ID", code=400), SAMPLE, "unknown_model"),
        (400, [error("API key not valid.")], ACCOUNT, "bad_key"),
        (400, error("[{'msg': 'bad', 'input': 'my credit card model was not found'}]"), SAMPLE, "http_400"),
        (400, error("Invalid input near 'room temperature'"), SAMPLE, "http_400"),
        (400, error("Bad text: 'my insufficient balance, invalid api key'"), SAMPLE, "bad_key"),
        (400, error("Overdue", code="Arrearage"), ACCOUNT, "no_credit"),
        (400, error("Inappropriate", code="data_inspection_failed"), SAMPLE, "refusal"),
        (400, error("Range of input length should be [1, 30720]"), SAMPLE, "too_long"),
        (400, error("parameter.enable_thinking must be set to false"), SAMPLE, "bad_setting"),
        (400, error("模型不存在", code="1211"), ACCOUNT, "unknown_model"),
        (400, [error("API key expired. Please renew the API key.")], ACCOUNT, "bad_key"),
        (400, error("Could not finish the message because max_tokens was reached"), Fault.INVALID, "cut_off"),
        (400, error("Held", details={"error_code": "organization_on_hold"}), ACCOUNT, "account_held"),
        (
            400,
            error("Provider returned error", metadata={"raw": json.dumps(error("prompt is too long"))}),
            SAMPLE,
            "too_long",
        ),
        (400, error("This model does not support response format", param="response_format"), ACCOUNT, "bad_setting"),
        (400, error("Failed to generate JSON", code="json_validate_failed"), Fault.INVALID, "no_answer"),
        (403, {"error": "Content violates usage guidelines"}, SAMPLE, "refusal"),
        (429, error("余额不足", code="1113"), ACCOUNT, "no_credit"),
        (429, error("See error-code#token-limit", code="insufficient_quota"), THROTTLED, "http_429"),
        (429, [error(details=[{"violations": [{"quotaId": "RequestsPerDayPerProject"}]}])], ACCOUNT, "daily_limit"),
        (401, b"Authentication Fails", ACCOUNT, "bad_key"),
        (402, jev("billing_error"), ACCOUNT, "no_credit"),
        (403, jev("authentication_error"), ACCOUNT, "bad_key"),
        (403, b"<!DOCTYPE html><h1>Sorry, you have been blocked</h1>Ray ID: 1010", SAMPLE, "firewall"),
        (403, b"error code: 1010", ACCOUNT, "client_blocked"),
        (403, b"<html><span>Error</span>\n<span>1010</span></html>", ACCOUNT, "client_blocked"),
        (403, {"error_code": 1010}, ACCOUNT, "client_blocked"),
        (403, error("Your input was flagged", code=403), SAMPLE, "refusal"),
        (403, error("No", code="unsupported_country_region_territory"), ACCOUNT, "region"),
        (403, error("Not yours"), SAMPLE, "forbidden"),
        (404, b"", ACCOUNT, "not_found"),
        (404, {"error": "model 'x' not found"}, ACCOUNT, "unknown_model"),
        (408, b"", Fault.TRANSIENT, "http_408"),
        (413, b"<html>nginx</html>", SAMPLE, "too_long"),
        (422, {"detail": [{"loc": ["body", "state"], "msg": "unknown model"}]}, SAMPLE, "http_422"),
        (422, {"detail": [{"loc": ["body", "model"], "msg": "not served"}]}, ACCOUNT, "unknown_model"),
        (429, b"", THROTTLED, "http_429"),
        (429, error("See your plan and billing_page", code="rate_limit_exceeded"), THROTTLED, "http_429"),
        (429, error(type="rate_limit_error", details={"error_code": "ramp_limit_exceeded"}), THROTTLED, "http_429"),
        (429, error(type="insufficient_quota", code="credit_balance_exhausted"), ACCOUNT, "no_credit"),
        (429, error(code="billing_not_active"), ACCOUNT, "no_credit"),
        (429, error(code="organization_usage_limit_exceeded"), ACCOUNT, "no_credit"),
        (429, error(details={"error_code": "enforced_spend_limit_reached"}), ACCOUNT, "no_credit"),
        (429, error("Request too large for m: Limit 10, Requested 20"), SAMPLE, "too_long"),
        (451, {"title": "Not here", "status": 451}, ACCOUNT, "http_451"),
        (500, b"oops", Fault.TRANSIENT, "http_500"),
        (501, error("not a decision model"), ACCOUNT, "unknown_model"),
        (502, b"<html>Bad Gateway</html>", Fault.TRANSIENT, "http_502"),
        (503, jev("model_unavailable"), OUTAGE, "http_503"),
        (529, jev("system_overloaded"), OUTAGE, "http_529"),
    ],
)
def test_the_body_decides_what_a_failure_means(status, body, fault, reason):
    failure = classify(status, body if isinstance(body, bytes) else json.dumps(body).encode(), ())
    assert (failure.fault, failure.reason) == (fault, reason)


@pytest.mark.parametrize(
    ("response", "fault", "wait_s"),
    [
        (Respond(429, b"", {"Retry-After": "1.5"}), THROTTLED, 1.5),
        (Respond(429, [error("Slow", details=[{"retryDelay": "37s"}])]), THROTTLED, 37),
        (Respond(402, error("In-flight budget"), {"Retry-After": "2"}), THROTTLED, 2),
        (Respond(200, error("Upstream is busy", code=429)), THROTTLED, None),
        (Respond(200, error("No credit", code=402)), ACCOUNT, None),
        (Respond(200, error("Provider died")), Fault.TRANSIENT, None),
        (Respond(200, b'{"choices": ['), Fault.TRANSIENT, None),
    ],
)
async def test_hints_and_errors_inside_a_200_reach_the_engine(serve, response, fault, wait_s):
    failure = await failure_of(study_of(remote("openai", serve(lambda _: response))))
    assert (failure.fault, failure.retry_after_s) == (fault, wait_s)


@pytest.mark.parametrize("status", [400, 403, 422, 429])
@pytest.mark.parametrize(
    "sample",
    [
        "your credit balance is too low",
        "insufficient_quota",
        "unknown model",
        "invalid api key",
        "error 1010",
        "max_tokens",
    ],
)
def test_words_that_may_be_the_samples_never_stop_a_target(status, sample):
    assert classify(status, json.dumps(error(f"Cannot take {sample!r}")).encode(), ()).fault is not ACCOUNT


@pytest.mark.parametrize("status", [200, 400])
async def test_a_body_of_an_unknown_shape_is_quoted(serve, status):
    server = serve(lambda _: Respond(status, {"fault": {"why": "Your wallet is dry"}}))
    assert "Your wallet is dry" in (await failure_of(study_of(remote("openai", server)))).detail


@pytest.mark.parametrize(
    ("message", "wait_s"), [("Loading model", 1), ("Model x is currently loading", 1), ("No healthy upstream", None)]
)
def test_a_model_that_is_loading_is_waited_for(message, wait_s):
    assert classify(503, json.dumps({"error": {"message": message}}).encode(), ()).retry_after_s == wait_s


def test_a_status_alone_names_a_cause_only_as_a_possibility():
    assert classify(451, b"Moderation says no", ()).detail.startswith("HTTP 451: Moderation says no (possibly a filter")
    assert "possibly" in classify(402, b"", ()).detail
    assert "possibly" not in classify(402, b"Insufficient credits", ()).detail


def test_a_422_is_described_without_the_input_that_it_echoes():
    body = {"detail": [{"loc": ["body", "state", 0], "msg": "Too deep", "type": "x", "input": "my diary"}]}
    assert classify(422, json.dumps(body).encode(), ()).detail == "HTTP 422: body.state.0: Too deep"


@pytest.mark.parametrize("status", [200, 401])
@pytest.mark.parametrize("wrap", [str.encode, error, openai_reply])
async def test_no_part_of_an_echoed_key_survives_wherever_the_quote_is_cut(serve, monkeypatch, status, wrap):
    monkeypatch.setenv("K", KEY)
    padding = iter(range(330, 410, 7))
    server = serve(lambda _: Respond(status, wrap("x" * next(padding) + KEY + "y" * 500)))
    for _ in range(12):
        failure = await failure_of(study_of(remote("openai", server, api_key_env="K")))
        assert KEY[:4] not in failure.detail and len(failure.detail) < 600


@pytest.mark.parametrize(
    ("status", "body", "headers", "fault"),
    [
        (500, {}, {"x-should-retry": "false"}, SAMPLE),
        (429, {}, {"x-should-retry": "false"}, ACCOUNT),
        (429, {}, {"x-should-retry": "false", "retry-after": "3"}, THROTTLED),
        (400, {}, {"x-should-retry": "true"}, Fault.TRANSIENT),
        (429, error(code="insufficient_quota"), {"x-should-retry": "true"}, ACCOUNT),
    ],
)
async def test_a_servers_word_on_retrying_is_obeyed_unless_the_body_says_more(serve, status, body, headers, fault):
    failure = await failure_of(study_of(remote("openai", serve(lambda _: Respond(status, body, headers)))))
    assert failure.fault is fault
