import os
import re
import shutil

import pytest
from hypothesis import HealthCheck, settings

from tests.support.server import Server

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("fuzz", settings.get_profile("seeded"), derandomize=False, max_examples=3000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))

AMBIENT = re.compile(
    r"(?i)API_KEY|BASE_URL|_PROXY$|^(TYPESAFE|INCUMBENT|OPENAI|ANTHROPIC|CLAUDE|CODEX)|COLOR$|^PROBER_|^XDG_"
)


@pytest.fixture(autouse=True)
def sealed_environment(tmp_path_factory, monkeypatch):
    """No test sees the machine's keys, endpoints or home folder."""
    for name in [name for name in os.environ if AMBIENT.search(name)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))


@pytest.fixture
def serve():
    """serve(handler) starts a loopback server that lives as long as the test."""
    servers = []

    def start(handler, **options):
        servers.append(Server(handler, **options))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    found = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    assert found, "put chromium on PATH, or set CHROMIUM"
    quiet = "--disable-background-networking --disable-component-update --disable-sync --no-first-run --disable-quic"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=quiet.split())
