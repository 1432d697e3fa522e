"""Relays that share a PostgreSQL database, its outages, and its password."""

import logging
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest

from relay import errors
from relay.server.location import locate
from tests.support.chains import Person, branch, head, write
from tests.support.machine import eventually
from tests.support.postgres import PASSWORD, query
from tests.support.relays import Site, await_polls, fails, relay_process, scrape

owner = Person("owner")


@pytest.fixture
def database(postgres):
    return postgres.new_database()


@pytest.mark.parametrize("is_heard", [True, False], ids=["notified", "notification lost"])
def test_a_poll_at_one_relay_ends_with_a_write_at_another(database, monkeypatch, is_heard):
    monkeypatch.setattr("relay.server.postgres.RETRY_SECONDS", 1)
    with (
        Site(None, database) as here,
        Site(None, database, metrics=("127.0.0.1", 0)) as there,
        ThreadPoolExecutor() as threads,
    ):
        chain, metrics = owner.pool(), there.relay.metrics_url
        client, pool = here.upload(chain, owner.laptop), chain.roster.pool
        poll = threads.submit(there.client(owner.kit).entries, pool, head(chain), 30)
        await_polls(metrics, 1)
        if not is_heard:
            cut = """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                     WHERE datname = current_database() AND query LIKE 'LISTEN%'"""
            assert query(database.secret, cut) == [(True,)] * 2
            eventually(lambda: not scrape(metrics)["lorelog_database_up"])
        write(chain, owner.laptop)
        client.append(pool, chain.entries[-1:])
        assert poll.result(15).entries == chain.entries[-1:]


def test_an_outage_is_a_clear_503_and_the_relay_outlives_it(postgres, database, machine, caplog):
    caplog.set_level(logging.DEBUG)
    with Site(None, database, metrics=("127.0.0.1", 0)) as site:
        chain = owner.pool()
        client, more = site.upload(chain, owner.laptop), branch(chain)
        write(more, owner.laptop)
        postgres.crash()
        try:
            with fails("database_down", errors.Unreachable):
                client.append(chain.roster.pool, more.entries)
            with pytest.raises(HTTPError) as caught:
                urlopen(f"{site.relay.url}/healthz")
            assert (caught.value.status, caught.value.headers["Retry-After"]) == (503, "5")
            assert scrape(site.relay.metrics_url)["lorelog_database_up"] == 0
            error = machine.error("relay", "accounts", "--database", database.secret)
            assert error["code"] == "database_down" and str(database) in error["message"]
        finally:
            postgres.start()
        assert client.append(chain.roster.pool, more.entries) == head(more)
        eventually(lambda: "the database is back" in caplog.text)
    assert caplog.text.count("Cannot use") == 1 and PASSWORD not in caplog.text


def test_a_url_that_does_not_work_is_explained_without_its_password(postgres, database, machine):
    for url, cause in [
        (database.secret.replace(PASSWORD, f"{PASSWORD}%21"), "does not accept"),
        (postgres.url("absent"), "no such database"),
        (f"{database.secret}?colour=red", "options"),
        (f"{database.secret}?sslmode=sometimes", "options"),
        (f"{database.secret}?default_transaction_read_only=on", "read-only"),
    ]:
        status, out, err = machine.cli("relay", "token", "--out", "token", "--database", url)
        assert status == 1 and cause in err and "`ps`" in err
        assert PASSWORD not in out + err


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("POSTGRES://me:p%40ss@db:5432/relay", "postgresql://me@db:5432/relay"),
        ("postgresql://a,b/relay?password=pass&user=me", "postgresql://a,b/relay?user=me"),
        ("postgresql:///relay?host=/run&sslpassword=pass", "postgresql:///relay?host=/run"),
    ],
)
def test_a_url_is_shown_without_its_secrets(url, shown):
    assert (f"{locate(url)}", locate(url).has_password) == (shown, True)


def test_a_url_in_a_file_serves_and_its_password_shows_nowhere(database, machine):
    machine.configure(remote_database_file="url", log_level="debug")
    (machine.paths.config_file.parent / "url").write_text(f"{database.secret}\r\n", "utf-16")
    with relay_process("--metrics", "127.0.0.1:0", "--catch-up") as (process, started):
        assert started["database"] == str(database)
        assert scrape(started["metrics"])["lorelog_catch_up"] == 1
        assert machine("relay", "catch-up")["catch_up"]
        process.send_signal(signal.SIGTERM)
        printed = b"".join(process.communicate(timeout=20)).decode()
    assert process.returncode == 0 and "catching up" in printed
    unit = machine("serve", "install", "--dry-run")
    assert PASSWORD not in f"{started}{printed}{unit}{machine('config')}"


def test_a_url_in_the_wrong_place_is_refused_and_not_repeated(machine):
    url = f"postgresql://me:{PASSWORD}@127.0.0.1/relay"
    (file := machine.home / "url").write_text(url.replace("://", "//"))
    for named in (url, str(file)):
        machine.configure(remote_database_file=named)
        error = machine.error("relay", "accounts")
        assert error["code"] == "invalid_config" and PASSWORD not in str(error)


def test_a_unit_takes_a_url_but_no_password_and_no_catch_up(machine):
    install, url = ("serve", "install", "--dry-run"), "postgresql://me@db/relay?sslmode=require"
    assert url in machine(*install, "--database", url)["command"]
    error = machine.error(*install, "--database", f"{url}&password={PASSWORD}")
    assert error["code"] == "password_in_url" and PASSWORD not in str(error)
    assert machine(*install, "--catch-up", status=2)["error"]["code"] == "usage"


def test_without_the_extra_each_command_names_it(machine, monkeypatch):
    monkeypatch.setitem(sys.modules, "asyncpg", None)
    for words in (["relay", "accounts"], ["relay", "move"], ["serve", "install"]):
        error = machine.error(*words, "--database", "postgresql://127.0.0.1/relay", "--yes")
        assert error["code"] == "missing_extra"
