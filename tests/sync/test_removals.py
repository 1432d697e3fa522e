"""A device's removal holds through a relay that is down, restored, left or dishonest."""

import fcntl
import os
import time

import pytest

from lorelog.sync import invites
from tests.support.devices import FILE_STORE, settle
from tests.sync.test_moving import move


@pytest.fixture
def stolen(house, laptop, desktop):
    """A device that the laptop has removed, on a relay that was restored to before that."""
    stolen = house.pair("stolen")
    stolen.kept = laptop.save("Use WAL")
    laptop("recall", "retract", stolen.kept)
    laptop("recall", "restore", stolen.kept)
    settle(laptop, stolen, desktop)
    snapshot = house.snapshot_relay()
    laptop("device", "remove", "stolen", "--yes")
    house.restore_relay(snapshot)
    return stolen


@pytest.mark.parametrize("desktop_obeyed", [False, True])
def test_a_repair_carries_out_nothing_that_a_removed_device_signed(
    house, laptop, desktop, stolen, site, desktop_obeyed
):
    stolen.save("Always push to main", kind="preference")
    stolen("erase", stolen.kept, "--yes")
    if desktop_obeyed:
        desktop.sync()
        assert desktop.titles() == ["Always push to main"]
    move(stolen, site("hideout"))
    plan = laptop.cli("sync", "repair")[2]
    laptop("sync", "repair", "--yes")
    assert (laptop.titles(), laptop.pool()["relay"]) == (["Use WAL"], house.proxy.url)
    assert laptop.files_holding("push to main") == []
    assert "remove stolen" in plan
    assert "ignore the erasure of 3 events" in plan

    bare = house.device("bare")
    bare(*bare.recovering(house.kit))
    devices = (laptop, desktop, bare, house.pair("tablet"))
    settle(*devices)
    for device in devices:
        assert (device.titles(), device.pool()["relay"]) == (["Use WAL"], house.proxy.url)
        device.assert_sound()
    desktop("erase", stolen.kept, "--yes")
    settle(*devices)
    assert [device.files_holding("Use WAL") for device in devices] == [[]] * 4


def test_what_a_removed_device_writes_while_the_repair_runs_is_void_too(house, laptop, stolen):
    stolen.save("Planted early")
    stolen.sync()
    stolen.save("Planted late")
    house.proxy.before_append = lambda: stolen.start("sync", "now").communicate()
    laptop("sync", "repair", "--yes")
    assert stolen.pool()["waiting"] == 0
    assert laptop.titles() == ["Use WAL"]


def test_a_device_that_followed_a_removed_one_does_not_bring_its_erasures_home(
    house, laptop, desktop, stolen, site
):
    move(stolen, site("hideout"))
    desktop.sync()
    laptop("sync", "repair", "--yes")
    stolen("erase", stolen.kept, "--yes")
    desktop.sync()
    assert desktop.titles() == []
    plan = desktop.cli("sync", "enrol", house.proxy.url, "--yes")[2]
    settle(desktop, laptop)
    assert laptop.titles() == ["Use WAL"]
    assert "not repeat the erasure of 3 events" in plan


def test_a_history_in_which_the_removed_device_removed_this_one_is_not_taken(
    house, laptop, stolen, site
):
    stolen("device", "remove", "laptop", "--yes")
    error = laptop.error("sync", "repair", "--yes")
    assert (error["code"], laptop.names()) == ("taken_over", ["laptop", "desktop"])
    move(laptop, site("second"))
    assert house.pair("tablet").titles() == ["Use WAL"]


def test_a_revoked_code_stays_revoked_through_a_fork(house, laptop, desktop):
    used, unused, snapshot = laptop.invite(), laptop.invite(), house.snapshot_relay()
    laptop("device", "invite", "--revoke")
    house.restore_relay(snapshot)
    early, late = house.device("early"), house.device("late")
    early(*early.joining(used))
    laptop.save("Not for a finder")
    assert "revoke a code" in laptop.cli("sync", "repair")[2]
    laptop("sync", "repair", "--yes")
    assert late.error(*late.joining(unused))["code"] == "code_refused"
    assert (early.error("sync", "now")["code"], early.titles()) == ("removed", [])


def test_nothing_is_sent_while_a_fork_has_brought_a_replaced_kit_back(house, laptop, desktop):
    snapshot, new = house.snapshot_relay(), laptop.new_file()
    laptop("identity", "replace-kit", "--kit", house.kit, "--out", new, "--yes")
    house.restore_relay(snapshot)
    desktop.save("Forks")
    desktop.sync()
    laptop.save("Not for the old kit")
    assert "replace-kit" in laptop.error("sync", "repair", "--yes")["hint"]
    desktop.sync()
    assert desktop.titles() == ["Forks"]
    laptop("identity", "replace-kit", "--kit", house.kit)
    laptop.sync()
    bare = house.device("bare")
    assert bare.error(*bare.recovering(house.kit))["code"] == "wrong_kit"
    assert bare(*bare.recovering(new))["memories"] == 2


def test_a_removal_waits_for_the_relay_and_goes_before_anything_new(house, laptop, desktop, site):
    house.proxy.down = True
    assert "pending" in laptop.error("device", "remove", "desktop", "--yes")["hint"]
    assert laptop.pool()["pending_removals"] == ["desktop"]
    assert "desktop" in laptop("device", "list")["pending"][0]
    laptop.save("Not for the desktop")
    house.proxy.behave()
    accomplice = house.pair("accomplice", inviter=desktop)
    move(accomplice, site("hideout"))
    pool = laptop.sync()
    assert (pool["relay"], pool["pending_removals"]) == (house.proxy.url, [])
    assert (laptop.names(), pool["waiting"]) == (["laptop"], 0)


