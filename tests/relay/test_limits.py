"""The limits on connections, and what Prometheus is told."""

import re
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest

from relay import errors, wire
from relay.server.limits import ResourceLimit
from relay.server.options import Quota
from tests.support.chains import Person, head, seed, write
from tests.support.machine import eventually
from tests.support.relays import Site, await_polls, fails, scrape

owner = Person("owner")
METRICS = ("127.0.0.1", 0)


@pytest.mark.parametrize("limit", ["connections", "connections_per_address"])
def test_connections_past_a_limit_are_hung_up_on_until_others_close(tmp_path, limit):
    with Site(tmp_path, quota=Quota(**{limit: 10}), metrics=METRICS) as site:
        address, metrics = ("127.0.0.1", site.relay.port), site.relay.metrics_url
        with ExitStack() as held:
            sockets = [held.enter_context(socket.create_connection(address, 20)) for _ in range(11)]
            assert sockets[-1].recv(1) == b""
            assert scrape(metrics)["lorelog_connections"] == 10
            assert scrape(metrics)["lorelog_refused_connections_total"] == 1
        eventually(lambda: scrape(metrics)["lorelog_connections"] == 0)
        assert site.client(owner.laptop).hello().versions == [wire.VERSION]


def test_long_polls_leave_room_for_a_writer(tmp_path):
    with (
        ThreadPoolExecutor(9) as threads,
        Site(tmp_path, quota=Quota(connections=10), metrics=METRICS) as site,
    ):
        chain = owner.pool()
        client, pool = site.upload(chain, owner.laptop), chain.roster.pool
        waiting = [site.client(owner.kit) for _ in range(9)]
        polls = [threads.submit(it.entries, pool, head(chain), 50) for it in waiting]
        await_polls(site.relay.metrics_url, 9)
        with fails("rate_limited", errors.RateLimited):
            client.entries(pool, head(chain), 5)
        eventually(lambda: scrape(site.relay.metrics_url)["lorelog_connections"] == 9)
        client.append(pool, [chain.rotate(owner.laptop)])
        assert [poll.result(20).head for poll in polls] == [head(chain)] * 9


def test_one_caller_cannot_take_anothers_share():
    share = ResourceLimit(most=5, most_each=3)
    assert [share.take(caller) for caller in "aaaabbb"] == [1, 1, 1, 0, 1, 1, 0]
    share.release("a")
    assert share.take("b")


def test_metrics_count_what_happened_name_nobody_and_are_not_on_the_public_port(tmp_path):
    with Site(tmp_path, metrics=METRICS) as site:
        chain = owner.pool()
        client = site.upload(chain, owner.laptop)
        write(chain, owner.laptop)
        client.append(chain.roster.pool, chain.entries[-1:], refill=True)
        with fails("unknown_pool"):
            client.entries(seed("no pool"))
        for path in ("metrics", "marker"):
            with pytest.raises(HTTPError, match="404"):
                urlopen(f"{site.relay.url}/{path}")
        samples = scrape(site.relay.metrics_url)
    reads = 'route="GET /v1/pools/{pool}/entries"'
    expected = {
        'lorelog_entries_total{kind="new"}': 2,
        'lorelog_entries_total{kind="refill"}': 1,
        'lorelog_entry_bytes_total{kind="refill"}': wire.size_of(chain.entries[-1]),
        f'lorelog_requests_total{{code="unknown_pool",{reads}}}': 1,
        f"lorelog_request_seconds_count{{{reads}}}": 1,
        'lorelog_requests_total{code="unknown_route",route="?"}': 2,
        "lorelog_database_up": 1,
        "lorelog_catch_up": 0,
    }
    assert {name: samples[name] for name in expected} == expected
    assert not re.search(r"[0-9a-f]{8}|marker|127\.0", "".join(samples))


def test_there_are_no_metrics_unless_asked_for(sqlite_site):
    assert sqlite_site.relay.metrics_url is None
