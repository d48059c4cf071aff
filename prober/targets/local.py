"""A baseline trained at start and served on loopback, in a process of its own so that it never stalls the run."""

import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile

import anyio
import orjson
from anyio.abc import Process
from anyio.streams.buffered import BufferedByteReceiveStream

import prober
from prober.baseline.examples import check_trainable, examples_digest, model_name
from prober.study.study import Study
from prober.study.targets import LocalTarget
from prober.targets.base import Failure, Fault, Reply, Request, Target
from prober.targets.http.systemone import open_systemone
from prober.targets.registry import Prepared, spec_of
from prober.wording import say

EXAMPLES_A_WRITE = 200
# More threads would take the cores that other targets are timed on, and make sums depend on the machine.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def prepare(study: Study, name: str) -> Prepared:
    examples, method = study.examples.get(name, []), _method(study, name)
    check_trainable(study.path, name, study.spec.questions, examples)
    return Prepared(model=model_name(method), identity={"method": method, "examples": examples_digest(examples)})


@asynccontextmanager
async def connect(study: Study, name: str) -> AsyncIterator[Target]:
    with TemporaryFile() as errors:
        process = await anyio.open_process(
            [sys.executable, "-m", "prober.baseline.worker"],
            stderr=errors,
            cwd=Path(prober.__file__).parents[1],  # -m imports from here, so the user's files shadow nothing
            env=os.environ | ONE_THREAD,
            start_new_session=True,  # Ctrl-C is the run's to handle
        )
        try:
            try:
                url = await _train(process, study, name)
            except (anyio.BrokenResourceError, anyio.IncompleteRead, ConnectionError) as error:
                await process.wait()
                errors.seek(0)
                raise _ended(process, errors.read().decode(errors="replace")) from error
            async with open_systemone(url, model_name(_method(study, name))) as client:
                yield _Local(client, process)
        finally:
            with anyio.CancelScope(shield=True):
                with suppress(ProcessLookupError):
                    process.kill()
                await process.aclose()


class _Local:
    def __init__(self, client: Target, process: Process) -> None:
        self._client, self._process = client, process

    async def answer(self, request: Request) -> Reply:
        if self._process.returncode is not None:  # not an outage: waiting would not bring it back
            raise _ended(self._process)
        reply = await self._client.answer(request)
        reply.usage = None  # the protocol's zeros are no measure of what it costs to run
        return reply


def _method(study: Study, name: str) -> str:
    return spec_of(study, name, LocalTarget).method


async def _train(process: Process, study: Study, name: str) -> str:
    """Hand the worker its job, and wait for its URL."""
    assert process.stdin and process.stdout
    examples = study.examples[name]
    questions = {key: question.model_dump(mode="json") for key, question in study.spec.questions.items()}
    job = {"method": _method(study, name), "questions": questions, "examples": len(examples)}
    await process.stdin.send(orjson.dumps(job) + b"\n")
    for start in range(0, len(examples), EXAMPLES_A_WRITE):
        batch = examples[start : start + EXAMPLES_A_WRITE]
        await process.stdin.send(b"".join(orjson.dumps((row.state, row.labels)) + b"\n" for row in batch))
    return (await BufferedByteReceiveStream(process.stdout).receive_until(b"\n", 1000)).decode().strip()


def _ended(process: Process, errors: str = "") -> Failure:
    last_line = errors.strip().rpartition("\n")[2]
    detail = say("baseline.ended", status=process.returncode, last_line=last_line)
    return Failure(Fault.ACCOUNT, "baseline_ended", detail)
