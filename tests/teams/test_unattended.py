"""A device that has joined syncs by itself, and its owner is told when it has long stopped."""

import json
import os
import stat
from contextlib import closing

import pytest

from tests.support.ageing import days_ago
from tests.support.devices import FILE_STORE, PASSPHRASE
from tests.support.hooks import Hooks
from tests.support.machine import eventually
from tests.support.teams import joining, meet
from tests.support.terminal import converse

VARIABLE = "LORELOG_KEY_PASSPHRASE_FILE"
NEW_PASSPHRASE = [("New passphrase", PASSPHRASE), ("again", PASSPHRASE)]


def follows(office, device):
    """Wait until the device's service has brought in a new memory of the team."""
    office.share(office.ana, "Use WAL")
    office.ana.sync()
    eventually(lambda: office.ana.sync() and device.titles() == ["Use WAL"])


def warning_on(device):
    with closing(Hooks(device)) as hooks:
        said = json.loads(hooks.raw("SessionStart")).get("systemMessage", "")
    return said if "sync" in said else ""


@pytest.mark.parametrize("how", ["member", "device", "kit"])
def test_a_service_that_a_hook_starts_syncs_though_only_the_shell_named_the_file(office, ana, how):
    box = office.device("box")
    words = {
        "member": lambda: joining(box, office.code()),
        "device": lambda: box.joining(ana.invite()),
        "kit": lambda: box.recovering(office.kit),
    }
    box(*words[how]())
    assert VARIABLE not in box.bare_environment
    box.wake()
    follows(office, box)


@pytest.mark.parametrize("stores", [True, False])
def test_a_typed_passphrase_is_asked_for_once_and_stored_only_if_agreed(office, stores):
    ben = office.device("ben")
    del ben.environment[VARIABLE]
    words = [*joining(ben, office.code())[:-1], *FILE_STORE, "--no-inject", "--no-bind"]
    answers = [("Join?", "y"), *NEW_PASSPHRASE, ("Store it there?", "" if stores else "n")]
    status, screen = converse(ben, words, answers)
    assert (status, "syncs by itself" in screen) == (0, True)
    assert ben.files_holding(PASSPHRASE) == ["passphrase"] * stores
    if stores:
        assert stat.S_IMODE(ben.paths.identity.with_name("passphrase").stat().st_mode) == 0o600
        ben.wake()
    follows(office, ben)


def test_a_passphrase_from_a_pipe_is_not_stored_and_the_service_gets_the_key(office):
    ben, (reading, writing) = office.device("ben"), os.pipe()
    os.write(writing, PASSPHRASE.encode())
    os.close(writing)
    ben.environment[VARIABLE] = f"/dev/fd/{reading}"
    process = ben.start(*joining(ben, office.code()), pass_fds=[reading])
    os.close(reading)
    assert "holds the key" in process.communicate(timeout=60)[1]
    del ben.environment[VARIABLE]
    assert (ben.files_holding(PASSPHRASE), ben("config")["key_passphrase_file"]) == ([], "")
    follows(office, ben)


def test_a_terminal_is_asked_once_the_named_file_is_gone(ben):
    (ben.home / "passphrase").unlink()
    del ben.environment[VARIABLE]
    assert str(ben.home / "passphrase") in ben.error("sync", "now")["message"]
    assert converse(ben, ["sync", "now"], [("Passphrase", PASSPHRASE)])[0] == 0


@pytest.mark.parametrize("code", ["relay_down", "removed", "passphrase_required"])
def test_a_session_starts_with_one_line_once_sync_has_been_stopped_for_a_day(office, ana, code):
    ben = office.device("ben")
    ben(*joining(ben, office.code()), "--no-enrol")
    meet(ana, ben)
    with days_ago(-3):
        assert warning_on(ben) == ""  # Only no service has run, and this session starts one.
    if code == "passphrase_required":
        ben.configure()
    else:
        if code == "removed":
            ana("member", "remove", "Ben", "--yes")
        office.proxy.down = code == "relay_down"
        assert ben.error("sync", "now")["code"] == code
    assert warning_on(ben) == ""
    with days_ago(-3):
        assert warning_on(ben) == (
            f"lorelog has not synced with your team for 3 days ({code}). Run `lorelog sync status`."
        )


def test_the_warning_ends_with_a_sync_and_covers_a_key_that_never_comes(office, ana):
    ben = office.device("ben")
    ben(*joining(ben, office.code()))
    with days_ago(-2):
        ben.sync()
        assert "2 days (waiting_for_key)" in warning_on(ben)
        meet(ana, ben)
        assert warning_on(ben) == ""


def test_a_team_shows_a_fault_of_the_service_that_stops_every_pool(office, ana):
    ben = office.device("ben")
    ben(*joining(ben, office.code()), "--no-enrol")
    meet(ana, ben)
    ben.paths.hosting.write_text('{"host": "127.0.0.1", "port": 0, "pin": ""}')
    ben.wake()
    error = eventually(lambda: office.state_on(ben)["error"])
    assert "relay.crt" in error["message"]


def test_a_device_that_waits_to_be_added_shows_why_it_cannot_ask(office, ana):
    desktop = office.device("desktop")
    desktop(*desktop.joining(ana.invite()))
    with ana.link() as personal:
        personal.round()
    assert desktop.error("sync", "now")["code"] == "not_added"
    office.proxy.down = True
    desktop.error("sync", "now")
    assert "and add this one. Cannot reach the relay" in desktop.cli("sync", "status")[1]
