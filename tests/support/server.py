"""A scripted HTTP server on loopback: the only fake that most tests need."""

import asyncio
import inspect
import json
import threading
from dataclasses import dataclass, field

from aiohttp import web

DROP = object()  # returned by a handler to close the connection without a reply


@dataclass
class Received:
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Respond:
    status: int = 200
    body: object = b""
    headers: dict = field(default_factory=dict)


class Server:
    """Calls handler(Received), sync or async, which returns a dict (a 200), a Respond or DROP."""

    def __init__(self, handler, ssl_context=None):
        self.handler, self.requests = handler, []
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        port = asyncio.run_coroutine_threadsafe(self._start(ssl_context), self._loop).result()
        self.url = f"{'https' if ssl_context else 'http'}://127.0.0.1:{port}"

    async def _start(self, ssl_context):
        server = web.Server(self._handle, access_log=None, handler_cancellation=True)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=ssl_context).start()
        return self._runner.addresses[0][1]

    async def _handle(self, request):
        headers = {name.lower(): value for name, value in request.headers.items()}
        received = Received(request.raw_path, headers, await request.content.read())
        self.requests.append(received)
        outcome = self.handler(received)
        if inspect.isawaitable(outcome):
            outcome = await outcome
        if outcome is DROP:
            request.transport.abort()
            return web.Response()
        if not isinstance(outcome, Respond):
            outcome = Respond(200, outcome)
        if isinstance(outcome.body, bytes):
            return web.Response(status=outcome.status, body=outcome.body, headers=outcome.headers)
        return web.json_response(outcome.body, status=outcome.status, headers=outcome.headers)

    def close(self):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
