import pytest

from tests.support.teams import Office
from tests.sync.conftest import cheap_passphrases  # noqa: F401 - a fixture


@pytest.fixture
def office(quick_folder):
    with Office(quick_folder) as office:
        yield office


@pytest.fixture
def ana(office):
    return office.ana


@pytest.fixture
def ben(office):
    return office.admit("ben")


@pytest.fixture
def cleo(office):
    return office.admit("cleo")
