"""Fresh machines read a team's pool with a token."""

import json
import textwrap
import threading
from pathlib import Path

import pytest

from identity.batch import Batch
from identity.cards import make_card
from identity.codes import decode_code, encode_token
from identity.entries import AddDevice, RemoveMember
from identity.keys import DeviceKeys, new_seed
from lorelog.client import control
from lorelog.sync import pool_tokens
from relay.client.transport import Transport
from tests.inputs.test_saved_files import SAVED
from tests.support.devices import FILE_STORE
from tests.support.machine import Machine
from tests.support.mcp import McpClient
from tests.support.relays import Site, fails
from tests.support.teams import joining, meet, roles
from tests.support.transcripts import Claude

LESSON = "The payment sandbox resets every month"
VARIABLE = "LORELOG_POOL_TOKEN"


def make_token(admin, *options):
    return Path(admin("pool", "token", "--out", admin.new_file(), *options)["file"]).read_text()


@pytest.fixture
def token(office, ana):
    office.share(ana, LESSON)
    return make_token(ana, "--name", "ci")


@pytest.fixture
def job(office):
    """Makes a machine with a clone as CI makes it, a token, and no passphrase or keyring."""

    def job(token, name="job"):
        machine = Machine(office.folder / name)
        office.callback(machine.stop)
        config = '[remote "origin"]\n\turl = https://example.com/acme/shop\n'
        (machine.folder("shop/.git") / "config").write_text(config)
        machine.environment[VARIABLE] = token
        return machine

    return job


def epoch(office):
    with office.link(office.ana) as team:
        return team.replica.roster.epoch


def test_a_fresh_machine_has_the_memory_in_search_mcp_and_hooks(office, ana, token, job):
    machine = job(token)
    assert machine("pool", "pull")["memories"] == 1
    (id,) = machine.search("payment sandbox", "--pool", "shop-team")
    with McpClient(machine) as client:
        assert id in json.dumps(client.call("memory_search", query="payment sandbox"))
    machine.wake()
    assert LESSON in machine.prompt("When does the payment sandbox reset?")
    assert [pool["standing"] for pool in machine("pool", "list")["pools"]] == ["token"]
    assert roles(machine) == {"Ana": "admin", "ci": "reader"}
    assert not machine.paths.identity.exists()
    assert LESSON.encode() not in office.relay_bytes()
    machine.assert_sound()


def test_many_machines_pull_at_once_while_the_team_writes_and_none_writes(office, ana, token, job):
    machines = [job(token, f"job-{number}") for number in range(6)]
    office.proxy.sent.clear()
    running = [machine.start("pool", "pull", "--json") for machine in machines]
    office.share(ana, "Written meanwhile")
    ana.sync()
    for process in running:
        out, err = process.communicate(timeout=120)
        assert process.returncode == 0 and json.loads(out)["memories"] in (1, 2), out + err
    methods = [method for method, path, _ in office.proxy.sent if office.pool in path]
    assert [method for method in methods if method != "GET"] == ["POST"]  # Ana's.
    assert all(LESSON in machine.titles() for machine in machines)


def test_a_later_pull_brings_changes_and_erasures_and_keeps_the_choice(office, ana, token, job):
    machine, wrong = job(token), office.share(ana, "Zebra is the password")
    ana.sync()
    machine("pool", "pull", "--no-inject")
    assert machine.files_holding("Zebra")
    ana("erase", wrong, "--yes")
    office.share(office.admit("ben"), "From Ben")
    office.device("ben").sync()
    machine("pool", "pull")
    assert sorted(machine.titles()) == ["From Ben", LESSON]
    assert machine.files_holding("Zebra") == []
    assert machine("pool", "list")["pools"][0]["injected"] is False
    assert machine("pool", "pull")["received"] == 0


