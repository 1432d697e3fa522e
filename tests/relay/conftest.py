import itertools
import os
import shutil

import pytest

from tests.support.parts import require
from tests.support.postgres import Postgres, programs
from tests.support.relays import Site


@pytest.fixture(scope="session")
def postgres_server():
    require(programs(), "PostgreSQL's server is not installed.")
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres(postgres_server):
    yield postgres_server
    postgres_server.recycle()


@pytest.fixture(autouse=True)
def no_postgres_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith("PG")]:
        monkeypatch.delenv(name)


@pytest.fixture(params=["sqlite", "postgres"])
def new_database(request, tmp_path):
    """Makes databases of each kind: empty, or copies of one that no relay has open."""
    if request.param == "postgres":
        return request.getfixturevalue("postgres").new_database
    numbers = itertools.count()

    def new_file(copy_of=None):
        path = tmp_path / f"database-{next(numbers)}/relay.db"
        if copy_of:
            shutil.copytree(copy_of.parent, path.parent)
        return path

    return new_file


@pytest.fixture
def site(tmp_path, new_database):
    with Site(tmp_path, new_database()) as site:
        yield site


@pytest.fixture
def sqlite_site(tmp_path):
    with Site(tmp_path / "relay") as site:
        yield site
