import pytest

from prober.targets.base import Quota
from prober.targets.http.headers import quotas, retry_after_s, server_ms
from tests.support.server import Respond
from tests.support.targets import remote, reply_of, study_of, systemone_reply

THEN = {"date": "Tue, 01 Sep 2020 10:00:00 GMT"}


def raw(headers):
    return {name.encode(): value.encode() for name, value in headers.items()}


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after-ms": "250", "retry-after": "9"}, 0.25),
        ({"retry-after-ms": "-1", "retry-after": "9"}, 9),
        ({"retry-after": "0"}, 0),
        ({"retry-after": "Tue, 01 Sep 2020 10:00:30 GMT", **THEN}, 30),
        ({"retry-after": "Tue, 01 Sep 2020 10:00:30 GMT"}, 0),
        *(({"retry-after": nonsense}, None) for nonsense in ("-5", "inf", "nan", "1e999", "soon")),
        ({}, None),
    ],
)
def test_retry_after_is_read_in_each_form(headers, seconds):
    assert retry_after_s(raw(headers)) == seconds


@pytest.mark.parametrize(
    ("reset", "seconds"), [("6m0s", 360), ("20ms", 0.02), ("1h1.5s", 3601.5), ("7", 7), ("-1", None)]
)
def test_openais_allowance_is_read(reset, seconds):
    headers = {
        "x-ratelimit-limit-tokens": "500",
        "x-ratelimit-remaining-tokens": "0",
        "x-ratelimit-reset-tokens": reset,
    }
    assert quotas(raw(headers)) == (seconds and {"tokens": Quota(500, 0, seconds)})


def test_anthropics_allowances_are_read_against_its_own_clock():
    headers = dict(THEN)
    for name, limit in (("requests", "50"), ("tokens", "9000"), ("input-tokens", "8000")):
        parts = {"limit": limit, "remaining": "49", "reset": "2020-09-01T10:00:12Z"}
        headers |= {f"anthropic-ratelimit-{name}-{part}": value for part, value in parts.items()}
    assert quotas(raw(headers)) == {"requests": Quota(50, 49, 12), "tokens": Quota(8000, 49, 12)}


@pytest.mark.parametrize(
    ("headers", "milliseconds"),
    [
        ({"openai-processing-ms": "80", "x-envoy-upstream-service-time": "95"}, 80),
        ({"server-timing": "cache;desc=miss, queue;dur=2, inference;dur=12.5"}, 12.5),
        ({"x-envoy-upstream-service-time": "-3"}, None),
    ],
)
def test_the_servers_own_time_is_read(headers, milliseconds):
    assert server_ms(raw(headers)) == milliseconds


async def test_headers_reach_the_reply_in_any_letter_case(serve):
    headers = {"X-TypeSafe-Request-Id": "req_1", "X-Envoy-Upstream-Service-Time": "81"}
    headers |= {f"X-RateLimit-{part}-Requests": "1" for part in ("Limit", "Remaining", "Reset")}
    reply = await reply_of(study_of(remote("systemone", serve(lambda _: Respond(200, systemone_reply(), headers)))))
    assert (reply.request_id, reply.server_ms, reply.quotas) == ("req_1", 81, {"requests": Quota(1, 1, 1)})
