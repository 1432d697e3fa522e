"""Settings that change under a running service, relay or MCP server."""

import json
import logging
import os
import signal
import ssl
import threading
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest

from ledger.errors import LorelogError
from lorelog.config.reloading import Reload
from lorelog.service.workers import runner
from lorelog.service.workers.runner import BackgroundWorker
from lorelog.store.live_settings import LiveSettings
from lorelog.sync import hosted_relay
from tests.support.machine import eventually
from tests.support.mcp import McpClient
from tests.support.relays import relay_process
from tests.support.transcripts import Claude

PORT = "127.0.0.1:48213"
PATTERN = {"patterns": [r"ACME-\d+"]}


def items(count):
    return json.dumps({"prompt_context": {"max_items": count}})


@pytest.fixture
def file(machine):
    machine.configure(prompt_context={"max_items": 1})
    return machine.paths.config_file


@pytest.fixture
def live(file):
    live = LiveSettings(file)
    live.read()
    return live


def in_place(file, text):
    file.write_text(text)


def by_renaming(file, text):
    file.with_suffix(".new").write_text(text)
    file.with_suffix(".new").replace(file)


def by_swapping_a_link(file, text):
    target = file.with_name(os.urandom(4).hex())
    target.write_text(text)
    file.with_suffix(".new").symlink_to(target)
    file.with_suffix(".new").replace(file)


@pytest.mark.parametrize("save", [in_place, by_renaming, by_swapping_a_link])
def test_every_save_is_seen_at_once(live, file, save):
    for count in range(2, 10):
        save(file, items(count))
        assert live.valid().prompt_context.max_items == count


@pytest.mark.parametrize("begin", [os.unlink, lambda file: os.truncate(file, 0)])
def test_the_middle_of_a_save_is_not_taken_for_the_defaults(live, file, begin):
    begin(file)
    threading.Timer(0.05, by_renaming, (file, items(2))).start()
    assert live.valid().prompt_context.max_items == 2


def test_a_file_that_stays_away_gives_the_defaults(live, file):
    file.unlink()
    assert live.valid().prompt_context.max_items == 5


def test_a_start_key_rejects_the_whole_file_until_it_is_put_back(machine, live, caplog):
    machine.configure(prompt_context={"max_items": 2}, local_listen=PORT)
    assert live.valid().prompt_context.max_items == 1
    assert live.last_reload() == Reload("restart_required", ("local_listen",))
    assert caplog.messages == ["the settings were not applied: restart_to_apply=[local_listen]"]
    machine.configure(prompt_context={"max_items": 2}, remote_listen=PORT)
    assert (live.valid().prompt_context.max_items, live.last_reload()) == (2, Reload())


@pytest.mark.parametrize(
    "more",
    [{"redaction": PATTERN}, {"capture": {"opt_in": True}}, {"provider": {"kind": "none"}}],
    ids=str,
)
def test_work_waits_if_a_rejected_file_might_forbid_it(machine, live, more):
    machine.configure(local_listen=PORT, **more)
    with pytest.raises(LorelogError, match="restart is needed to apply `local_listen`"):
        live.valid()


def test_a_file_that_was_broken_from_the_start_is_taken_once_it_is_mended(machine, file):
    file.write_text("{")
    live = LiveSettings(file)
    assert live.last_reload().last_reload_error == "invalid"
    machine.configure(local_listen=PORT, redaction=PATTERN)
    assert live.valid().redaction.patterns
    assert live.last_reload() == Reload(None, ("local_listen",))


def test_the_log_quotes_nothing_from_a_broken_file(machine, live, caplog):
    caplog.set_level(logging.DEBUG)
    machine.configure(redaction={"patterns": ["(hunter2"]})
    assert live.read()[0].prompt_context.max_items == 1
    assert "invalid_config" in caplog.text and "hunter2" not in caplog.text


def test_a_file_that_fails_in_an_unforeseen_way_is_rejected_too(live, file, monkeypatch):
    monkeypatch.setattr("lorelog.config.loading.convert", lambda *_: 1 / 0)
    file.write_text(items(2))
    assert live.read()[0].prompt_context.max_items == 1
    assert live.last_reload().work_waits


def test_a_worker_follows_a_change_that_came_during_its_step(machine, live, file):
    seen = []

    class Sleeper(BackgroundWorker):
        def step(self):
            seen.append(self.settings.valid().prompt_context.max_items)
            file.write_text(items(2))
            return float("inf")

    worker = Sleeper("sleeper", machine.paths, live)
    worker.start()
    try:
        eventually(lambda: seen == [1, 2])
    finally:
        worker.stop(5)


