"""Two relay processes on one PostgreSQL, with fifty writers, while things die."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from identity.batch import Batch
from identity.entries import entry_hash
from identity.keys import DeviceKeys
from identity.rules import apply, no_events
from relay import errors, wire
from relay.client.sync import PoolSync
from relay.client.transport import Transport
from relay.server.tokens import issue_token
from tests.support.chains import NEVER, Person, admit, replay, seed, write
from tests.support.machine import eventually
from tests.support.relays import pull, relay_process, rows

WRITERS = 50
owner = Person("owner")


class Writer:
    """A device's own way of committing, over a roster that is kept in memory and not on disk."""

    def __init__(self, device, chain, transports, delay):
        self.device, self.roster, self._keys = device, chain.roster, chain.keys
        self.chain = SimpleNamespace(pool=chain.roster.pool)
        self._transports, self._delay = transports, delay
        self.acknowledged, self.failures = [], set()

    def batch(self):
        return Batch(self.roster, self._keys, no_events)

    def adopt(self, batch):
        self.roster = batch.roster
        self.acknowledged += batch.entries

    def absorb(self, entries):
        for signed in entries:
            self.roster = apply(self.roster, signed, no_events)

    def write_until(self, stop):
        def plan(batch):
            if not stop.is_set():
                write(batch, self.device, f"{self.device.public.hex()} {batch.roster.seq}")
                time.sleep(self._delay)

        while not stop.is_set():
            try:
                PoolSync(self, self._transports[0]).commit(plan)
            except errors.Unreachable as error:  # A load balancer would try the other relay.
                self.failures.add(error.code)
                self._transports.reverse()
                time.sleep(0.2)


@pytest.mark.long
def test_one_chain_with_no_gap_no_loss_and_nobody_starved(postgres, monkeypatch):
    monkeypatch.setenv("LORELOG_RELAY_QUOTA_REQUESTS_PER_MINUTE", "1000000")
    database, chain, stop = postgres.new_database(), owner.pool(), threading.Event()
    devices = [DeviceKeys(seed(f"writer {n}")) for n in range(WRITERS)]
    admit(chain, owner.laptop, map(owner.card, devices))
    with ExitStack() as stack:
        threads = stack.enter_context(ThreadPoolExecutor(WRITERS))
        relays = [stack.enter_context(relay_process("--database", database.secret)) for _ in "ab"]
        urls = [started["url"] for _, started in relays]
        client = stack.enter_context(Transport(urls[1], owner.laptop))
        client.enrol(issue_token(database, NEVER), chain.entries)
        writers = []
        for number, device in enumerate(devices):
            order = urls if number % 2 else urls[::-1]
            transports = [stack.enter_context(Transport(url, device)) for url in order]
            # The first is far away: in a race it would lose to all the others, every time.
            writers.append(Writer(device, chain, transports, delay=0 if number else 0.25))
        stack.callback(stop.set)
        running = [threads.submit(writer.write_until, stop) for writer in writers]

        def until(condition):
            eventually(lambda: [it.result() for it in running if it.done()] or condition(), 120)

        def total():
            return sum(len(writer.acknowledged) for writer in writers)

        until(lambda: total() >= 15)
        relays[0][0].kill()
        before = total()
        until(lambda: total() >= before + 15)
        postgres.crash()
        try:
            until(lambda: any("database_down" in writer.failures for writer in writers))
        finally:
            postgres.start()
        port = urls[0].rpartition(":")[2]
        stack.enter_context(relay_process("--database", database.secret, port=port))
        counts = [len(writer.acknowledged) for writer in writers]
        until(lambda: all(len(it.acknowledged) > n for it, n in zip(writers, counts, strict=True)))
        stop.set()
        for future in running:
            future.result(120)
        stored = pull(client, chain.roster.pool)
        assert pull(stack.enter_context(Transport(urls[0], owner.kit)), chain.roster.pool) == stored

    assert [*replay(stored)][-1].head == entry_hash(stored[-1].entry)
    assert {signed for writer in writers for signed in writer.acknowledged} <= set(stored)
    assert any("relay_down" in writer.failures for writer in writers)
    size = sum(map(wire.size_of, stored))
    assert rows(database, "SELECT count(*), max(seq) + 1 FROM entries") == [(len(stored),) * 2]
    assert rows(database, "SELECT bytes FROM accounts UNION SELECT bytes FROM pools") == [(size,)]
