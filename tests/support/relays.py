"""A real relay on loopback, with a clock that a test can set."""

import time
from contextlib import ExitStack, contextmanager

import pytest

from identity.entries import entry_hash
from ledger.errors import LorelogError
from relay.client.transport import Transport
from relay.server.options import Options
from relay.server.running import BackgroundRelay
from relay.wire import Head, batches


class Site(ExitStack):
    def __init__(self, folder, **options):
        super().__init__()
        self.skew = 0
        self.database = folder / "relay.db"
        self._options = {"clock": lambda: time.time() + self.skew, **options}
        self.start()

    def start(self, **changes):
        self.relay = self.enter_context(
            BackgroundRelay(Options(self.database, **self._options | changes))
        )
        self._options["port"] = self.relay.port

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
    return Head(len(entries) - 1, entry_hash(entries[-1].entry))


def files(site):
    return b"".join(file.read_bytes() for file in site.database.parent.iterdir())
