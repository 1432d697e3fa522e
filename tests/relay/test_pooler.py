"""A relay behind a real PgBouncer."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from relay.server.location import PostgresUrl
from tests.support.chains import Person, head, write
from tests.support.parts import require
from tests.support.postgres import PASSWORD, pgbouncer
from tests.support.relays import Site, await_polls, fails

owner = Person("owner")


@pytest.fixture
def database(postgres):
    require(pgbouncer(), "PgBouncer is not installed.")
    return postgres.new_database()


def test_in_session_mode_a_write_wakes_a_poll_and_a_backup_is_restored(postgres, database, machine):
    with postgres.pooled(database, pool_mode="session") as url:
        with Site(None, url, metrics=("127.0.0.1", 0)) as site, ThreadPoolExecutor() as threads:
            chain = owner.pool()
            client, pool = site.upload(chain, owner.laptop), chain.roster.pool
            poll = threads.submit(site.client(owner.kit).entries, pool, head(chain), 30)
            await_polls(site.relay.metrics_url, 1)
            write(chain, owner.laptop)
            client.append(pool, chain.entries[-1:])
            assert poll.result(15).entries == chain.entries[-1:]
            machine("relay", "backup", "--out", "copy", "--database", url.secret)
        restored = machine("relay", "restore", "copy", "--replace", "--database", url.secret)
        assert restored["copied"]["entries"] == len(chain.entries)


@pytest.mark.parametrize("auth_type", ["scram-sha-256", "md5", "plain"])
def test_a_wrong_password_user_or_database_is_named_at_start(postgres, database, auth_type):
    with postgres.pooled(database, auth_type=auth_type) as url:
        for wrong, cause in [
            (url.secret.replace(PASSWORD, f"{PASSWORD}x"), "the password"),
            (url.secret.replace("//lorelog", "//stranger"), "the user"),
            (f"{url.secret}_absent", "no such database"),
        ]:
            with fails("database_refused") as caught:
                Site(None, PostgresUrl(wrong))
            assert cause in caught.value.message and PASSWORD not in caught.value.message


@pytest.mark.parametrize("mode", ["transaction", "statement"])
def test_any_other_mode_is_named_at_start(postgres, database, machine, mode):
    with postgres.pooled(database, pool_mode=mode) as url:
        with fails("pooler_mode") as caught:
            Site(None, url)
        assert "pool_mode = session" in caught.value.hint
        # A new process meets the prepared statements that another has left on the server.
        for _ in range(2):
            error = machine.start("serve", "remote", "--database", url.secret).communicate(
                timeout=30
            )[1]
            assert caught.value.message in error