def test_a_failure_that_lasts_is_logged_once(machine, live, monkeypatch, caplog):
    monkeypatch.setattr(runner, "_RETRY_SECONDS", 0)
    codes = ["disk_full", "disk_full", "busy", None, "busy"]

    class Failing(BackgroundWorker):
        def step(self):
            if codes and (code := codes.pop(0)):
                raise LorelogError(code, "It failed.", "Wait.")
            return 0

    worker = Failing("failing", machine.paths, live)
    worker.start()
    eventually(lambda: not codes)
    worker.stop(5)
    assert [line.split()[2] for line in caplog.messages] == ["disk_full", "busy", "busy"]


def test_work_that_can_wait_does_so_until_the_settings_change(machine, live, file):
    stepped = threading.Event()

    class Patient(BackgroundWorker):
        FIRST_DELAY_SECONDS = 3600

        def step(self):
            stepped.set()
            return float("inf")

    worker = Patient("patient", machine.paths, live)
    worker.start()
    try:
        assert not stepped.wait(0.3)
        file.write_text(items(2))
        assert stepped.wait(20)
    finally:
        worker.stop(5)


def test_a_new_pattern_beside_a_start_key_lets_nothing_be_stored_unredacted(machine):
    machine.configure(local_listen="off")
    machine.save("The staging database listens on port 5433")
    machine.wake()
    machine.configure(local_listen="127.0.0.1:0", redaction=PATTERN)
    transcript = Claude(machine).prompt("Remember that the warehouse ticket is ACME-77123.")
    machine.hook("Stop", transcript)
    os.kill(machine("status")["service"]["pid"], signal.SIGHUP)

    status = machine("status")
    assert status["service"]["config"]["restart_to_apply"] == ["local_listen"]
    assert "settings: config_reload_failed" in status["problems"]
    assert "reload rejected: a restart is needed to apply local_listen" in machine.cli("status")[1]
    failed = [c for c in machine("doctor", status=1)["checks"] if c["status"] == "fail"]
    assert failed[0]["name"] == "settings" and "serve stop" in failed[0]["fix"]
    assert "5433" in machine.prompt("Which port does the staging database use?")
    assert machine.files_holding("warehouse") == []

    machine.stop()
    machine.wake()
    eventually(lambda: machine.search("warehouse"))
    assert machine.files_holding("77123") == []
    assert machine("status")["service"]["config"]["last_reload_error"] is None

    machine.paths.config_file.write_text("{")
    status = machine("status", status=1)
    assert status["error"]["code"] == "invalid_config"
    assert status["service"]["config"]["last_reload_error"] == "invalid"


def test_mcp_follows_the_file_and_only_reads_while_it_is_broken(machine):
    machine.save("The staging database listens on port 5433")
    with McpClient(machine) as agent:
        machine.configure(redaction=PATTERN)
        agent.process.send_signal(signal.SIGHUP)
        assert "id" in agent.call("memory_save", kind="lesson", title="The ticket is ACME-77123")
        assert machine.files_holding("77123") == []
        machine.paths.config_file.write_text("{")
        assert "5433" in str(agent.call("memory_recall", query="staging"))
        refused = agent.call("memory_save", kind="lesson", title="Another")
        assert refused["error"]["code"] == "invalid_config"


def is_limited(url, **options):
    try:
        urlopen(f"{url}/v1/hello", timeout=10, **options).close()
    except HTTPError as error:
        error.close()
        return error.code == 429
    return False


def test_a_relay_takes_a_new_quota_and_names_what_needs_a_restart(machine):
    slow = {"requests_per_minute": 1}
    with relay_process() as (process, started):
        machine.configure(relay_quota=slow, remote_public_origin="https://relay.example.com")
        process.send_signal(signal.SIGHUP)
        assert process.stderr.readline().endswith(b"restart_to_apply=[remote_public_origin]\n")
        assert not any(is_limited(started["url"]) for _ in range(3))
        machine.configure(relay_quota=slow, remote_listen=PORT)  # `--listen` replaces this key.
        eventually(lambda: is_limited(started["url"]))


def test_the_relay_inside_the_service_takes_a_new_quota(machine):
    with machine.store() as store:
        hosted = hosted_relay.begin(machine.paths, store.settings, "127.0.0.1", 0)
    machine.wake()
    hosted_relay.await_listening(hosted)
    trust = ssl.create_default_context(cafile=machine.paths.identity.with_name("relay.crt"))
    trust.check_hostname = False
    url = f"https://127.0.0.1:{hosted.port}"
    assert not any(is_limited(url, context=trust) for _ in range(3))
    machine.configure(relay_quota={"requests_per_minute": 1})
    eventually(lambda: is_limited(url, context=trust))


@pytest.mark.parametrize("enabled", [True, False])
def test_a_new_session_is_offered_feedback_only_if_it_is_on(machine, enabled):
    machine.configure(agent_feedback={"enabled": enabled})
    with McpClient(machine) as agent:
        names = [tool["name"] for tool in agent.request("tools/list")["tools"]]
    assert "memory_save" in names and ("memory_feedback" in names) == enabled
