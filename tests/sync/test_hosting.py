"""`sync host`, run again and run wrongly."""

import socket

import pytest

from lorelog.sync import hosted_relay
from tests.support.devices import FILE_STORE, settle
from tests.support.machine import eventually


@pytest.fixture
def host(house):
    device = house.device("host")
    device("identity", "init", "--name", "host", *FILE_STORE)
    device("sync", "host", "--listen", "127.0.0.1:0", "--yes")
    return device


def test_hosting_again_keeps_the_address_and_refills_a_relay_that_lost_its_data(house, host):
    guest, before = house.pair("guest", inviter=host), hosted_relay.load(host.paths)
    host.stop()
    for file in host.paths.data.glob("relay.db*"):
        file.unlink()
    host.wake()
    eventually(lambda: "sync host" in host.error("sync", "now")["hint"])
    assert "127.0.0.1" in host.cli("sync", "host")[2]  # The plan, before anything listens.
    host("sync", "host", "--yes")
    assert hosted_relay.load(host.paths) == before
    settle(host, guest)


def test_after_a_change_of_port_other_devices_need_only_the_new_address(house, host):
    guest = house.pair("guest", inviter=host)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        before, listen = hosted_relay.load(host.paths), f"127.0.0.1:{taken.getsockname()[1]}"
        host.error("sync", "host", "--listen", listen, "--yes")
        assert hosted_relay.load(host.paths) == before
    result = host("sync", "host", "--listen", listen, "--yes")
    assert result["others_told"] is False
    guest("sync", "enrol", result["relay"], "--yes")
    settle(host, guest)


def test_the_interface_can_change_while_the_port_stays(host):
    port = hosted_relay.load(host.paths).port
    host("sync", "host", "--listen", f"localhost:{port}", "--yes")
    assert host.sync()["relay"] == f"https://localhost:{port}"


def test_hosting_that_fails_is_not_left_on(house, laptop, desktop):
    laptop("device", "remove", "desktop", "--yes")
    desktop.error("sync", "now")
    assert desktop.error("sync", "host", "--listen", "127.0.0.1:0", "--yes")["code"] == "removed"
    assert not desktop("sync", "status")["hosting"]
    assert desktop.pool()["relay"] == house.proxy.url
