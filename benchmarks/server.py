"""A loopback stand-in for a model API. It enforces limits and counts what it saw; its answers are arbitrary."""

import asyncio
import math
import random
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from multiprocessing import get_context
from multiprocessing.connection import Connection
from typing import Any, cast

import orjson

from benchmarks.allowance import Allowance

MODEL = "jev-1.13.0"
VARIANTS = 251  # replies rendered for each set of questions, so that answering is a look-up

Shape = tuple[tuple[str, tuple[str, ...]], ...]  # each question's name and options; a Noul has none


@dataclass(frozen=True)
class Conditions:
    limit: Allowance | None = None
    counts_tokens: bool = False  # else the limit counts requests
    median_s: float = 0.001
    spread: float = 0.3  # of the log-normal service time
    stray_share: float = 0  # of requests, which get a 429 by chance
    retry_after: bool = True


@dataclass
class Tally:
    """Times are those of time.time(), which other processes share."""

    first_request: float | None = None
    last_reply: float = 0
    answered: int = 0
    throttled: int = 0
    spent: int = 0  # in the limit's unit

    @property
    def span_s(self) -> float:
        if self.first_request is None or not self.answered:
            raise RuntimeError("the server answered no request")
        return self.last_reply - self.first_request


@dataclass(frozen=True)
class Server:
    url: str
    _pipe: Connection

    def tally(self) -> Tally:
        """What happened since the last call."""
        self._pipe.send(None)
        return cast(Tally, self._pipe.recv())


@contextmanager
def serving(conditions: Conditions) -> Iterator[Server]:
    context = get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_main, args=(conditions, theirs), daemon=True)
    process.start()
    theirs.close()
    try:
        yield Server(ours.recv(), ours)
    finally:
        process.kill()
        process.join()


def _main(conditions: Conditions, pipe: Connection) -> None:
    import uvloop  # here, to keep the measuring process small

    async def serve() -> None:
        loop, model = asyncio.get_running_loop(), _Model(conditions)
        listener = await loop.create_server(lambda: _Link(model), "127.0.0.1", 0, backlog=1024)
        pipe.send(f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}")
        while True:
            await asyncio.to_thread(pipe.recv)  # EOFError ends a server whose parent was killed
            pipe.send(model.tally)
            model.tally = Tally()

    uvloop.run(serve())


class _Link(asyncio.Protocol):
    """Just enough HTTP/1.1 for these clients: a framework would be slower than the fastest of them."""

    def __init__(self, model: "_Model") -> None:
        self._model, self._received = model, b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._received += data
        head, ended, body = self._received.partition(b"\r\n\r\n")
        if ended and len(body) >= int(head.lower().partition(b"content-length:")[2].partition(b"\r")[0]):
            self._received = b""
            self._model.take(self, orjson.loads(body))

    def reply(self, status: bytes, body: bytes, headers: bytes = b"") -> None:
        if not self._transport.is_closing():
            head = b"HTTP/1.1 %b\r\ncontent-type: application/json\r\ncontent-length: %d\r\n" % (status, len(body))
            self._transport.write(head + headers + b"\r\n" + body)


class _Model:
    def __init__(self, conditions: Conditions) -> None:
        self._conditions, self._random, self.tally = conditions, random.Random(0), Tally()
        self._later = asyncio.get_running_loop().call_later

    def take(self, link: _Link, request: dict[str, Any]) -> None:
        conditions, now = self._conditions, time.time()
        self.tally.first_request = self.tally.first_request or now
        canonical = orjson.dumps(request)  # so that a client's way of escaping text costs it no tokens
        tokens = 250 + len(canonical) // 3
        amount = tokens if conditions.counts_tokens else 1
        if conditions.stray_share and self._random.random() < conditions.stray_share:
            link.reply(b"429 Too Many Requests", b'{"detail":"Slow down"}')
            return
        if conditions.limit and (wait := conditions.limit.take(now - self.tally.first_request, amount)):
            self.tally.throttled += 1
            hint = b"retry-after: %d\r\n" % math.ceil(wait) if conditions.retry_after else b""
            link.reply(b"429 Too Many Requests", b'{"detail":"Rate limit exceeded"}', hint)
            return
        body = (_chat if "messages" in request else _systemone)(request, zlib.crc32(canonical), tokens)
        # Where it decides the result, a sample takes the same time whichever client asks.
        draw = random.Random(orjson.dumps(request["state"])) if conditions.median_s >= 1 else self._random
        seconds = conditions.median_s * min(10, draw.lognormvariate(0, conditions.spread))
        self._later(seconds, self._answer, link, body, amount)

    def _answer(self, link: _Link, body: bytes, amount: int) -> None:
        link.reply(b"200 OK", body)
        self.tally.answered += 1
        self.tally.spent += amount
        self.tally.last_reply = time.time()


def _systemone(request: dict[str, Any], seed: int, tokens: int) -> bytes:
    questions = request["questions"].items()
    shape = tuple((name, tuple(q["criteria"]) if q["type"] == "choice" else ()) for name, q in questions)
    usage = b'{"input_tokens":%d,"output_tokens":30}' % tokens
    return b'{"model":"%b","answers":%b,"usage":%b}' % (MODEL.encode(), _answers(shape, seed % VARIANTS), usage)


@cache
def _answers(shape: Shape, variant: int) -> bytes:
    draw = random.Random(variant)

    def answer(options: tuple[str, ...]) -> dict[str, Any]:
        if not options:
            return {"type": "noul", "noul": round(draw.random(), 2)}
        choice, top = draw.choice(options), round(draw.uniform(0.55, 1), 2)
        probabilities = dict.fromkeys(options, round((1 - top) / (len(options) - 1), 4)) | {choice: top}
        return {"type": "choice", "choice": choice, "confidence": round(2 * top - 1, 2), "probabilities": probabilities}

    return orjson.dumps({name: answer(options) for name, options in shape})


def _chat(request: dict[str, Any], seed: int, tokens: int) -> bytes:
    draw = random.Random(seed)
    text = "".join(map(chr, draw.choices(range(0x4E00, 0x6000), k=draw.randint(5, 40))))
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}
    usage = {"prompt_tokens": tokens, "completion_tokens": len(text)}
    return orjson.dumps({"model": request["model"], "choices": [choice], "usage": usage})
