"""What all HTTP targets share: send a body, and turn whatever comes back into a Reply or a Failure."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, Self

import orjson

from prober.records import Answer, Usage
from prober.secrets import quote
from prober.study.questions import Questions
from prober.targets.base import Failure, Reply, Request
from prober.targets.http import headers
from prober.targets.http.endpoint import Endpoint
from prober.targets.http.faults import classify
from prober.targets.http.transport import Received, Transport
from prober.targets.replies.probabilities import broken
from prober.targets.replies.usage import dig, reported_cost
from prober.wording import say

Document = dict[str, Any]


class Remote(ABC):
    def __init__(self, endpoint: Endpoint, currency: str = "USD") -> None:
        self._endpoint, self._secrets = endpoint, endpoint.secrets
        self._in_dollars = currency.upper() == "USD"
        self._transport = Transport(endpoint.url, endpoint.headers, self._secrets)

    @abstractmethod
    def encode(self, request: Request) -> bytes: ...

    @abstractmethod
    def read_answers(self, document: Document, questions: Questions) -> dict[str, Answer]:
        """May index into the document freely: a wrong shape is reported as a broken reply."""

    @abstractmethod
    def read_usage(self, usage: Document) -> Usage: ...

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._transport.aclose()

    async def answer(self, request: Request) -> Reply:
        return self.read(await self._transport.post(self.encode(request)), request.questions)

    def read(self, received: Received, questions: Questions) -> Reply:
        status, head, body = received
        try:
            document = orjson.loads(body)
        except orjson.JSONDecodeError:
            document = None
        usage = self._usage(document) if isinstance(document, dict) else None
        try:
            if not 200 <= status < 300:
                raise classify(status, body, self._secrets, headers.retry_after_s(head), headers.should_retry(head))
            answers = self._answers(document, body, questions)
        except Failure as failure:
            failure.usage = usage
            raise
        return Reply(
            answers,
            _name(document.get("model")),
            usage,
            headers.request_id(head) or _name(document.get("id")),
            headers.server_ms(head),
            quotas=headers.quotas(head),
            fingerprint=_name(document.get("system_fingerprint")),
            provider=_name(document.get("provider")),
        )

    def _answers(self, document: object, body: bytes, questions: Questions) -> dict[str, Answer]:
        if not isinstance(document, dict):
            raise broken(say("targets.api.not_json", said=quote(body.decode(errors="replace"), self._secrets)))
        if document.get("error"):  # a gateway that failed after it had sent its 200
            code = dig(document, "error", "code")
            raise classify(code if type(code) is int and 400 <= code < 600 else 200, body, self._secrets)
        try:
            return self.read_answers(document, questions)
        except Failure as failure:
            failure.detail = quote(failure.detail, self._secrets)
            raise
        except (LookupError, TypeError, AttributeError, RecursionError):
            raise broken(say("targets.api.wrong_shape", said=quote(body.decode(), self._secrets))) from None

    def _usage(self, document: Document) -> Usage | None:
        reported = document.get("usage")
        if not isinstance(reported, dict):
            return None
        usage = self.read_usage(reported)
        cost = reported_cost(document) if self._in_dollars else None
        return usage if cost is None else replace(usage, cost=cost)


def _name(value: object) -> str | None:
    return value if isinstance(value, str) and value else None
