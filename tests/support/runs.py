"""A small study to put through the real engine, over loopback or in simulated time."""

import asyncio
import inspect
import json
import random
import subprocess
import time
from collections import Counter
from contextlib import contextmanager

import anyio

from benchmarks.simulation import JumpingLoop
from prober.run.engine import run_study
from prober.run.launch import run_blocking
from prober.run.options import RunOptions
from prober.scorer.score import score_run
from prober.study.load import load_study
from tests.support.commands import PROBER, read_jsonl, write_jsonl, write_toml

TOPICS = ["refund", "delivery", "login"]
TOPIC = {"type": "choice", "instructions": "Which desk?", "criteria": {name: f"About {name}" for name in TOPICS}}


def topic_of(number, *, right=True):
    return TOPICS[(number + (not right)) % 3]


def reply(number, *, right=True, model="m-1", **answers):
    choice = topic_of(number, right=right)
    shares = {name: 0.9 if name == choice else 0.05 for name in TOPICS}
    topic = {"type": "choice", "choice": choice, "confidence": 0.85, "probabilities": shares}
    return {"model": model, "usage": {"input_tokens": 400, "output_tokens": 10}, "answers": {"topic": topic, **answers}}


class Desk:
    """Change `tables`, `rows` or `script` freely: each run writes the files afresh.

    script(number, model) returns what tests.support.server sends, or None for the right answer.
    """

    def __init__(self, home, serve):
        self.home, self.out, self.path = home, home / "out", home / "study.toml"
        self.script, self.sent = lambda number, model: None, []
        self.answers = {}  # what a chat target says besides the topic
        self.server = serve(self._handle)
        self.tables = {
            "name": "desk",
            "samples": {"state": ["text", "number"]},
            "sources": {"main": {"path": "samples.jsonl"}},
            "questions": {"topic": dict(TOPIC)},
            "targets": {},
        }
        self.target = self.add("a", model="m-1")
        self.resize(12)

    def resize(self, count):
        self.rows = [
            {"id": f"s{n}", "number": n, "text": f"ticket\u2028{n}", "topic": topic_of(n)} for n in range(count)
        ]

    def add(self, name, **keys):
        self.tables["targets"][name] = {"kind": "systemone", "base_url": self.server.url, "model": f"{name}-1", **keys}
        return self.tables["targets"][name]

    def write(self):
        write_jsonl(self.home / "samples.jsonl", self.rows)
        return write_toml(self.path, self.tables)

    def order(self):
        return [sample.state["number"] for sample in load_study(self.write()).samples]

    def run(self, **options):
        self.sent.clear()
        return run_blocking(load_study(self.write()), RunOptions(**{"out": self.out} | options))

    def asked(self):
        """How many requests each model got in the latest run."""
        return Counter(model for model, _ in self.sent)

    def trials(self, folder=None):
        return read_jsonl((folder or self.out) / "trials.jsonl")

    def unavailable(self):
        return {int(t["sample"][1:]): t for t in self.trials() if t["status"] == "unavailable"}

    def events(self, name):
        return [event for event in read_jsonl(self.out / "log.jsonl") if event["event"] == name]

    def score(self):
        return score_run(self.out)

    def files_holding(self, text):
        return [path.name for path in self.out.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]

    @contextmanager
    def started(self, *flags, **options):
        """The real command, running."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        with subprocess.Popen([*PROBER, "run", self.write(), *flags], cwd=self.home, **pipes | options) as process:
            try:
                yield process
            finally:
                process.kill()

    def simulate(self, targets, **options):
        """Run in simulated time. Each target is a table whose `script(number, now)` may return an HTTP status."""
        tables = {name: t if "kind" in t else self._simulated(name, **t) for name, t in targets.items()}
        study = load_study(write_toml(self.write(), self.tables | {"targets": {}}), tables)
        self.sent.clear()
        self.times = []
        random.seed(0)  # the backoff's jitter
        with asyncio.Runner(loop_factory=_LoopWithoutThreads) as runner:
            result = runner.run(run_study(study, RunOptions(**{"out": self.out} | options)))
            self.seconds = runner.get_loop().time()
        return result

    def _simulated(self, name, script=lambda *_: None, latency=0.2, right=lambda number: True, **keys):
        async def function(state):
            number, now = state["number"], anyio.current_time()
            self.sent.append((name, number))
            self.times.append(now)
            status = script(number, now)
            await anyio.sleep(1e6 if status == "hang" else 0.01 if status else latency)
            if status:
                raise _StatusError(status)
            return {"answers": {"topic": topic_of(number, right=right(number))}, "input_tokens": 400}

        return {"kind": "function", "function": function, "context": "none", **keys}

    async def _handle(self, request):
        chat, model = request.json.get("messages"), request.json["model"]
        number = (json.loads(chat[-1]["content"]) if chat else request.json["state"])["number"]
        self.sent.append((model, number))
        outcome = self.script(number, model)
        outcome = await outcome if inspect.isawaitable(outcome) else outcome
        if chat and not outcome:
            message = {"role": "assistant", "content": json.dumps({"topic": topic_of(number), **self.answers})}
            return {"model": model, "choices": [{"message": message, "finish_reason": "stop"}]}
        return outcome or reply(number, model=model)


class _StatusError(Exception):
    def __init__(self, status):
        self.status_code = status


class _LoopWithoutThreads(JumpingLoop):
    """The clock would run away while a thread worked. All that the engine gives a thread is a flush to disk."""

    def run_in_executor(self, *_):
        (done := self.create_future()).set_result(None)
        return done


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