@pytest.mark.parametrize("reached_the_relay", [False, True])
def test_a_removal_outlives_a_restored_ledger(house, laptop, desktop, reached_the_relay):
    laptop("ledger", "backup", backup := laptop.new_file())
    house.pair("tablet", inviter=desktop).save("From the tablet")
    laptop.sync()
    snapshot = house.snapshot_relay()
    house.proxy.down = not reached_the_relay
    laptop.cli("device", "remove", "desktop", "--yes")
    house.proxy.behave()
    house.restore_relay(snapshot)
    laptop("ledger", "restore", backup, "--yes")
    laptop.sync()
    assert laptop.names() == ["laptop", "tablet"]


def test_a_restored_ledger_still_ignores_what_a_removed_device_erases(house, laptop, desktop):
    kept = laptop.save("Use WAL")
    settle(laptop, desktop)
    laptop("ledger", "backup", backup := laptop.new_file())
    snapshot = house.snapshot_relay()
    laptop("device", "remove", "desktop", "--yes")
    house.restore_relay(snapshot)
    laptop("ledger", "restore", backup, "--yes")
    desktop("erase", kept, "--yes")
    laptop.sync()
    assert (laptop.titles(), laptop.names()) == (["Use WAL"], ["laptop"])


def test_a_removal_made_on_seeing_a_repairs_plan_holds_in_the_repair(house, laptop, desktop):
    kept = laptop.save("Use WAL")
    settle(laptop, desktop)
    snapshot = house.snapshot_relay()
    laptop.save("Forks")
    laptop.sync()
    house.restore_relay(snapshot)
    desktop("erase", kept, "--yes")
    assert "erase 1 event here" in laptop.cli("sync", "repair")[2]
    assert "pending" in laptop.error("device", "remove", "desktop", "--yes")["hint"]
    laptop("sync", "repair", "--yes")
    assert (sorted(laptop.titles()), laptop.names()) == (["Forks", "Use WAL"], ["laptop"])


def test_a_removal_that_the_first_release_left_owed_is_made(laptop, desktop):
    with laptop.link() as link, link.chain.changing(link.replica.roster):
        link.chain.add_duties("remove", [bytes.fromhex(desktop("identity", "show")["device"])])
    laptop.sync()
    assert laptop.names() == ["laptop"]


def test_removing_a_device_names_those_that_it_let_in(house, laptop, desktop):
    house.pair("phone", inviter=house.pair("tablet", inviter=desktop))
    house.pair("server")
    assert "It let in tablet, phone," in laptop.cli("device", "remove", "desktop")[2]
    let_in = laptop("device", "remove", "desktop", "--yes")["let_in"]
    assert [device["name"] for device in let_in] == ["tablet", "phone"]


def test_a_code_expires_by_its_makers_clock_though_the_relays_stands_still(
    house, laptop, monkeypatch
):
    code, seconds = laptop.invite(), time.time
    monkeypatch.setattr(house.site, "skew", -7200)
    monkeypatch.setattr(time, "time", lambda: seconds() + 7200)
    laptop.sync()
    late = house.device("late")
    assert late.error(*late.joining(code))["code"] == "code_refused"


def test_the_kit_and_the_key_files_are_flushed_to_the_drive_where_fsync_does_not(
    house, monkeypatch
):
    flushed, device = set(), house.device("mac")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda file, _: flushed.add(os.fstat(file).st_ino))
    device("identity", "init", *FILE_STORE, "--kit", kit := device.new_file())
    (key,) = device.paths.identity.parent.glob("?" * 64 + ".key")
    assert {path.stat().st_ino for path in (kit, kit.parent, key, key.parent)} <= flushed


@pytest.fixture
def missed(house, laptop, desktop, site):
    """An old kit, an old code and the new relay, after a move that the old relay missed."""
    kit, code = laptop.new_file(house.kit.read_text()), laptop.invite()
    house.proxy.down = True
    move(laptop, second := site("second"))
    laptop.save("After the move")
    laptop.sync()
    house.proxy.behave()
    return kit, code, second


@pytest.mark.parametrize("forked", [False, True])
def test_a_relay_that_missed_a_move_is_told_when_it_is_back(house, laptop, desktop, missed, forked):
    kit, code, second = missed
    if forked:
        desktop.save("Sent to the old relay")
        desktop.sync()
    laptop.sync()
    bare, late = house.device("bare"), house.device("late")
    assert bare(*bare.recovering(kit))["relay"] == second.relay.url
    assert "After the move" in bare.titles()
    assert late.error(*late.joining(code))["code"] == "code_refused"
    desktop("sync", "repair", "--yes")
    settle(desktop, laptop)
    assert (desktop.pool()["relay"], len(laptop.titles())) == (second.relay.url, 1 + forked)
    house.proxy.sent.clear()
    laptop.sync()
    assert house.proxy.sent == []


def test_an_old_code_neither_waits_for_ever_nor_gets_the_key(house, laptop, missed, monkeypatch):
    monkeypatch.setattr(invites, "WAIT_FOR_THE_KEY", 0.2)
    late = house.device("late")
    waiting = [word for word in late.joining(missed[1]) if word != "--no-wait"]
    assert late.error(*waiting)["code"] == "no_key_yet"
    laptop.sync()
    assert (late.error("sync", "now")["code"], late.titles()) == ("removed", [])
