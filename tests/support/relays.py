"""A real relay on loopback, with a clock that a test can set."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.request import urlopen

import msgspec
import pytest

from identity.entries import entry_hash
from ledger.errors import LorelogError
from relay.client.transport import Transport
from relay.server.database import run_on
from relay.server.lifecycle import BackgroundRelay
from relay.server.options import RelayOptions
from relay.server.schema import TABLES
from relay.wire import PoolHead, batches
from tests.support.machine import eventually


class Site(ExitStack):
    def __init__(self, folder, database=None, **options):
        super().__init__()
        self.skew = 0
        self.database = database or folder / "relay.db"
        self._options = {"clock": lambda: time.time() + self.skew, **options}
        self.start()

    def start(self, **changes):
        self.relay = self.enter_context(
            BackgroundRelay(RelayOptions(self.database, **self._options | changes))
        )
        self._options["port"] = self.relay.port

    def with_metrics(self):
        """Start it again with a port for them, and return their URL."""
        self.restart_on(self.database, metrics=("127.0.0.1", 0))
        return self.relay.metrics_url

    def restart_on(self, database, **changes):
        self.relay.stop()
        self.database = database
        self.start(**changes)

    def client(self, signer):
        return self.enter_context(Transport(self.relay.url, signer, self.relay.pin))

    def upload(self, chain, signer, account=None):
        """Put a whole chain on the relay, and return the client that did."""
        client, (first, *rest) = self.client(signer), batches(chain.entries)
        if account:
            client.create_pool(account, first)
        else:
            client.enrol(self.relay.issue_token(), first)
        for batch in rest:
            client.append(chain.roster.pool, batch)
        return client

    def upload_team(self, chain, founder):
        personal = founder.pool()
        self.upload(personal, founder.laptop)
        return self.upload(chain, founder.laptop, account=personal.roster.pool)


@contextmanager
def fails(code, kind=LorelogError):
    with pytest.raises(kind) as caught:
        yield caught
    assert caught.value.code == code
    assert caught.value.message and caught.value.hint


def pull(client, pool):
    entries, page = [], client.entries(pool)
    while True:
        entries += page.entries
        if len(entries) > page.head.seq:
            return entries
        page = client.entries(pool, head_of(entries))


def head_of(entries):
    return PoolHead(len(entries) - 1, entry_hash(entries[-1].entry))


def rows(database, sql):
    return run_on(database, lambda driver: driver.rows(sql))


def files(site):
    """All the bytes of a SQLite relay's folder, or of a PostgreSQL relay's live rows."""
    if isinstance(site.database, Path):
        return b"".join(file.read_bytes() for file in site.database.parent.iterdir())
    tables = [rows(site.database, f"SELECT * FROM {table}") for table in TABLES]
    return msgspec.msgpack.encode(tables)


@contextmanager
def relay_process(*options, port=0, **popen):
    """`serve remote`, and what it printed once it listened."""
    command = [sys.executable, "-m", "lorelog", "serve", "remote", "--json", *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*command, "--listen", f"127.0.0.1:{port}"], **pipes, **popen) as process:
        try:
            yield process, json.loads(process.stdout.readline())
        finally:
            process.kill()


def scrape(url):
    """Each of Prometheus's samples, by its name and labels as they are written."""
    with urlopen(url, timeout=20) as reply:
        lines = [line for line in reply.read().decode().splitlines() if not line.startswith("#")]
    return {name: float(value) for name, value in (line.rsplit(" ", 1) for line in lines)}


def await_polls(metrics_url, count):
    """Until that many long polls wait at the relay."""
    eventually(lambda: scrape(metrics_url)["lorelog_long_polls"] == count)
