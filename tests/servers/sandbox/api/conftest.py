import pytest

from tests.servers.sandbox.api.serving import bare_server


@pytest.fixture
def http():
    with bare_server() as client:
        yield client
