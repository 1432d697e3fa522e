"""Opening a database of another version, and moving one from SQLite to PostgreSQL."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from identity.batch import Batch
from ledger.database import Database
from relay.server import postgres_copy, schema
from relay.server.database import run_on
from relay.server.tokens import issue_token
from tests.support.chains import NEVER, Person, head, replay, seed, write
from tests.support.postgres import query
from tests.support.relays import Site, fails, pull, rows

owner, guest = Person("owner"), Person("guest")


@pytest.fixture
def version_1(tmp_path):
    """An account with two pools; an erased, a kept and a missing payload; two tokens."""
    (folder := tmp_path / "old").mkdir()
    return Path(shutil.copy(Path(__file__).with_name("golden") / "version-1.db", folder))


def execute(database, sql):
    """Behind the back of the drivers, which would migrate it."""
    if not isinstance(database, Path):
        return query(database.secret, sql)
    with closing(Database(database)) as opened:
        return opened.execute(sql)


def everything(database):
    return {name: sorted(rows(database, f"SELECT * FROM {name}")) for name in schema.TABLES}


def move(machine, source, target, status=0):
    return machine("relay", "move", "--from", source, "--to", target.secret, "-y", status=status)


def test_a_file_of_version_1_serves_on_as_it_is_or_moved(machine, version_1, new_database):
    pools = [id for (id,) in execute(version_1, "SELECT id FROM pools ORDER BY rowid")]
    stored = execute(version_1, "SELECT entry, signature, payload FROM entries ORDER BY rowid")
    if isinstance(database := new_database(), Path):
        database = version_1
    else:
        move(machine, version_1, database)
    with Site(None, database) as site:
        client = site.client(owner.laptop)
        personal, team = (pull(client, pool) for pool in pools)
        assert [(it.entry, it.signature, it.payload) for it in personal + team] == stored
        assert client.missing(pools[0]) == [4]
        with fails("payload_erased"):
            client.payload(pools[0], 2)
        more = Batch([*replay(team)][-1], {}, lambda _: None)
        assert client.append(pools[1], [more.rotate(owner.laptop)]) == head(more)
        newcomer, chain = site.client(guest.laptop), guest.pool()
        with fails("used_token"):
            newcomer.enrol(seed("used token"), chain.entries)
        assert newcomer.enrol(seed("unused token"), chain.entries) == head(chain)


@pytest.mark.parametrize("is_new", [True, False], ids=["new", "version 1"])
def test_relays_that_start_at_once_migrate_once(new_database, monkeypatch, is_new):
    database, gate = new_database(), threading.Barrier(6)
    if not is_new:
        with monkeypatch.context() as older:
            older.setattr(schema, "MIGRATIONS", schema.MIGRATIONS[:1])
            older.setattr(schema, "VERSION", 1)
            run_on(database, lambda driver: driver.fault(), create=True)

    def start(_):
        gate.wait()
        return issue_token(database, NEVER, "a column of version 2")

    with ThreadPoolExecutor(gate.parties) as threads:
        tokens = list(threads.map(start, range(gate.parties)))
    assert rows(database, "SELECT count(*) FROM tokens") == [(len(tokens),)]


def test_a_newer_schema_is_refused_by_name_and_left_as_it_is(new_database):
    issue_token(database := new_database(), NEVER)
    change, ask = (
        ("PRAGMA user_version = 99", "PRAGMA user_version")
        if isinstance(database, Path)
        else ("UPDATE lorelog_schema SET version = 99", "SELECT version FROM lorelog_schema")
    )
    execute(database, change)
    with fails("upgrade_needed") as caught:
        Site(None, database, catch_up=True)
    assert f"{database} was" in caught.value.message and "version 99" in caught.value.message
    assert (execute(database, ask), execute(database, "SELECT * FROM modes")) == ([(99,)], [])


def test_another_programs_database_is_left_as_it_is(postgres):
    execute(database := postgres.new_database(), "CREATE TABLE accounts (name text)")
    with fails("not_a_relay_database"):
        Site(None, database)
    tables = execute(database, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    assert tables == [("accounts",)]


def test_a_move_copies_every_row_or_none(machine, postgres, sqlite_site, monkeypatch):
    site, chain, target = sqlite_site, owner.pool(), postgres.new_database()
    for number in range(300):
        write(chain, owner.laptop, str(number))
    client, source = site.upload(chain, owner.laptop), site.database
    machine("relay", "accounts", "suspend", chain.roster.pool.hex(), "--database", source)
    machine("relay", "catch-up", "on", "--database", source)
    assert move(machine, source, target, 1)["error"]["code"] == "relay_running"
    site.relay.stop()
    before = everything(source)

    def cut_short(database, table, *columns, whole=postgres_copy._rows):
        yield from whole(database, table, *columns)
        if table == "entries":
            raise ConnectionResetError

    with monkeypatch.context() as broken:
        broken.setattr(postgres_copy, "_rows", cut_short)
        assert move(machine, source, target, 1)["error"]["code"] == "database_down"
    assert move(machine, source, target)["copied"] == {k: len(v) for k, v in before.items()}
    assert move(machine, source, target, 1)["error"]["code"] == "not_empty"
    assert everything(target) == everything(source) == before
    site.restart_on(target)
    assert pull(client, chain.roster.pool) == chain.entries
