"""What an API's error means. The body decides before the status does: a 429 can be an empty account."""

import html
import re
from dataclasses import dataclass
from typing import Any

import orjson

from prober.secrets import quote, redact
from prober.targets.base import Failure, Fault

MAX_READ_CHARS = 20_000
MAX_LAST_WORDS_CHARS = 250

_SPENT_CODES = re.compile(r"insufficient_quota|billing_|credit_balance|spend_limit|usage_limit")
_SPENT = re.compile(r"(?i)your credit balance|specified .{0,40}usage limits|insufficient (balance|credits)")
_TOO_LONG = re.compile(
    r"(?i)max_tokens_exceeded|context[ _](length|size|window)|too[ _]long|too many tokens|request[ _]too[ _]large"
)
_FILTERED = re.compile(r"(?i)content[ _](filter|policy|management|exists risk)|moderation|flagged|invalid_prompt")
_NO_MODEL = re.compile(
    r"(?i)model_not_found|(unknown|invalid|unsupported|not a valid|no such) model|^body\.model:"
    r"|model\b.{0,100}\b(not found|not exist)"
)
_BAD_KEY = re.compile(r"(?i)authentication_error|invalid_api_key|api key not valid|(invalid|incorrect) api key")
_NO_REGION = re.compile(r"(?i)unsupported_country|location is not supported")
_BAD_SETTING = re.compile(
    r"(?i)api_usage_error|(unsupported|unknown)[ _](parameter|value)|unrecognized request argument"
    r"|response_format|output_config|max_completion_tokens|max_tokens\b|temperature\b"
)
# Narrower than an API's words, because a program's last words may quote the sample.
_PROGRAM_SPENT = re.compile(
    r"(?i)credit balance is too low|insufficient_quota|spend_limit|specified \w+ usage limits"
    r"|(usage|spend|spending|weekly|session) (limit|cap) (reached|exceeded)|(hit|reached) your [\w -]{0,30}limit"
)
_PROGRAM_SIGNED_OUT = re.compile(r"(?i)(invalid|incorrect) api key|authentication_error|please run /login")
_OVERLOADED = re.compile(r"overloaded|model_unavailable")
_CLIENT_BANNED = re.compile(r"(?i)\berror[\W_]{0,3}(code\W{0,3})?1010\b")
# Where a validator that flattens its errors into one message starts to repeat the request.
_ECHO = re.compile(r"""(?s)(['"]input['"]\s*:|input_value=).*""")
_MARKUP = re.compile(r"(?is)<(style|script)\b.*?(</\1>|$)|<[^<>]*>")

ADVICE = {
    "bad_key": "the key was refused; check the variable that api_key_env names",
    "no_credit": "the account is out of credit or at its spend limit; top it up or raise the limit",
    "region": "the vendor does not serve this region",
    "unknown_model": "the server does not have this model, or it cannot answer here; check `model`",
    "not_found": "the server has no such route or model; check base_url (kind openai usually ends in /v1) and `model`",
    "client_blocked": "the vendor's firewall (Cloudflare error 1010) rejects this client; ask the vendor to allow it",
    "forbidden": "access was refused; check the key and what it is allowed to use",
    "redirect": "the server redirects, and keys never follow a redirect; put the final address in base_url",
    "proxy": "the proxy wants credentials; check HTTP_PROXY and NO_PROXY",
    "bad_setting": "the server rejects a part of every request; change the target's keys to suit it",
    "told_to_stop": "the server says that trying again will not help (x-should-retry: false)",
    "firewall": "a firewall rejected this sample's text",
    "too_long": "the sample is too long for the model",
}


@dataclass(frozen=True)
class _Complaint:
    codes: str  # every machine-readable name in the body
    message: str
    page: bool = False  # HTML, so from something in front of the API


def classify(
    status: int,
    body: bytes,
    secrets: tuple[str, ...],
    retry_after_s: float | None = None,
    should_retry: bool | None = None,
) -> Failure:
    complaint = _read(body, secrets)
    fault, reason = _meaning(status, complaint, retry_after_s is not None)
    if should_retry and (fault, reason) == (Fault.SAMPLE, f"http_{status}"):
        fault = Fault.TRANSIENT
    elif should_retry is False and fault is Fault.TRANSIENT:
        fault = Fault.SAMPLE
    elif should_retry is False and fault in (Fault.THROTTLED, Fault.OUTAGE) and retry_after_s is None:
        fault, reason = Fault.ACCOUNT, "told_to_stop"  # no sample is to blame, so all stay pending
    said = f"HTTP {status}: {quote(complaint.message or complaint.codes, secrets)}".removesuffix(": ")
    detail = f"{ADVICE[reason]} ({said})" if reason in ADVICE else said
    return Failure(fault, reason, detail, retry_after_s=retry_after_s)


