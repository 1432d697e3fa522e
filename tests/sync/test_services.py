"""Real processes throughout: the relay, the commands, and services that hooks start."""

import json
import shutil
import time

import pytest

from lorelog.service.workers import pool_sync, sync
from lorelog.store.live_settings import LiveSettings
from relay.server.certificates import make_certificate
from tests.support.devices import FILE_STORE, Device
from tests.support.machine import Machine, eventually
from tests.support.transcripts import Claude

QUESTION = "Which port does the staging database use?"


def run(device, *arguments):
    output = device.start(*arguments, "--json").communicate(timeout=60)[0]
    assert "error" not in json.loads(output), output
    return json.loads(output)


def requests_in_a_second(proxy):
    before, start = len(proxy.sent), time.monotonic()
    time.sleep(1)
    return (len(proxy.sent) - before) / (time.monotonic() - start)


@pytest.fixture
def devices(tmp_path):
    made = []

    def device(name, passphrase_setting=True):
        made.append(Device(tmp_path / name))
        if passphrase_setting:
            made[-1].configure(key_passphrase_file="../../passphrase")
        return made[-1]

    yield device
    for one in made:
        one.stop()


def pair(inviter, joiner):
    code = inviter.new_file()
    waiting = inviter.start("device", "invite", "--out", code, "--json")
    eventually(lambda: code.exists() and code.read_text())
    run(joiner, "device", "join", "--code-file", code, "--name", joiner.name, *FILE_STORE, "--yes")
    assert json.loads(waiting.communicate(timeout=60)[0])["joined"]["name"] == joiner.name


@pytest.mark.parametrize("tls", [False, True], ids=["plain", "tls"])
def test_a_lesson_reaches_the_other_devices_prompt_and_the_kit_brings_it_back(
    devices, tmp_path, tls
):
    server, kit = Machine(tmp_path / "server"), tmp_path / "kit.txt"
    certificate, key = server.home / "relay.crt", server.home / "relay.key"
    make_certificate(certificate, key)
    options = ["--tls-cert", certificate, "--tls-key", key] * tls
    relay = server.start("serve", "remote", "--listen", "127.0.0.1:0", *options, "--json")
    try:
        url = json.loads(relay.stdout.readline())["url"]
        run(server, "relay", "token", "--out", token := tmp_path / "token.txt")
        laptop, desktop = devices("laptop"), devices("desktop")
        run(laptop, "identity", "init", "--name", "laptop", *FILE_STORE, "--kit", kit)
        run(
            laptop,
            "sync",
            "enrol",
            url,
            "--token-file",
            token,
            *["--certificate", certificate] * tls,
            "--yes",
        )
        pair(laptop, desktop)

        laptop.wake()
        desktop.wake()
        laptop.hook(
            "Stop", Claude(laptop).prompt("Remember that the staging database is on port 5433.")
        )
        assert "5433" in eventually(lambda: desktop.prompt(QUESTION, agent="codex"))
        desktop.save("Saved on the desktop")
        eventually(lambda: len(laptop.titles()) == 2)
        before = laptop.view()

        for device in (laptop, desktop):
            device.stop()
            shutil.rmtree(device.home)
        bare = devices("bare")
        run(bare, *bare.recovering(kit), "--all-lost")
        assert (bare.view(), bare.names()) == (before, ["bare"])
    finally:
        relay.terminate()
        log = relay.communicate(timeout=20)
    assert relay.returncode == 0
    assert server.files_holding("5433 ") == server.files_holding("staging") == []
    assert "staging" not in "".join(log)


def test_a_desktop_hosts_its_own_relay_and_stays_up_for_it(devices):
    desktop, laptop = devices("desktop"), devices("laptop")
    desktop.configure(key_passphrase_file="../../passphrase", service={"idle_seconds": 0.2})
    run(desktop, "identity", "init", "--name", "desktop", *FILE_STORE)
    relay = run(desktop, "sync", "host", "--listen", "127.0.0.1:0", "--yes")["relay"]
    assert relay.startswith("https://127.0.0.1:")
    pair(desktop, laptop)
    laptop.save("Use WAL")
    laptop.sync()
    eventually(lambda: desktop.titles() == ["Use WAL"])

    desktop.stop()
    assert laptop.error("sync", "now")["code"] == "relay_down"
    desktop.wake()
    eventually(lambda: laptop.cli("sync", "now")[0] == 0)
    desktop("sync", "host", "--stop")
    eventually(lambda: not desktop("status")["service"]["running"])


