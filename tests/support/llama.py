"""Starting the third-party servers that the live tests talk to."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

STARTUP_S = 180
INSTRUCTIONS = """
The live tests need llama.cpp's server and a small GGUF chat model, such as SmolLM2-135M-Instruct.
  1. Install llama.cpp (conda-forge and Homebrew have it). Put llama-server on PATH, or its path in LLAMA_SERVER.
  2. Run: make test-live LLAMA_MODEL=path/to/model.gguf
"""


@contextmanager
def listening(command, ready_path, log, env=None):
    """Runs a server that takes --host and --port, and gives its address once `ready_path` answers."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    url, command = f"http://127.0.0.1:{port}", [*command, "--host", "127.0.0.1", "--port", str(port)]
    with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output, env=env) as server:
        try:
            deadline = time.monotonic() + STARTUP_S
            while not _answers(url + ready_path):
                if server.poll() is not None or time.monotonic() > deadline:
                    pytest.fail(f"{command[0]} did not start:\n{log.read_text(errors='replace')[-2000:]}", False)
                time.sleep(0.2)
            yield url
        finally:
            server.terminate()


def _answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False).is_success
    return False


@contextmanager
def llama_server(folder, *options):
    """The base URL, ending in /v1, of a model called "smol"."""
    program, model = os.environ.get("LLAMA_SERVER") or "llama-server", os.environ.get("LLAMA_MODEL")
    if not shutil.which(program):
        pytest.fail(f"{program} was not found.{INSTRUCTIONS}", False)
    if not model or not Path(model).is_file():
        pytest.fail(f"LLAMA_MODEL {f'names no file: {model}' if model else 'is not set'}.{INSTRUCTIONS}", False)
    command = [program, "--model", model, "--alias", "smol", "--ctx-size", "4096", "--offline", *options]
    with listening(command, "/health", folder / "llama-server.log") as url:
        yield f"{url}/v1"
