import pytest

from tests.support.models import ModelServer


@pytest.fixture
def model(machine):
    """A scripted server, chosen as the machine's provider."""
    server = ModelServer().start()
    server.choose_on(machine)
    yield server
    server.stop()
