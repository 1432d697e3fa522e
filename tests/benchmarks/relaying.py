"""One relay process on loopback, on each database: what it accepts, and what waiting costs it."""

import asyncio
import resource
import ssl
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

from nacl.signing import VerifyKey

from identity.entries import decode_entry
from ledger.labels import label
from relay import wire
from relay.address import pinned_origin
from relay.authentication import authorization
from relay.client.transport import Transport
from relay.server.certificates import make_certificate
from relay.server.limits import shrink_tls_buffers
from relay.server.tokens import issue_token
from tests.benchmarks.measure import Result, ratio
from tests.support.chains import NEVER, Person, branch, head, write
from tests.support.machine import Machine, eventually
from tests.support.postgres import Postgres, programs
from tests.support.relays import relay_process, rows, scrape

POLLS, POOLS = 2_000, 100
RUNS, BATCHES = 9, 8
_TEXT = "x" * 740
"""Sealed, an event with this text has about 1 KB."""

owner = Person("owner")


def relay(folder):
    if not (programs() and sys.platform == "linux"):
        print("The relay was not measured: that needs Linux and PostgreSQL's server.")
        return
    shrink_tls_buffers()  # For this end of the polls.
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    with Postgres(durable=True) as postgres:
        for name, database in (
            ("SQLite", folder / "relay.db"),
            ("PostgreSQL", postgres.new_database()),
        ):
            with _Relay(folder, database) as running:
                yield _batched(running, name)
                yield _on_disk(database, name)
                yield _one_by_one(running, name)
            for is_secure in (False, True):
                with _Relay(folder, database, is_secure) as running:
                    yield from _idle_polls(running, f"{name}, TLS" if is_secure else name)


class _Relay(ExitStack):
    def __init__(self, folder, database, is_secure=False):
        super().__init__()
        self.database, pair = database, (folder / "relay.crt", folder / "relay.key")
        self.pin = make_certificate(*pair) if is_secure else None
        options = ["--database", getattr(database, "secret", database), "--metrics", "127.0.0.1:0"]
        options += ["--tls-cert", pair[0], "--tls-key", pair[1]] if is_secure else []
        # All of the load comes from one address.
        unlimited = {"LORELOG_RELAY_QUOTA_REQUESTS_PER_MINUTE": "1000000"}
        environment = Machine(folder / "server").environment | unlimited
        self.process, started = self.enter_context(relay_process(*options, env=environment))
        self.url, self.metrics = started["url"], started["metrics"]

    def enrolled(self):
        chain = owner.pool()
        client = self.enter_context(Transport(self.url, owner.laptop, self.pin))
        client.enrol(issue_token(self.database, NEVER), chain.entries)
        return chain, client


def _written(chain, count):
    start = len(chain.entries)
    for number in range(start, start + count):
        write(chain, owner.laptop, f"{number} {_TEXT}")
    return chain.entries[start:]


def _batched(relay, name):
    """One writer, who waits for each batch to be on disk before sending the next."""
    chain, client = relay.enrolled()
    count = BATCHES * wire.MOST_BATCH_ENTRIES
    runs = [_written(chain, count) for _ in range(RUNS)]
    cut = [list(wire.batches(entries)) for entries in runs]
    taken = []

    def accept(run):
        start = time.perf_counter()
        for batch in cut[run]:
            client.append(chain.roster.pool, batch)
        taken.append(time.perf_counter() - start)
        return taken[-1]

    def verify(run):
        key, prefix = VerifyKey(decode_entry(runs[run][0].entry).signer), label(b"entry")
        start = time.perf_counter()
        for signed in runs[run]:
            key.verify(prefix + signed.entry, signed.signature)
        return time.perf_counter() - start

    result = ratio(f"Accepting batches, {name}", 3, accept, verify, RUNS)
    assert client.entries(chain.roster.pool, head(chain)).head == head(chain)
    rate = count / sorted(taken)[RUNS // 2]
    return result._replace(detail=f"{result.detail}; {rate:,.0f} entries a second")


def _on_disk(database, name):
    sql = (
        "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        if isinstance(database, Path)
        else "SELECT pg_total_relation_size('entries')"
    )
    [(used,)], [(charged,)] = rows(database, sql), rows(database, "SELECT bytes FROM accounts")
    detail = f"{charged / (RUNS * BATCHES * wire.MOST_BATCH_ENTRIES):,.0f} bytes charged an entry"
    return Result(f"Disk against quota, {name}", used / charged, None, "times", detail)


def _one_by_one(relay, name, writers=8, each=150):
    """The usual traffic: a device saves one memory. Each writer has a pool of their own."""
    work = [(*it, _written(it[0], each)) for it in (relay.enrolled() for _ in range(writers))]

    def send(chain, client, entries):
        for signed in entries:
            client.append(chain.roster.pool, [signed])

    before, start = _processor_seconds(relay), time.perf_counter()
    with ThreadPoolExecutor(writers) as threads:
        list(threads.map(send, *zip(*work, strict=True)))
    rate = writers * each / (time.perf_counter() - start)
    cost = (_processor_seconds(relay) - before) / (writers * each)
    detail = f"of the relay's processor; {rate:,.0f} a second"
    return Result(f"Appending one entry, {name}", cost * 1e3, None, "ms", detail)


def _idle_polls(relay, name):
    chain, client = relay.enrolled()
    chains = [chain, *(owner.pool() for _ in range(POOLS - 1))]
    for chain in chains[1:]:
        client.enrol(issue_token(relay.database, NEVER), chain.entries)
    origin = pinned_origin(relay.pin) if relay.pin else relay.url
    signed = authorization(owner.laptop, origin, int(time.time()) + 600)
    unchecked = ssl.create_default_context()
    unchecked.check_hostname, unchecked.verify_mode = False, ssl.CERT_NONE

    async def open_poll(chain):
        at, address = head(chain), urlsplit(relay.url)
        reader, writer = await asyncio.open_connection(
            address.hostname, address.port, ssl=unchecked if relay.pin else None
        )
        path = f"/v1/pools/{chain.roster.pool.hex()}/entries?after={at.seq}&hash={at.hash.hex()}"
        request = f"GET {path}&wait=55 HTTP/1.1\r\nHost: relay\r\nAuthorization: {signed}\r\n\r\n"
        writer.write(request.encode())
        return reader, writer

    async def hold():
        empty, before, polls = _megabytes(relay), _processor_seconds(relay), []
        for _ in range(POLLS // POOLS):
            polls += await asyncio.gather(*map(open_poll, chains))
        await asyncio.sleep(1)
        eventually(lambda: scrape(relay.metrics)["lorelog_long_polls"] == POLLS)
        held, cost = _megabytes(relay), (_processor_seconds(relay) - before) / POLLS
        for chain in chains:  # They count only if each was really waiting, and is answered.
            client.append(chain.roster.pool, _written(branch(chain), 1))
        async with asyncio.timeout(20):
            for reader, writer in polls:
                assert b" 200 " in await reader.readline()
                writer.close()
        return empty, held, cost

    empty, held, cost = asyncio.run(hold())
    detail = f"{empty:.0f} MB without; {(held - empty) / POLLS * 1e3:.0f} KB each"
    yield Result(f"{POLLS:,} idle polls, {name}", held, None if relay.pin else 150, "MB", detail)
    yield Result(f"Opening one, {name}", cost * 1e3, None, "ms", "of the relay's processor")


def _megabytes(relay):
    return scrape(relay.metrics)["process_resident_memory_bytes"] / 1e6


def _processor_seconds(relay):
    return scrape(relay.metrics)["process_cpu_seconds_total"]