def test_a_locked_service_says_why_it_waits_and_syncs_once_unlocked(laptop, desktop):
    desktop.configure()  # Joining has named the passphrase's file in the settings.
    desktop.wake()
    assert "identity unlock" in eventually(lambda: desktop.pool()["error"])["hint"]
    assert "sync" in [
        check["name"]
        for check in desktop("doctor", status=1)["checks"]
        if check["status"] == "fail"
    ]
    run(desktop, "identity", "unlock")
    desktop.configure(service={"idle_seconds": 0.1})
    time.sleep(0.6)
    laptop.save("Use WAL")
    laptop.sync()
    eventually(lambda: desktop.titles() == ["Use WAL"])
    assert desktop("status")["sync"][0]["error"] is None


def test_the_service_waits_out_an_outage_and_carries_erasures(house, laptop, desktop):
    for device in (laptop, desktop):
        device.configure(key_passphrase_file=str(device.home / "passphrase"))
    house.proxy.down = True
    laptop.wake()
    desktop.wake()
    id = laptop.save("The word is zanzibar")
    eventually(lambda: laptop.pool()["state"] == "failing")
    house.proxy.behave()
    eventually(lambda: desktop.search("zanzibar"))
    laptop("erase", id, "--yes")
    eventually(lambda: not desktop.files_holding("zanzibar"))
    eventually(lambda: requests_in_a_second(house.proxy) == 0)  # Both rest in their long polls.


def test_the_service_catches_up_after_sleep(house, laptop, desktop, monkeypatch):
    """A poll that is never answered stands for the connection that sleep has killed."""
    desktop.configure(key_passphrase_file=str(desktop.home / "passphrase"))
    house.proxy.swallow_polls = True
    thread = sync.SyncWorker(desktop.paths, LiveSettings(desktop.paths.config_file))
    thread.start()
    try:
        eventually(lambda: "wait=45" in house.proxy.sent[-1][1])
        laptop.save("While it slept")
        laptop.sync()
        time.sleep(0.3)
        assert desktop.titles() == []
        clock = time.time
        monkeypatch.setattr(time, "time", lambda: clock() + 3600)
        eventually(lambda: desktop.titles() == ["While it slept"], 10)
    finally:
        thread.stop(10)
    assert not thread.is_alive()


def test_the_wait_between_attempts_grows_to_a_limit():
    waits = [pool_sync.backoff(failures) for failures in (1, 4, 7, 1000)]
    assert waits == sorted(waits)
    assert waits[0] < 1 < 30 < waits[-1] <= pool_sync.LONGEST_BACKOFF


@pytest.mark.parametrize("fault", ["hurry_polls", "retry_after", "unavailable", "removed"])
def test_the_service_does_not_hammer_the_relay(house, laptop, desktop, fault):
    desktop.configure(key_passphrase_file=str(desktop.home / "passphrase"))
    if fault == "removed":
        laptop("device", "remove", "desktop", "--yes")
    elif fault == "unavailable":
        house.proxy.retry_after, house.proxy.refusal = 30, 503
    else:
        setattr(house.proxy, fault, 30)
    house.proxy.sent.clear()
    thread = sync.SyncWorker(desktop.paths, LiveSettings(desktop.paths.config_file))
    thread.start()
    eventually(lambda: house.proxy.sent)
    rate = requests_in_a_second(house.proxy)
    thread.stop(10)
    if fault == "hurry_polls":
        assert rate <= 6
    else:
        assert len(house.proxy.sent) <= (2 if fault == "removed" else 1)


def test_a_waiting_invite_does_not_hammer_a_relay_that_answers_polls_at_once(house, laptop):
    house.proxy.hurry_polls = True
    waiting = laptop.start("device", "invite", "--out", code := laptop.new_file())
    eventually(code.exists)
    rate = requests_in_a_second(house.proxy)
    waiting.terminate()
    waiting.communicate()
    assert rate <= 8


def test_an_invite_that_does_not_wait_says_when_the_service_cannot_finish_it(laptop):
    laptop.wake()
    laptop.configure(key_passphrase_file="../../passphrase", local_listen="127.0.0.1:0")
    _, said, noted = laptop.cli("device", "invite", "--no-wait")
    assert "lorelog sync now" in said
    assert "The service is not syncing" in noted
    laptop.stop()
    assert "syncs by itself" in laptop.cli("device", "invite", "--no-wait")[2]