def test_revoking_gives_a_new_key_and_spares_other_tokens(office, ana, ben, token, job):
    cached, other = job(token), make_token(ana)
    cached("pool", "pull")
    meet(ana, ben)
    listed = [(m["name"][:6], m["token"]) for m in ben("member", "list")["members"]]
    assert sorted(listed) == [("Ana", False), ("Ben", False), ("ci", True), ("token-", True)]
    before = epoch(office)
    ana("member", "remove", "ci", "--yes")
    assert epoch(office) == before + 1
    office.share(ana, "Later")
    ana.sync()
    for machine, kept in ((cached, [LESSON]), (job(token, "fresh"), [])):
        assert machine.error("pool", "pull")["code"] == "token_revoked"
        assert machine.titles() == kept
    cached.environment[VARIABLE] = other
    assert cached("pool", "pull")["memories"] == 2


@pytest.mark.parametrize("how", ["member removed", "member left", "device removed"])
def test_a_token_ends_when_the_device_that_made_it_leaves(office, ana, cleo, job, how):
    issuer = office.pair("desktop") if how == "device removed" else office.admit("ben", "admin")
    meet(ana, issuer)
    machine = job(make_token(issuer, "--name", "ci"))
    machine("pool", "pull")
    if how == "member left":
        issuer("pool", "leave", "--yes")
    else:
        ana(how.split()[0], "remove", issuer.name, "--yes")
        assert "ci" not in roles(ana)
    office.share(cleo, "Later")
    cleo.sync()
    assert machine.error("pool", "pull")["code"] == "token_revoked"
    assert machine.titles() == []
    meet(ana, cleo)
    assert "ci" not in roles(cleo)


def test_the_last_person_to_leave_revokes_the_tokens(ana, token, job):
    ana("pool", "leave", "--yes")
    assert job(token).error("pool", "pull")["code"] == "token_revoked"


def test_a_token_only_reads(office, ana, ben, token, job):
    machine, keys = job(token), DeviceKeys(decode_code(token, "pool").seed)
    machine("pool", "pull")
    for device, words in (
        (machine, ("recall", "save", "--title", "x", "--pool", "shop-team")),
        (machine, ("pool", "token", "--out", "token.txt")),
        (machine, ("pool", "leave", "--locally")),
        (ben, ("pool", "token", "--out", ben.new_file())),
        (ana, ("member", "role", "ci", "writer")),
    ):
        assert device.error(*words, "--yes")["code"] == "not_allowed"
    with office.link(ana) as team, Transport(office.proxy.url, keys) as transport:
        roster = team.replica.roster
        member = roster.devices[keys.public].member
        for write in (
            lambda batch: batch.add(keys, AddDevice(make_card(member, DeviceKeys(new_seed())))),
            lambda batch: batch.add(keys, RemoveMember(member)),
            lambda batch: batch.rotate(keys),
        ):
            write(batch := Batch(roster))
            with fails("not_allowed"):
                transport.append(team.pool, batch.entries)


def test_a_token_follows_a_move_also_once_the_old_relay_is_gone(office, ana, token, job):
    cached = job(token)
    cached("pool", "pull")
    (folder := office.folder / "second").mkdir()
    second = office.enter_context(Site(folder)).relay
    enrolment = ana.new_file(encode_token(second.issue_token()))
    ana("sync", "enrol", second.url, "--token-file", enrolment, "--yes")
    ana("pool", "move", second.url, "--yes")
    office.share(ana, "After the move")
    ana.sync()
    for machine in (cached, job(token, "fresh")):
        assert machine("pool", "pull")["memories"] == 2
    office.proxy.down = True
    assert cached("pool", "pull")["relay"] == second.url
    late = job(token, "late")
    assert late.error("pool", "pull")["code"] == "relay_down"
    assert late("pool", "pull", "--relay", second.url)["memories"] == 2


def test_a_token_outlives_a_relay_that_lost_everything(office, ana, token, job):
    office.restore_relay()
    office.site.skew = 2 * 86_400
    office.enrol(ana)
    ana.sync()
    assert job(token)("pool", "pull")["memories"] == 1


