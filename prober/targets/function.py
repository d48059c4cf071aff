"""A Python callable as a target."""

import inspect
import math
import os
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from hashlib import sha256
from typing import Any

import anyio
import orjson
from pydantic_core import to_jsonable_python

from prober.errors import InputError, Problem
from prober.secrets import inherited_keys, quote, secrets_in
from prober.study.study import Study
from prober.study.targets import FunctionTarget
from prober.targets.base import Failure, Fault, Reply, Request
from prober.targets.http.faults import stopped_program
from prober.targets.identity import settings
from prober.targets.keys import named_keys
from prober.targets.registry import Prepared, spec_of
from prober.targets.replies.reader import read_reply
from prober.targets.replies.text import read_text
from prober.wording import say

# The vendors' SDKs put the status on their errors, so a function that wraps one is paced like any API.
_PUSH_BACK = {429: Fault.THROTTLED, 503: Fault.OUTAGE, 529: Fault.OUTAGE}


class Function:
    def __init__(self, study: Study, spec: FunctionTarget) -> None:
        self._spec, self._secrets = spec, (*secrets_in(os.environ), *named_keys(study))
        self._is_async = inspect.iscoroutinefunction(spec.function)
        # The engine bounds the calls; waiting for one of anyio's shared threads would count as latency.
        self._threads = anyio.CapacityLimiter(math.inf)

    async def answer(self, request: Request) -> Reply:
        try:
            returned = await self._call(orjson.loads(orjson.dumps(request.state)))  # a copy: a retry needs the original
        except Exception as error:
            raise self._failure(error) from error
        try:
            if isinstance(given := _plain(returned), str):
                reply = Reply(read_text(request.questions, given), tool_calls=None)
            else:
                reply = read_reply(request.questions, given)
        except Failure as failure:
            failure.detail = quote(failure.detail, self._secrets)
            raise
        reply.model = reply.model or self._spec.model
        return reply

    async def _call(self, state: dict[str, Any]) -> object:
        function = self._spec.function
        if self._is_async:
            return await function(state)
        returned = await anyio.to_thread.run_sync(function, state, abandon_on_cancel=True, limiter=self._threads)
        return await returned if inspect.isawaitable(returned) else returned

    def _failure(self, error: Exception) -> Failure:
        failure = stopped_program(say("targets.function.raised", error=type(error).__name__), str(error), self._secrets)
        status = getattr(error, "status_code", None) or getattr(error, "status", None)
        if failure.fault is Fault.TRANSIENT and isinstance(status, int) and status in _PUSH_BACK:
            return Failure(_PUSH_BACK[status], f"http_{status}", failure.detail)
        return failure


def _plain(returned: object) -> object:
    """Enums, dataclasses, pydantic models and numpy values, as the JSON types that a command would print."""
    try:
        return to_jsonable_python(returned, fallback=lambda value: value.tolist())
    except (AttributeError, TypeError, ValueError):
        raise Failure(
            Fault.INVALID, "no_answer", say("targets.function.unreadable", type=type(returned).__name__)
        ) from None


def prepare(study: Study, name: str) -> Prepared:
    spec = spec_of(study, name, FunctionTarget)
    try:
        inspect.signature(spec.function).bind({})
    except TypeError:
        raise InputError(Problem(study.path, f"targets.{name}", say("targets.function.signature"))) from None
    except ValueError:  # a built-in that declares no signature
        pass
    endpoint = getattr(spec.function, "__name__", type(spec.function).__name__)
    identity = settings(study, name)
    with suppress(OSError, TypeError):  # an edited function is another target, where its source can be seen
        identity["code"] = sha256(inspect.getsource(spec.function).encode()).hexdigest()
    return Prepared(spec.model or endpoint, endpoint, identity, secrets=inherited_keys())


def connect(study: Study, name: str) -> AbstractAsyncContextManager[Function]:
    return nullcontext(Function(study, spec_of(study, name, FunctionTarget)))
