"""`relay backup` and `relay restore`, from and to both databases."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from identity.entries import Erase
from ledger.database import Database
from relay.server import postgres_copy, schema
from relay.server.tokens import issue_token
from tests.support.chains import NEVER, Person, branch, write
from tests.support.devices import Household, settle
from tests.support.relays import Site, fails, pull, relay_process, rows

owner = Person("owner")


@pytest.fixture
def relay(machine):
    def run(database, *words, status=0):
        named = getattr(database, "secret", database)
        return machine("relay", *words, "--database", named, status=status)

    return run


@pytest.fixture
def file(tmp_path):
    return tmp_path / "it's a backup.db"


def stored(database):
    tables = set(schema.TABLES) - {"modes"}
    return {name: sorted(rows(database, f"SELECT * FROM {name}")) for name in tables}


def test_a_running_relays_backup_is_restored_whole_in_either_database(relay, site, postgres, file):
    chain = owner.pool()
    events = [write(chain, owner.laptop, str(number)) for number in range(300)]
    client, erased = site.upload(chain, owner.laptop), chain.entries[2].payload
    client.append(chain.roster.pool, [chain.add(owner.laptop, Erase((events[0],)))])
    relay(site.database, "accounts", "suspend", chain.roster.pool.hex())
    assert relay(site.database, "backup", "--out", file)["copied"]["entries"] == len(chain.entries)
    before = file.read_bytes()
    assert erased not in before and chain.entries[3].payload in before
    assert file.stat().st_mode & 0o777 == 0o600 and not client.hello().catch_up
    assert relay(site.database, "backup", "--out", file, status=1)["error"]["code"] == "exists"
    for target in (file.with_name("new") / "relay.db", postgres.new_database()):
        relay(target, "restore", file)
        assert stored(target) == stored(site.database)
        assert relay(target, "catch-up")["catch_up"]
    assert file.read_bytes() == before
    assert [*file.parent.glob("*backup*")] == [file]


def test_a_backup_during_writes_is_of_one_moment(relay, site, file):
    chain, done = owner.pool(), threading.Event()
    client = site.upload(chain, owner.laptop)

    def keep_writing():
        while not done.is_set():
            write(chain, owner.laptop, str(len(chain.entries)))
            client.append(chain.roster.pool, chain.entries[-1:])

    with ThreadPoolExecutor() as threads:
        writer = threads.submit(keep_writing)
        try:
            copies = [file.with_name(f"copy-{number}") for number in range(12)]
            counts = [relay(site.database, "backup", "--out", it)["copied"] for it in copies]
        finally:
            done.set()
        writer.result()
    assert counts[0]["entries"] < counts[-1]["entries"]
    for copy, count in zip(copies, counts, strict=True):
        assert rows(copy, "SELECT seq + 1 FROM pools") == [(count["entries"],)]


def test_a_device_that_is_behind_cannot_fork_a_restored_relay(relay, new_database, file, tmp_path):
    database = new_database()
    with Household(tmp_path, database=database) as house:
        laptop, desktop = house.laptop, house.pair("desktop")
        relay(database, "backup", "--out", file)
        laptop.save("After the backup")
        laptop.sync()
        house.site.relay.stop()
        relay(database, "restore", file, "--replace")
        house.site.start()
        desktop.save("From the one that is behind")
        assert desktop.error("sync", "now")["code"] == "catching_up"
        laptop.sync()
        relay(database, "catch-up", "off")
        settle(desktop, laptop)
        assert laptop.view() == desktop.view() and len(laptop.view()) == 2


def test_a_restore_replaces_only_a_stopped_relay_and_only_when_asked(relay, site, file):
    relay(site.database, "backup", "--out", file)
    site.upload(owner.pool(), owner.laptop)
    before, restore = stored(site.database), (site.database, "restore", file)
    assert relay(*restore, "--replace", status=1)["error"]["code"] == "relay_running"
    site.relay.stop()
    error = relay(*restore, status=1)["error"]
    assert error["code"] == "not_empty" and "--replace" in error["hint"]
    assert stored(site.database) == before and not relay(site.database, "catch-up")["catch_up"]
    relay(*restore, "--replace")
    assert not any(stored(site.database).values())


def test_a_file_that_is_no_whole_backup_changes_nothing(relay, site, machine, file):
    chain = owner.pool()
    write(chain, owner.laptop, "x" * 100_000)
    site.upload(chain, owner.laptop)
    relay(site.database, "backup", "--out", file)
    site.relay.stop()
    machine.save("It makes a ledger")
    whole, before = file.read_bytes(), stored(site.database)
    middle = len(whole) // 4096 * 3 // 4 * 4096
    for content, code in [
        (b"", "not_a_relay_database"),
        (b"PGDMP" * 999, "not_a_relay_database"),
        (machine.paths.ledger.read_bytes(), "not_a_relay_database"),
        (whole[:-4096], "not_a_relay_database"),
        (whole[:middle] + bytes(4096) + whole[middle + 4096 :], "not_a_relay_database"),
        (whole[:63] + b"\x63" + whole[64:], "upgrade_needed"),
    ]:
        file.write_bytes(content)
        error = relay(site.database, "restore", file, "--replace", status=1)["error"]
        assert error["code"] == code and str(file) in error["message"]
    assert relay(site.database, "restore", "absent", status=1)["error"]["code"] == "not_found"
    assert stored(site.database) == before


def test_a_restore_that_is_cut_short_leaves_what_was_there(relay, postgres, file, monkeypatch):
    issue_token(database := postgres.new_database(), NEVER)
    relay(database, "backup", "--out", file)
    issue_token(database, NEVER)
    before = stored(database)

    def cut_short(source, table, *columns, whole=postgres_copy._rows):
        yield from whole(source, table, *columns)
        if table == "entries":
            raise ConnectionResetError

    monkeypatch.setattr(postgres_copy, "_rows", cut_short)
    error = relay(database, "restore", file, "--replace", status=1)["error"]
    assert error["code"] == "database_down" and stored(database) == before


def test_a_backup_before_an_upgrade_migrates_nothing(relay, new_database, file, monkeypatch):
    issue_token(database := new_database(), NEVER)
    before = stored(database)
    with monkeypatch.context() as newer:
        newer.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, "ALTER TABLE tokens ADD x TEXT"))
        newer.setattr(schema, "VERSION", schema.VERSION + 1)
        relay(database, "backup", "--out", file)
        relay(restored := new_database(), "restore", file)
        assert rows(restored, "SELECT x FROM tokens") == [(None,)]
    assert stored(database) == stored(file) == before


def test_a_backup_that_is_copied_into_place_catches_up_too(relay, sqlite_site, file):
    chain = owner.pool()
    sqlite_site.upload(chain, owner.laptop)
    relay(sqlite_site.database, "backup", "--out", file)
    with Site(None, copy := Path(shutil.copy(file, "relay.db"))) as site:
        client = site.client(owner.laptop)
        assert pull(client, chain.roster.pool) == chain.entries
        write(more := branch(chain), owner.laptop)
        with fails("catching_up"):
            client.append(chain.roster.pool, more.entries)
        assert relay(copy.absolute(), "restore", file, status=1)["error"]["code"] == "relay_running"


def test_a_copy_by_sqlite_itself_is_restored_into_catch_up(relay, sqlite_site, file):
    sqlite_site.upload(owner.pool(), owner.laptop)
    with closing(Database(sqlite_site.database)) as live, closing(Database(file)) as copy:
        live.copy_to(copy)
    relay(target := file.with_name("restored.db"), "restore", file)
    assert stored(target) == stored(sqlite_site.database) and relay(target, "catch-up")["catch_up"]


def test_the_default_database_is_not_taken_for_that_of_a_relay_that_uses_another(machine, file):
    with relay_process("--database", machine.paths.data / "relay.db"):
        machine("relay", "backup", "--out", file)
    with relay_process("--database", "moved.db") as (_, started):
        for words in (("backup", "--out", "copy"), ("restore", file, "--replace")):
            error = machine.error("relay", *words)
            assert error["code"] == "ambiguous_database" and started["database"] in error["message"]