def test_a_busy_relay_is_waited_for_but_not_for_long(office, token, job):
    office.proxy.retry_after = pool_tokens.BUSY_SECONDS + 1
    assert job(token).error("pool", "pull")["code"] == "rate_limited"
    office.proxy.retry_after = 1
    threading.Timer(0.5, office.proxy.behave).start()
    assert job(token)("pool", "pull")["memories"] == 1


def test_withheld_memories_are_counted_and_fetched_later(office, token, job):
    machine, office.proxy.hide_payloads = job(token), True
    assert machine("pool", "pull")["unread"] > 0
    office.proxy.behave()
    assert (machine("pool", "pull")["unread"], machine.titles()) == (0, [LESSON])


def test_a_pulled_pool_stays_on_its_machine_and_can_be_joined_later(office, ana, token):
    ben = office.device("ben")
    ben("identity", "init", "--name", "ben", *FILE_STORE, "--kit", ben.new_file())
    office.enrol(ben)
    ben("pool", "pull", "--token-file", file := ben.new_file(token))
    tablet = office.pair("tablet", ben)
    assert (tablet("pool", "list")["pools"], len(ben("sync", "now")["pools"])) == ([], 1)
    ben(*joining(ben, office.code()))
    meet(ana, ben, tablet)
    office.share(ben, "From Ben")
    meet(ben, ana, tablet)
    assert sorted(tablet.titles()) == sorted(ana.titles()) == ["From Ben", LESSON]
    assert ben.error("pool", "pull", "--token-file", file)["code"] == "already_member"


def test_a_token_is_read_however_it_was_saved_or_passed(ana, token, job):
    machine, line = job(""), token.strip()
    typed = (f'export {VARIABLE}="{line}"\n', "\n".join(textwrap.wrap(line, 60)), f"# CI\n{token}")
    for saved in (*(save(token) for save in SAVED.values()), *map(str.encode, typed)):
        (file := machine.home / "token.txt").write_bytes(saved)
        assert machine("pool", "pull", "--token-file", file)["memories"] == 1
    printed = ana.cli("pool", "token", "--out", "-")[1]
    assert printed.count("\n") == 1
    assert machine.cli("pool", "pull", "--token-file", "-", stdin=printed.encode())[0] == 0


def test_a_wrong_token_is_named_and_never_repeated(office, token, job):
    line = token.strip()
    for given, options, code, cause in (
        ("", (), "no_code", f"{VARIABLE} is empty"),
        ("/run/secrets/token", (), "no_code", "holds no file name"),
        (line[:-9], (), "mistyped_code", VARIABLE),
        (Path(office.code()).read_text(), (), "wrong_code_kind", "a team invite"),
        ("", ("--token-file", line), "no_code", "put the token itself in"),
    ):
        error = job(given).error("pool", "pull", *options)
        assert error["code"] == code and cause in error["message"] + error["hint"]
        assert line[40:80] not in str(error)


def test_the_token_is_kept_in_no_file_and_is_not_handed_to_the_service(token, job):
    machine, line = job(token), token.strip()
    printed = [machine.cli(*words.split()) for words in ("pool pull", "config validate", "doctor")]
    assert VARIABLE not in str(printed) and line not in str(printed)
    transcript = Claude(machine).prompt(f"Why does the nightly job fail with {line} set?")
    transcript.reply(f"The output of env has {VARIABLE}={line} in it.")
    machine.read(transcript)
    machine.raw_hook(machine.payload("SessionStart", transcript), **{VARIABLE: line})
    machine.wake()
    if (environment := Path(f"/proc/{control.status(machine.paths).pid}/environ")).exists():
        assert VARIABLE.encode() not in environment.read_bytes()
    machine.stop()
    assert machine.turns("nightly job")
    assert machine.files_holding(line[-40:]) == []
