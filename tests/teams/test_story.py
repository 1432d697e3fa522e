"""Three people's machines, with every command, service and the relay a real process."""

import json
import shutil

import pytest

from tests.support.devices import FILE_STORE, Device
from tests.support.machine import Machine, eventually
from tests.support.mcp import McpClient
from tests.support.transcripts import Claude
from tests.sync.test_services import run

SECRET = "quokka-tangerine-7741"


@pytest.fixture
def people(tmp_path):
    made = [Device(tmp_path / name) for name in ("ana", "ben", "cleo", "bens-new")]
    for device in made:
        device.configure(key_passphrase_file="../../passphrase")
    yield made
    for device in made:
        device.stop()


@pytest.fixture
def server(tmp_path):
    machine = Machine(tmp_path / "server")
    relay = machine.start("serve", "remote", "--listen", "127.0.0.1:0", "--json")
    try:
        machine.url = json.loads(relay.stdout.readline())["url"]
        yield machine
    finally:
        relay.terminate()
        log = "".join(relay.communicate(timeout=20))
    assert [word for word in ("shop-team", "staging", SECRET) if word in log] == []


@pytest.mark.long
def test_a_team_shares_corrects_removes_erases_and_recovers(people, server):
    ana, ben, cleo, bens_new = people

    def token():
        return run(server, "relay", "token", "--out", ana.new_file())["file"]

    run(ana, "identity", "init", "--name", "ana", *FILE_STORE)
    run(ana, "sync", "enrol", server.url, "--token-file", token(), "--yes")
    run(ana, "pool", "create", "shop-team", "--inject")
    run(ana, "pool", "bind", "--yes")
    ana.wake()  # From here on, her service does her syncing.
    for guest, options in ((ben, ["--token-file", token()]), (cleo, [])):
        code = run(ana, "member", "invite", "--out", ana.new_file(), "--no-wait", *options)["file"]
        words = ("member", "join", "--code-file", code, "--as", guest.name, "--inject", "--bind")
        assert run(guest, *words, "--yes")["keyed"]
        guest.wake()

    ben.hook("Stop", Claude(ben).prompt("Remember that the staging database is on port 5433."))
    question = "Which port does the staging database use?"
    assert "shared by ben" in eventually(lambda: cleo.prompt(question))
    (old,) = ben.search("staging")
    run(ben, "recall", "edit", old, "--title", "The staging database is on 6543", "--body", "")
    eventually(lambda: cleo.titles() == ana.titles() == ["The staging database is on 6543"])

    run(ana, "member", "remove", "cleo", "--yes")
    with McpClient(ben) as agent:
        agent.call("memory_save", kind="lesson", title=f"The vault opens with {SECRET}")
        eventually(lambda: ana.search("vault"))
        assert ana.files_holding(SECRET)
        report = run(ana, "erase", "--text-file", ana.new_file(SECRET), "--yes")
        assert [(pool["cleared"], pool["pending"]) for pool in report["pools"]] == [(1, 0)]
        eventually(lambda: not ben.files_holding(SECRET))
        assert agent.call("memory_search", query="vault")["hits"] == []
    run(ana, "recall", "save", "--title", "Deploys freeze on Fridays")
    eventually(lambda: ben.search("freeze"))

    before, kit = ben.view(), shutil.copy(ben.home / "lorelog-recovery-kit.txt", bens_new.home)
    run(ben, "sync", "now")
    ben.stop()
    assert run(bens_new, *bens_new.recovering(kit), "--all-lost")["pending"] == []
    assert bens_new.view() == before
    run(bens_new, "recall", "save", "--title", "Saved after the recovery")
    run(bens_new, "sync", "now")
    eventually(lambda: ana.search("recovery"))

    for cut_off in (cleo, ben):
        assert cut_off.error("sync", "now")["code"] == "removed"
        assert cut_off.files_holding("after the recovery") == []
    assert cleo.files_holding("vault") == cleo.files_holding("Fridays") == []
    for device in people:
        device.stop()
        assert device.files_holding(SECRET) == []
        device.assert_sound()
    assert server.files_holding("staging") == server.files_holding("shop-team") == []
