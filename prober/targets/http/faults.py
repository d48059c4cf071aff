"""What an API's error means: a name for its cause, and a hint about waiting.

Only a status, a machine-readable code or a vendor's own opening words can say that waiting is useless. Any other words
may be the sample's, echoed, so they only name the cause.
"""

import html
import re
from dataclasses import dataclass
from typing import Any

import orjson

from prober.secrets import quote, redact
from prober.targets.base import Failure, Fault
from prober.targets.replies.usage import amount, dig
from prober.wording import catalogue, say

MAX_READ_CHARS = 20_000
MAX_LAST_WORDS_CHARS = 250

# Each cause with its fault, its codes, and the words that open its message.
_CERTAIN = [
    (reason, fault, re.compile(codes, re.IGNORECASE), re.compile(opening or "(?!)", re.IGNORECASE))
    for reason, fault, codes, opening in (
        (
            "no_credit",
            Fault.ACCOUNT,
            r"insufficient_quota|billing_|credit_balance|spend_limit|usage_limit|arrearage|exceeded_current_quota|:1113\b",
            r"your credit balance is too low|you have reached your specified|insufficient (balance|credits)"
            r"|your team \S+ has either used all available credits",
        ),
        ("daily_limit", Fault.ACCOUNT, r"quotaId:\S*PerDay", ""),
        (
            "bad_key",
            Fault.ACCOUNT,
            r"authentication_error|invalid_api_key|api_key_invalid",
            r"api key (not valid|expired)",
        ),
        ("region", Fault.ACCOUNT, r"unsupported_country", r"user location is not supported"),
        ("account_held", Fault.ACCOUNT, r"organization_on_hold|cmek_key_disabled|inference_geo_required", ""),
        ("client_blocked", Fault.ACCOUNT, r"error_code:1010\b", r"error\W{0,3}(code\W{0,3})?1010\b"),
        ("unknown_model", Fault.ACCOUNT, r"model_not_found|DeploymentNotFound|:1211\b", r"unknown model|body\.model:"),
        (
            "cut_off",
            Fault.INVALID,
            r"(?!)",
            r"could not finish the message because max_tokens|max_tokens or model output limit",
        ),
        ("no_answer", Fault.INVALID, r"json_validate_failed|tool_use_failed", ""),
        ("too_long", Fault.SAMPLE, r"max_tokens_exceeded|context_(length|size)|:1261\b", r"request too large"),
        ("refusal", Fault.SAMPLE, r"content_(filter|policy)|data_?inspection_?failed|invalid_prompt|:1301\b", ""),
        (
            "bad_setting",
            Fault.ACCOUNT,
            r"api_usage_error|unsupported_(parameter|value)|unknown_parameter|param:(response_format|temperature|(top_)?logprobs)",
            "",
        ),
    )
]
_NAMED = [
    (reason, re.compile(words, re.IGNORECASE))
    for reason, words in (
        (
            "too_long",
            r"context[ _](length|size|window)|(prompt|input) is too long|too many tokens|range of input length",
        ),
        ("unknown_model", r"(invalid|unsupported|not a valid|no such) model|model\b.{0,100}\b(not found|not exist)"),
        ("refusal", r"content (filter|policy|management|exists risk|violates)|moderation|flagged"),
        ("bad_key", r"(invalid|incorrect) api key"),
        ("client_blocked", r"\berror\W{0,9}1010\b"),
        (
            "bad_setting",
            r"(unsupported|unknown) (parameter|value|name)|unrecognized request argument|only support stream"
            r"|response.format|output_config|max_(completion_)?tokens|logprobs|enable_thinking",
        ),
    )
]
_BY_STATUS = {401: "bad_key", 402: "no_credit", 407: "proxy", 415: "bad_setting", 451: "http_451"}
_BY_STATUS |= dict.fromkeys((404, 405, 410), "not_found") | dict.fromkeys(range(300, 400), "redirect")
_BY_STATUS[501] = "unknown_model"  # llama.cpp and vLLM, for a model that makes no decisions
_SAMPLE_BY_STATUS = {403: "forbidden", 413: "too_long"}
_PROGRAM_WORDS = {
    "no_credit": re.compile(
        r"(?i)credit balance is too low|insufficient_quota|spend_limit|specified \w+ usage limits"
        r"|(usage|spend|spending|weekly|session) (limit|cap) (reached|exceeded)|(hit|reached) your [\w -]{0,30}limit"
    ),
    "signed_out": re.compile(r"(?i)(invalid|incorrect) api key|authentication_error|please run /login"),
}
_OVERLOADED = re.compile(r"overloaded|model_unavailable")
_LOADING = re.compile(r"(?i)\bloading\b")
# Where a validator that flattens its errors into one message starts to repeat the request.
_ECHO = re.compile(r"""(?s)(['"]input['"]\s*:|input_value=).*""")
_MARKUP = re.compile(r"(?is)<(style|script)\b.*?(</\1>|$)|<[^<>]*>")


