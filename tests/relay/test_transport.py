"""The client against real relays, over TLS too, and against servers that are not relays."""

import asyncio
import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from relay import errors, wire
from relay.address import listen_address, relay_url
from relay.client.transport import Transport
from relay.server.certificates import make_certificate, pin_of
from relay.server.lifecycle import BackgroundRelay
from relay.server.options import RelayOptions
from tests.support.chains import Person, head, seed
from tests.support.relays import Site, await_polls, fails

owner = Person("owner")
HELLO = json.dumps({"versions": [1], "time": 1, "limits": {}}).encode()


@pytest.fixture
def site(sqlite_site):
    return sqlite_site


@pytest.fixture
def tls(tmp_path):
    files = (tmp_path / "certificate.pem", tmp_path / "key.pem")
    make_certificate(*files)
    return files


def hello(url, pin=None):
    with Transport(url, owner.laptop, pin) as client:
        return client.hello()


@contextmanager
def impostor(answer):
    """A server that gives `answer(path)`: a status, headers and a body."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = answer(self.path)
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("status", "headers", "body", "code"),
    [
        (200, {}, b"<html>Sign in</html>", "not_a_relay"),
        (404, {}, b"<html>Not found</html>", "not_a_relay"),
        (302, {"Location": "/elsewhere"}, b"", "redirected"),
        (502, {}, b"Bad gateway", "relay_down"),
        (413, {}, b"Too large", "too_large"),
        (429, {"Retry-After": "soon"}, b"", "rate_limited"),
        (200, {"Content-Length": 500}, b"cut short", "relay_down"),
        (200, {}, HELLO + b" " * wire.MOST_BODY_BYTES, "malformed_reply"),
        (200, {}, HELLO.replace(b"[1]", b"[2]"), "upgrade_needed"),
        (400, {}, b'{"error": {"code": "run this", "hint": "run this"}}', "relay_refused"),
        (403, {}, b'{"error": {"code": "not_member", "hint": "run this"}}', "not_member"),
        (409, {}, b'{"error": {"code": "head_moved"}}', "relay_refused"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_whatever_answers_the_failure_is_named_in_our_own_words(status, headers, body, code):
    paths = []
    server = impostor(lambda path: paths.append(path) or (status, headers, body))
    with server as url, fails(code, errors.RelayError) as caught:
        hello(url)
    assert paths == ["/v1/hello"]
    assert "run this" not in caught.value.message + caught.value.hint


def test_a_page_that_cannot_be_read_is_named():
    server = impostor(lambda path: (200, {}, HELLO if path == "/v1/hello" else b"\x81junk"))
    with server as url, Transport(url, owner.laptop) as client, fails("malformed_reply"):
        client.entries(seed("pool"))


def test_a_silent_server_is_given_up_on(monkeypatch):
    monkeypatch.setattr("relay.client.connection.PATIENCE", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent, fails("relay_down") as caught:
        hello(f"127.0.0.1:{silent.getsockname()[1]}")
    assert "in time" in caught.value.message


def test_a_client_outlasts_its_relays_restart(site):
    chain = owner.pool()
    client = site.upload(chain, owner.laptop)
    site.relay.stop()
    with fails("relay_down", errors.Unreachable) as caught:
        client.entries(chain.roster.pool)
    assert "nothing listens" in caught.value.message
    site.start()
    assert client.entries(chain.roster.pool).entries == chain.entries


def test_requests_share_one_connection(site, monkeypatch):
    connects, connect = [], socket.socket.connect
    monkeypatch.setattr(socket.socket, "connect", lambda *a: connects.append(a) or connect(*a))
    chain = owner.pool()
    client = site.upload(chain, owner.laptop)
    with fails("unknown_pool"):
        client.entries(seed("no pool"))
    client.entries(chain.roster.pool, head(chain), wait=0.01)
    assert len(connects) == 1


@pytest.mark.parametrize("skew", [365 * 86400, -86400, -1_700_000_000])
def test_a_clock_that_differs_or_jumps_changes_nothing(site, skew):
    chain = owner.pool()
    before = site.upload(chain, owner.laptop)
    site.skew = skew
    for client in (before, site.client(owner.laptop)):
        assert client.entries(chain.roster.pool).entries == chain.entries
        assert client.now() == pytest.approx(time.time() + skew, abs=60)


def test_another_thread_ends_a_long_poll(site):
    chain, metrics = owner.pool(), site.with_metrics()
    client = site.upload(chain, owner.laptop)
    with ThreadPoolExecutor() as threads:
        poll = threads.submit(client.entries, chain.roster.pool, head(chain), 50)
        await_polls(metrics, 1)
        client.close()
        assert isinstance(poll.exception(20), errors.PollCancelled)


def test_a_closed_client_refuses_calls_and_can_be_closed_again(site):
    client = site.client(owner.laptop)
    client.close()
    client.close()
    with pytest.raises(errors.PollCancelled):
        client.hello()


def test_a_client_works_inside_another_event_loop(site):
    async def ask():
        return hello(site.relay.url)

    assert asyncio.run(ask()).limits == wire.Limits()


def test_a_pinned_relay_is_itself_under_any_name(tmp_path, tls):
    with Site(tmp_path, tls=tls) as site:
        chain, port = owner.pool(), site.relay.port
        site.upload(chain, owner.laptop)
        with Transport(f"https://localhost:{port}", owner.laptop, pin_of(tls[0])) as client:
            assert client.entries(chain.roster.pool).entries == chain.entries
        with fails("wrong_pin", errors.Untrusted):
            hello(site.relay.url, seed("another pin"))
        with fails("bad_certificate", errors.Untrusted):
            hello(site.relay.url)
        with fails("relay_down") as caught:
            hello(f"http://127.0.0.1:{port}")
        assert "https://" in caught.value.message


@pytest.mark.parametrize("subject", ["CN=test", "CN=localhost"])
def test_a_relay_is_itself_under_the_name_in_its_certificate(tmp_path, tls, monkeypatch, subject):
    key = serialization.load_pem_private_key(tls[1].read_bytes(), None)
    name, now, day = x509.Name.from_rfc4514_string(subject), datetime.now(UTC), timedelta(1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    if subject == "CN=test":
        names = x509.SubjectAlternativeName([x509.DNSName("localhost")])
        builder = builder.add_extension(names, critical=False)
    certificate = builder.sign(key, hashes.SHA256())
    tls[0].write_bytes(certificate.public_bytes(serialization.Encoding.PEM))
    monkeypatch.setenv("SSL_CERT_FILE", str(tls[0]))
    with Site(tmp_path, tls=tls) as site:
        chain = owner.pool()
        with Transport(f"https://localhost:{site.relay.port}", owner.laptop) as client:
            assert client.enrol(site.relay.issue_token(), chain.entries) == head(chain)
        with fails("bad_certificate"):
            hello(site.relay.url)


def test_a_renewed_certificate_is_served_once_both_its_files_are_there(tmp_path, tls):
    renewed = (tmp_path / "new.pem", tmp_path / "new.key")
    new_pin = make_certificate(*renewed)
    with Site(tmp_path, tls=tls) as site:
        renewed[0].replace(tls[0])
        assert hello(site.relay.url, site.relay.pin).versions == [1]
        renewed[1].replace(tls[1])
        with Transport(site.relay.url, owner.laptop, new_pin) as client:
            assert client.enrol(site.relay.issue_token(), owner.pool().entries).seq == 1
        with fails("wrong_pin"):
            hello(site.relay.url, site.relay.pin)


def test_tls_is_not_taken_from_a_plain_relay(site):
    with fails("tls_failed", errors.Untrusted):
        hello(f"https://127.0.0.1:{site.relay.port}")
    with fails("tls_required"):
        hello(site.relay.url, seed("pin"))


def test_a_relay_that_cannot_start_says_why(site, tmp_path, tls):
    new, notes = tmp_path / "new.db", tmp_path / "notes.txt"
    notes.write_text("not a database " * 100)
    make_certificate(tmp_path / "other.pem", tmp_path / "other.key")
    for options, code in [
        (RelayOptions(new, port=site.relay.port), "cannot_listen"),
        (RelayOptions(new, host="0.0.0.0"), "tls_required"),
        (RelayOptions(new, trusted_proxy=True), "invalid_config"),
        (RelayOptions(new, tls=(tls[0], tmp_path / "other.key")), "bad_certificate"),
        (RelayOptions(new, tls=(tls[0], tmp_path / "absent.key")), "bad_certificate"),
        (RelayOptions(new, tls=(notes, tls[1])), "bad_certificate"),
        (RelayOptions(notes), "not_a_relay_database"),
    ]:
        with fails(code):
            BackgroundRelay(options)
    assert not new.exists() and notes.read_text() == "not a database " * 100


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        ("relay.example.com", "https://relay.example.com"),
        (" HTTPS://Relay.Example.com.:443/ \n", "https://relay.example.com"),
        ("<https://relay.example.com:7792>", "https://relay.example.com:7792"),
        ("192.0.2.7:7792", "https://192.0.2.7:7792"),
        ("bücher.example", "https://xn--bcher-kva.example"),
        ("https://[2001:DB8:0::1]:7792", "https://[2001:db8::1]:7792"),
        ("localhost:7792", "http://localhost:7792"),
        ("[::1]:7792", "http://[::1]:7792"),
        ("https://127.0.0.1:7792", "https://127.0.0.1:7792"),
    ],
)
def test_an_address_has_one_form_however_it_is_typed(typed, url):
    assert relay_url(typed) == relay_url(url) == url


@pytest.mark.parametrize(
    "typed",
    [
        *("", "https://", "ftp://example.com", "two words", "example.com:99999", "example.com:0"),
        *("example.com/relay", "example.com?a=b", "me:secret@example.com", "https://[::1", "a..b"),
        "https:/example.com",
    ],
)
def test_what_is_no_address_is_refused(typed):
    with fails("invalid_url"):
        relay_url(typed)


@pytest.mark.parametrize("host", ["example.com", "192.0.2.7", "localhost.example.com"])
def test_plain_http_is_only_for_loopback(host):
    with fails("tls_required"):
        relay_url(f"http://{host}")


def test_an_address_to_listen_on_has_a_host_and_a_port():
    assert listen_address("[::]:7792") == ("::", 7792)
    for typed in ("7792", "localhost", "localhost:65536", "http://localhost:1"):
        with fails("invalid_address"):
            listen_address(typed)
