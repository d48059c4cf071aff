"""A baseline behind POST /v1/systemone and GET /v1/models."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from datetime import date
from hmac import compare_digest

import orjson
from aiohttp import web
from aiohttp.http import HttpProcessingError
from pydantic import ValidationError

from prober.baseline.model import Baseline
from prober.baseline.wire import ServedRequest

MAX_BODY_BYTES = 32 * 2**20
BACKLOG = 4096  # a run may open all its connections at once


def _is_our_fault(record: logging.LogRecord) -> bool:
    """aiohttp would print a traceback for a client's broken request, and it can quote the line with the key."""
    clients = (HttpProcessingError, web.RequestPayloadError, ConnectionError)
    return not (record.exc_info and isinstance(record.exc_info[1], clients))


_log = logging.getLogger(__name__)
_log.addFilter(_is_our_fault)


def _json(body: object, status: int = 200) -> web.Response:
    return web.Response(body=orjson.dumps(body), status=status, content_type="application/json")


def _error(status: int, message: str, error_type: str = "api_usage_error") -> web.Response:
    return _json({"detail": {"error_type": error_type, "message": message}}, status)


class _Service:
    def __init__(self, baseline: Baseline, key: str | None) -> None:
        self._baseline, self._key = baseline, key
        self._model = {
            "name": baseline.name,
            "description": "A local baseline classifier, not Jev. It answers whichever model is asked for.",
            "release_date": date.today().isoformat(),
        }

    async def handle(self, request: web.Request) -> web.Response:
        if not self._admits(request):
            return _error(401, "send the server's key as Authorization: Bearer", "authentication_error")
        if (request.method, request.path) == ("GET", "/v1/models"):
            return _json({"models": [self._model]})
        if (request.method, request.path) != ("POST", "/v1/systemone"):
            return _error(404, "the routes are POST /v1/systemone and GET /v1/models")
        try:
            asked = ServedRequest.model_validate_json(await request.read())
            # Clients require the counts. A baseline uses no tokens.
            usage = {"input_tokens": 0, "output_tokens": 0}
            return _json({"model": self._baseline.name, "answers": self._baseline.answer(asked), "usage": usage})
        except web.HTTPRequestEntityTooLarge:
            return _error(413, f"the body is over {MAX_BODY_BYTES // 2**20} MiB")
        except web.RequestPayloadError:
            return _error(400, "the body does not match its Content-Encoding or length")
        except orjson.JSONEncodeError as error:
            return _error(400, str(error))
        except ValidationError as error:
            faults = [{"loc": ["body", *e["loc"]], "msg": e["msg"], "type": e["type"]} for e in error.errors()]
            return _json({"detail": faults}, 422)

    def _admits(self, request: web.Request) -> bool:
        if self._key is None:
            return True
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        given_bytes, key_bytes = (text.encode(errors="surrogateescape") for text in (given.strip(), self._key))
        return scheme.lower() == "bearer" and compare_digest(given_bytes, key_bytes)


@asynccontextmanager
async def serving(
    baseline: Baseline, host: str = "127.0.0.1", port: int = 0, key: str | None = None
) -> AsyncIterator[str]:
    """Serve for the length of the block, which gets the base URL. Port 0 takes a free one."""
    application = web.Application(client_max_size=MAX_BODY_BYTES)
    application.router.add_route("*", "/{path:.*}", _Service(baseline, key).handle)
    runner = web.AppRunner(application, access_log=None, logger=_log, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port, backlog=BACKLOG).start()
        address, port = runner.addresses[0][:2]
        yield f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
    finally:
        await runner.cleanup()


async def serve_forever(
    baseline: Baseline, announce: Callable[[str], None], host: str = "127.0.0.1", port: int = 0, key: str | None = None
) -> None:
    async with serving(baseline, host, port, key) as url:
        announce(url)
        await asyncio.Event().wait()
