import pytest

from tests.real_agents.machine import started


@pytest.fixture
def machine(tmp_path):
    with started(tmp_path) as machine:
        yield machine
