"""Sync through a web proxy, and with a relay that hangs."""

import contextlib
import select
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from identity.codes import encode_token
from relay.client import connection
from relay.client.transport import Transport
from relay.server.certificates import make_certificate
from tests.support.chains import Person, seed
from tests.support.devices import FILE_STORE, Device
from tests.support.relays import Site, fails
from tests.support.teams import Office


class Tunnel(BaseHTTPRequestHandler):
    """A web proxy that leads to this machine, whatever host is named."""

    def do_CONNECT(self):
        self.server.asked.append((self.path, self.headers["Proxy-Authorization"]))
        self.send_response(self.server.status)
        self.end_headers()
        with socket.create_connection(("127.0.0.1", int(self.path.split(":")[1]))) as relay:
            other = {relay: self.connection, self.connection: relay}
            with contextlib.suppress(OSError):
                while data := (ready := select.select(other, [], [])[0][0]).recv(1 << 16):
                    other[ready].sendall(data)

    def log_message(self, *_):
        pass


@pytest.fixture
def tunnel():
    with ThreadingHTTPServer(("127.0.0.1", 0), Tunnel) as server:
        server.asked, server.status, server.address = [], 200, f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def enrolled(tmp_path, monkeypatch):
    """A device, and its relay with TLS under a name that is not this machine's."""
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *a, **k: resolve("127.0.0.1", *a, **k))
    make_certificate(*(tls := (tmp_path / "certificate.pem", tmp_path / "key.pem")))
    with Site(tmp_path, tls=tls) as site:
        device = Device(tmp_path / "laptop")
        device("identity", "init", *FILE_STORE)
        token = device.new_file(encode_token(site.relay.issue_token()))
        url = f"relay.test:{site.relay.port}"
        device("sync", "enrol", url, "--token-file", token, "--certificate", tls[0], "--yes")
        yield device, site


@pytest.mark.parametrize(
    ("variables", "is_used"),
    [
        ({"HTTPS_PROXY": "http://{}"}, True),
        ({"https_proxy": "{}"}, True),
        ({"HTTPS_PROXY": "http://{}", "NO_PROXY": "other.test"}, True),
        ({"HTTPS_PROXY": "http://{}", "NO_PROXY": "other.test, .test"}, False),
        ({"HTTPS_PROXY": "http://{}", "no_proxy": "*"}, False),
        ({"HTTPS_PROXY": ""}, False),
    ],
)
def test_sync_takes_the_proxy_that_the_environment_names(enrolled, tunnel, variables, is_used):
    device, _ = enrolled
    (device.home / ".netrc").write_text("default login me password for-ftp\n")
    device.environment |= {name: text.format(tunnel.address) for name, text in variables.items()}
    device.save("Through the proxy")
    assert device("sync", "now")["sent"] == 1
    assert bool(tunnel.asked) == is_used


def test_a_proxy_is_named_when_it_fails_and_its_password_is_not(enrolled, tunnel):
    device, tunnel.status = enrolled[0], 407
    for proxy, said in (
        (f"http://me:hunter2@{tunnel.address}", "407"),
        ("socks5://me:hunter2@127.0.0.1:1", "http://"),
        ("http://me:hunter2@127.0.0.1:port", "http://"),
    ):
        device.environment["HTTPS_PROXY"] = proxy
        error = str(device.error("sync", "now"))
        assert said in error and "HTTPS_PROXY" in error and "hunter2" not in error
    assert tunnel.asked[0][1] == "Basic bWU6aHVudGVyMg=="


def test_a_pin_holds_through_a_proxy_and_loopback_takes_none(enrolled, tunnel, monkeypatch):
    relay, key = enrolled[1].relay, Person("owner").laptop
    monkeypatch.setenv("https_proxy", f"http://{tunnel.address}")
    monkeypatch.setenv("no_proxy", "")
    with Transport(relay.url, key, relay.pin) as client:
        client.hello()
    assert tunnel.asked == []
    with Transport(f"relay.test:{relay.port}", key, seed("pin")) as client, fails("wrong_pin"):
        client.hello()
    assert len(tunnel.asked) == 1


def test_a_relay_that_hangs_is_waited_for_once_however_many_pools_it_has(quick_folder, monkeypatch):
    with Office(quick_folder) as office, socket.create_server(("127.0.0.1", 0)) as silent:
        office.ana("pool", "create", "second")
        office.proxy.target = silent.getsockname()[1]
        office.proxy.sent.clear()
        monkeypatch.setattr(connection, "PATIENCE", 0.5)
        pools = office.ana("sync", "now", status=1)["pools"]
        assert ["in time" in pool["error"]["message"] for pool in pools] == [True] * 3
        assert len(office.proxy.sent) == 1


def test_a_greeting_that_trickles_is_given_up_on(monkeypatch):
    monkeypatch.setattr(connection, "PATIENCE", 0.3)
    stop, sent = threading.Event(), []

    def trickle():
        with server.accept()[0] as caller, contextlib.suppress(OSError):
            caller.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n")
            while len(sent) < 100 and not stop.wait(0.1):
                sent.append(caller.send(b" "))

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=trickle, daemon=True).start()
        address = f"127.0.0.1:{server.getsockname()[1]}"
        with Transport(address, Person("owner").laptop) as client, fails("relay_down") as caught:
            client.hello()
        stop.set()
    assert "in time" in caught.value.message and len(sent) < 100
