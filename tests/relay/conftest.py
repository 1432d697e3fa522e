import pytest

from tests.support.relays import Site


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path / "relay") as site:
        yield site