def advice(reason: str) -> str:
    """What to do about a failure, in words that quote nobody. Empty if there is nothing to add to the reason."""
    return say(f"targets.advice.{reason}") if f"advice.{reason}" in catalogue("en", "targets") else ""


@dataclass(frozen=True)
class _Complaint:
    codes: str  # every machine-readable name in the body, each after its key
    message: str
    page: bool = False  # HTML, so from something in front of the API
    retry_after_s: float | None = None
    body: str = ""  # for want of a message in a place that we know


def classify(
    status: int,
    body: bytes,
    secrets: tuple[str, ...],
    retry_after_s: float | None = None,
    should_retry: bool | None = None,
) -> Failure:
    complaint = _read(body, secrets)
    fault, reason = _meaning(status, complaint, retry_after_s is not None)
    if retry_after_s is None:
        retry_after_s = complaint.retry_after_s
    if retry_after_s is None and status == 503 and _LOADING.search(complaint.message):
        retry_after_s = 1  # a server that names a wait is given patience, even before its first answer
    if should_retry and (fault, reason) == (Fault.SAMPLE, f"http_{status}"):
        fault = Fault.TRANSIENT
    elif should_retry is False and fault is Fault.TRANSIENT:
        fault = Fault.SAMPLE
    elif should_retry is False and fault in (Fault.THROTTLED, Fault.OUTAGE) and retry_after_s is None:
        fault, reason = Fault.ACCOUNT, "told_to_stop"
    said = f"HTTP {status}: {quote(complaint.message or complaint.body, secrets)}".removesuffix(": ")
    # Gateways and filters use a status as they please, so by itself it only suggests a cause.
    guessed = reason == (_BY_STATUS | _SAMPLE_BY_STATUS).get(status) and _certain(complaint) is None
    detail = say("targets.with_guess", advice=advice(reason), cause=said) if guessed else _advised(reason, said)
    return Failure(fault, reason, detail, retry_after_s=retry_after_s)


def stopped_program(what: str, said: str, secrets: tuple[str, ...]) -> Failure:
    """The failure of a command or a function, from its last words."""
    last_words = quote(" ".join(redact(said, secrets).split())[-MAX_LAST_WORDS_CHARS:], secrets)
    detail = say("targets.program.last_words", what=what, said=last_words) if last_words else what
    for reason, words in _PROGRAM_WORDS.items():
        if words.search(said[-MAX_READ_CHARS:]):
            return Failure(Fault.SAMPLE, "bad_key" if reason == "signed_out" else reason, _advised(reason, detail))
    return Failure(Fault.TRANSIENT, "program_failed", detail)


def _advised(reason: str, said: str) -> str:
    return say("targets.with_cause", advice=told, cause=said) if (told := advice(reason)) else said