def stopped_program(what: str, said: str, secrets: tuple[str, ...]) -> Failure:
    """The failure of a command or a function, from its last words."""
    last_words = quote(" ".join(redact(said, secrets).split())[-MAX_LAST_WORDS_CHARS:], secrets)
    detail = f"{what}: {last_words}".removesuffix(": ")
    if _PROGRAM_SPENT.search(said[-MAX_READ_CHARS:]):
        return Failure(Fault.ACCOUNT, "no_credit", f"{ADVICE['no_credit']} ({detail})")
    if _PROGRAM_SIGNED_OUT.search(said[-MAX_READ_CHARS:]):
        return Failure(Fault.ACCOUNT, "bad_key", f"its key or login was refused ({detail})")
    return Failure(Fault.TRANSIENT, "program_failed", detail)


def _meaning(status: int, complaint: _Complaint, hinted: bool) -> tuple[Fault, str]:
    plain = f"http_{status}"
    if 300 <= status < 400:
        return Fault.ACCOUNT, "redirect"
    if status == 402 and hinted:  # OpenRouter's budget for requests in flight, which clears
        return Fault.THROTTLED, plain
    if status == 402 or _SPENT_CODES.search(complaint.codes):
        return Fault.ACCOUNT, "no_credit"
    if status == 429:
        if _SPENT.search(complaint.message):
            return Fault.ACCOUNT, "no_credit"
        # OpenAI's words for one request that is larger than a whole minute's allowance.
        never_fits = complaint.message.startswith("Request too large")
        return (Fault.SAMPLE, "too_long") if never_fits else (Fault.THROTTLED, plain)
    if status in (503, 529) or _OVERLOADED.search(complaint.codes):
        return Fault.OUTAGE, plain
    if status == 501:  # llama.cpp and vLLM, for a model that makes no decisions
        return Fault.ACCOUNT, "unknown_model"
    if status in (408, 409, 425) or not 400 <= status < 500:
        return Fault.TRANSIENT, plain
    return _rejection(status, complaint) or (Fault.SAMPLE, plain)


def _rejection(status: int, complaint: _Complaint) -> tuple[Fault, str] | None:
    """Whether a 4xx is about this sample or about every request."""
    said = f"{complaint.message} {complaint.codes}"
    if status == 422:  # its message may quote the sample, so only its place is evidence
        return (Fault.ACCOUNT, "unknown_model") if said.startswith("body.model:") else None
    if status == 403 and _CLIENT_BANNED.search(said):
        return Fault.ACCOUNT, "client_blocked"
    if status == 403 and complaint.page:
        return Fault.SAMPLE, "firewall"
    for matches, fault, reason in (
        (status == 451 or _NO_REGION.search(said), Fault.ACCOUNT, "region"),
        (status == 401 or _BAD_KEY.search(said), Fault.ACCOUNT, "bad_key"),
        (status == 407, Fault.ACCOUNT, "proxy"),
        (_SPENT.search(said), Fault.ACCOUNT, "no_credit"),
        (status == 413 or _TOO_LONG.search(said), Fault.SAMPLE, "too_long"),
        (_NO_MODEL.search(said), Fault.ACCOUNT, "unknown_model"),
        (status in (404, 405, 410), Fault.ACCOUNT, "not_found"),
        (_FILTERED.search(said), Fault.SAMPLE, "refusal"),
        (status == 403, Fault.ACCOUNT, "forbidden"),
        (status == 415 or _BAD_SETTING.search(said), Fault.ACCOUNT, "bad_setting"),
    ):
        if matches:
            return fault, reason
    return None


def _read(body: bytes, secrets: tuple[str, ...]) -> _Complaint:
    try:
        document = orjson.loads(body)
    except orjson.JSONDecodeError:
        text = redact(body.decode(errors="replace"), secrets)[:MAX_READ_CHARS].strip()
        page = text.startswith("<")
        return _Complaint("", html.unescape(_MARKUP.sub(" ", text)) if page else _ECHO.sub("…", text), page)
    if isinstance(document, list) and document:  # Gemini's compatible route
        document = document[0]
    top = document if isinstance(document, dict) else {"message": document}
    error, detail = _table(top, "error"), _table(top, "detail")
    codes = (
        f"{key}:{table[key]}"
        for table in (top, error, _table(error, "details"), detail)
        for key in ("code", "type", "error_type", "error_code")
        if isinstance(table.get(key), str | int)
    )
    # In the order in which TypeSafe's SDK looks.
    messages = (top.get("error"), error.get("message"), top.get("message"), top.get("detail"), detail.get("message"))
    message = next((text for text in (*messages, top.get("title")) if text and isinstance(text, str)), None)
    message = redact(message or _violations(top.get("detail")), secrets)[:MAX_READ_CHARS]
    return _Complaint(redact(" ".join(codes), secrets)[:MAX_READ_CHARS], _ECHO.sub("…", message))


def _table(parent: dict[str, Any], key: str) -> dict[str, Any]:
    child = parent.get(key)
    return child if isinstance(child, dict) else {}


def _violations(detail: object) -> str:
    """A 422's places and messages, without the `input` that repeats the sample."""
    entries = [entry for entry in detail if isinstance(entry, dict)] if isinstance(detail, list) else []
    return "; ".join(f"{_dotted(entry.get('loc'))}: {_dotted(entry.get('msg'))}" for entry in entries)


def _dotted(parts: object) -> str:
    return ".".join(str(part) for part in (parts if isinstance(parts, list) else [parts]) if type(part) in (str, int))
