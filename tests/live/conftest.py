import pytest

from tests.support.llama import llama_server


@pytest.fixture(scope="session")
def llama_url(tmp_path_factory):
    with llama_server(tmp_path_factory.mktemp("llama")) as url:
        yield url
