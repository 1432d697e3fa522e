import pytest

from identity import keyfile
from relay.server.certificates import make_certificate
from tests.support.devices import Household
from tests.support.relays import Site
from tests.support.secret_service import secret_service  # noqa: F401 - a fixture


@pytest.fixture(autouse=True)
def cheap_passphrases(monkeypatch):
    """A key file carries its own parameters, so other processes open these quickly too."""
    monkeypatch.setattr(keyfile, "PASSES", 1)
    monkeypatch.setattr(keyfile, "MEMORY_KIB", 64)


@pytest.fixture
def house(quick_folder):
    with Household(quick_folder) as house:
        yield house


@pytest.fixture
def laptop(house):
    return house.laptop


@pytest.fixture
def desktop(house):
    return house.pair("desktop")


@pytest.fixture
def site(house):
    def site(name, tls=False):
        (folder := house.folder / name).mkdir()
        files = (folder / "relay.crt", folder / "relay.key")
        if tls:
            make_certificate(*files)
        return house.enter_context(Site(folder, **{"tls": files} if tls else {}))

    return site