def _meaning(status: int, complaint: _Complaint, hinted: bool) -> tuple[Fault, str]:
    plain, message = f"http_{status}", complaint.message
    # OpenRouter's budget for requests in flight clears, and so do DashScope's tokens a minute.
    if (status == 402 and hinted) or (status == 429 and "#token-limit" in message and "Free allocated" not in message):
        return Fault.THROTTLED, plain
    if status in (503, 529) or _OVERLOADED.search(complaint.codes):
        return Fault.OUTAGE, plain
    if certain := _certain(complaint):
        return certain
    if status == 429:
        return Fault.THROTTLED, plain
    # A 422 may quote the sample anywhere.
    named = next((reason for reason, words in _NAMED if status != 422 and words.search(message)), None)
    if status in _BY_STATUS:
        return Fault.ACCOUNT, named if status == 404 and named == "unknown_model" else _BY_STATUS[status]
    if status in (408, 409, 425) or not 400 <= status < 500:
        return Fault.TRANSIENT, plain
    if status == 403 and complaint.page and named != "client_blocked":
        return Fault.SAMPLE, "firewall"
    return Fault.SAMPLE, named or _SAMPLE_BY_STATUS.get(status, plain)


def _certain(complaint: _Complaint) -> tuple[Fault, str] | None:
    for reason, fault, codes, opening in _CERTAIN:
        if codes.search(complaint.codes) or opening.match(complaint.message):
            return fault, reason
    return None


def _read(body: bytes, secrets: tuple[str, ...]) -> _Complaint:
    try:
        document = orjson.loads(body)
    except orjson.JSONDecodeError:
        text = redact(body.decode(errors="replace"), secrets)[:MAX_READ_CHARS].strip()
        page = text.startswith("<")
        return _Complaint("", (html.unescape(_MARKUP.sub(" ", text)) if page else _ECHO.sub("…", text)).strip(), page)
    if isinstance(document, list) and document:  # Gemini's compatible route
        document = document[0]
    top = document if isinstance(document, dict) else {"message": document}
    error, detail = _table(top, "error"), _table(top, "detail")
    details = _tables(error.get("details"))
    codes = [
        f"{key}:{table[key]}"
        for table in (
            top,
            error,
            detail,
            *details,
            *(one for part in details for one in _tables(part.get("violations"))),
        )
        for key in ("code", "type", "error_type", "error_code", "param", "reason", "quotaId")
        if isinstance(table.get(key), str | int)
    ]
    # In the order in which TypeSafe's SDK looks.
    messages = (top.get("error"), error.get("message"), top.get("message"), top.get("detail"), detail.get("message"))
    message = next((text for text in (*messages, top.get("title")) if text and isinstance(text, str)), None)
    message = message or _violations(top.get("detail"))
    if isinstance(raw := dig(error, "metadata", "raw"), str):  # OpenRouter keeps the provider's own error here
        inner = _read(raw.encode(), secrets)
        message = f"{message}: {inner.message or inner.codes or inner.body}"
    delays = (amount(str(part.get("retryDelay")).removesuffix("s")) for part in details)
    return _Complaint(
        redact(" ".join(codes), secrets)[:MAX_READ_CHARS],
        _ECHO.sub("…", redact(message, secrets)[:MAX_READ_CHARS]),
        retry_after_s=next((delay for delay in delays if delay is not None), None),
        body="" if message or not document else _ECHO.sub("…", redact(body.decode(), secrets)),
    )


def _tables(given: object) -> list[dict[str, Any]]:
    return [table for table in (given if isinstance(given, list) else [given]) if isinstance(table, dict)]


def _table(parent: dict[str, Any], key: str) -> dict[str, Any]:
    child = parent.get(key)
    return child if isinstance(child, dict) else {}


def _violations(detail: object) -> str:
    """A 422's places and messages, without the `input` that repeats the sample."""
    entries = _tables(detail) if isinstance(detail, list) else []
    return "; ".join(f"{_dotted(entry.get('loc'))}: {_dotted(entry.get('msg'))}" for entry in entries)


def _dotted(parts: object) -> str:
    return ".".join(str(part) for part in (parts if isinstance(parts, list) else [parts]) if type(part) in (str, int))
