import json
import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import httpx
import pytest
from typesafe_sdk import TypeSafeClient

from prober.baseline.standalone import serve_study
from prober.errors import ProberError
from tests.support.commands import PROBER
from tests.support.tickets import QUESTIONS, write_study

KEY = "made-up-key"
ENVIRONMENT = {"PATH": os.defpath, "BASELINE_KEY": KEY}


@contextmanager
def served(folder, *options):
    command = [*PROBER, "serve", str(write_study(folder)), "--port", "0", *options]
    with subprocess.Popen(
        command, env=ENVIRONMENT, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline())[0]
            server.send_signal(signal.SIGINT)
            output = "".join(server.communicate(timeout=60))
            assert server.returncode == 130 and "Traceback" not in output and KEY not in output
        finally:
            server.kill()


@pytest.fixture(scope="module")
def open_url(tmp_path_factory):
    with served(tmp_path_factory.mktemp("open")) as url:
        yield url


@pytest.fixture(scope="module")
def keyed_url(tmp_path_factory):
    with served(tmp_path_factory.mktemp("keyed"), "--target", "nearest", "--key-env", "BASELINE_KEY") as url:
        yield url


def test_the_official_sdk_gets_trained_answers(open_url):
    with TypeSafeClient(api_key=KEY, base_url=open_url) as client:
        reply = client.system_one(state={"text": "包裹还没送到, thanks, lovely, hurry now"}, questions=QUESTIONS)
        listed = client.models.list()
    assert reply.model == listed.models[0].name == "local-baseline-linear"
    assert reply.answers["topic"].choice == "shipping"
    assert reply.answers["mood"].score > 1.5 and reply.answers["urgent"].noul > 0.5


@pytest.mark.parametrize(("server", "options"), [("open_url", []), ("keyed_url", ["--key-env", "BASELINE_KEY"])])
def test_jevcompat_finds_it_conformant(request, tmp_path, server, options):
    report = tmp_path / "report.json"
    command = [sys.executable, "-c", "from jevcompat.cli import main; raise SystemExit(main())", "test"]
    arguments = [request.getfixturevalue(server), "--json", str(report), *options]
    done = subprocess.run([*command, *arguments], env=ENVIRONMENT, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    assert [found["id"] for found in json.loads(report.read_text())["results"] if found["status"] == "fail"] == []


@pytest.mark.parametrize(("sent", "status"), [("", 401), ("Bearer other", 401), (KEY, 401), (f"bearer {KEY}", 200)])
def test_only_the_key_opens_a_keyed_server(keyed_url, sent, status):
    assert httpx.get(f"{keyed_url}/v1/models", headers={"Authorization": sent}).status_code == status


@pytest.mark.parametrize(
    "state", [b"null", b'"\xff"', b'"\\ud800"', b"[" * 5000, b"[%d]" % 10**30], ids=lambda state: repr(state[:8])
)
def test_a_bad_request_is_refused_in_json(open_url, state):
    body = b'{"model": "m", "questions": %b, "state": %b}' % (json.dumps(QUESTIONS).encode(), state)
    response = httpx.post(f"{open_url}/v1/systemone", content=body)
    assert response.status_code in (400, 422) and response.json()["detail"]


def test_a_body_that_cannot_be_unpacked_is_refused(open_url):
    response = httpx.post(f"{open_url}/v1/systemone", content=b"not gzip at all", headers={"Content-Encoding": "gzip"})
    assert response.status_code == 400


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"target": "neerest"}, "did you mean 'nearest'"),
        ({"key_env": "NO_SUCH_VARIABLE"}, "not set"),
        ({"host": ""}, "--host is empty"),
        ({}, "cannot listen on 127.0.0.1"),
    ],
)
def test_a_mistake_or_a_taken_port_is_named(tmp_path, change, cause):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(ProberError, match=cause):
        options = {"target": None, "host": "127.0.0.1", "port": taken.getsockname()[1], "key_env": None}
        serve_study(write_study(tmp_path), tell=print, **options | change)
