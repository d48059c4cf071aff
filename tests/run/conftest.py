import pytest

from tests.support.runs import Desk


@pytest.fixture
def desk(tmp_path, serve, monkeypatch):
    """A study of 12 samples, and a server that answers it rightly until a test scripts it."""
    monkeypatch.chdir(tmp_path)
    return Desk(tmp_path, serve)
