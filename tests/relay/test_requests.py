"""Requests that our own client would never send."""

import http.client
import json
import logging
import random
import socket
import time
from contextlib import closing

import msgspec
import pytest

from identity.entries import AddEvent, SignedEntry, payload_hash
from ledger import database
from relay import wire
from relay.authentication import authorization
from relay.errors import RateLimited
from relay.server.limits import RateLimit
from relay.server.options import Quota
from tests.support.chains import Person, head, seed, unchecked, write
from tests.support.relays import Site, fails

owner = Person("owner")
pack = msgspec.msgpack.encode


@pytest.fixture
def site(sqlite_site):
    return sqlite_site


def signed_for(origin, seconds=300):
    return {"Authorization": authorization(owner.laptop, origin, int(time.time()) + seconds)}


def send(site, method, path, body=None, headers=None):
    """The status, the error's code if any, and the headers."""
    with closing(
        http.client.HTTPConnection("127.0.0.1", site.relay.port, timeout=20)
    ) as connection:
        connection.request(
            method, path, body, signed_for(site.relay.url) if headers is None else headers
        )
        response = connection.getresponse()
        content = response.read()
    code = json.loads(content)["error"]["code"] if response.status != 200 else None
    return response.status, code, response.headers


@pytest.fixture
def chain(site):
    chain = owner.pool()
    site.upload(chain, owner.laptop)
    return chain


@pytest.fixture
def path(chain):
    return f"/v1/pools/{chain.roster.pool.hex()}/entries"


def test_a_request_must_be_signed_for_this_relay_and_for_now(site, path):
    url, port = site.relay.url, site.relay.port
    forger = Person("owner").laptop
    forger.public = owner.kit.public
    cases = [
        (signed_for(url), None),
        (signed_for(f"http://localhost:{port}"), None),
        ({}, "unauthenticated"),
        ({"Authorization": "Lorelog \xe9"}, "unauthenticated"),
        ({"Authorization": authorization(forger, url, int(time.time()) + 60)}, "unauthenticated"),
        (signed_for(f"http://127.0.0.1:{port + 1}"), "wrong_origin"),
        (signed_for("https://other.example") | {"Host": "other.example"}, "wrong_origin"),
        (signed_for("pin:" + seed("pin").hex()), "wrong_origin"),
        (signed_for("http://[not an address"), "wrong_origin"),
        (signed_for(url, -1), "expired_request"),
        (signed_for(url, 16 * 60), "expired_request"),
    ]
    answers = [send(site, "GET", path, headers=headers)[:2] for headers, _ in cases]
    assert answers == [(401 if code else 200, code) for _, code in cases]


@pytest.mark.parametrize(
    "query", ["after=x", "after=-2", "after=1", "after=1&hash=00", "wait=nan", "after=" + "9" * 30]
)
def test_a_malformed_query_is_named(site, path, query):
    assert send(site, "GET", f"{path}?{query}")[:2] == (400, "malformed_request")


def test_a_malformed_or_oversized_body_is_named_and_stores_nothing(site, chain, path):
    def entry(payload):
        op = AddEvent(seed("id"), payload_hash(payload))
        return unchecked(chain.roster, owner.laptop, op, payload)

    cases = [
        (b"", 400, "malformed_request"),
        (b'{"entries": []}', 400, "malformed_request"),
        (pack({"entries": []}), 400, "malformed_request"),
        (b"\x81\xa1x" + b"\x91" * 100_000, 400, "malformed_request"),
        (pack({"entries": [entry(b"x")] * 257}), 400, "malformed_request"),
        (pack({"entries": [SignedEntry(b"\x91" * 100_000, b"")]}), 422, "malformed_entry"),
        (pack({"entries": [unchecked(chain.roster, owner.laptop, ["x"])]}), 422, "relay_outdated"),
        (pack({"entries": [entry(bytes(wire.MOST_PAYLOAD_BYTES + 1))]}), 413, "too_large"),
        (iter([bytes(1 << 20)] * 5), 413, "too_large"),
    ]
    assert [send(site, "POST", path, body)[:2] for body, *_ in cases] == [c[1:] for c in cases]
    assert site.client(owner.laptop).entries(chain.roster.pool).head == head(chain)


def test_a_body_that_is_declared_too_large_is_refused_before_it_is_sent(site, path):
    headers = signed_for(site.relay.url) | {"Content-Length": str(1 << 40)}
    assert send(site, "POST", path, headers=headers)[:2] == (413, "too_large")


def test_no_damage_to_a_batch_makes_the_relay_fail_or_store_it(site, chain, path):
    before, dice = head(chain), random.Random(1)
    write(chain, owner.laptop)
    chain.rotate(owner.laptop)
    body = pack(wire.Append(chain.entries[2:]))
    for place in dice.sample(range(len(body)), 150):
        damaged = body[:place] + bytes([body[place] ^ dice.randrange(1, 256)]) + body[place + 1 :]
        assert send(site, "POST", path, damaged)[0] in (400, 409, 422)
    assert site.client(owner.laptop).entries(chain.roster.pool).head == before


def test_the_log_holds_nothing_that_a_caller_wrote(site, path, caplog):
    caplog.set_level(logging.DEBUG)
    assert send(site, "GET", "/marker?marker")[:2] == (404, "unknown_route")
    send(site, "POST", path, b"marker")
    send(site, "GET", path, headers=signed_for("https://marker.example"))
    with socket.create_connection(("127.0.0.1", site.relay.port)) as connection:
        connection.sendall(b"GET / HTTP/1.1\r\nmarker marker\r\n\r\n")
        assert b" 400 " in connection.recv(100)
    assert "wrong_origin" in caplog.text
    assert "marker" not in caplog.text


def test_the_health_route_notices_a_lost_database(site):
    assert send(site, "GET", "/healthz", headers={})[0] == 200
    database.delete(site.database)
    assert send(site, "GET", "/healthz", headers={})[:2] == (503, "relay_unavailable")


@pytest.mark.parametrize("proxied", [True, False])
def test_each_caller_has_a_rate_and_only_a_trusted_proxy_names_the_caller(tmp_path, proxied):
    proxy = {"trusted_proxy": proxied, "public_origin": "https://relay.example.com"}
    with Site(tmp_path, quota=Quota(requests_per_minute=2), **proxy) as site:

        def hello(hops):
            return send(site, "GET", "/v1/hello", headers={"X-Forwarded-For": hops})

        assert [hello(f"192.0.2.{n}, 2001:db8::{n}")[0] for n in range(3)] == [200, 200, 429]
        assert 1 <= int(hello("2001:db8::9")[2]["Retry-After"]) <= 30
        assert hello("192.0.2.1")[0] == (200 if proxied else 429)


def test_behind_a_proxy_requests_are_signed_for_the_public_origin(tmp_path):
    with Site(tmp_path, trusted_proxy=True, public_origin="HTTPS://Relay.example.com:443/") as site:
        path, headers = f"/v1/pools/{'0' * 64}/entries", signed_for("https://relay.example.com")
        assert send(site, "GET", path, headers=headers)[:2] == (404, "unknown_pool")


def test_a_caller_who_waits_as_long_as_told_is_served():
    now = [0.0]
    limit = RateLimit(6, lambda: now[0])
    for _ in range(6):
        limit.take("caller")
    with fails("rate_limited", RateLimited) as caught:
        limit.take("caller")
    assert caught.value.retry_after == 10
    now[0] += 10
    limit.take("caller")
