import os
import select
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import anyio
import pytest

from prober.errors import InputError
from prober.study.load import load_study
from prober.targets.base import Failure, Fault, Request
from prober.targets.registry import connect, prepare
from tests.support.commands import write_jsonl, write_toml
from tests.support.tickets import QUESTIONS, tickets, write_study


@pytest.fixture
def study(tmp_path):
    return load_study(write_study(tmp_path))


def asking(study, sample):
    return Request(sample.source, sample.id, 1, sample.state, study.spec.questions)


async def test_it_answers_over_loopback_past_any_proxy_and_invents_no_usage(study, serve, monkeypatch):
    proxy = serve(lambda request: {})
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    async with connect(study, "linear") as target:
        for sample in study.samples:
            reply = await target.answer(asking(study, sample))
            assert {name: answer["value"] for name, answer in reply.answers.items()} == sample.labels
    assert (reply.model, reply.usage, reply.tool_calls) == ("local-baseline-linear", None, 0)
    assert not proxy.requests


async def test_it_answers_a_set_of_tags(tmp_path):
    words = {"refund": "money back", "late": "still waiting", "rude": "you idiots"}
    sets = [[tag for bit, tag in enumerate(words) if n >> bit & 1] for n in range(8)]
    rows = [{"text": f"{n} " + " ".join(map(words.get, sets[n % 8])), "about": sets[n % 8]} for n in range(128)]
    write_jsonl(tmp_path / "samples.jsonl", rows[:8])
    write_jsonl(tmp_path / "examples.jsonl", rows[8:])
    tables = {"name": "tags", "samples": {"state": ["text"]}, "sources": {"main": {"path": "samples.jsonl"}}}
    tables["questions"] = {"about": {"type": "tags", "criteria": words | {"unseen": "Never met"}}}
    tables["targets"] = {"linear": {"kind": "local", "examples": "examples.jsonl"}}
    study = load_study(write_toml(tmp_path / "study.toml", tables))
    async with connect(study, "linear") as target:
        for sample in study.samples:
            answer = (await target.answer(asking(study, sample))).answers["about"]
            assert answer["value"] == sample.labels["about"] and 0.5 < answer["confidence"] < 1


def test_its_identity_follows_the_method_and_the_examples_but_not_their_order(tmp_path):
    def identity(examples, name="linear"):
        return prepare(load_study(write_study(tmp_path, examples=examples)), name).identity

    rows = tickets("hi")
    assert identity(rows) == identity(rows[::-1])
    assert identity(rows) != identity(rows, "nearest")
    assert identity(rows) != identity([rows[0] | {"topic": "login"}, *rows[1:]])


def test_a_text_question_is_refused_before_the_run(tmp_path):
    path = write_study(tmp_path, QUESTIONS | {"summary": {"type": "text", "instructions": "Sum up.", "label": False}})
    with pytest.raises(InputError, match=r"targets\.linear.*'summary' is a text question"):
        prepare(load_study(path), "linear")


async def test_a_worker_that_cannot_train_stops_the_target_with_the_cause(study):
    with pytest.raises(Failure) as caught:
        async with connect(replace(study, examples={"nearest": []}), "nearest"):
            pass
    assert caught.value.fault is Fault.ACCOUNT and "ValueError" in caught.value.detail


RUN = """
import anyio, pathlib, sys
from prober.study.load import load_study
from prober.targets.registry import connect

async def main():
    async with connect(load_study(pathlib.Path(sys.argv[1])), "nearest"):
        print(flush=True)
        await anyio.sleep_forever()

anyio.run(main)
"""


@pytest.fixture
def workers(monkeypatch):
    """The processes that are started during the test."""
    started, open_process = [], anyio.open_process

    async def watched(*arguments, **options):
        started.append(await open_process(*arguments, **options))
        return started[-1]

    monkeypatch.setattr(anyio, "open_process", watched)
    return started


async def test_cancelling_during_training_ends_the_worker(study, workers):
    async def start():
        async with connect(study, "linear"):
            await anyio.sleep_forever()

    async with anyio.create_task_group() as group:
        group.start_soon(start)
        while not workers:
            await anyio.sleep(0.01)
        group.cancel_scope.cancel()
    assert workers[0].returncode is not None


async def test_a_worker_that_dies_is_not_waited_for(study, workers):
    async with connect(study, "nearest") as target:
        workers[0].kill()
        await workers[0].wait()
        with pytest.raises(Failure) as caught:
            await target.answer(asking(study, study.samples[0]))
    assert caught.value.fault is Fault.ACCOUNT


@pytest.mark.skipif(sys.platform != "linux", reason="finds the worker through /proc")
def test_the_worker_does_not_outlive_a_killed_run(tmp_path):
    with subprocess.Popen([sys.executable, "-c", RUN, write_study(tmp_path)], stdout=subprocess.PIPE) as run:
        try:
            run.stdout.readline()
            pid = int(Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text())
            worker = os.open(f"/proc/{pid}/fd/1", os.O_RDONLY)  # its output, which is silent until it closes
            assert not select.select([worker], [], [], 0)[0]
        finally:
            run.kill()
    ended = select.select([worker], [], [], 60)[0]
    os.close(worker)
    assert ended
